"""Publishes a dataset's draft as a version that never changes, and restores a draft from a version.

`SCORING` names the columns that say how a dataset is scored, and `CONTENT` those that make up a case. `open_draft`
locks the dataset, and refuses an archived one. A `ReplacedDraft` is a copy of unpublished edits that a restore
replaced, which can be restored in turn.
"""

from hashlib import sha256

from django.db import transaction
from django.db.models import QuerySet, UUIDField, Value, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from agents.definitions.models import Agent
from evals.datasets.actions import SCORING, open_draft
from evals.datasets.cases import append_cases
from evals.datasets.changes import changes_of, review_draft
from evals.datasets.groupings.index import make_groupings
from evals.datasets.metrics import count_cases_by_metric
from evals.datasets.models import (
    CONTENT,
    CaseContent,
    Dataset,
    DatasetVersion,
    ReplacedCase,
    ReplacedDraft,
    VersionCase,
)
from evals.evaluators.metric_names import MOST_METRICS
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, NotFound
from orchestrator.schemas import Note, Schema
from orchestrator.storage.bulk import copy_rows
from orchestrator.storage.chunks import read_in_chunks
from orchestrator.text import jsontext

REPLACED_DRAFTS_KEPT = 5


class NewVersion(Schema):
    changelog: Note = ""


@transaction.atomic
def publish_dataset(actor: Member, dataset: Dataset, data: NewVersion, *, implicitly: bool = False) -> DatasetVersion:
    """Publishes the draft as a new version. If it equals the newest version, that version is returned instead.

    If the actor may manage gates, this also approves the version's cases for the publish gates on this dataset. It does
    not if it happens `implicitly`, as a step of something else such as starting a run.
    """
    open_draft(dataset)
    version = _snapshot(actor, dataset, data, implicitly)
    if not implicitly and actor.can("gates.manage"):
        approve_cases(actor, dataset, version)
    return version


def approve_cases(actor: Member, dataset: Dataset, version: DatasetVersion | None, agent: Agent | None = None) -> None:
    """Approves the version for all gates on this dataset, or only for the gate of one agent.

    A gate records the last version whose cases were accepted by someone who may manage gates.
    """
    gates = dataset.gates.filter(agent=agent) if agent else dataset.gates.all()
    if version and gates.exclude(approved=version).update(approved=version):
        audit(actor, "gate.cases_approved", version)


def _snapshot(actor: Member, dataset: Dataset, data: NewVersion, implicitly: bool) -> DatasetVersion:
    newest = dataset.newest
    if newest and not dataset.edited:
        return newest
    if not dataset.case_count:
        raise Conflict(f"The dataset {dataset} has no cases. Add some first.", code="dataset_empty")
    digest = draft_digest(dataset)
    if newest is None or newest.digest != digest:
        review = review_draft(dataset)  # finds the warnings to show, and the judge models that are used
        changes = changes_of(dataset)
        if changes.moves_a_gate(dataset):  # the dataset is a publish gate, and the draft does more than add cases
            _authorize_gate_change(actor, dataset, implicitly)
        newest = dataset.versions.create(
            version=newest.version + 1 if newest else 1,
            changelog=data.changelog,
            digest=digest,
            published_by=actor.user.email,
            changes=changes.summary,
            warnings=review.warnings,
            judge_models=review.judge_models,
            metrics=_metrics_of_draft(dataset),
            **{name: getattr(dataset, name) for name in (*SCORING, "case_count", "tags")},
        )
        _copy_cases(dataset, newest)
        make_groupings(newest)
        audit(actor, "dataset.published", newest)
    dataset.change(newest=newest, edited=False)
    return newest


def _metrics_of_draft(dataset: Dataset) -> dict[str, int]:
    metrics = count_cases_by_metric(dataset.plan, dataset.cases.all())
    if len(metrics) > MOST_METRICS:
        message = f"The evaluators of {dataset} name {len(metrics):,} metrics. A dataset can have {MOST_METRICS}."
        raise Conflict(message, code="too_many_metrics")
    return metrics


@transaction.atomic
def restore_version(actor: Member, version: DatasetVersion | ReplacedDraft) -> Dataset:
    """Replace the whole draft with the version's cases and evaluators."""
    dataset = version.dataset
    open_draft(dataset)
    if isinstance(version, ReplacedDraft) and not dataset.replaced_drafts.filter(id=version.id).exists():
        raise NotFound("This draft is no longer kept.")
    _keep_draft(actor, dataset)
    dataset.cases.all().delete()
    scoring = {name: getattr(version, name) for name in SCORING}
    dataset.change(case_count=0, tags=[], revision=dataset.revision + 1, **scoring)
    published: QuerySet[CaseContent] = version.cases.order_by("position")
    for cases in read_in_chunks(published):
        append_cases(dataset, [case.content() for case in cases])
    dataset.change(edited=dataset.newest is None or dataset.newest.digest != version.digest)
    audit(actor, "dataset.restored", version)
    for oldest in dataset.replaced_drafts.order_by("-revision")[REPLACED_DRAFTS_KEPT:]:
        oldest.delete()
    return dataset


def _keep_draft(actor: Member, dataset: Dataset) -> None:
    """Stores a copy of the draft, unless a version holds the same. If such a copy exists, it is renewed."""
    digest = draft_digest(dataset)
    if dataset.versions.filter(digest=digest).exists():
        return
    replacement = {"revision": dataset.revision, "replaced_by": actor.user.email, "created_at": timezone.now()}
    if dataset.replaced_drafts.filter(digest=digest).update(**replacement):
        return
    kept = dataset.replaced_drafts.create(
        digest=digest,
        **replacement,
        **{name: getattr(dataset, name) for name in (*SCORING, "case_count", "tags")},
    )
    columns = {name: name for name in (*CONTENT, "digest", "position")}
    copy_rows(ReplacedCase, dataset.cases.all(), draft=Value(kept.id, UUIDField()), **columns)


def _authorize_gate_change(actor: Member, dataset: Dataset, implicitly: bool) -> None:
    """Requires the permission to manage gates, and a deliberate publish.

    Changing or dropping the cases that an agent fails would open its gate as surely as removing the gate.
    """
    if implicitly:
        message = f"{dataset} is a publish gate, and its draft does more than add cases. Publish the dataset first."
        raise Conflict(message, code="dataset_publish_required")
    actor.require("gates.manage")
    audit(actor, "gate.dataset_changed", dataset)


def draft_digest(dataset: Dataset | DatasetVersion | ReplacedDraft) -> str:
    scoring = [getattr(dataset, name) for name in SCORING]
    case_digests = list(dataset.cases.order_by("position").values_list("digest", flat=True))
    return sha256(jsontext.dumps([scoring, case_digests]).encode()).hexdigest()


def _copy_cases(dataset: Dataset, version: DatasetVersion) -> None:
    copy_rows(
        VersionCase,
        dataset.cases.all(),
        version=Value(version.id, UUIDField()),
        position=Window(RowNumber(), order_by="position"),
        **{name: name for name in (*CONTENT, "digest")},
    )
