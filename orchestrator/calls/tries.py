"""Sends the requests of a call in their turn, and retries them. Nothing else retries them.

Each try has a deadline and a span, and secrets are taken out of its error message. The waits between tries are decided
in `orchestrator/calls/pacing`: by the service's rate limit and, in a run, by whether the service is down.
"""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.pacing.line import now
from orchestrator.calls.pacing.outages import LONGEST_REQUESTED_GAP, TRIES, Request
from orchestrator.calls.pacing.pace import Sent
from orchestrator.calls.pacing.services import PacedService
from orchestrator.calls.pacing.stated import Usage
from orchestrator.calls.pacing.watch import watched_call
from orchestrator.outbound.client import Network
from orchestrator.traces.trace import Span
from setpoint_sdk.redaction import redact

log = logging.getLogger(__name__)

# Refusals (HTTP 429) use up no tries, until a request has had this many of them over this long, which outlasts two
# windows of a minute. Another robot may use up all of one.
FREE_REFUSALS = 16
SECONDS_OF_FREE_REFUSALS = 130
MOST_SECONDS_OF_FREE_REFUSALS = 300  # however few they were
MOST_FREE_REFUSALS = 100  # even while waiting helps other requests, which on a busy service it may do for ever
REFUSALS_WITHOUT_BACKOFF = 2  # up to here, the service's pace alone spaces out a request's tries
LONGEST_BACKOFF = 5  # seconds
LONGEST_WAIT_OUTSIDE_A_RUN = 120  # seconds, for a refusal's Retry-After
DAY = 86_400  # seconds. A failure that asks for so long a wait is final.

Result = TypeVar("Result")


@dataclass(frozen=True)
class RetryPolicy:
    network: Network  # shared by the calls on an event loop, which therefore share each service's pace
    span_kind: str
    span_name: str
    seconds: float  # for each try
    secrets: Sequence[str]
    service: PacedService
    retry: bool = True  # False if the request is to be sent at once, and its first failure reported

    async def run(
        self,
        call: Call,
        step: Callable[[Span], Awaitable[Result]],
        *,
        may_act: bool = False,
        usage: Usage | None = None,
    ) -> Result:
        """Runs `step` until it succeeds or fails for good.

        `may_act` says that the step has side effects. It is then not repeated once its request may have arrived.
        `usage` has the request's tokens, for a connection that states a limit on them.
        """
        if not self.retry:
            return await self._try(call, step)
        waits = _Waits(self.service, self.network, call, usage or Usage())
        while True:
            sent = await waits.until_its_turn()
            try:
                result = await self._try(call, step)
            except Failure as failure:
                call.has_been_served |= failure.may_have_acted
                if not failure.transient:  # a transient failure is one that may not recur
                    waits.note_the_end(sent, timeout=failure if failure.kind == ErrorKind.TIMEOUT else None)
                    raise
                if may_act and failure.may_have_acted:
                    raise
                await waits.after_a_failure(sent, failure)
            else:
                call.has_been_served = True
                waits.note_the_end(sent)
                return result

    async def _try(self, call: Call, step: Callable[[Span], Awaitable[Result]]) -> Result:
        with call.span(self.span_kind, self.span_name) as span:
            return await self._timed(call, step, span)

    async def _timed(self, call: Call, step: Callable[[Span], Awaitable[Result]], span: Span) -> Result:
        started = time.perf_counter()
        try:
            async with asyncio.timeout(self.seconds):
                return await step(span)
        except TimeoutError:
            raise Failure(ErrorKind.TIMEOUT, f"No answer within {self.seconds:g} s.") from None
        except Failure as failure:
            failure.message = self._safe_to_show(failure.message)
            if failure.http_status:
                span.setdefault("attributes", {})["http.response.status_code"] = failure.http_status
            raise
        except Exception as error:
            log.error("%s went wrong: %s", self.span_name, self._safe_to_show(repr(error)))
            raise Failure(ErrorKind.INTERNAL, self._safe_to_show(f"The call could not be made: {error!r}")) from None
        finally:
            # A call's duration is the sum of its tries, without the waits between them.
            call.seconds = (call.seconds or 0) + time.perf_counter() - started

    def _safe_to_show(self, message: str) -> str:
        # Shortened only after redacting: a cut through a key would leave its first half readable.
        message = redact(message, self.secrets)
        return message if len(message) <= 1000 else f"{message[:1000]}…"


