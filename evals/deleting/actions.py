"""Starts a deletion. One short transaction checks it, records it, and makes it take effect for runs and gates.

`progress.py` then removes the rows in batches.
"""

from django.db import transaction
from django.utils import timezone
from pydantic import Field

from evals.datasets.models import Dataset
from evals.deleting.answers import erase_jobs
from evals.deleting.cases import erase_cases
from evals.deleting.finding import Found, Target, find, with_linked_runs
from evals.deleting.jobs import forget_shared_facts
from evals.deleting.models import Deletion
from evals.deleting.names import replace_stems
from evals.deleting.obstacles import refuse_obstacles
from evals.deleting.preview import what_goes
from evals.deleting.progress import HELD_FOR, carry_out
from evals.deleting.runs import hide_dataset, hide_runs
from evals.deleting.scope import Scope
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.cache.storage import withdraw_cached_replies
from orchestrator.errors import Conflict, NotFound
from orchestrator.jobs.models import Job

SECONDS_IN_THE_REQUEST = 15  # a robot does the rest


class NewDeletion(Target):
    goes: list[str] | None = Field(
        None, description="The preview's `goes`. If that is no longer what would go, nothing is deleted."
    )


def delete(actor: Member, target: Target, previewed: list[str] | None = None) -> Deletion:
    found = find(actor, target)
    goes = what_goes(found.scope)
    if previewed is not None and previewed != goes:
        message = "What would go has changed since the preview. Nothing was deleted. Look at it again."
        raise Conflict(message, code="changed_meanwhile")
    deletion = start_deletion(actor, found, goes)
    carry_out(deletion, SECONDS_IN_THE_REQUEST)
    return deletion


@transaction.atomic
def start_deletion(actor: Member, found: Found, goes: list[str]) -> Deletion:
    """The caller counts what goes, for the audit log. That may take a while, and needs no lock."""
    actor.workspace.lock()  # runs start and resume under this lock
    new_stems = take_effect(found.scope)
    withdraw_cached_replies(actor.workspace.id)  # any of them may quote what goes
    audit(actor, found.action, found.subject, replace_stems("\n".join(goes), new_stems.get))
    return record_deletion(found.scope, found.subject, actor.user.email)


def record_deletion(scope: Scope, subject: str, requested_by: str) -> Deletion:
    return Deletion.objects.create(
        workspace_id=scope.workspace_id,
        subject=subject,
        requested_by=requested_by,
        scope=scope.model_dump(mode="json"),
        held_until=timezone.now() + HELD_FOR,
    )


def take_effect(scope: Scope) -> dict[str, str]:
    """Makes sure that nothing uses or copies the scope's content from now on. The workspace must be locked.

    Returns the replacements for names that were made of erased cases' inputs.
    """
    dataset = None
    if scope.dataset_id:
        dataset = Dataset.objects.select_for_update(no_key=True).filter(id=scope.dataset_id).first()
        if dataset is None:
            raise NotFound("No such dataset.")
    if scope.run_ids and set(with_linked_runs(scope.run_ids[0])) - set(scope.run_ids):
        raise Conflict("The run was retried or re-scored just now. Look again at what would go.", code="run_changed")
    for jobs in scope.production_jobs():
        jobs.filter(status=Job.Status.QUEUED).update(status=Job.Status.FAILED)  # so that no robot starts them
    refuse_obstacles(scope)
    scope.memories().delete()  # so that a turn which begins from now on does not read it, and store it again
    if dataset:
        hide_dataset(dataset)
    else:
        hide_runs(scope.runs())
    if scope.answer_ids:
        forget_shared_facts(scope.workspace_id, Job.objects.filter(id__in=scope.answer_ids))
        erase_jobs(scope.answer_ids)
    return erase_cases(scope)
