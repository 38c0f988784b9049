"""Runs a call's turns in order, and records them as spans.

`call.turns` has the inputs of the earlier turns, and `call.inputs` those of the last one. An `Answer` is a function
that answers one turn, or raises Failure. An `Invoke` makes the whole call, and raises no Failure.
"""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager

from orchestrator.calls.cache.replies import store_replies
from orchestrator.calls.call import Answer, Call, Invoke
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.simulated import SimulatedUser, turns_in
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.trace import Span
from setpoint_sdk.redaction import REDACTED

log = logging.getLogger(__name__)


def as_invoke(answer: Answer) -> Invoke:
    """Wrap `answer` so that it is asked each turn of a call, and its output or failure is put on the call."""

    async def invoke(call: Call) -> None:
        try:
            if call.user:
                call.output = await _answer_simulated_user(answer, call, call.user)
            elif call.turns:
                call.output = await _answer_all_turns(answer, call)
            else:
                call.output = await answer(call, call.inputs)
            _refuse_a_cleaned_answer(call)
        except Failure as failure:
            call.output = failure.output
            call.fail(failure.kind, failure.message)
        except Exception as error:  # one call's fault must not end the others on its event loop
            log.exception("A call went wrong.")
            call.fail(ErrorKind.INTERNAL, f"The call could not be made ({type(error).__name__}).")
        if call.cached_calls:
            call.seconds = None  # what is left of its time would make the agent look quick
        if call.caching and call.caching.stores_on_success and not call.error_kind:
            await store_replies(call)

    return invoke


def _refuse_a_cleaned_answer(call: Call) -> None:
    """Raises Failure if an evaluation's answer would have held a key, since a check for leaks could no longer tell."""
    if not (call.is_evaluation and call.had_a_key_removed):
        return
    earlier_answers = [str(span.get("output")) for span in call.spans if span["kind"] == "turn"]
    if any(REDACTED in answer for answer in [call.output or "", *earlier_answers]):
        message = "The answer held the key of a tool or a node, which was removed from it."
        raise Failure(ErrorKind.BAD_ANSWER, message, output=call.output)


def record_submitted_turns(call: Call, outputs: Sequence[str]) -> None:
    """Record a conversation that ran elsewhere. If it failed part of the way, there are fewer outputs than turns."""
    with _conversation_span(call) as conversation:
        conversation["submitted"] = True
        for number, (inputs, output) in enumerate(zip(_all_turns(call), outputs, strict=False), 1):
            with _turn_span(call, number, inputs) as turn:
                turn["output"] = output


async def _answer_all_turns(answer: Answer, call: Call) -> str:
    """Returns the answer to the last turn."""
    with _conversation_span(call):
        for number, inputs in enumerate(_all_turns(call), 1):
            with _turn_span(call, number, inputs) as turn:
                output = await answer(call, inputs)
                turn["output"] = output
    return output


async def _answer_simulated_user(answer: Answer, call: Call, user: SimulatedUser) -> str:
    """Answers each of the user's messages, and returns the last answer."""
    output = None
    with call.span("conversation", "With a simulated user", simulation=user.record):
        while True:
            try:
                inputs = await user.next_inputs(turns_in(call.spans))
            except Failure as failure:
                call.output = output
                _refuse_a_cleaned_answer(call)
                failure.output = output  # so that checks of what is forbidden still see it
                raise
            if inputs is None:
                break
            if output is not None:
                call.turns = [*call.turns, call.inputs]
            call.inputs = inputs
            with _turn_span(call, len(call.turns) + 1, inputs) as span:
                output = await answer(call, inputs)
                span["output"] = output
    assert output is not None, "A user sends at least one message."
    return output


def _all_turns(call: Call) -> list[JSONObject]:
    return [*call.turns, call.inputs]


def _conversation_span(call: Call) -> AbstractContextManager[Span]:
    return call.span("conversation", f"{len(call.turns) + 1} turns")


def _turn_span(call: Call, number: int, inputs: JSONObject) -> AbstractContextManager[Span]:
    return call.span("turn", f"Turn {number}", input=inputs)
