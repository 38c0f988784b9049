from typing import Annotated

from django.db import transaction
from pydantic import AfterValidator, StringConstraints

from agents.connections.models import Connection, Provider
from agents.definitions.models import Agent
from orchestrator.audit.models import audit
from orchestrator.errors import Conflict, Invalid
from orchestrator.outbound.guard import OutboundURL
from orchestrator.schemas import Schema, Slug
from orchestrator.storage.fields import seal
from orchestrator.workspaces.models import Member

RESERVED_NAMES = {"judge"}  # `judge:default` names the chain of default judges


def _header_safe(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise ValueError("A key holds only visible ASCII characters. Copy it again")
    return key


ApiKey = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000), AfterValidator(_header_safe)]


class ConnectionChange(Schema):
    base_url: OutboundURL | None = None
    api_key: ApiKey | None = None


class NewConnection(ConnectionChange):
    name: Slug
    provider: Provider


@transaction.atomic
def create_connection(actor: Member, data: NewConnection) -> Connection:
    actor.workspace.lock()
    if data.name in RESERVED_NAMES or actor.rows(Connection).filter(name=data.name).exists():
        raise Invalid.at("name", "This name is taken.")
    connection = Connection(workspace=actor.workspace, name=data.name, provider=data.provider)
    return _save(actor, connection, data, "connection.created")


@transaction.atomic
def change_connection(actor: Member, connection: Connection, data: ConnectionChange) -> Connection:
    connection.lock()
    return _save(actor, connection, data, "connection.changed")


@transaction.atomic
def delete_connection(actor: Member, connection: Connection) -> None:
    agents = actor.rows(Agent).filter(archived=False).select_related("live")
    if users := [agent.name for agent in agents if connection.name in agent.connection_names]:
        raise Conflict(f"These agents use this connection: {', '.join(users)}.", code="connection_in_use")
    audit(actor, "connection.deleted", connection)
    connection.delete()


def _save(actor: Member, connection: Connection, data: ConnectionChange, action: str) -> Connection:
    old_address = connection.address
    if "base_url" in data.given():
        connection.base_url = data.base_url or ""
    if not connection.address:
        raise Invalid.at("baseUrl", "This provider needs the server's URL.")
    if "api_key" in data.given():
        connection.sealed_key = seal(data.api_key)
    elif connection.address != old_address:
        connection.sealed_key = ""  # whoever can edit the URL could otherwise have the key sent to them
    connection.save()
    audit(actor, action, connection)
    return connection
