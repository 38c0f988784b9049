from typing import Literal
from uuid import UUID

from django.db.models import QuerySet

from evals.runs.models import Result, Run, Status
from orchestrator.api.endpoints import Paging
from orchestrator.schemas import Name
from orchestrator.workspaces.models import Member


class RunFilter(Paging):
    dataset_id: UUID | None = None
    status: Status | None = None


class ResultFilter(Paging):
    outcome: Literal["passed", "failed", "error", "ungraded", "noVerdict"] | None = None
    search: Name | None = None


def find_runs(actor: Member, query: RunFilter) -> QuerySet[Run]:
    wanted = {"dataset": query.dataset_id, "status": query.status}
    runs = actor.rows(Run).filter(**{column: value for column, value in wanted.items() if value})
    return runs.select_related("dataset", "dataset_version", "candidate__agent").order_by("-number")


def find_results(run: Run, query: ResultFilter) -> QuerySet[Result]:
    results = run.results.select_related("case", "job").defer("job__spans", "job__inputs").order_by("position")
    if query.outcome:
        results = (
            results.filter(no_verdict=True) if query.outcome == "noVerdict" else results.filter(outcome=query.outcome)
        )
    return results.filter(case__name__icontains=query.search) if query.search else results


def worst_first(run: Run, count: int) -> list[Result]:
    results: list[Result] = []
    for outcome in ("failed", "error", "ungraded", "passed"):
        results += find_results(run, ResultFilter()).filter(outcome=outcome)[: count - len(results)]
    return results
