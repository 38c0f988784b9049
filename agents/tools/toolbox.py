"""Carries out the tool calls that a model asks for.

A tool is an HTTP request, the agent's memory, or a hand-off, which gives the task to another agent and returns its
answer. Each call is recorded as a span, whose keys `orchestrator.traces.spans` describes.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from agents.invocation.targets import Target
from agents.kinds.prompt.target import PromptTarget
from agents.tools.config import RECALL, REMEMBER, Handoff, HttpTool, MemoryTool
from agents.tools.memory import MemoryStore
from orchestrator.calls.call import Answer, Call
from orchestrator.calls.canned import canned_response
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.http import Sender, Service
from orchestrator.calls.templates import Scope
from orchestrator.outbound.client import Network
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import repeats_a_key
from orchestrator.text.jsonschemas import SchemaChecker, Uncheckable
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names
from orchestrator.traces.spans import Span, SpanDetails

# Longer arguments of a refused call are stored as text, which is far quicker than millions of values. Checks read both.
LONGEST_PARSED_IN_A_REFUSAL = 2**20
MOST_FACTS = 200  # in one memory
_TEXT = {"type": "string"}


@dataclass
class Offer:
    """A tool that is offered to the model: its name, description and parameters, and the function that runs it."""

    name: str
    description: str
    parameters: JSONObject
    run: Callable[[Call, JSONObject], Awaitable[str]]
    safe_in_evaluations: bool = True  # an evaluation may really call it when the case has no canned response for it
    span_kind: str = "tool"
    span_details: SpanDetails = field(default_factory=SpanDetails)

    def __post_init__(self) -> None:
        self.checker = SchemaChecker(self.parameters)


class Toolbox:
    def __init__(self, target: PromptTarget, network: Network, build: Callable[[Target], Answer]) -> None:
        # `build` makes the function that calls another agent, for a hand-off.
        self.offers = {offer.name: offer for offer in _offers(target, network, build)}

    async def run(self, call: Call, name: str, arguments: str) -> str:
        """Returns the tool's result for the model.

        A bad request comes back as text, so that the model can correct it.
        """
        offer = self.offers.get(name)
        given = _read_arguments(arguments)
        kind = offer.span_kind if offer else "tool"
        details: SpanDetails = {"input": given or {}}
        if offer:
            details.update(offer.span_details)
        with call.span(kind, name[:200], **details) as span:
            try:
                span["output"] = await _carry_out(offer, call, span)
            except Failure as failure:
                # Once another agent has taken over, a bad request is that agent's, and this model cannot correct it.
                if failure.kind != ErrorKind.BAD_REQUEST or span.get("tookOver"):
                    raise Failure(failure.kind, f"In the tool {name}: {failure.message}") from None
                span["error"] = failure.message
                if "refused" in span and len(arguments) > LONGEST_PARSED_IN_A_REFUSAL:
                    span["input"] = arguments
                return f"Error: {failure.message}"
            return str(span["output"])


def _read_arguments(arguments: str) -> object:
    """Returns the object or list that the text holds, or else the text.

    Arguments that repeat a key stay text. The call is then refused, and evaluators see both of the values.
    """
    try:
        value = jsontext.loads(arguments, unique_keys=True)
    except ValueError:
        return arguments
    return value if isinstance(value, dict | list) else arguments


async def _carry_out(offer: Offer | None, call: Call, span: Span) -> str:
    span["refused"] = True  # until the arguments have passed their checks
    if offer is None:
        raise Failure(ErrorKind.BAD_REQUEST, "There is no such tool.")
    arguments = span["input"]
    if isinstance(arguments, str) and repeats_a_key(arguments):
        raise Failure(ErrorKind.BAD_REQUEST, "The arguments state a key twice.")
    try:
        fault = offer.checker.first_fault(arguments) if isinstance(arguments, dict) else "they are not a JSON object"
    except Uncheckable as reason:
        fault = f"their object {reason}"
    if fault:
        raise Failure(ErrorKind.BAD_REQUEST, f"The arguments do not fit: {fault}.")
    del span["refused"]
    # In an evaluation, a prepared ("canned") response of the case stands in for the real tool.
    canned = canned_response(call, offer.name, arguments, may_call=offer.safe_in_evaluations)
    if canned is not None:
        span["canned"] = True
        return canned
    if "handoff" in span:
        span["tookOver"] = True  # whatever fails from here on is the other agent's failure
    return await offer.run(call, arguments)


def _offers(target: PromptTarget, network: Network, build: Callable[[Target], Answer]) -> Iterator[Offer]:
    for tool in target.config.tools:
        if isinstance(tool, HttpTool):
            yield _http_offer(tool, target.services[tool.name], network)
        elif isinstance(tool, Handoff):
            other = target.handoffs[tool.name]
            parameters = tool.parameters or _text_parameters(other.input_names or ["request"])
            about = tool.description or f"Hands the task to {other.name}, and returns its answer."
            yield Offer(tool.name, about, parameters, build(other), span_details={"handoff": tool.agent_key})
        else:
            yield from _memory_offers(tool, target)


def _http_offer(tool: HttpTool, service: Service, network: Network) -> Offer:
    sender = Sender(service, network)
    parameters = tool.parameters or _text_parameters(tool.without_secrets(input_names([tool.url, tool.body])))

    async def run(call: Call, arguments: JSONObject) -> str:
        # The scope holds the values for the placeholders in the request's URL and body.
        return await sender.send(call, Scope(arguments), arguments)

    return Offer(tool.name, tool.description, parameters, run, tool.safe_in_evaluations)


def _memory_offers(tool: MemoryTool, target: PromptTarget) -> Iterator[Offer]:
    async def remember(call: Call, arguments: JSONObject) -> str:
        def keep(content: JSONObject) -> str:
            facts = content.setdefault("facts", {})
            if len(facts) >= MOST_FACTS and arguments["key"] not in facts:
                raise Failure(ErrorKind.BAD_REQUEST, "The memory is full. Replace a fact by using its key.")
            facts[arguments["key"]] = arguments["value"]
            return "Remembered."

        return await MemoryStore.of_facts(call, target.agent_id, tool).use(keep)

    async def recall(call: Call, arguments: JSONObject) -> str:
        store = MemoryStore.of_facts(call, target.agent_id, tool)
        return await store.use(lambda content: jsontext.dumps(content.get("facts", {})))

    fact = _object_schema({"key": _TEXT | {"maxLength": 200}, "value": _TEXT | {"maxLength": 5000}})
    yield Offer(
        name=REMEMBER,
        description="Stores a fact for later, in place of any other under the same key.",
        parameters=fact,
        run=remember,
        span_kind="memory",
        span_details={"tool": REMEMBER, "access": "write"},
    )
    yield Offer(
        name=RECALL,
        description="Returns all stored facts by their keys.",
        parameters=_object_schema({}),
        run=recall,
        span_kind="memory",
        span_details={"tool": RECALL, "access": "read"},
    )


def _text_parameters(placeholders: list[str]) -> JSONObject:
    """Returns the schema of a tool that states none: one required text for each placeholder."""
    names = [name.removeprefix("inputs.") for name in placeholders if name != "inputs"]
    return _object_schema(dict.fromkeys(names, _TEXT))


def _object_schema(properties: JSONObject) -> JSONObject:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
