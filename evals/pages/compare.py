"""The pages that compare runs with a baseline, case by case.

A candidate here is a run that is compared with the baseline, and a side is one such run against the baseline. A group
is a kind of change, such as "regressed". A line is one case with its result in each run.
"""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from evals.analysis.choice import wording
from evals.analysis.choice.runs import RunChoice, choice_url
from evals.analysis.compare.comparison import CompareQuery, Comparison, comparison_url, default_pair
from evals.analysis.compare.pairing import Group
from evals.pages.runs.results import heading_of
from evals.runs.actions import MOST_COMPARED
from evals.runs.models import Run
from evals.runs.queries import run_choices
from orchestrator.access.workspaces.models import Member
from orchestrator.web.pages.views import filters, page, paginate, render

LABELS: dict[Group, str] = {
    "regressed": "Regressed",
    "improved": "Improved",
    "outcomeChanged": "Outcome changed",
    "outputChanged": "Output changed",
    "same": "Same",
    "noVerdict": "No verdict",
    "oneRunOnly": "In one run only",
}


@page(get="evaluations.view")
def compare(request: HttpRequest, actor: Member) -> HttpResponse:
    candidates = ",".join(filter(None, request.GET.getlist("candidate")))
    query = CompareQuery.parse(filters(request, "baseline", "slice", "group") | {"candidate": candidates})
    comparison = Comparison.of(actor, query)
    # The form for picking runs asks for this order, which makes the oldest run the baseline.
    if request.GET.get("order") == "age":
        return redirect(comparison_url(sorted(comparison.runs, key=lambda run: run.number)))
    return render(request, "evals/compare/page.html", _context(request, comparison, query))


@page(get="evaluations.view")
def of_run(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    """The run page's Compare tab."""
    run = actor.fetch(Run, id=run_id)
    context = heading_of(run) | {"others": run_choices(run.dataset.runs.exclude(id=run.id))}
    chosen_baseline = request.GET.get("baseline")
    pair = (chosen_baseline, run.id) if chosen_baseline else default_pair(run)
    if pair:
        baseline_id, candidate_id = pair
        query = CompareQuery.parse(
            filters(request, "slice", "group") | {"baseline": baseline_id, "candidate": candidate_id}
        )
        context |= _context(request, Comparison.of(actor, query), query)
    return render(request, "evals/compare/tab.html", context)


def _context(request: HttpRequest, comparison: Comparison, query: CompareQuery) -> dict[str, object]:
    baseline, *candidates = comparison.runs
    rows = paginate(request, comparison.names(query.group))
    lines = comparison.lines(list(rows))
    removable = []  # each candidate, with the URL of the comparison without it
    for run in candidates:
        remaining = [other for other in candidates if other is not run]
        removable.append((run, comparison_url([baseline, *remaining])))
    warnings = [notice.message for side in comparison.sides for notice in side.warnings]
    return {
        "comparison": comparison,
        "dataset": baseline.dataset,
        "query": query,
        # The buttons that filter the cases by group, each with its count.
        "chips": [(group, label, len(comparison.members[group])) for group, label in LABELS.items()],
        "rows": rows,
        "lines": lines,
        "opened": next((line for line in lines if line.name == request.GET.get("case")), None),
        "others": run_choices(baseline.dataset.runs.exclude(id__in=[run.id for run in comparison.runs])),
        "swapped": comparison_url([candidates[0], baseline, *candidates[1:]]),
        "removable": removable,
        "has_room": len(candidates) < MOST_COMPARED,
        "warnings": list(dict.fromkeys(warnings)),
        "choice_url": None if baseline.deleted_at else choice_url(comparison.runs),
        "choice_summary": _choice_summary(comparison),
    }


def _choice_summary(comparison: Comparison) -> str:
    """Only a comparison of three or more runs has one, and only if it has costs to go by."""
    if len(comparison.runs) < 3 or comparison.baseline.deleted_at:
        return ""
    choice = RunChoice(comparison.runs)
    return wording.summary(choice) if choice.has_costs else ""
