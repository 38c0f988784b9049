"""Sends the requests of HTTP agents, tools and nodes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, unquote_plus, urlencode
from uuid import UUID

from orchestrator.calls.bodies import encode_body
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure, network_failure, retry_after
from orchestrator.calls.files import find_files, note_unsent_files
from orchestrator.calls.http_files import describe, files_held_by, refuse_files_in_url, with_contents
from orchestrator.calls.pacing.services import PacedService
from orchestrator.calls.replies import ParsedReply, read_answer
from orchestrator.calls.requests import HttpRequest, content_type_in, unseal_values
from orchestrator.calls.secrets import placeholder_for
from orchestrator.calls.templates import Scope
from orchestrator.calls.tries import RetryPolicy
from orchestrator.files.models import StoredFile
from orchestrator.outbound.actions import destination
from orchestrator.outbound.client import Network, Reply
from orchestrator.outbound.guard import Destination
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names
from orchestrator.text.redaction import has_letters_and_digits, keys_in_query, without_keys_in_urls
from orchestrator.traces.trace import Span
from setpoint_sdk.redaction import REDACTED, SureSecret, redact, without_keys

Reader = Callable[[Reply, HttpRequest], ParsedReply]

FIRST_TOKEN = "gen_ai.response.time_to_first_chunk"  # a span's attribute, in seconds
_CREDENTIAL = re.compile("auth|key|token|secret|cookie|pass|credential|signature", re.IGNORECASE)
_LONG_WORD = re.compile("[A-Za-z0-9]{20,}")  # with letters and digits, it is taken for a key


@dataclass(frozen=True)
class Service:
    """A request, with what it needs from the database: whether its address is approved, and what was encrypted."""

    request: HttpRequest
    destination: Destination
    headers: dict[str, str] = field(repr=False)
    secrets: dict[str, str] = field(repr=False)
    workspace_id: UUID

    @classmethod
    def of(cls, request: HttpRequest, workspace_id: UUID, sealed_headers: str, name: str) -> "Service":
        headers, secrets = unseal_values(sealed_headers, name)
        return cls(request, destination(workspace_id, request.url), headers, secrets, workspace_id)

    @property
    def credentials(self) -> list[str]:
        """The values that must not come back in an answer: the secrets, and the keys in the headers and the URL."""
        in_url = keys_in_query(self.request.url)  # only an earlier release can have stored such a URL
        in_headers = [key for name, value in self.headers.items() for key in _keys_in_header(name, value)]
        return [*map(SureSecret, self.secrets.values()), *in_url, *in_headers]


def _keys_in_header(name: str, value: str) -> Iterator[str]:
    """Yields the parts that look like keys or, if the header is named like a credential, all but the short ones.

    `Bearer X` and `session=X; a=b` both give X.
    """
    is_credential = _CREDENTIAL.search(name) or value.startswith(("Bearer ", "Basic "))
    for part in re.findall(r'[^\s;,="]{8,}', value):
        if is_credential:
            yield SureSecret(part) if has_letters_and_digits(part) else part
        elif any(map(has_letters_and_digits, _LONG_WORD.findall(part))):
            yield part


class _Filled(NamedTuple):
    """A request's URL and body, with their placeholders filled in."""

    url: str
    body: object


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
        self._workspace_id = service.workspace_id
        self._network = network
        self._trace_wait = trace_wait
        self._is_agent = trace_wait is not None
        self._reader = read or partial(read_answer, may_be_null=not self._is_agent)
        self._credentials = service.credentials
        self._secrets = service.secrets
        self._named_in_url = {name.removeprefix("inputs.") for name in input_names(request.url)}
        self._content_type = content_type_in(service.headers)
        self._headers = [(name, value) for name, value in service.headers.items() if name.lower() != "content-type"]
        self._retries = RetryPolicy(
            network,
            span_kind="http",
            span_name=f"{request.method} {without_keys_in_urls(request.url)}",
            seconds=request.seconds_allowed,
            secrets=[*service.headers.values(), *self._credentials],
            service=PacedService(
                name=f"The {'agent' if self._is_agent else 'service'} at {service.destination}",
                key=(request.url, repr(self._headers), repr(self._secrets)),
            ),
        )

    async def send(self, call: Call, scope: Scope, values: JSONObject) -> str:
        """Sends the request and returns the answer. `scope` fills in the placeholders of the URL and the body.

        Without a body template, `values` are the body or, for a method that has none, the query.
        """
        files = await self.files_of(call)
        inputs = scope.inputs
        # A node that has no body gets the process's inputs as its query, and may have no use for the files among them.
        if files and (self._request.has_body or self._is_agent):
            scope = Scope(describe(scope.inputs, files), describe(scope.reserved, files))
            values = describe(values, files)
        sent = self._fill(scope.with_secrets(self._secrets), values)
        shown = self._fill(scope.with_secrets_unfilled(self._secrets), values) if self._secrets else sent
        if files:
            refuse_files_in_url(unquote_plus(sent.url), files)
            if self._is_agent:
                note_unsent_files(call, inputs, {str(file.id) for file in files_held_by(sent.body, files)})
            sent = sent._replace(body=await with_contents(sent.body, files))
        # A request that may have side effects is not tried again once it may have arrived.
        may_act = self._request.method != "GET" and not call.is_evaluation
        try:
            return await self._retries.run(call, lambda span: self._try(call, span, sent, shown), may_act=may_act)
        except Failure as failure:  # a tool's error goes to the model, which may pass it on
            call.had_a_key_removed |= REDACTED in failure.message
            raise

    async def files_of(self, call: Call) -> dict[str, StoredFile]:
        file_ids = call.file_ids
        return await find_files(self._workspace_id, file_ids) if file_ids else {}

    def _fill(self, scope: Scope, values: JSONObject) -> _Filled:
        request = self._request
        url = scope.url(request.url) if self._named_in_url else request.url
        body = values if request.body is None else scope.json(request.body)
        if not request.has_body:
            url = _with_query(url, {name: value for name, value in values.items() if name not in self._named_in_url})
        return _Filled(url, body)

    def _url_to_show(self, url: str) -> str:
        for placeholder in map(placeholder_for, self._secrets):
            url = url.replace(quote(placeholder, safe=""), placeholder)
        return without_keys_in_urls(url)

    async def _try(self, call: Call, span: Span, sent: _Filled, shown: _Filled) -> str:
        """Makes one try. The span gets what is `shown`, which has placeholders where the secrets are."""
        if self._request.body is not None:
            span["input"] = shown.body
        if self._trace_wait is not None:
            span["traceWait"] = self._trace_wait
        reply = await self._exchange(call, span, sent.url, sent.body)
        span["attributes"] = {"http.response.status_code": reply.status}
        if sent.url != self._request.url:
            span["attributes"]["url"] = self._url_to_show(shown.url)
        if self._is_agent:
            return self._agents_answer(call, span, reply)
        return self._services_answer(call, span, reply)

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

    def _services_answer(self, call: Call, span: Span, reply: Reply) -> str:
        """The answer of a tool or a node, with the request's credentials blanked out of it."""
        if not 200 <= reply.status < 300:
            raise _status_failure(reply, "The service")
        if reply.status == 204:
            return ""
        answer = self._read(reply, span)
        cleaned = without_keys(answer, self._credentials)
        call.had_a_key_removed |= cleaned != answer
        return cleaned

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
