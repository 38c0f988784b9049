"""Finds the items of the review queue. An item is one answer, which is open until a person has labelled it.

An item's `job` is the call that gave the answer, and its `result` is set if the answer came from an evaluation run. Its
`dataset` is the one to which a reviewer added it as a case. A trial is a call with which someone tried an agent's
draft.
"""

from typing import Literal
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import Field

from evals.datasets.models import Dataset
from evals.datasets.queries import datasets_of
from evals.gates.models import PublishGate
from evals.review.models import ReviewItem
from evals.runs.models import Run
from evals.runs.results.models import AttemptResult, Result
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Schema
from orchestrator.web.api.endpoints import Paging

RUNS_OFFERED = 100  # how many runs the queue's filter lists


class Origin(Schema):
    """Where answers came from. It does not tell whether a monitor sent one, since that would give away its verdict."""

    source: Literal["evaluation", "production", "trial"] | None = None
    run_id: UUID | None = None
    agent_id: UUID | None = None
    dataset_id: UUID | None = Field(None, description="The dataset of the answer's run, or the one that got its case.")


class ItemFilter(Origin, Paging):
    status: Literal["open", "labelled"] | None = None


def with_details(items: QuerySet[ReviewItem]) -> QuerySet[ReviewItem]:
    """Loads the related rows too, without their large columns. A job's `score` is what a monitor made of it."""
    return items.select_related("job__score", "result__case", "dataset").defer("job__spans", "job__score__specs")


def items_from(actor: Member, origin: Origin) -> QuerySet[ReviewItem]:
    items = actor.rows(ReviewItem)
    if origin.source:
        items = items.filter(job__traffic=origin.source)
    if origin.agent_id:
        items = items.filter(job__target_id=origin.agent_id)
    if origin.dataset_id:
        items = items.filter(Q(result__run__dataset=origin.dataset_id) | Q(dataset=origin.dataset_id))
    if origin.run_id:
        # A case has one `Result` in a run. With repeats, each of its attempts also has an `AttemptResult`.
        results = Result.objects.filter(run=origin.run_id)
        attempts = AttemptResult.objects.filter(run=origin.run_id)
        items = items.filter(Q(job__in=results.values("job")) | Q(job__in=attempts.values("job")))
    return items


def open_items(actor: Member, origin: Origin) -> QuerySet[ReviewItem]:
    return items_from(actor, origin).filter(label=None).order_by("id")


def runs_with_items(actor: Member, chosen_id: UUID | None) -> QuerySet[Run]:
    """The newest runs that sent answers to review, and the chosen one."""
    senders = actor.rows(ReviewItem).filter(result__isnull=False).values("result__run")
    runs = actor.rows(Run).filter(Q(id__in=senders) | Q(id=chosen_id)).select_related("dataset")
    return runs.only("number", "deleted_at", "dataset__name").order_by("-number")[:RUNS_OFFERED]


def find_items(actor: Member, query: ItemFilter) -> QuerySet[ReviewItem]:
    items = with_details(items_from(actor, query))
    if query.status == "labelled":
        return items.filter(labelled_at__isnull=False).order_by("-labelled_at", "id")
    if query.status == "open":
        items = items.filter(label=None)
    return items.order_by("id")


def datasets_for_correction(actor: Member, item: ReviewItem) -> list[Dataset]:
    """The datasets to which a reviewer can add a production answer, as a case with the right expected output.

    The dataset of the agent's publish gate comes first, then the agent's own, and then those that have no agent.
    Datasets of suites are left out, because the suite's next run would remove the case again.
    """
    agent_id = item.job.target_id
    gate_dataset_ids = PublishGate.objects.filter(agent=agent_id).values_list("dataset", flat=True) if agent_id else []
    datasets = datasets_of(actor).filter(Q(agent=agent_id) | Q(agent=None) | Q(id__in=gate_dataset_ids), suite=None)
    return sorted(datasets, key=lambda dataset: (dataset.id not in gate_dataset_ids, dataset.agent_id != agent_id))
