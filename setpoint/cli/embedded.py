"""Lets `sp evals run` work without a server, on the installation that `sp serve` would open.

The client calls Django inside this process, so no port is opened, and a robot runs for as long as the command does.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from orchestrator.errors import Refusal
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.redaction import without_keys_in_urls
from setpoint.cli.client import Client
from setpoint.cli.startup import open_installation
from setpoint.cli.terminal import warn
from setpoint_sdk.errors import SetpointError


class EmbeddedClient(Client):
    def page(self, path: str) -> str:
        """Returns the text that tells the user where to find a page. There is no server to link to."""
        return f"`sp serve` shows it at {path}"

    def prepare(self, suite: JSONObject) -> None:
        """Updates the suite's connections and approves its addresses, since this is the user's own machine."""
        agent = suite["agent"]
        connections = suite.get("connections", [])
        for connection in connections:
            self._update_connection(connection)
        for part in [agent, *agent.get("tools", ()), *connections]:
            url = part.get("url") or part.get("baseUrl")
            if url:
                before_placeholders = url.partition("{")[0]
                with suppress(SetpointError):  # if the address can never be allowed, the run reports that
                    self.post("/approved-addresses", {"url": before_placeholders})

    def _update_connection(self, wanted: JSONObject) -> None:
        stored = next(connection for connection in self.all("/connections") if connection["name"] == wanted["name"])
        address = without_keys_in_urls(wanted.get("baseUrl") or "")  # as the API shows it
        address_changes = "baseUrl" in wanted and address != (stored["baseUrl"] or "")
        if address_changes and stored["hasApiKey"] and "apiKey" not in wanted:
            raise Refusal(f"Another address would drop the key of {stored['name']}. Give its apiKey, or another name.")
        change = {key: value for key, value in wanted.items() if key not in ("name", "provider")}
        self.send("PATCH", f"/connections/{stored['id']}", change)
        if address_changes:
            warn(f"It now goes to {address}.")


@contextmanager
def embedded() -> Iterator[EmbeddedClient]:
    """Starts a robot, and yields a client with a temporary token for the administrator's default workspace."""
    import httpx2

    # This sets Django up, which the imports below need, and checks the key that decrypts stored secrets.
    open_installation(migrate=True, needs_key=True)
    from django.conf import settings

    from orchestrator.access.tokens.actions import NewToken, create_token, revoke_token
    from setpoint.cli.robot import SupervisedRobot
    from setpoint.provisioning import own_workspace

    with ExitStack() as cleanup:
        cleanup.callback(SupervisedRobot().stop)
        from setpoint.wsgi import application

        actor = own_workspace()
        token, secret = create_token(actor, NewToken.parse({"name": "sp evals run", "expiresInDays": 7}))
        cleanup.callback(revoke_token, actor, token.id)
        yield EmbeddedClient(settings.PUBLIC_URL or "http://localhost:8000", secret, httpx2.WSGITransport(application))
