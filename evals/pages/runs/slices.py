"""The run page's Slices and Classes tabs. While a run is going they show no figures, which would all be too low."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from evals.analysis.compare.comparison import comparison_url
from evals.analysis.slices.sliced import SlicedRun, SliceRow
from evals.api.slices import ClassesQuery, SlicesQuery
from evals.evaluators.scoring.classes import Classification, Confusion
from evals.pages.runs.metric_figures import MOST_COLUMNS, metric_figures
from evals.pages.runs.results import heading_of
from evals.runs.classes.figures import class_figures, find_labelling, labellings_of
from evals.runs.models import Run
from evals.runs.queries import baseline_to_show
from evals.runs.slices.figures import offered
from orchestrator.access.workspaces.models import Member
from orchestrator.web.pages.views import filters, page, paginate, render

CLASSES_ON_A_PAGE = 100
MOST_CONFUSIONS = 8  # in the list above the classes
CONFUSIONS_OF_A_CLASS = 2


@page(get="evaluations.view")
def slices(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    run = actor.fetch(Run, id=run_id)
    query = SlicesQuery.parse(filters(request, "by", "baseline"))
    sliced = SlicedRun(run, baseline_to_show(actor, run, query.baseline))
    context = heading_of(run)
    if not run.is_active:
        slicing = sliced.slicing(query.by)
        rows = paginate(request, sliced.rows([slicing])[slicing.by])
        metrics = [figure.name for figure in metric_figures(run)]
        shown_metrics = _shown_metrics(metrics, request.GET.get("metric"))
        context |= {
            "sliced": sliced,
            "slicing": slicing,
            "choices": offered(sliced.slicings),
            "not_sliced": [each for each in sliced.slicings[1:] if not each.is_offered],
            "rows": rows,
            "lines": [_slice_line(row, shown_metrics) for row in rows],
            "shown_metrics": shown_metrics,
            "other_metrics": [metric for metric in metrics if metric not in shown_metrics],
            "comparison_url": comparison_url([sliced.baseline, run]) if sliced.baseline else None,
        }
    return render(request, "evals/runs/slices.html", context)


def _shown_metrics(metrics: list[str], chosen: str | None) -> list[str]:
    shown = metrics[:MOST_COLUMNS]
    if chosen in metrics and chosen not in shown:
        shown[-1] = chosen
    return shown


def _slice_line(row: SliceRow, metrics: Sequence[str]) -> dict[str, object]:
    change = row["change"]
    metric_changes = change["metrics"] if change else {}
    measures = [change["passRate"], *metric_changes.values()] if change else []
    return {
        "slice": row,
        "metrics": [(row["metrics"].get(metric), metric_changes.get(metric)) for metric in metrics],
        # The measure that gave the slice its finding.
        "deciding": next((each for each in measures if change and each["finding"] == change["finding"]), None),
    }


@page(get="evaluations.view")
def classes(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    run = actor.fetch(Run, id=run_id)
    query = ClassesQuery.parse(filters(request, "field"))
    labellings = labellings_of(run)
    context = heading_of(run)
    if labellings and not run.is_active:
        labelling = find_labelling(labellings, query.field)
        figures = class_figures(run, [labelling]).get(labelling.by)
        context |= {"labelling": labelling, "choices": offered(labellings), "figures": figures}
        if figures:
            context |= _class_tables(request, figures)
    return render(request, "evals/runs/classes.html", context)


def _class_tables(request: HttpRequest, figures: Classification) -> dict[str, object]:
    """The classes with their commonest confusions or, if the address opens a class, all confusions that involve it."""
    by_expected: defaultdict[str, list[Confusion]] = defaultdict(list)
    for confusion in figures["confusions"]:
        by_expected[confusion["expected"]].append(confusion)
    rows = Paginator(figures["classes"], CLASSES_ON_A_PAGE).get_page(request.GET.get("page"))
    lines = []
    for row in rows:
        own = by_expected[row["label"]]
        lines.append((row, own[:CONFUSIONS_OF_A_CLASS], len(own[CONFUSIONS_OF_A_CLASS:])))
    opened = request.GET.get("class")
    if opened:
        confusions = [each for each in figures["confusions"] if opened in (each["expected"], each["got"])]
    else:
        confusions = figures["confusions"][:MOST_CONFUSIONS]
    return {"rows": rows, "lines": lines, "opened": opened, "confusions": confusions}
