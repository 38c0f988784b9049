"""From something that answers to a whole call: its turns in order, and its failure recorded."""

import logging

from orchestrator.calls.call import Answer, Call, Invoke
from orchestrator.calls.failures import ErrorKind, Failure

log = logging.getLogger(__name__)


def as_invoke(answer: Answer) -> Invoke:
    async def invoke(call: Call) -> None:
        try:
            call.output = await (_converse(answer, call) if call.turns else answer(call, call.inputs))
        except Failure as failure:
            call.output = failure.output
            call.fail(failure.kind, failure.message)
        except Exception as error:  # one call's fault must not end the others on its event loop
            log.exception("A call went wrong.")
            call.fail(ErrorKind.INTERNAL, f"The call could not be made ({type(error).__name__}).")

    return invoke


async def _converse(answer: Answer, call: Call) -> str:
    with call.span("conversation", f"{len(call.turns) + 1} turns"):
        for number, inputs in enumerate([*call.turns, call.inputs], 1):
            with call.span("turn", f"Turn {number}", input=inputs) as span:
                output = span["output"] = await answer(call, inputs)
    return output
