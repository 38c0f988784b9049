from typing import Any

from django.db import transaction
from pydantic import StrictBool

from agents.connections.models import find_connection
from agents.definitions.config import HIDDEN, AnyConfig, Config, HttpConfig
from agents.definitions.models import Agent
from orchestrator.audit.models import audit
from orchestrator.errors import Conflict, Invalid
from orchestrator.schemas import Change, Count, Name, Note, Schema, Slug
from orchestrator.storage.fields import seal, unseal
from orchestrator.workspaces.models import Member


class NewAgent(Schema):
    key: Slug
    name: Name
    description: Note = ""
    config: AnyConfig


class AgentChange(Change):
    revision: Count
    name: Name | None = None
    description: Note | None = None
    config: AnyConfig | None = None
    archived: StrictBool | None = None


@transaction.atomic
def create_agent(actor: Member, data: NewAgent) -> Agent:
    actor.workspace.lock()
    if actor.rows(Agent).filter(key=data.key).exists():
        raise Invalid.at("key", "Another agent has this key.")
    columns = _config_columns(actor, data.config, None)
    agent = Agent.objects.create(
        workspace=actor.workspace, key=data.key, name=data.name, description=data.description, **columns
    )
    audit(actor, "agent.created", agent.key)
    return agent


@transaction.atomic
def change_agent(actor: Member, agent: Agent, data: AgentChange) -> Agent:
    agent.lock()
    if data.revision != agent.revision:
        message = f"Someone changed this agent in the meantime: it is now at revision {agent.revision}."
        raise Conflict(message, code="stale_revision")
    columns = {**data.given(), "revision": agent.revision + 1}
    if data.config:
        columns |= _config_columns(actor, data.config, agent)
    agent.change(**columns)
    audit(actor, "agent.changed", agent.key)
    return agent


def refuse_archived(agent: Agent) -> None:
    if agent.archived:
        raise Conflict(f"The agent {agent} is archived. Restore it first.", code="agent_archived")


def _config_columns(actor: Member, config: Config, before: Agent | None) -> dict[str, Any]:
    if not isinstance(config, HttpConfig):
        if not find_connection(actor.workspace, config.connection_name):
            raise Invalid.at("config.model", f"There is no connection named {config.connection_name}.")
        return {"config": config.as_json(), "sealed_headers": ""}
    shown = config.as_json() | ({"headers": dict.fromkeys(config.headers, HIDDEN)} if config.headers else {})
    return {"config": shown, "sealed_headers": _seal_headers(config, before)}


def _seal_headers(config: HttpConfig, before: Agent | None) -> str:
    # Stored values stay with the URL that they were entered for. One host may serve many people's paths.
    keeps_values = before is not None and before.config.get("url") == config.url and HIDDEN in config.headers.values()
    stored = (unseal(before.sealed_headers) or {}) if before and keeps_values else {}
    for name, value in config.headers.items():
        if value == HIDDEN and name not in stored:
            raise Invalid.at("config.headers", f"Enter the value of {name} again: none is stored for this URL.")
    headers = {name: stored[name] if value == HIDDEN else value for name, value in config.headers.items()}
    return before.sealed_headers if before and stored and headers == stored else seal(headers)
