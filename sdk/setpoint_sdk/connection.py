"""The HTTP client through which the Python client and `sp` use a server's API."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setpoint_sdk.errors import NotFound, SetpointError, Unreachable
from setpoint_sdk.values import JSONObject, given

if TYPE_CHECKING:
    import ssl

    import httpx2

RETRY_PAUSES_SECONDS = (0.5, 1, 2, 4)


def _tls() -> "ssl.SSLContext":
    import httpx2

    from setpoint_sdk.certificates import with_authority

    try:
        return with_authority(httpx2.create_ssl_context())
    except ValueError as error:
        raise SetpointError(str(error)) from None


class Connection:
    """A token's workspace on a server. Paths are relative to that workspace. Threads can share it."""

    def __init__(
        self, url: str, token: str, transport: "httpx2.BaseTransport | None" = None, *, is_local: bool = False
    ) -> None:
        import httpx2

        if not url.startswith(("http://", "https://")):
            raise SetpointError(f"{url} is not a URL. Start it with http:// or https://.")
        if not (token and token.isascii() and token.isprintable()):
            raise SetpointError("The token is empty, or has characters that no token has. Copy it again.")
        self.url = url
        self.is_local = is_local  # it is to this user's own installation, and no server answers at the URL
        verify = _tls() if url.startswith("https://") else False  # plain HTTP needs no certificates loaded
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx2.Timeout(300, connect=10),
            transport=transport,
            verify=verify,
        )
        self._base = f"{url}/api/v1"
        self.me = self.get("/me")
        self._base += f"/tenants/{self.me['tenantId']}/workspaces/{self.me['workspaceId']}"

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=given(**query))

    def most_cases(self) -> int:
        """Returns how many cases the workspace takes at once."""
        return int(self.get("/settings")["maxImportCases"])

    def send(self, method: str, path: str, body: JSONObject | None = None) -> Any:
        return self.call(method, path, content=self.encode(body or {}), headers={"Content-Type": "application/json"})

    def post(self, path: str, body: JSONObject | None = None) -> Any:
        return self.send("POST", path, body)

    def call(self, method: str, path: str, **options: Any) -> Any:
        # A POST is tried again only if the server keeps idempotency keys, which "idempotencyHours" in /me says.
        # A server of an earlier release ignores the key, and would carry out a second try too.
        if method == "POST" and self.me.get("idempotencyHours"):
            return self._post_until_answered(path, **options)
        return self.call_once(method, path, **options)

    def _post_until_answered(self, path: str, **options: Any) -> Any:
        """Every try has the same Idempotency-Key, so the request takes effect once even if a reply is lost."""
        options["headers"] = {**options.get("headers", {}), "Idempotency-Key": os.urandom(16).hex()}
        for pause in RETRY_PAUSES_SECONDS:
            try:
                return self.call_once("POST", path, **options)
            except Unreachable:
                time.sleep(pause)
        return self.call_once("POST", path, **options)

    def call_once(self, method: str, path: str, **options: Any) -> Any:
        with self._request(method, path, **options) as reply:
            return self._read(reply) if reply.read() else None

    def all(self, path: str, **query: Any) -> list[JSONObject]:
        """Returns the items of a list, from all of its pages."""
        items: list[JSONObject] = []
        while True:
            page = self.get(path, **query, limit=1000, offset=len(items))
            items += page["items"]
            if not page["next"]:
                return items

    def text(self, path: str, **query: Any) -> str:
        """Returns a reply that is no JSON, such as a report."""
        with self._request("GET", path, params=given(**query)) as reply:
            return reply.read().decode()

    def download(self, path: str, target: Path | None, **query: Any) -> None:
        """Writes the reply to a file, or to stdout. The file is replaced only once the whole reply has arrived."""
        import shutil
        import sys
        import tempfile

        parameters = {name: value for name, value in query.items() if value}
        with tempfile.TemporaryFile() as received:
            with self._request("GET", path, params=parameters) as reply:
                received.writelines(reply.iter_bytes())
            received.seek(0)
            if target is None:
                shutil.copyfileobj(received, sys.stdout.buffer)
                return
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                shutil.copyfileobj(received, file)

    def page(self, path: str) -> str:
        """Returns the text that tells the user where to find a page."""
        return f"`sp serve` shows it at {path}" if self.is_local else self.url + path

    def dataset(self, wanted: str) -> JSONObject:
        return self._find("dataset", "/evaluations/datasets", wanted, "id", "name")

    def agent(self, wanted: str) -> JSONObject:
        return self._find("agent", "/agents", wanted, "id", "key", "name")

    def process(self, wanted: str) -> JSONObject:
        return self._find("process", "/processes", wanted, "id", "name")

    def candidate(self, agent: JSONObject, wanted: str) -> JSONObject:
        """Finds a version of the agent by its id, as 3 or "v3", or as "live"."""
        for candidate in self.all(f"/agents/{agent['key']}/candidates"):
            names = [candidate["id"], str(candidate["version"]), f"v{candidate['version']}"]
            if candidate["status"] == "live":
                names.append("live")
            if wanted in names:
                return candidate
        raise NotFound(f"{agent['name']} has no version {wanted}.")

    def run(self, wanted: str) -> JSONObject:
        """Finds a run by its id, or by its number: 12, or "Run 12"."""
        from urllib.parse import quote

        number = wanted.lower().removeprefix("run").strip(" #")
        if not number.isdecimal():
            return dict(self.get(f"/evaluations/runs/{quote(wanted, safe='')}"))
        runs = self.get("/evaluations/runs", number=number)["items"]
        if not runs:
            raise NotFound(f"There is no run {number}.")
        return dict(runs[0])

    def _find(self, noun: str, path: str, wanted: str, *keys: str) -> JSONObject:
        """Returns the one item that has `wanted` under one of `keys`.

        The keys are tried in order. Archived items are searched only if no other item matches.
        """
        for archived in ("false", "true"):
            items = self.all(path, archived=archived)
            for key in keys:
                matches = [item for item in items if item[key] == wanted]
                if len(matches) > 1:
                    ids = ", ".join(match["id"] for match in matches)
                    raise SetpointError(f"Several are named {wanted}. Give the id: {ids}.")
                if matches:
                    return matches[0]
        raise NotFound(f"There is no {noun} {wanted} in the workspace {self.me['workspace']}.")

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator["httpx2.Response"]:
        import httpx2

        try:
            with self._http.stream(method, self._base + path, **options) as reply:
                if not reply.is_success:
                    raise self._refusal(reply)
                yield reply
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(f"{self.url} cannot be reached: {error}") from None

    def _refusal(self, reply: "httpx2.Response") -> SetpointError:
        status = reply.status_code
        if status >= 500 or status == 429:
            return Unreachable(f"{self.url} answered HTTP {status}.", status=status)
        reply.read()
        body = self._read(reply)
        message = str(body.pop("message", f"HTTP {status}"))
        kind = NotFound if status == 404 else SetpointError
        return kind(message, code=body.pop("code", ""), details=body.pop("details", ()), status=status, extra=body)

    def _read(self, reply: "httpx2.Response") -> JSONObject:
        try:
            return dict(self.decode(reply.text))
        except (ValueError, TypeError):
            moved = f" It points to {reply.headers['location']}." if "location" in reply.headers else ""
            message = f"{self.url} does not answer as Setpoint does (HTTP {reply.status_code}).{moved}"
            raise SetpointError(message, status=reply.status_code) from None

    def encode(self, body: JSONObject) -> str:
        return json.dumps(body, allow_nan=False)

    def decode(self, text: str) -> Any:
        return json.loads(text)
