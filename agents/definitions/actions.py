"""Creates agents and changes their drafts.

Here, `settings` are keys that other apps add to an agent in the API. They are registered in `extensions.py`.

The publish gate is such a setting. An agent's `revision` goes up with each change, so that a change which was based on
an older state can be refused. `Configured` is any row that holds an agent's config.
"""

from django.db import transaction
from pydantic import ConfigDict, StrictBool

from agents.definitions.extensions import settings
from agents.definitions.models import Agent, Configured, ReplacedConfig
from agents.kinds.base import AgentConfig
from agents.kinds.registry import AnyConfig, read_config
from orchestrator.access.audit.changes import Before
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.requests import seal_headers
from orchestrator.errors import Conflict, Invalid
from orchestrator.schemas import Change, Count, Name, Note, Schema, Slug, as_invalid
from orchestrator.storage.uses import refuse_if_used
from orchestrator.text.jsontext import JSONObject

REPLACED_CONFIGS_KEPT = 10


class NewAgent(Schema):
    key: Slug
    name: Name
    description: Note = ""
    config: AnyConfig


def _describe_settings(schema: JSONObject) -> None:
    for name, setting in settings.items():
        own_schema = setting.schema.model_json_schema()
        definitions = own_schema.pop("$defs", {})
        schema["properties"][name] = {"anyOf": [_inlined(own_schema, definitions), {"type": "null"}]}
    schema["additionalProperties"] = False


def _inlined(part: object, definitions: JSONObject) -> object:
    """A part of a JSON Schema with each `$ref` replaced by its definition, so that it can stand in another schema."""
    if isinstance(part, list):
        return [_inlined(entry, definitions) for entry in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _inlined(definitions[part["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in part.items()}


class AgentChange(Change):
    """Its extra keys are the settings that higher apps add."""

    model_config = ConfigDict(extra="allow", json_schema_extra=_describe_settings)

    revision: Count
    name: Name | None = None
    description: Note | None = None
    config: AnyConfig | None = None
    archived: StrictBool | None = None

    def settings(self) -> dict[str, Schema | None]:
        parsed: dict[str, Schema | None] = {}
        for name, value in (self.model_extra or {}).items():
            if name not in settings:
                raise Invalid.at(name, "Unknown key.")
            try:
                parsed[name] = None if value is None else settings[name].schema.model_validate(value)
            except ValueError as error:
                raise as_invalid(error, name) from None
        return parsed


@transaction.atomic
def create_agent(actor: Member, data: NewAgent) -> Agent:
    actor.workspace.lock()
    if actor.rows(Agent).filter(key=data.key).exists():
        raise Invalid.at("key", "Another agent has this key.")
    columns = config_columns(actor, data.config, None)
    agent = Agent.objects.create(
        workspace=actor.workspace, key=data.key, name=data.name, description=data.description, **columns
    )
    audit(actor, "agent.created", agent.key)
    return agent


@transaction.atomic
def change_agent(actor: Member, agent: Agent, data: AgentChange) -> Agent:
    added = data.settings()
    if added:
        # Saving a setting may lock a dataset after the agent, while starting a run locks the dataset first.
        # Both hold the workspace's lock, so they cannot deadlock.
        actor.workspace.lock()
    agent.lock()
    if data.revision != agent.revision:
        message = f"Someone changed this agent in the meantime: it is now at revision {agent.revision}."
        raise Conflict(message, code="stale_revision")
    if data.archived and not agent.archived:
        refuse_if_used(agent)
    for name, value in added.items():
        # `given()` has the fields that the request stated. A gate that is sent again on its own approves its dataset's
        # newest cases, so a setting is told whether the request changes anything else.
        is_only_change = data.given().keys() <= {"revision", name}
        settings[name].save(actor, agent, value, is_only_change)
    columns = {name: value for name, value in data.given().items() if name not in added}
    if data.config:
        columns |= config_columns(actor, data.config, agent)
        _keep_draft(actor, agent, Agent(**columns))
    if not added and agent.already_has(columns):
        return agent
    columns["revision"] = agent.revision + 1
    before = Before(agent)
    agent.change(**columns)
    audit(actor, "agent.changed", agent.key, before.changes())
    return agent


@transaction.atomic
def restore_draft(actor: Member, replaced: ReplacedConfig) -> Agent:
    """Makes an earlier config the draft again, with the header values that it had."""
    agent = replaced.agent
    agent.lock()
    refuse_archived(agent)
    read_config(replaced.config).check_references(actor, agent)
    _keep_draft(actor, agent, replaced)
    agent.change(config=replaced.config, sealed_headers=replaced.sealed_headers, revision=agent.revision + 1)
    audit(actor, "agent.restored", f"{agent.key} to revision {replaced.revision}")
    return agent


def _keep_draft(actor: Member, agent: Agent, successor: Configured) -> None:
    """Stores a copy of the locked agent's draft, unless its successor has the same config."""
    if agent.same_config_as(successor):
        return
    agent.replaced_configs.create(
        revision=agent.revision, replaced_by=actor.user.email, config=agent.config, sealed_headers=agent.sealed_headers
    )
    for oldest in agent.replaced_configs.order_by("-revision")[REPLACED_CONFIGS_KEPT:]:
        oldest.delete()


def refuse_archived(agent: Agent) -> None:
    if agent.archived:
        raise Conflict(f"The agent {agent} is archived. Restore it first.", code="agent_archived")


def config_columns(actor: Member, config: AgentConfig, before: Agent | None) -> dict[str, object]:
    """Check a config, and split it into the columns that store it. `before` is the agent that it changes, if any."""
    config.check_references(actor, before)  # refuses a connection or another agent that does not exist
    sealed = seal_headers(config.requests, before.sealed_headers if before else "")
    return {"config": config.as_json(), "sealed_headers": sealed}
