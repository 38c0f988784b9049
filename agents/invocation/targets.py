"""Everything that a call needs from the database, read before the event loop gets it."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from agents.connections.models import Connection, find_connection
from agents.definitions.config import HttpConfig, PromptConfig, read_config
from agents.definitions.models import Agent, Configured
from orchestrator.errors import Conflict
from orchestrator.outbound.actions import destination
from orchestrator.outbound.guard import Destination
from orchestrator.storage.fields import unseal

_CREDENTIAL = re.compile("auth|key|token|secret|cookie|pass|credential|signature", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    name: str
    provider: str
    url: str
    destination: Destination
    key: str = field(repr=False)
    prices: tuple[Decimal, Decimal] | None = None


@dataclass(frozen=True)
class PromptTarget:
    name: str
    config: PromptConfig
    endpoint: Endpoint

    @property
    def destination(self) -> Destination:
        return self.endpoint.destination

    @property
    def secrets(self) -> list[str]:
        return [self.endpoint.key]

    credentials = secrets


@dataclass(frozen=True)
class HttpTarget:
    name: str
    config: HttpConfig
    destination: Destination
    headers: dict[str, str] = field(repr=False)

    @property
    def secrets(self) -> list[str]:
        return [*self.headers.values(), *self.credentials]

    @property
    def credentials(self) -> list[str]:
        """The parts of headers that are named like credentials: `Bearer X` and `session=X; a=b` both hold X."""
        values = [value for name, value in self.headers.items() if _CREDENTIAL.search(name)]
        return [part for value in values for part in re.findall(r'[^\s;,="]{8,}', value)]


Target = PromptTarget | HttpTarget


def resolve(agent: Agent, version: Configured) -> Target:
    """`version` is a candidate or, for the draft, the agent itself."""
    config = read_config(version.config)
    if isinstance(config, HttpConfig):
        headers = unseal(version.sealed_headers) or {}
        return HttpTarget(agent.name, config, destination(agent.workspace_id, config.url), headers)
    connection = find_connection(agent.workspace, config.connection_name)
    if connection is None:
        raise Conflict(f"There is no connection named {config.connection_name}.", code="connection_missing")
    return PromptTarget(agent.name, config, endpoint_of(connection))


def endpoint_of(connection: Connection) -> Endpoint:
    reachable_at = destination(connection.workspace_id, connection.address)
    key = unseal(connection.sealed_key) or ""
    prices = connection.prices and (Decimal(connection.prices["input"]), Decimal(connection.prices["output"]))
    return Endpoint(connection.name, connection.provider, connection.address, reachable_at, key, prices)