class _Waits:
    """The waits before and between the tries of one request."""

    def __init__(self, service: PacedService, network: Network, call: Call, usage: Usage) -> None:
        self._service = service
        self._pace = service.pace(network)
        self._allowance = service.allowance(network)
        self._call = call
        self._usage = usage
        self._rank = (call.is_evaluation, now())
        self._watched = watched_call.get()  # None outside a run
        self._request = Request(self._watched.case if self._watched else None)
        self._tries = 0
        self._refusals = 0
        self._first_refused_at = 0.0
        if self._watched:
            self._watched.calls[call.id] = call

    async def until_its_turn(self) -> Sent:
        if self._watched and await self._watched.wait_out_an_outage(self._service, self._request):
            self._call.notices.add(f"{self._service.name} was unavailable for a while, and the run waited for it.")
            self._refusals = 0  # they were not about this request
        self._tries += 1
        if not self._allowance and not self._pace.is_limited:
            return await self._pace.take_turn(self._rank)
        take_allowance = partial(self._allowance.take, self._rank, self._usage) if self._allowance else None
        with self._throttled(is_stated=not self._pace.is_limited):
            return await self._pace.take_turn(self._rank, take_allowance)

    def note_the_end(self, sent: Sent, timeout: Failure | None = None) -> None:
        """Notes that the request was answered, usefully or not, or that it timed out and is not tried again."""
        if self._allowance:
            self._allowance.settle(self._usage)
        if self._refusals and not timeout:
            self._pace.note_cure()
        if not self._watched:
            return
        health = self._watched.watch.health_of(self._service)
        if timeout:
            health.note_failure(self._request, timeout)
        else:
            health.note_answer(sent.at)

    async def after_a_failure(self, sent: Sent, failure: Failure) -> None:
        """Waits before the next try. Raises Failure if there is to be none."""
        if failure.rate_limited:
            await self._note_refusal(sent, failure)
        if failure.rate_limited and self._is_refusal_free():
            backoff = _backoff(self._refusals - REFUSALS_WITHOUT_BACKOFF)
            with self._throttled(is_stated=False):
                await asyncio.sleep(max(failure.retry_after or 0, backoff))
        else:
            await asyncio.sleep(self._use_up_a_try(failure))

    async def _note_refusal(self, sent: Sent, failure: Failure) -> None:
        asked = failure.retry_after or 0
        if self._watched and asked > self._watched.watch.patience.seconds:
            await self._watched.stop_the_run(f"{self._service.name} limits its rate, and asked to wait {asked:,.0f} s.")
        if not self._watched and asked > LONGEST_WAIT_OUTSIDE_A_RUN:
            raise _too_long(failure)
        if not self._refusals:
            self._first_refused_at = now()
        self._refusals += 1
        self._pace.note_refusal(sent, failure.retry_after, times=self._refusals)

    def _is_refusal_free(self) -> bool:
        """False once waiting seems to be no cure, because the service refuses this request alone, or all of them."""
        seconds = now() - self._first_refused_at
        if seconds < SECONDS_OF_FREE_REFUSALS:
            return True
        if self._pace.is_cured_by_waiting:
            return self._refusals <= MOST_FREE_REFUSALS
        return self._refusals <= FREE_REFUSALS and seconds < MOST_SECONDS_OF_FREE_REFUSALS

    def _use_up_a_try(self, failure: Failure) -> float:
        """Returns the seconds to wait before the next try. Raises Failure if there is to be none."""
        request = self._request
        asked = failure.retry_after or 0
        asks_too_much = asked > LONGEST_REQUESTED_GAP
        if asked >= DAY or (asks_too_much and not self._watched):
            raise _too_long(failure)
        is_used_up = True
        if self._watched:
            is_used_up = self._watched.watch.health_of(self._service).note_failure(request, failure)
        if not is_used_up:
            return 0  # the service is down, so the request will be held
        request.failures += 1
        if request.failures >= TRIES:
            raise Failure(failure.kind, f"Gave up after {self._tries} tries. {failure.message}")
        if asks_too_much:
            request.failures = TRIES - 1  # the last try is held until the service answers
            return 0
        return asked or _backoff(request.failures)

    @contextmanager
    def _throttled(self, *, is_stated: bool) -> Iterator[None]:
        shown = self._watched.throttled(self._service, is_stated=is_stated) if self._watched else nullcontext()
        self._call.is_throttled = True
        try:
            with shown:
                yield
        finally:
            self._call.is_throttled = False


def _backoff(failures: int) -> float:
    if failures < 1:
        return 0
    return min(0.25 * 2.0 ** min(failures, 10), LONGEST_BACKOFF) * random.uniform(0.75, 1)


def _too_long(failure: Failure) -> Failure:
    return Failure(failure.kind, f"It asked to wait {failure.retry_after:,.0f} s, which is too long. {failure.message}")
