from typing import Annotated
from uuid import UUID

from django.db import transaction
from django.db.models import Max, UUIDField, Value
from pydantic import Field, StrictBool

from agents.candidates.actions import snapshot_draft
from agents.candidates.models import Candidate
from agents.definitions import actions as agents
from agents.invocation.targets import resolve
from evals.datasets import actions as datasets
from evals.datasets.models import Dataset, DatasetVersion
from evals.datasets.versions import NewVersion, publish_dataset
from evals.judges.resolution import current_default
from evals.runs.ledger import end_run
from evals.runs.models import PendingCase, Run, Status
from evals.runs.tasks import RUNS
from orchestrator.audit.models import audit
from orchestrator.errors import Conflict, Invalid
from orchestrator.robots.work import wake_on_commit
from orchestrator.schemas import Count, Number, Schema
from orchestrator.storage.bulk import copy_rows
from orchestrator.workspaces.models import Member

DEFAULT_CONCURRENCY = 5


class RunOptions(Schema):
    concurrency: Count | None = None
    min_pass_score: Annotated[Number, Field(le=1)] | None = None


class DatasetRun(RunOptions):
    dataset_version: Count | None = None
    candidate_id: UUID | None = None
    draft: StrictBool = Field(False, description="Evaluate a snapshot of the draft of the dataset's agent.")


class CandidateRun(RunOptions):
    dataset_id: UUID


@transaction.atomic
def run_dataset(actor: Member, dataset: Dataset, data: DatasetRun) -> Run:
    actor.workspace.lock()
    if dataset.newest is None:
        raise Conflict(
            f"The dataset {dataset} has no published version. Publish it first.", code="dataset_not_published"
        )
    version = dataset.versions.filter(version=data.dataset_version or dataset.newest.version).first()
    if version is None:
        raise Invalid.at("datasetVersion", f"The newest version of this dataset is {dataset.newest.version}.")
    return _start(actor, version, _chosen_candidate(actor, dataset, data), data)


@transaction.atomic
def evaluate_candidate(actor: Member, candidate: Candidate, data: CandidateRun) -> Run:
    actor.workspace.lock()
    dataset = actor.fetch(Dataset, id=data.dataset_id)
    return _start(actor, publish_dataset(actor, dataset, NewVersion()), candidate, data)


@transaction.atomic
def cancel_run(actor: Member, run: Run) -> Run:
    run.lock()
    if run.is_active:
        end_run(run, Status.CANCELLED)
        audit(actor, "run.cancelled", run)
    elif run.status != Status.CANCELLED:
        raise Conflict(f"{run} has already ended.", code="run_ended")
    return run


@transaction.atomic
def resume_run(actor: Member, run: Run) -> Run:
    run.lock()
    if not run.can_resume:
        raise Conflict(
            f"Only a failed or cancelled run can be resumed; this one is {run.status}.", code="run_not_stopped"
        )
    run.change(status=Status.QUEUED, error=None, finished_at=None)
    audit(actor, "run.resumed", run)
    wake_on_commit(RUNS, str(run.id))
    return run


def default_concurrency(actor: Member) -> int:
    return min(DEFAULT_CONCURRENCY, actor.workspace.max_concurrency)


def _chosen_candidate(actor: Member, dataset: Dataset, data: DatasetRun) -> Candidate:
    if data.candidate_id and data.draft:
        raise Invalid.at("draft", "Choose either a candidate or the draft.")
    if data.candidate_id:
        return actor.fetch(Candidate, id=data.candidate_id)
    if dataset.agent is None:
        raise Invalid.at("candidateId", "The dataset has no agent, so say which version of which agent to evaluate.")
    if dataset.agent.live and not data.draft:
        return dataset.agent.live
    return snapshot_draft(actor, dataset.agent, "evaluation")


def _start(actor: Member, version: DatasetVersion, candidate: Candidate, options: RunOptions) -> Run:
    """The workspace must be locked, since that is what keeps run numbers apart."""
    datasets.refuse_archived(version.dataset)
    agents.refuse_archived(candidate.agent)
    resolve(candidate.agent, candidate)
    concurrency = options.concurrency or default_concurrency(actor)
    if concurrency > (limit := actor.workspace.max_concurrency):
        raise Invalid.at(
            "concurrency", f"This workspace allows up to {limit}. An owner can raise that (maxConcurrency)."
        )
    run = Run.objects.create(
        workspace=actor.workspace,
        number=(actor.rows(Run).aggregate(last=Max("number"))["last"] or 0) + 1,
        dataset=version.dataset,
        dataset_version=version,
        candidate=candidate,
        concurrency=concurrency,
        min_pass_score=options.min_pass_score,
        default_judge=current_default(actor.workspace),
        started_by=actor.user.email,
        items=version.case_count,
    )
    copy_rows(PendingCase, version.cases.all(), run=Value(run.id, UUIDField()), case="id", position="position")
    wake_on_commit(RUNS, str(run.id))
    return run
