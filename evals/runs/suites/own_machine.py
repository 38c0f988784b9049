"""What a suite may also do when it runs with no server, since the installation is then the user's own."""

from contextlib import suppress

from agents.connections.actions import ConnectionChange, NewConnection, change_connection
from agents.connections.models import Connection
from evals.runs.suites.document import ExistingAgent, SuiteDocument
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.outbound.actions import Approval, approve_address


def update_connections(actor: Member, document: SuiteDocument) -> list[str]:
    """Makes the connections that exist match the suite, and returns notes for the user."""
    notes = []
    for wanted in document.connections:
        stored = actor.rows(Connection).filter(name=wanted.name, provider=wanted.provider).first()
        if stored is not None:
            notes += _update(actor, stored, wanted)
    return notes


def approve_addresses(actor: Member, document: SuiteDocument) -> None:
    """Approves the private addresses that the suite names."""
    urls = [connection.base_url for connection in document.connections]
    if not isinstance(document.agent, ExistingAgent):
        agent = document.agent.as_json()
        urls += [part.get("url") for part in [agent, *agent.get("tools", ())]]
    for url in filter(None, urls):
        before_placeholders = url.partition("{")[0]
        with suppress(Invalid):  # if the address can never be allowed, the run reports that
            approve_address(actor, Approval.parse({"url": before_placeholders}))


def _update(actor: Member, stored: Connection, wanted: NewConnection) -> list[str]:
    change = {key: value for key, value in wanted.given().items() if key not in ("name", "provider")}
    address_changes = "base_url" in change and (wanted.base_url or "") != stored.base_url
    if address_changes and stored.sealed_key and "api_key" not in change:
        raise Invalid(f"Another address would drop the key of {stored.name}. Give its apiKey, or another name.")
    changed = change_connection(actor, stored, ConnectionChange.model_construct(**change))
    return [f"The connection {changed.name} now goes to {changed.shown_address}."] if address_changes else []
