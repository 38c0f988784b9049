"""Creates, changes and deletes connections: the addresses and keys of model providers.

`data.given()` has only the fields that the request included. A connection's `address` is its base URL, or else its
provider's default one. A shared connection can be used by all workspaces of its tenant, which is the organization.
"""

from typing import Annotated

from django.db import transaction
from pydantic import AfterValidator, Field, StrictBool, StringConstraints

from agents.connections.models import WITH_A_CHOICE_OF_API, Connection, ModelApi, Provider, find_connection
from agents.connections.uses import refuse_deleting_if_used, refuse_unsharing_if_used
from orchestrator.access.audit.changes import Before
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.outbound.guard import OutboundURL
from orchestrator.schemas import Count, Number, Schema, Slug
from orchestrator.storage.fields import seal
from setpoint_sdk.redaction import REDACTED

RESERVED_NAMES = {"judge"}  # in the model name `judge:default`, it stands for the default judge


def _check_api_key(key: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise ValueError("A key holds only visible ASCII characters. Copy it again")
    return key


ApiKey = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000), AfterValidator(_check_api_key)]


class Prices(Schema):
    """In dollars for a million tokens."""

    input: Annotated[Number, Field(le=1000)]
    output: Annotated[Number, Field(le=1000)]


class ConnectionChange(Schema):
    base_url: OutboundURL | None = None
    api: ModelApi | None = Field(None, description="Which of OpenAI's APIs it speaks. By default, Setpoint chooses.")
    api_key: ApiKey | None = None
    shared: StrictBool = False
    prices: Prices | None = None
    requests_per_minute: Count | None = Field(None, description="The most that all robots send together.")
    tokens_per_minute: Count | None = Field(None, description="The same for input and output tokens.")


class NewConnection(ConnectionChange):
    name: Slug
    provider: Provider


@transaction.atomic
def create_connection(actor: Member, data: NewConnection) -> Connection:
    actor.workspace.lock()
    if data.name in RESERVED_NAMES or find_connection(actor.workspace, data.name):
        raise Invalid.at("name", "This name is taken.")
    connection = Connection(workspace=actor.workspace, name=data.name, provider=data.provider)
    return _save(actor, connection, data, "connection.created")


@transaction.atomic
def change_connection(actor: Member, connection: Connection, data: ConnectionChange) -> Connection:
    connection.lock()
    return _save(actor, connection, data, "connection.changed")


@transaction.atomic
def delete_connection(actor: Member, connection: Connection) -> None:
    refuse_deleting_if_used(connection)
    audit(actor, "connection.deleted", connection)
    connection.delete()


def _save(actor: Member, connection: Connection, data: ConnectionChange, action: str) -> Connection:
    before = Before(connection)  # remembers the values, so that the audit log can say what changed
    old_address = connection.address
    if "base_url" in data.given():
        _set_base_url(connection, data.base_url or "")
    if not connection.address:
        raise Invalid.at("baseUrl", "This provider needs the server's URL.")
    if "api_key" in data.given():
        connection.sealed_key = seal(data.api_key)
    elif connection.address != old_address:
        connection.sealed_key = ""  # whoever can edit the URL could otherwise have the key sent to them
    if data.api and connection.provider not in WITH_A_CHOICE_OF_API:
        raise Invalid.at("api", "This provider has only one API. Leave this empty.")
    if "api" in data.given():
        connection.api = data.api
    if "prices" in data.given():
        connection.prices = data.prices.as_json() if data.prices else None
    if "shared" in data.given() and data.shared != connection.shared:
        _check_sharing(connection, data.shared)
        connection.shared = data.shared
    has_new_limits = _set_limits(connection, data)
    connection.save()
    audit(actor, action, connection, before.changes())
    if has_new_limits:
        connection.change(booked_until=None)  # time that was booked under a lower limit would hold up the next calls
    return connection


def _set_base_url(connection: Connection, url: str) -> None:
    """A key in a URL is shown as REDACTED. Sending back the URL as it was shown keeps that key."""
    if REDACTED not in url:
        connection.base_url = url
    elif url != connection.shown_address:
        raise Invalid.at("baseUrl", f"Enter the key in this URL again, in place of {REDACTED}.")


def _set_limits(connection: Connection, data: ConnectionChange) -> bool:
    """Returns whether a limit has changed."""
    old_limits = (connection.requests_per_minute, connection.tokens_per_minute)
    if "requests_per_minute" in data.given():
        connection.requests_per_minute = data.requests_per_minute
    if "tokens_per_minute" in data.given():
        connection.tokens_per_minute = data.tokens_per_minute
    return old_limits != (connection.requests_per_minute, connection.tokens_per_minute)


def _check_sharing(connection: Connection, shared: bool) -> None:
    tenant = connection.workspace.tenant
    tenant.lock()
    if not shared:
        refuse_unsharing_if_used(connection)
    elif Connection.objects.filter(workspace__tenant=tenant, name=connection.name, shared=True).exists():
        raise Invalid.at("shared", f"Another workspace already shares a connection named {connection.name}.")
