"""Describes why a try at a call failed, and whether another try could go better."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import StrEnum

from orchestrator.outbound.client import Interrupted, ReplyTooLarge, Unreachable
from orchestrator.outbound.guard import Blocked


class ErrorKind(StrEnum):
    OUTAGE = "outage"
    TIMEOUT = "timeout"
    REFUSAL = "refusal"  # the model refused to answer
    CUT_OFF = "cut_off"  # the answer reached the token limit
    BAD_ANSWER = "bad_answer"  # a reply came, but it cannot be used
    BAD_REQUEST = "bad_request"
    STEP_LIMIT = "step_limit"  # the agent used up its steps without answering
    NO_RESPONSE = "no_tool_response"  # the case has no canned response for a tool call
    SETUP = "setup"  # a bad key, no quota, a blocked address: every other call would fail too
    ROBOT_LOST = "robot_lost"  # the robot that made the call died
    SIMULATOR = "simulator"  # the model that plays a case's user failed, so the conversation is unfinished
    REPORTED = "reported"  # by an agent that Setpoint did not call
    INTERNAL = "internal"
    ERASED = "erased"  # no call was made, because an owner erased the case, or the answer that was to be reused


# Errors that say nothing about the agent's answers, so a retry asks again.
NOT_THE_AGENTS_OWN = (ErrorKind.OUTAGE, ErrorKind.TIMEOUT, ErrorKind.ROBOT_LOST, ErrorKind.SIMULATOR)


class Failure(Exception):
    """A failed try at calling a model, an agent or a tool.

    `transient` says that another try may succeed. `delivered` says that the request may have arrived, so that repeating
    it could repeat a side effect. `retry_after` is the number of seconds that the server asked to wait.
    """

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        transient: bool = False,
        rate_limited: bool = False,
        delivered: bool = True,
        retry_after: float | None = None,
        output: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.transient = transient or rate_limited
        self.rate_limited = rate_limited
        self.delivered = delivered
        self.may_have_acted = delivered and not rate_limited
        self.retry_after = retry_after
        self.http_status: int | None = None  # of the reply
        self.output = output  # what was answered, though it cannot be used

    @property
    def summary(self) -> str:
        """What a service's failure was, without the text of its reply, which may be about one case."""
        if not self.delivered or self.kind == ErrorKind.TIMEOUT:
            return self.message
        if self.http_status and self.http_status >= 400:
            return f"Its last reply was HTTP {self.http_status}."
        return "Its last reply broke off, or could not be read."


def network_failure(error: BaseException | None) -> Failure | None:
    """Returns a Failure if the error, or any error that caused it, came from the outbound client. Otherwise None."""
    while error is not None:
        match error:
            case Blocked():
                return Failure(ErrorKind.SETUP, str(error))
            # Unreachable: the request was not sent. Interrupted: it may have arrived, but no whole reply came back.
            case Unreachable() | Interrupted():
                return Failure(ErrorKind.OUTAGE, str(error), transient=True, delivered=isinstance(error, Interrupted))
            case ReplyTooLarge():
                return Failure(ErrorKind.BAD_ANSWER, str(error))
        error = error.__cause__
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds to wait from the Retry-After header, which holds a number or a date. None if unreadable."""
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
