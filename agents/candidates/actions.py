"""Creates an agent's versions (candidates) from its draft, and publishes them."""

from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

from agents.candidates.checks import run_checks
from agents.candidates.models import Candidate
from agents.definitions.actions import refuse_archived
from agents.definitions.models import Agent
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict
from orchestrator.schemas import Name, Schema
from orchestrator.text.jsontext import JSONObject
from orchestrator.webhooks.events import announce
from orchestrator.webhooks.models import Event


class NewCandidate(Schema):
    purpose: Name = "release"  # a note on why the version was made


@transaction.atomic
def create_candidate(actor: Member, agent: Agent, data: NewCandidate) -> Candidate:
    agent.lock()
    refuse_archived(agent)
    candidate = add_candidate(agent, data.purpose, agent.config, agent.sealed_headers)
    audit(actor, "candidate.created", candidate)
    return candidate


@transaction.atomic
def add_candidate(agent: Agent, purpose: str, config: JSONObject, sealed_headers: str) -> Candidate:
    """Stores a valid config as the agent's next version. The caller audits it."""
    agent.lock()
    newest = agent.candidates.order_by("version").last()
    version = newest.version + 1 if newest else 1
    return agent.candidates.create(version=version, purpose=purpose, config=config, sealed_headers=sealed_headers)


@transaction.atomic
def snapshot_draft(actor: Member, agent: Agent, purpose: str) -> Candidate:
    """Returns the newest version if the draft has not changed since, or else creates a new one."""
    agent.lock()
    newest = agent.candidates.order_by("version").last()
    if newest and newest.same_config_as(agent):
        return newest
    return create_candidate(actor, agent, NewCandidate(purpose=purpose))


@transaction.atomic
def publish(actor: Member, candidate: Candidate) -> Candidate:
    agent = candidate.agent
    agent.lock()
    candidate.refresh_from_db(fields=["published_at"])
    refuse_archived(agent)
    if candidate.status == "live":
        return candidate
    is_rollback = candidate.status == "retired"  # a retired version is one that was live before
    if is_rollback:
        actor.require("gates.manage")
    checks = run_checks(candidate)  # of its configuration and, if the agent has one, of its publish gate
    failed = [check.message for check in checks if not check.passed]
    if failed:
        message = f"{candidate} cannot be published. {' '.join(failed)}"
        raise Conflict(message, code="agent_publish_blocked", checks=[asdict(check) for check in checks])
    candidate.change(published_at=timezone.now())
    agent.change(live=candidate)
    audit(actor, "agent.rolled_back" if is_rollback else "agent.published", candidate)
    data = {
        "agentKey": agent.key,
        "candidateId": str(candidate.id),
        "version": candidate.version,
        "rollback": is_rollback,
    }
    state = "live again" if is_rollback else "live"
    summary = f"{candidate} is {state}, published by {actor.user}."
    announce(agent.workspace_id, Event.VERSION_PUBLISHED, summary, candidate.get_absolute_url(), data)
    return candidate
