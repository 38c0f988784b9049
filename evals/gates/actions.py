"""Sets, changes and removes an agent's publish gate."""

from typing import Annotated
from uuid import UUID

from pydantic import Field

from agents.definitions.models import Agent
from evals.datasets.actions import open_draft
from evals.datasets.metrics import require_metrics
from evals.datasets.models import Dataset
from evals.datasets.versions import NewVersion, approve_cases, publish_dataset
from evals.evaluators.scoring.metric_gates import MetricGates, as_stored
from evals.gates.models import PublishGate, gate_of
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Number, Schema


class GateSetting(Schema):
    dataset_id: UUID
    min_score: Annotated[Number, Field(le=1)]
    metric_gates: MetricGates | None = Field(None, description="A maxDrop is measured against the live version.")


def set_gate(actor: Member, agent: Agent, data: GateSetting | None, is_only_change: bool) -> None:
    """Sets the agent's gate, or removes it if `data` is None. The caller must have locked the agent.

    Setting a gate approves its dataset's published cases. A run must reach the minimum on the approved cases too, so
    cases that others add later cannot make the gate easier.

    `is_only_change` is true if the request changes nothing else about the agent. Then, sending the same gate again
    approves the newest cases.
    """
    before = gate_of(agent)
    if _is_unchanged(before, data):
        # A gate that is sent back as it is needs no permission. Beside other changes, it approves nothing.
        if before and is_only_change and actor.can("gates.manage"):
            open_draft(before.dataset)  # locks the dataset, and refuses an archived one
            approve_cases(actor, before.dataset, before.dataset.newest, agent)
        return
    actor.require("gates.manage")
    PublishGate.objects.filter(agent=agent).delete()
    after = None
    if data:
        dataset = actor.fetch(Dataset, id=data.dataset_id)
        open_draft(dataset)
        if dataset.newest is None and dataset.case_count:  # it has cases, but no published version
            # Otherwise any editor could still change the cases that the gate was set for.
            publish_dataset(actor, dataset, NewVersion())
        require_metrics(data.metric_gates or (), dataset.newest.metrics if dataset.newest else (), str(dataset))
        after = PublishGate.objects.create(
            agent=agent,
            dataset=dataset,
            min_score=data.min_score,
            metric_gates=as_stored(data.metric_gates),
            approved=dataset.newest,
        )
    action = "gate.changed" if after else "gate.removed"
    audit(actor, action, f"{agent.key}: from {before or 'none'} to {after or 'none'}")


def _is_unchanged(gate: PublishGate | None, data: GateSetting | None) -> bool:
    if gate is None or data is None:
        return gate is None and data is None
    has_same_limits = gate.minimum == data.min_score and gate.metric_gates == as_stored(data.metric_gates)
    return gate.dataset_id == data.dataset_id and has_same_limits
