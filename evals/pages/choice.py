"""The page that sets runs' scores against their costs, and names the one to choose."""

from django.http import HttpRequest, HttpResponse

from evals.analysis.choice import wording
from evals.analysis.choice.runs import WIDEST_MARGIN, ChoiceQuery, Contender, RunChoice, choice_url
from evals.analysis.compare.comparison import comparison_url
from evals.pages.cost_chart import CostChart
from evals.runs.actions import MOST_COMPARED
from orchestrator.access.workspaces.models import Member
from orchestrator.web.pages.views import filters, page, render

TONES = {"withinMargin": "busy", "worse": "bad", "undecided": "quiet"}


@page(get="evaluations.view")
def choose(request: HttpRequest, actor: Member) -> HttpResponse:
    choice = RunChoice.of(actor, ChoiceQuery.parse(filters(request, "runs", "margin", "metric")))
    chart = CostChart(choice) if choice.has_costs else None
    options = filters(request, "margin", "metric")
    removable = []  # each run, with the URL of the choice without it if two would remain
    for run in choice.runs:
        remaining = [other for other in choice.runs if other != run]
        removable.append((run, choice_url(remaining, **options) if len(remaining) > 1 else None))
    context = {
        "choice": choice,
        "dataset": choice.runs[0].dataset,
        "compare_url": comparison_url(choice.runs[: MOST_COMPARED + 1]),
        "is_changing": any(run.is_active for run in choice.runs),
        "removable": removable,
        "margin": f"{choice.margin:f}",
        "widest_margin": WIDEST_MARGIN,
        "headline": wording.headline(choice),
        "outlook": wording.outlook(choice),
        "warnings": wording.warnings(choice),
        "rows": [(each, wording.finding(choice, each), _tone(choice, each)) for each in choice.contenders],
        "chart": chart,
        "dots": [(dot, _tone(choice, dot.contender)) for dot in chart.dots] if chart else [],
    }
    return render(request, "evals/choice/page.html", context)


def _tone(choice: RunChoice, contender: Contender) -> str:
    return "good" if contender is choice.chosen else TONES[contender.standing.finding]
