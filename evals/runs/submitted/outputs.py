"""An answer that was made elsewhere, as it is submitted, and as the call that is stored for it."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, StrictBool, model_validator

from evals.evaluators.metric_names import MOST_METRICS
from evals.runs.options import MOST_REPEATS
from orchestrator.calls.call import Call
from orchestrator.calls.conversation import record_submitted_turns
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import Traffic
from orchestrator.schemas import Count, Name, Number, Schema
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.submitted import SubmittedTrace

MISSING = "No output was submitted for this case."
LONGEST_ERROR = 1000
LONGEST_REASON = 5000


def _error_message(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("Say in a text what went wrong")
    return value[:LONGEST_ERROR]


def _reason(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("Give a text")
    return jsontext.displayable(value[:LONGEST_REASON])


def _returned_value(value: object) -> bool | Decimal | None:
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, int | Decimal):
        raise ValueError("Give true, false, a number or null")
    return Decimal(value)


ErrorMessage = Annotated[str, PlainValidator(_error_message, json_schema_input_type=str)]


class ScorerVerdict(Schema):
    value: Annotated[
        bool | Decimal | None, PlainValidator(_returned_value, json_schema_input_type=bool | float | None)
    ] = Field(description="Whether it passed, or its score. Null, or a score outside 0 to 1, is no verdict.")
    reason: Annotated[str, PlainValidator(_reason, json_schema_input_type=str)] = ""


class Output(Schema):
    name: Name | None = None
    position: Count | None = Field(None, description="In place of the name: the case's place in its version, from 1.")
    attempt: Annotated[Count, Field(le=MOST_REPEATS)] = 1
    output: Any = Field(None, description="The answer: text, or any other JSON value but null.")
    error: ErrorMessage | None = None
    earlier_outputs: list[str] = Field(default_factory=list, description="The answers to the case's earlier turns.")
    timed_out: StrictBool = False
    duration_seconds: Annotated[Number, Field(le=10**6)] | None = None
    verdicts: dict[str, ScorerVerdict] = Field(
        default_factory=dict, max_length=2 * MOST_METRICS, description="By the scorer's name."
    )
    trace: SubmittedTrace | None = Field(None, description="The spans of making this answer.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.name is None) == (self.position is None):
            raise ValueError("Give either the case's name or its position")
        answered = self.output is not None
        failed = self.error is not None
        if answered == failed or (self.timed_out and not failed):
            raise ValueError("Give either an output or an error")
        return self


def as_call(inputs: JSONObject, turns: list[JSONObject], given: Output, build: str) -> Call:
    """The call that a robot would have recorded, had it asked the agent itself.

    `turns` are the inputs of the conversation's earlier turns. `REPORTED` is the kind of error for an agent that
    Setpoint did not call itself.
    """
    call = Call(inputs, Traffic.EVALUATION.value, build=build, seconds=None, turns=turns)
    if given.duration_seconds is not None:
        call.seconds = float(given.duration_seconds)
    if turns and not given.error and len(given.earlier_outputs) != len(turns):
        call.fail(ErrorKind.REPORTED, "The answers to this case's earlier turns were not submitted.")
        return call
    if turns:
        last_output = "" if given.output is None else jsontext.as_text(given.output)
        record_submitted_turns(call, [*given.earlier_outputs, last_output])
    if given.error:
        call.fail(ErrorKind.TIMEOUT if given.timed_out else ErrorKind.REPORTED, given.error)
    else:
        call.output = jsontext.as_text(given.output)
        call.is_unpriced = True  # until its spans say what it cost
    return call
