"""Deletes the optimisations that used a deleted dataset or an erased case, since their proposals can quote it."""

from collections.abc import Iterator

from django.db import transaction
from django.db.models import Q

from agents.candidates.models import Candidate
from evals.deleting.scope import Scope
from evals.optimising.models import Optimisation, OptimisationTask
from evals.runs.models import Run, Status
from orchestrator.errors import Conflict

ERASED_INSTRUCTIONS = "(erased)"


def optimisations_in(scope: Scope) -> list[Optimisation]:
    """Those on the cases, and those that started from the result of one of them."""
    in_workspace = Optimisation.objects.filter(workspace=scope.workspace_id)
    found = set(in_workspace.filter(dataset_version__dataset=scope.dataset_id)) if scope.dataset_id else set()
    for cases in scope.published_cases():
        found.update(in_workspace.filter(dataset_version__in=cases.values("version")))
    latest = found
    while latest:
        latest = set(in_workspace.filter(original__in=[one.candidate_id for one in latest if one.candidate_id])) - found
        found |= latest
    return sorted(found, key=lambda optimisation: optimisation.id)


def refuse_active_optimisations(scope: Scope) -> None:
    is_active = Q(optimisation__status=Status.RUNNING) | Q(lease_id__isnull=False)
    if OptimisationTask.objects.filter(is_active, optimisation__in=optimisations_in(scope)).exists():
        message = "An optimisation is using these cases. Cancel it, or wait for its end."
        raise Conflict(message, code="optimisation_active")


def is_in_use(candidate: Candidate, scope: Scope) -> bool:
    """A version that was published, or has runs that stay, must remain what it was."""
    staying_runs = Run.objects.filter(candidate=candidate).exclude(id__in=scope.runs())
    return candidate.published_at is not None or staying_runs.exists()


def delete_optimisations(scope: Scope) -> Iterator[None]:
    # The later ones go first, because they are found through the earlier ones.
    for optimisation in reversed(optimisations_in(scope)):
        with transaction.atomic():
            candidate = optimisation.candidate
            if candidate:
                candidate.agent.lock()  # versions are published under this lock
                candidate.refresh_from_db()
                if not is_in_use(candidate, scope):
                    candidate.change(config=candidate.config | {"instructions": ERASED_INSTRUCTIONS})
            optimisation.tasks.only("id").delete()
            optimisation.delete()
        yield
