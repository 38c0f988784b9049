from uuid import UUID

from django.db.models import QuerySet

from evals.generating.models import Generation
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.web.api.endpoints import Paging


class GenerationFilter(Paging):
    dataset_id: UUID | None = None


def generations_of(actor: Member, dataset_id: UUID | None = None) -> QuerySet[Generation]:
    """The newest comes first."""
    found = actor.rows(Generation).filter(dataset__is_deleted=False)
    if dataset_id:
        found = found.filter(dataset=dataset_id)
    return found.select_related("dataset").defer("brief").order_by("-id")


def fetch_generation(actor: Member, generation_id: UUID) -> Generation:
    generation = generations_of(actor).filter(id=generation_id).first()
    if generation is None:
        raise NotFound("No such generation.")
    return generation
