from collections.abc import Iterable
from typing import Annotated
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery, TextField
from django.db.models.functions import Coalesce
from pydantic import Field

from evals.datasets.models import Dataset
from evals.runs.git.checkout import Branch
from evals.runs.models import Run, Status
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, NotFound
from orchestrator.web.api.endpoints import Paging

RUNS_SEARCHED_FOR_BRANCHES = 300


class RunFilter(Paging):
    dataset_id: UUID | None = None
    candidate_id: UUID | None = None
    automation_id: UUID | None = None  # the API's name for a process's id
    number: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    status: Status | None = None
    branch: Branch | None = None
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{4,64}$", description="Its hash, or the start of it.")] | None = (
        None
    )
    pull_request: Annotated[int, Field(ge=1, lt=2**31)] | None = None


def find_runs(actor: Member, query: RunFilter) -> QuerySet[Run]:
    wanted = {
        "dataset": query.dataset_id,
        "candidate": query.candidate_id,
        "status": query.status,
        "number": query.number,
        "branch": query.branch,
        "commit__startswith": query.commit,
        "pull_request": query.pull_request,
        "process_version__process": query.automation_id,
    }
    return listed(actor.rows(Run).filter(**{column: value for column, value in wanted.items() if value}))


def listed(runs: QuerySet[Run]) -> QuerySet[Run]:
    """The runs, newest first, with the related rows that a list shows."""
    related = ("dataset", "dataset_version", "candidate__agent", "process_version__process")
    return runs.select_related(*related).order_by("-number")


def recent_branches(runs: QuerySet[Run], chosen: str | None) -> list[str]:
    """The branches for a drop-down list: those of the latest runs, and the one that is chosen."""
    latest = runs.order_by("-number").values_list("branch", flat=True)[:RUNS_SEARCHED_FOR_BRANCHES]
    return sorted(filter(None, {*latest, chosen}))


def run_choices(runs: QuerySet[Run], most: int = 50) -> list[tuple[str, str]]:
    """The ids and labels of the latest completed runs, for a drop-down list. Only the label's columns are read."""
    name = Coalesce("candidate__agent__key", "process_version__process__name", output_field=TextField())
    version = Coalesce("candidate__version", "process_version__version")
    completed = runs.filter(status=Status.COMPLETED).order_by("-number")
    # `items` is the run's number of cases.
    rows = completed.values_list("id", "number", "passed", "items", name, version, "branch")[:most]
    choices = []
    for run_id, number, passed, items, name, version, branch in rows:
        on_branch = f" · {branch}" if branch else ""
        choices.append((str(run_id), f"Run {number} · {name} v{version} · {passed}/{items}{on_branch}"))
    return choices


def with_latest_runs(datasets: Iterable[Dataset]) -> list[tuple[Dataset, Run | None]]:
    datasets = list(datasets)
    latest_id = Subquery(Run.objects.filter(dataset=OuterRef("id")).order_by("-number").values("id")[:1])
    latest_ids = Dataset.objects.filter(id__in=[dataset.id for dataset in datasets]).values_list(latest_id)
    latest_runs = Run.objects.filter(id__in=latest_ids).select_related("candidate", "process_version")
    by_dataset = {run.dataset_id: run for run in latest_runs}
    return [(dataset, by_dataset.get(dataset.id)) for dataset in datasets]


def baseline_to_show(actor: Member, run: Run, baseline_id: UUID | None) -> Run | None:
    """The run that a reader has chosen to compare this one with, or else its own baseline."""
    if baseline_id in (None, run.baseline_id):
        return run.baseline
    # A deleted run still has its cases' outcomes, and serves as a baseline.
    baseline = Run.with_deleted.filter(workspace=actor.workspace_id, id=baseline_id).first()
    if baseline is None:
        raise NotFound("No such run.")
    if baseline.dataset_id != run.dataset_id:
        raise Invalid.at("baseline", "Only runs of one dataset can be compared.")
    return baseline
