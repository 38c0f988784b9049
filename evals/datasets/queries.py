from collections.abc import Iterable

from django.db.models import OuterRef, QuerySet, Subquery

from evals.datasets.models import Dataset
from evals.runs.models import Run
from orchestrator.workspaces.models import Member


def datasets_of(actor: Member, archived: bool = False) -> QuerySet[Dataset]:
    return actor.rows(Dataset).filter(archived=archived).select_related("agent", "newest").order_by("name", "id")


def with_latest_runs(datasets: Iterable[Dataset]) -> list[tuple[Dataset, Run | None]]:
    datasets = list(datasets)
    latest = Subquery(Run.objects.filter(dataset=OuterRef("id")).order_by("-number").values("id")[:1])
    ids = Dataset.objects.filter(id__in=[dataset.id for dataset in datasets]).values_list(latest)
    runs = {run.dataset_id: run for run in Run.objects.filter(id__in=ids).select_related("candidate")}
    return [(dataset, runs.get(dataset.id)) for dataset in datasets]
