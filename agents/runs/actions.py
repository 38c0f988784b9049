from typing import Any

from agents.candidates.models import Candidate
from agents.definitions.actions import refuse_archived
from agents.definitions.models import Agent
from orchestrator.errors import Conflict
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.tasks import enqueue
from orchestrator.schemas import Schema

TARGET_TYPE = "agent"


class NewAgentRun(Schema):
    inputs: dict[str, Any]


def run_in_production(agent: Agent, data: NewAgentRun) -> Job:
    refuse_archived(agent)
    if agent.live is None:
        raise Conflict(f"{agent} has no live version. Publish one first.", code="agent_not_published")
    return enqueue(**job_target(agent, agent.live), traffic=Traffic.PRODUCTION, inputs=data.inputs)


def try_draft(agent: Agent, data: NewAgentRun) -> Job:
    refuse_archived(agent)
    return enqueue(**job_target(agent, None), traffic=Traffic.TRIAL, inputs=data.inputs)


def job_target(agent: Agent, candidate: Candidate | None) -> dict[str, Any]:
    return {
        "workspace_id": agent.workspace_id,
        "target_type": TARGET_TYPE,
        "target_id": agent.id,
        "target_name": agent.name,
        "target_version": candidate.version if candidate else None,
    }
