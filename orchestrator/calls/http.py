"""Sends the requests of HTTP agents, tools and nodes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlencode
from uuid import UUID

from orchestrator.calls.bodies import encode_body
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure, network_failure, retry_after
from orchestrator.calls.pacing.services import PacedService
from orchestrator.calls.replies import ParsedReply, read_answer
from orchestrator.calls.requests import HttpRequest, content_type_in, unseal_headers
from orchestrator.calls.templates import Scope
from orchestrator.calls.tries import RetryPolicy
from orchestrator.outbound.actions import destination
from orchestrator.outbound.client import Network, Reply
from orchestrator.outbound.guard import Destination
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names
from orchestrator.text.redaction import redact, without_keys
from orchestrator.traces.trace import Span

Reader = Callable[[Reply, HttpRequest], ParsedReply]

FIRST_TOKEN = "gen_ai.response.time_to_first_chunk"  # a span's attribute, in seconds
_CREDENTIAL = re.compile("auth|key|token|secret|cookie|pass|credential|signature", re.IGNORECASE)


@dataclass(frozen=True)
class Service:
    """A request, with what it needs from the database: whether its address is approved, and its header values."""

    request: HttpRequest
    destination: Destination
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, request: HttpRequest, workspace_id: UUID, sealed_headers: str, name: str) -> "Service":
        return cls(request, destination(workspace_id, request.url), unseal_headers(sealed_headers, name))

    @property
    def credentials(self) -> list[str]:
        """The secrets in headers that are named like credentials: `Bearer X` and `session=X; a=b` both give X."""
        values = [value for name, value in self.headers.items() if _CREDENTIAL.search(name)]
        return [part for value in values for part in re.findall(r'[^\s;,="]{8,}', value)]


class Sender:
    """Sends one service's requests, with retries.

    Only an agent's sender is given `trace_wait`, the seconds to wait for the spans that the agent sends. An agent must
    give an answer, and its cost is unknown. A tool or a node may reply with nothing.
    """

    def __init__(
        self, service: Service, network: Network, trace_wait: float | None = None, read: Reader | None = None
    ) -> None:
        request = service.request
        self._request = request
        self._destination = service.destination
        self._network = network
        self._trace_wait = trace_wait
        self._is_agent = trace_wait is not None
        self._reader = read or partial(read_answer, may_be_null=not self._is_agent)
        self._credentials = service.credentials
        self._named_in_url = {name.removeprefix("inputs.") for name in input_names(request.url)}
        self._content_type = content_type_in(service.headers)
        self._headers = [(name, value) for name, value in service.headers.items() if name.lower() != "content-type"]
        self._retries = RetryPolicy(
            network,
            span_kind="http",
            span_name=f"{request.method} {request.url}",
            seconds=request.seconds_allowed,
            secrets=[*service.headers.values(), *self._credentials],
            service=PacedService(
                name=f"The {'agent' if self._is_agent else 'service'} at {service.destination}",
                key=(request.url, repr(self._headers)),
            ),
        )

    async def send(self, call: Call, scope: Scope, values: JSONObject) -> str:
        """Sends the request and returns the answer. `scope` fills in the placeholders of the URL and the body.

        Without a body template, `values` are the body or, for a method that has none, the query.
        """
        request = self._request
        url = scope.url(request.url) if self._named_in_url else request.url
        body = values if request.body is None else scope.json(request.body)
        if not request.has_body:
            url = _with_query(url, {name: value for name, value in values.items() if name not in self._named_in_url})
        # A request that may have side effects is not tried again once it may have arrived.
        may_act = request.method != "GET" and not call.is_evaluation
        return await self._retries.run(call, lambda span: self._try(call, span, url, body), may_act=may_act)

    async def _try(self, call: Call, span: Span, url: str, body: object) -> str:
        if self._request.body is not None:
            span["input"] = body
        if self._trace_wait is not None:
            span["traceWait"] = self._trace_wait
        reply = await self._exchange(call, span, url, body)
        span["attributes"] = {"http.response.status_code": reply.status}
        if url != self._request.url:
            span["attributes"]["url"] = url
        if self._is_agent:
            return self._agents_answer(call, span, reply)
        return self._services_answer(span, reply)

    async def _exchange(self, call: Call, span: Span, url: str, body: object) -> Reply:
        headers = [
            *self._headers,
            ("traceparent", f"00-{call.id.hex}-{span['id']}-01"),
            ("X-Setpoint-Traffic", call.traffic),
            ("X-Setpoint-Session", call.session_id),
        ]
        content = b""
        content_type = self._content_type
        if self._request.has_body:
            content, content_type = encode_body(body, content_type or "application/json")
        if content_type:
            headers.append(("Content-Type", content_type))
        channel = self._network.channel(self._destination)
        try:
            return await channel.send(self._request.method, url, headers, content)
        except Exception as error:
            raise network_failure(error) or error from None

    def _agents_answer(self, call: Call, span: Span, reply: Reply) -> str:
        build = "".join(filter(str.isprintable, reply.headers.get("X-Build-Id", "")))
        call.build = redact(build, self._credentials)[:200]
        if not 200 <= reply.status < 300:
            raise _status_failure(reply, "The agent")
        call.add_usage(tokens=None, cost=None)  # the agent has worked, and its reply does not say what that cost
        if reply.status == 204:
            raise Failure(ErrorKind.BAD_ANSWER, "The agent answered HTTP 204, with no content.")
        return self._read(reply, span)

    def _services_answer(self, span: Span, reply: Reply) -> str:
        """The answer of a tool or a node, with the request's credentials blanked out of it."""
        if not 200 <= reply.status < 300:
            raise _status_failure(reply, "The service")
        if reply.status == 204:
            return ""
        return without_keys(self._read(reply, span), self._credentials)

    def _read(self, reply: Reply, span: Span) -> str:
        try:
            answer = self._reader(reply, self._request)
        except Failure as failure:
            if failure.output:
                failure.output = without_keys(failure.output, self._credentials)
            raise
        if answer.first_token_seconds is not None:
            span["attributes"][FIRST_TOKEN] = round(answer.first_token_seconds, 6)
        return answer.text


def _with_query(url: str, values: JSONObject) -> str:
    if not values:
        return url
    query = urlencode({name: jsontext.as_text(value) for name, value in values.items()}, errors="replace")
    url = url.partition("#")[0]  # a query that was added after the fragment would never be sent
    separator = "&" if "?" in url else "?"
    return f"{url}{separator}{query}"


def _status_failure(reply: Reply, who: str) -> Failure:
    message = f"{who} answered HTTP {reply.status}"
    if reply.status < 400:
        return Failure(ErrorKind.BAD_REQUEST, f"{message}. Redirects are not followed: use the final URL.")
    text = reply.body.decode(errors="replace").strip()
    message += f": {text}" if text else "."
    if reply.status in (408, 429) or reply.status >= 500:
        wait = retry_after(reply.headers)
        failure = Failure(ErrorKind.OUTAGE, message, transient=True, rate_limited=reply.status == 429, retry_after=wait)
        failure.http_status = reply.status
        return failure
    return Failure(ErrorKind.BAD_REQUEST, message)
