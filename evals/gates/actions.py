from typing import Annotated
from uuid import UUID

from pydantic import Field

from agents.definitions.models import Agent
from evals.datasets.actions import open_draft
from evals.datasets.models import Dataset
from evals.gates.models import PublishGate, gate_of
from orchestrator.audit.models import audit
from orchestrator.schemas import Number, Schema
from orchestrator.workspaces.models import Member


class GateSetting(Schema):
    dataset_id: UUID
    min_score: Annotated[Number, Field(le=1)]


def set_gate(actor: Member, agent: Agent, data: GateSetting | None) -> None:
    """Part of changing the agent, which must be locked. Sending the gate back as it is needs no permission."""
    before = gate_of(agent)
    if (before and (before.dataset_id, before.minimum)) == (data and (data.dataset_id, data.min_score)):
        return
    actor.require("gates.manage")
    PublishGate.objects.filter(agent=agent).delete()
    after = None
    if data:
        dataset = actor.fetch(Dataset, id=data.dataset_id)
        open_draft(dataset)
        after = PublishGate.objects.create(agent=agent, dataset=dataset, min_score=data.min_score)
    audit(
        actor, "gate.changed" if after else "gate.removed", f"{agent.key}: from {before or 'none'} to {after or 'none'}"
    )
