"""One try at an HTTP agent."""

from typing import Any

from agents.invocation.failures import Failure, network_failure, retry_after
from agents.invocation.targets import HttpTarget
from agents.invocation.templates import fill_json
from orchestrator import jsontext
from orchestrator.jobs.calls import Call, ErrorKind
from orchestrator.outbound.client import Network, Reply


class HttpCaller:
    span_kind = "http"
    has_side_effects = True

    def __init__(self, target: HttpTarget, network: Network) -> None:
        self.span_name = f"POST {target.config.url}"
        self.rate_limit_key: object = (target.config.url, hash(tuple(target.headers.items())))
        self._target = target
        self._network = network
        self._headers = list(target.headers.items())
        if "content-type" not in map(str.lower, target.headers):
            self._headers.append(("Content-Type", "application/json"))

    async def __call__(self, call: Call, span: dict[str, Any]) -> None:
        config = self._target.config
        body = call.inputs
        if config.body is not None:
            body = span["input"] = fill_json(config.body, call.inputs)
        context = [("traceparent", f"00-{call.id.hex}-{span['id']}-01"), ("X-Setpoint-Traffic", call.traffic)]
        channel = self._network.channel(self._target.destination)
        try:
            reply = await channel.send("POST", config.url, self._headers + context, jsontext.dumps(body).encode())
        except Exception as error:
            raise network_failure(error) or error from None
        span["attributes"] = {"http.response.status_code": reply.status}
        call.build = "".join(filter(str.isprintable, reply.headers.get("X-Build-Id", "")))[:200]
        if not 200 <= reply.status < 300:
            raise _status_failure(reply)
        call.output = _answer(reply, config.output_path)


def _status_failure(reply: Reply) -> Failure:
    message = f"The agent answered HTTP {reply.status}"
    if reply.status < 400:
        return Failure(ErrorKind.BAD_REQUEST, f"{message}. Redirects are not followed: use the final URL.")
    text = reply.body.decode(errors="replace").strip()
    message += f": {text}" if text else "."
    if reply.status in (408, 429) or reply.status >= 500:
        wait = retry_after(reply.headers)
        return Failure(ErrorKind.OUTAGE, message, transient=True, rate_limited=reply.status == 429, retry_after=wait)
    return Failure(ErrorKind.BAD_REQUEST, message)


def _answer(reply: Reply, path: str | None) -> str:
    if reply.status == 204:
        raise Failure(ErrorKind.BAD_ANSWER, "The agent answered HTTP 204, with no content.")
    try:
        text = reply.body.decode(reply.charset or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise Failure(ErrorKind.BAD_ANSWER, f"The reply is not {reply.charset or 'UTF-8'} text.") from None
    says_json = reply.headers.get("Content-Type", "").partition(";")[0].strip().lower().endswith("json")
    if not path and not says_json:
        return text
    try:
        value = jsontext.loads(text)
    except ValueError as error:
        if not path and not text.lstrip().startswith(("{", "[")) and text.strip():
            return text  # plain text under a JSON label, unlike a document that broke off
        raise Failure(ErrorKind.BAD_ANSWER, f"The reply is not valid JSON: {error}.") from None
    try:
        value = jsontext.follow(value, path) if path else value
    except LookupError:
        raise Failure(ErrorKind.BAD_ANSWER, f'The reply has nothing at "{path}": {text}') from None
    if value is None:
        raise Failure(ErrorKind.BAD_ANSWER, "The answer is null.")
    return jsontext.as_text(value) if path or isinstance(value, str) else text
