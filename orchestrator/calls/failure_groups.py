"""Says why a call failed, in a text that is the same for similar failures, so that a run can count them by cause."""

import re
from collections.abc import Sequence

from orchestrator.calls.failures import ErrorKind
from orchestrator.traces.trace import Span

WAS_ERASED = "The case or its answer was erased."
_WHY_THE_CALL_FAILED = {
    ErrorKind.OUTAGE: "The connection failed, or the reply broke off.",
    ErrorKind.TIMEOUT: "No answer came in time.",
    ErrorKind.REFUSAL: "The model refused to answer.",
    ErrorKind.CUT_OFF: "The answer was cut off at the token limit.",
    ErrorKind.BAD_ANSWER: "The reply holds no usable answer.",
    ErrorKind.BAD_REQUEST: "The request is not valid with this case's inputs.",
    ErrorKind.STEP_LIMIT: "The agent reached its limit of steps.",
    ErrorKind.NO_RESPONSE: "The case has no response for a tool call.",
    ErrorKind.SETUP: "The agent cannot be called as it is set up.",
    ErrorKind.ROBOT_LOST: "The robot stopped during the call.",
    ErrorKind.SIMULATOR: "The simulated user could not go on.",
    ErrorKind.INTERNAL: "The call could not be made.",
    ErrorKind.ERASED: WAS_ERASED,
}


def group_of_error(kind: ErrorKind, message: str, spans: Sequence[Span]) -> str:
    """Returns the group of a failed call: its kind or HTTP status, and the node or tool in which it failed.

    It uses only what a job stores, so a retry or a re-score puts a stored call into the same group.
    """
    if kind == ErrorKind.REPORTED:  # Setpoint did not make the call, and was only told of its error
        return _without_numbers(message)
    group = _WHY_THE_CALL_FAILED[kind]
    place = ""
    for span in _spans_that_failed(spans):
        status = span.get("attributes", {}).get("http.response.status_code", 200)
        if span["kind"] == "node":
            place += f"At the node {span['name']}: "
        elif span["kind"] == "tool":
            place += f"In the tool {span['name']}: "
        elif status >= 300:
            group = f"{_who_answered(span)} answered HTTP {status}."
    return place + group


def _spans_that_failed(spans: Sequence[Span]) -> list[Span]:
    """Returns the spans from the root down to the step that ended the call. Errors that it survived are left out."""
    last_child = {span["parentId"]: span for span in spans}
    failed = []
    span = last_child.get(None)
    while span and "error" in span:
        failed.append(span)
        span = last_child.get(span["id"])
    return failed


def _who_answered(span: Span) -> str:
    if span["kind"] == "model":
        return "The provider"
    # Only a request to an HTTP agent has "traceWait", the seconds to wait for its spans. The others are of tools and
    # nodes.
    return "The agent" if "traceWait" in span else "The service"


def _without_numbers(reported: str) -> str:
    """Returns the first line of an error that a user submitted, without the ids, times and amounts that vary."""
    first_line = reported.strip().partition("\n")[0][:400]
    return re.sub(r"(?<!HTTP )\b\d[\d.,]*\b", "…", first_line)
