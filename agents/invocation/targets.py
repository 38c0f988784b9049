"""A target is an agent's version, ready to be called.

It holds all that a call needs from the database, because calls run on an event loop, which cannot make queries.

A hand-off is one agent passing the task to another. An `Answer` is an async function that takes a call and its inputs,
and returns the answer's text. A `Destination` is a host and port, with whether it is approved: Setpoint calls a private
address only if someone has allowed that.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Protocol
from uuid import UUID

from agents.candidates.models import Candidate
from agents.connections.bookings import stated_limits
from agents.connections.models import Connection
from agents.definitions.models import Agent, Configured
from agents.kinds.base import MissedToolResponses
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.call import Answer
from orchestrator.calls.pacing.stated import StatedLimits
from orchestrator.errors import Conflict
from orchestrator.outbound.actions import destination
from orchestrator.outbound.client import Network
from orchestrator.outbound.guard import Destination
from orchestrator.storage.fields import unseal
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.redaction import keys_in_query

DEEPEST_HANDOFF = 5


@dataclass(frozen=True)
class Endpoint:
    """A connection to a model provider, with its key decrypted and its address's approval looked up."""

    name: str
    provider: str
    url: str
    destination: Destination
    key: str = field(repr=False)
    prices: tuple[Decimal, Decimal] | None = None  # dollars for a million input tokens, and for a million output tokens
    api: str | None = None  # which of OpenAI's APIs the server speaks, or None to let Setpoint choose
    limits: StatedLimits | None = None

    @property
    def credentials(self) -> list[str]:
        """The values that must not come back in an answer or an error: the key, and any in the URL's query."""
        return [self.key, *keys_in_query(self.url)]


def endpoint_of(connection: Connection) -> Endpoint:
    prices = None
    if connection.prices:
        prices = (Decimal(connection.prices["input"]), Decimal(connection.prices["output"]))
    return Endpoint(
        name=connection.name,
        provider=connection.provider,
        url=connection.address,
        destination=destination(connection.workspace_id, connection.address),
        key=unseal(connection.sealed_key) or "",
        prices=prices,
        api=connection.api,
        limits=stated_limits(connection),
    )


class AnswerBuilder(Protocol):
    """The network and the options that a target gets for building its answer function."""

    network: Network
    retry: bool  # False if a failed request is to be reported at once

    def build(self, target: "Target") -> Answer:
        """Returns the answer function of another agent, for a hand-off."""


class Target(ABC):
    """An agent's version, ready to be called. Each kind of agent has a subclass, and the defaults are the safe ones."""

    name: str
    agent_id: UUID | None

    @abstractmethod
    def build_answer(self, builder: AnswerBuilder) -> Answer:
        """Returns the function that answers inputs. The caller adds the agent's span, and checks the answer."""

    @property
    def output_schema(self) -> JSONObject | None:
        """The JSON Schema of the agent's answers, if it has one. An answer that does not fit is an error."""
        return None

    @property
    def destinations(self) -> list[Destination]:
        """The addresses that the agent calls. A version cannot be published while one of them needs approval."""
        return []

    @property
    def credentials(self) -> list[str]:
        """The secrets that must not appear in the agent's answers or errors."""
        return []

    @property
    def input_names(self) -> list[str]:
        """The names of the agent's inputs. A hand-off to this agent asks the model for them."""
        return []

    @property
    def handoff_targets(self) -> list["Target"]:
        return []

    @property
    def billed_models(self) -> list[tuple[str, Endpoint]] | None:
        """The models that the agent pays for, as `connection:model`.

        None if its cost is unknown and cannot be capped.
        """
        return None

    @property
    def tool_names(self) -> list[str]:
        """The tools that Setpoint runs for the agent, and can therefore answer from a case's tool responses."""
        return []

    def missed_tool_responses(self) -> MissedToolResponses | None:
        """Returns the words for refusing a case that has tool responses, if the agent would still run its real tools.

        Returns None if the responses keep its real tools from running, or if it has no tools.
        """
        return MissedToolResponses(f"the agent {self.name}", "Remove the response from the case.")

    def dropped_settings(self) -> list[str]:
        """Returns a sentence for each setting that does not reach the model."""
        return []


def require_live(agent: Agent) -> Candidate:
    if agent.live is None:
        raise Conflict(f"{agent} has no live version. Publish one first.", code="agent_not_published")
    return agent.live


@dataclass
class AgentResolver:
    """Turns agents, and those that they hand off to, into targets. Its methods raise Conflict."""

    workspace: Workspace
    pins: dict[str, int] = field(default_factory=dict)  # the version number to call, by the agent's key
    # Gives the version to call for an agent that has no live one. The default refuses such an agent.
    if_not_live: Callable[[Agent], Candidate] = require_live
    versions_by_agent_id: dict[UUID, int] = field(default_factory=dict, init=False)  # of all that `resolve_key` gave
    _handoff_path: list[str] = field(default_factory=list)  # the keys of the agents being resolved, outermost first
    _handoff_targets: dict[str, Target] = field(default_factory=dict)

    def resolve(self, agent: Agent, version: Configured, overrides: JSONObject | None = None) -> Target:
        """Returns the target for `version`, which is a candidate or, for the draft, the agent itself.

        `overrides` are the settings of a process's node, which replace the agent's own.
        """
        kind = version.agent_kind
        overrides = overrides or {}
        kind.require_takes_settings(agent, version, overrides)
        self._handoff_path.append(agent.key)
        try:
            return kind.resolve(self, agent, version, overrides)
        finally:
            self._handoff_path.pop()

    def resolve_key(self, key: str, overrides: JSONObject | None = None) -> Target:
        """Returns the target for the agent's version in `pins`.

        If there is none, its live version is used and added.
        """
        agent = Agent.objects.filter(workspace=self.workspace, key=key, archived=False).first()
        if agent is None:
            raise Conflict(f"The agent {key} is archived, or does not exist.", code="agent_missing")
        if key in self.pins:
            candidate = agent.candidates.get(version=self.pins[key])
        else:
            candidate = agent.live or self.if_not_live(agent)
            self.pins[key] = candidate.version
        self.versions_by_agent_id[agent.id] = candidate.version
        return self.resolve(agent, candidate, overrides)

    def resolve_handoff(self, key: str) -> Target:
        """Returns the target of a hand-off, and refuses circles. A kind's `resolve` calls this."""
        path = " → ".join([*self._handoff_path, key])
        if key in self._handoff_path:
            raise Conflict(f"The hand-offs go in a circle: {path}.", code="handoff_circle")
        if len(self._handoff_path) > DEEPEST_HANDOFF:
            raise Conflict(f"The hand-offs go more than {DEEPEST_HANDOFF} deep: {path}.", code="handoff_circle")
        if key not in self._handoff_targets:
            self._handoff_targets[key] = self.resolve_key(key)
        return self._handoff_targets[key]


def resolve(agent: Agent, version: Configured) -> Target:
    """Returns the version's target, with hand-offs going to the versions that are live now."""
    return AgentResolver(agent.workspace).resolve(agent, version)


def with_handoff_targets(targets: list[Target]) -> Iterator[Target]:
    """Yields these targets and all that they can reach through hand-offs, each once."""
    waiting = list(targets)
    seen: set[int] = set()
    while waiting:
        target = waiting.pop()
        if id(target) not in seen:
            seen.add(id(target))
            waiting.extend(target.handoff_targets)
            yield target
