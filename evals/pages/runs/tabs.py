"""The run page's Policy, Coordination, Memory and Trace metrics tabs.

Each type of evaluator belongs to a tab. A case has an outcome in each tab, for the evaluators of that tab. There, "no
verdict" is stored as "none". `run.breakdown` holds the run's stored subtotals: of cases by tab, of verdicts by type of
evaluator, and, under "activity", of what the agent did.
"""

from uuid import UUID

from django.db.models import F
from django.http import HttpRequest, HttpResponse

from evals.engine.activity import WORST_FIRST
from evals.evaluators.registry import TABS, tab_of, types
from evals.pages.runs.results import heading_of, open_case
from evals.runs.models import Run
from evals.runs.results.metrics import metrics_of
from evals.runs.results.models import Result
from evals.runs.results.queries import ResultFilter, ResultPages
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.traces.queries import traces_of
from orchestrator.web.pages.views import filters, page, paginate, render

# The filter buttons above the results.
CHIPS = {"failed": "Failed", "error": "Errors", "noVerdict": "No verdict", "passed": "Passed"}
# For each tab, the titles of its tables, by their keys under "activity".
SUMMARIES = {
    "coordination": {"tools": "Tool calls", "handoffs": "Hand-offs", "paths": "Paths through the process"},
    "memory": {"memory": "Use of memory"},
}


@page(get="evaluations.view")
def tab(request: HttpRequest, actor: Member, run_id: UUID, tab: str) -> HttpResponse:
    run = actor.fetch(Run, id=run_id)
    if tab not in TABS or tab == "results":
        raise NotFound("A run has no such tab.")
    chosen = filters(request, "outcome")
    counts = run.breakdown.get("tabs", {}).get(tab, {})
    shows_all = tab == "trace" and not chosen
    query = ResultFilter.parse({} if shows_all else chosen | {"tab": tab})
    # `parts` are querysets with their lengths. `ResultPages` pages through them as one list.
    if shows_all:
        parts = [(run.results.order_by(F("seconds").desc(nulls_last=True), "position"), run.done)]
    else:
        outcomes = [query.tab_outcome] if query.outcome else WORST_FIRST
        results = run.results.order_by("position")
        # A result's `tabs` column lists its outcome in each tab, as in "policy:failed memory:passed".
        parts = [(results.filter(tabs__contains=f"{tab}:{outcome}"), counts.get(outcome, 0)) for outcome in outcomes]
    rows = paginate(request, ResultPages(run, *parts, with_spans=True))
    traces = traces_of([row.job for row in rows if row.job], outlines=True)
    lines = []
    for row in rows:
        trace = traces[row.job.id] if row.job else None
        lines.append({"row": row, "outcome": row.outcome_in(tab), "why": _reason_in_tab(row, tab), "trace": trace})
    counts_by_type = run.breakdown.get("evaluators", {})
    context = {
        "tab": tab,
        "label": TABS[tab],
        "query": query,
        "checked": sum(counts.values()),
        "counts": counts,
        "chips": [(name, label, counts.get(name.replace("noVerdict", "none"), 0)) for name, label in CHIPS.items()],
        "evaluators": [(name, verdicts) for name, verdicts in counts_by_type.items() if tab_of(name) == tab],
        "offered": [kind.label for kind in types().values() if kind.tab == tab],
        "summaries": _summaries(run, tab),
        "metrics": metrics_of(run) if tab == "trace" else None,
        "rows": rows,
        "lines": lines,
    }
    return render(request, "evals/runs/tab.html", heading_of(run) | context | open_case(request, run))


def _summaries(run: Run, tab: str) -> list[tuple[str, list[tuple[str, int]]]]:
    """The tab's tables of what the agent did: each one's title, and its counts from high to low."""
    activity = run.breakdown.get("activity", {})
    summaries = []
    for group, title in SUMMARIES.get(tab, {}).items():
        if group in activity:
            counts = sorted(activity[group].items(), key=lambda item: -item[1])
            summaries.append((title, counts))
    return summaries


def _reason_in_tab(result: Result, tab: str) -> str:
    outcome = result.outcome_in(tab)
    verdicts_in_tab = [verdict for verdict in result.verdicts if tab_of(verdict["type"]) == tab]
    reasons = [verdict["reason"] for verdict in verdicts_in_tab if verdict["outcome"] == outcome]
    if reasons or outcome is None:
        return " ".join(reasons)
    # A call that ended in an error has verdicts only from the checks of forbidden behaviour that it failed.
    # For its other checks, the error is the reason.
    is_explained_by_error = outcome == "error" and result.job is not None and bool(result.job.error)
    if is_explained_by_error or result.run.repeats == 1:
        return result.reason
    return "In another of its attempts."
