"""Turns a target into the function that calls it.

Production runs, process nodes, hand-offs, trials and evaluations all call an agent this way.

That function has two forms. An `Answer` takes a call and one turn's inputs, and returns the text or raises Failure. An
`Invoke` takes only the call, asks each of its turns, and records the output or the failure on it. A `Network` holds the
HTTP connections of an event loop. With `retry=False`, a failed request is reported at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

from agents.invocation.targets import Target
from orchestrator.calls.call import Answer, Call, Invoke
from orchestrator.calls.conversation import as_invoke
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.errors import Conflict
from orchestrator.outbound.client import Network
from orchestrator.text.jsonschemas import SchemaChecker
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.spans import SpanDetails
from setpoint_sdk.redaction import redact, without_keys

# By an agent's id, the version that nodes and hand-offs call. It is recorded on the agent's span.
Versions = Mapping[UUID, int]


def build_invoker(target: Target, network: Network, *, retry: bool = True, versions: Versions | None = None) -> Invoke:
    return as_invoke(build_answer(target, network, retry=retry, versions=versions))


def build_answer(target: Target, network: Network, *, retry: bool = True, versions: Versions | None = None) -> Answer:
    """Returns the function that answers inputs. Raises Conflict if the target cannot be called at all."""
    try:
        return _Builder(network, retry, versions or {}).build(target)
    except Conflict:
        raise
    except Exception as error:  # an SDK may raise anything for a URL or a model's name
        message = redact(f"{target.name} cannot be set up: {error}", target.credentials)
        raise Conflict(message, code="setup_failed") from None


@dataclass
class _Builder:
    """Builds each target once, since several agents may hand off to the same one."""

    network: Network
    retry: bool
    versions: Versions
    _answers: dict[int, Answer] = field(default_factory=dict)

    def build(self, target: Target) -> Answer:
        if id(target) not in self._answers:
            version = self.versions.get(target.agent_id) if target.agent_id else None
            self._answers[id(target)] = _with_span_and_checks(target, version, target.build_answer(self))
        return self._answers[id(target)]


def _with_span_and_checks(target: Target, version: int | None, ask: Answer) -> Answer:
    """Wraps `ask`, so that it has an agent span, and fails if the answer leaks a key or breaks the output schema."""
    schema = None if target.output_schema is None else SchemaChecker(target.output_schema)
    credentials = target.credentials
    agent_id = str(target.agent_id)

    def check(output: str) -> None:
        cleaned = without_keys(output, credentials)
        if cleaned != output:
            # Grading the cleaned text could pass an answer that the real one would fail.
            message = "The answer held the agent's own key, which was removed from it."
            raise Failure(ErrorKind.BAD_ANSWER, message, output=cleaned)
        fault = schema.fault_in_text(output) if schema else None
        if fault:
            raise Failure(ErrorKind.BAD_ANSWER, fault, output=output)

    async def answer(call: Call, inputs: JSONObject) -> str:
        # The outermost agent's inputs and answer are stored on the job, so its span does not repeat them.
        is_nested = bool(call.spans)
        details: SpanDetails = {"agentId": agent_id, "input": inputs} if is_nested else {}
        if is_nested and version:
            details["agentVersion"] = version
        earlier_replies = len(call.fresh_replies)
        with call.span("agent", target.name, **details) as span:
            try:
                output = await ask(call, inputs)
                check(output)
            except Failure:
                del call.fresh_replies[earlier_replies:]  # they are not cached, even if a calling agent goes on
                raise
            if is_nested:
                span["output"] = output
            return output

    return answer
