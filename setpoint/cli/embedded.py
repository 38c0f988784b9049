"""The installation that `sp serve` would open, used from inside the command: with a robot, and without a port."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from setpoint.cli.client import Client, Json
from setpoint.cli.startup import open_installation


class EmbeddedClient(Client):
    def page(self, path: str) -> str:
        return f"`sp serve` shows it at {path}"

    def prepare(self, suite: Json) -> None:
        """This is the user's own machine, so the suite's addresses are approved and its connections kept current."""
        from orchestrator.errors import Refusal

        agent, existing = suite.get("agent"), {one["name"]: one for one in self.all("/connections")}
        connections = [one for one in _objects(suite.get("connections")) if isinstance(one.get("name"), str)]
        requests = _objects([agent, *(_objects(agent.get("tools")) if isinstance(agent, dict) else ())])
        for url in filter(None, (one.get("url") or one.get("baseUrl") for one in (*requests, *connections))):
            try:
                self.post("/approved-addresses", {"url": str(url).partition("{")[0]})
            except Refusal:
                continue  # syncing says what is wrong with it, and where
        for one in (one for one in connections if one["name"] in existing):
            change = {key: value for key, value in one.items() if key not in ("name", "provider")}
            self.send("PATCH", f"/connections/{existing[one['name']]['id']}", change)


@contextmanager
def embedded() -> Iterator[EmbeddedClient]:
    import httpx2

    open_installation(migrate=True)
    from orchestrator.tokens.actions import NewToken, create_token, revoke_token
    from setpoint.cli.robot import SupervisedRobot
    from setpoint.provisioning import own_workspace

    with ExitStack() as cleanup:
        cleanup.callback(SupervisedRobot().stop)
        from setpoint.wsgi import application

        logging.getLogger("django.request").setLevel(logging.ERROR)
        actor = own_workspace()
        token, secret = create_token(actor, NewToken.parse({"name": "sp evals run", "expiresInDays": 7}))
        cleanup.callback(revoke_token, actor, token.id)
        yield EmbeddedClient("http://localhost:8000", secret, httpx2.WSGITransport(application))


def _objects(value: object) -> list[Json]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
