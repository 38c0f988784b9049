from uuid import UUID

from django.db.models import QuerySet

from evals.optimising.models import Optimisation
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.web.api.endpoints import Paging


class OptimisationFilter(Paging):
    agent_id: UUID | None = None
    dataset_id: UUID | None = None


def optimisations_of(actor: Member) -> QuerySet[Optimisation]:
    """The newest comes first."""
    found = actor.rows(Optimisation).filter(dataset_version__dataset__is_deleted=False)
    return found.select_related("original__agent", "candidate__agent", "dataset_version__dataset").order_by("-id")


def find_optimisations(actor: Member, query: OptimisationFilter) -> QuerySet[Optimisation]:
    wanted = {"original__agent": query.agent_id, "dataset_version__dataset": query.dataset_id}
    return optimisations_of(actor).filter(**{column: value for column, value in wanted.items() if value})


def fetch_optimisation(actor: Member, optimisation_id: UUID) -> Optimisation:
    optimisation = optimisations_of(actor).filter(id=optimisation_id).first()
    if optimisation is None:
        raise NotFound("No such optimisation.")
    return optimisation
