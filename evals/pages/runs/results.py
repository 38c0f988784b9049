"""The run page, and a case's history.

`run.breakdown` holds the run's stored subtotals: by tag, by type of evaluator, by tab of this page, and by cause. A
cause is a sentence that similar failures share.
"""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from evals.analysis.compare.likeness import earlier_builds
from evals.datasets.bindings.profiles import resolved_settings
from evals.datasets.models import Dataset
from evals.evaluators.registry import TABS
from evals.gates.check import publishing_of
from evals.pages.runs.metric_figures import metric_columns, metric_figures
from evals.review.samples.correction import correction_of
from evals.runs.classes.figures import labellings_of
from evals.runs.models import Run
from evals.runs.results.groups import GROUP_FILTERS
from evals.runs.results.metrics import late_traces
from evals.runs.results.queries import CaseName, ResultFilter, case_history, results_in_order
from evals.runs.results.usage import usage_of
from evals.runs.slices.figures import offered
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Schema
from orchestrator.traces.waterfall import waterfall
from orchestrator.web.pages.views import filters, page, paginate, render


class OpenCase(Schema):
    case: int | None = None  # its position in the run
    attempt: int | None = None


@page(get="evaluations.view")
def run(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    run = actor.fetch(Run, id=run_id)
    query = ResultFilter.parse(filters(request, "outcome", "search", "tag", "cause", "sort", *GROUP_FILTERS))
    causes = run.breakdown.get("causes", {})
    tags = run.breakdown.get("tags", {})
    results = results_in_order(run, query, _known_count(run, query))
    causes_by_frequency = sorted(causes.items(), key=lambda item: -item[1])
    tags_worst_first = sorted(tags.items(), key=lambda item: item[1]["passed"] / item[1]["cases"])
    context = {
        "query": query,
        "chips": _outcome_chips(run),
        "rows": paginate(request, results),
        "metric_columns": metric_columns(run, query),
        "causes": causes_by_frequency,
        "evaluators": list(run.breakdown.get("evaluators", {}).items()),
        "tags": tags_worst_first,
        "diagnosis": run.diagnoses.order_by("-id").first(),
    }
    return render(request, "evals/runs/detail.html", heading_of(run) | context | open_case(request, run))


def _outcome_chips(run: Run) -> list[tuple[str | None, str, int | None]]:
    """The filter buttons above the results: each one's outcome, label and number of cases."""
    chips: list[tuple[str | None, str, int | None]] = [
        (None, "All", run.done),
        ("failed", "Failed", run.failed),
        ("error", "Errors", run.errors),
        ("noVerdict", "No verdict", run.no_verdict),
    ]
    if run.baseline_id:
        chips += [("regressed", "Regressed", run.regressed), ("improved", "Improved", run.improved)]
    # A flaky case has both passed and not passed, although nothing was changed.
    chips += [("flaky", "Flaky", run.flaky), ("passed", "Passed", run.passed)]
    return chips


def _known_count(run: Run, query: ResultFilter) -> int | None:
    """How many results match, if the run's counters tell. That saves counting a large run's rows."""
    if query.search or query.cause or query.group_in_words or (query.tag and query.outcome):
        return None
    if query.tag:
        tag_count: int | None = run.breakdown.get("tags", {}).get(query.tag, {}).get("cases")
        return tag_count
    counts = {outcome: count for outcome, _, count in _outcome_chips(run)}
    return counts.get(query.outcome)


@page(get="evaluations.view")
def history(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    name = CaseName.parse(filters(request, "name")).name
    context = {"dataset": dataset, "name": name, "results": case_history(dataset, name)}
    return render(request, "evals/trends/case.html", context)


def heading_of(run: Run) -> dict[str, object]:
    """The context of the heading that all of a run's tabs share."""
    newest = run.dataset.newest
    version = run.dataset_version
    newer_version = newest if newest and newest.version > version.version and newest.digest != version.digest else None
    rescore = Run.with_deleted.filter(rescore_of=run, dataset_version=newer_version).first() if newer_version else None
    counts_by_tab = run.breakdown.get("tabs", {})
    tabs = [(tab, label, counts_by_tab.get(tab, {}).get("failed")) for tab, label in TABS.items() if tab != "results"]
    return {
        "run": run,
        "retry": Run.with_deleted.filter(retry_of=run).first(),
        "newer_version": None if rescore else newer_version,
        "rescore": rescore,
        "tabs": tabs,
        "has_classes": bool(offered(labellings_of(run))),
        "correction": correction_of(run),
        "named_metrics": metric_figures(run),
        "settings": resolved_settings(run.candidate, run.invocation) if run.candidate and run.invocation else [],
        "late_traces": late_traces(run),  # how many traces gained a call after they were judged
        # A retry or a re-score reuses answers, so what they cost is not what this run spent.
        "cost_of_answers": usage_of(run).cost if run.is_linked else None,
        "publishing": publishing_of(run),  # whether the evaluated version can be published now
        "earlier_builds": earlier_builds(run),  # those of this version's previous run, if they differ
    }


def open_case(request: HttpRequest, run: Run) -> dict[str, object]:
    """The context of the case that the address opens, if it names one."""
    opened = OpenCase.parse(filters(request, "case", "attempt"))
    result = run.results.filter(position=opened.case).select_related("case", "job").first() if opened.case else None
    if result is None:
        return {}
    attempts = list(run.attempts.filter(position=result.position).order_by("attempt")) if run.repeats > 1 else []
    shown = next((attempt for attempt in attempts if attempt.attempt == opened.attempt), result)
    # `result.change` is set if the case improved or regressed since the baseline, or may have regressed.
    before = run.baseline.results.filter(name=result.name).first() if run.baseline and result.change else None
    spans = waterfall(shown.job) if shown.job else None  # the trace as bars on a timeline
    return {
        "result": result,
        "attempts": attempts,
        "shown": shown,
        "before": before,
        "spans": spans,
        "output": shown.job.output if shown.job else None,
    }
