"""The one path by which production, trials and evaluations call an agent: deadline, retries, checks and trace."""

import asyncio
import logging
import random
import threading
import time
from typing import Any, Protocol

from agents.invocation.failures import Failure, redact
from agents.invocation.http import HttpCaller
from agents.invocation.targets import HttpTarget, Target
from orchestrator import jsontext
from orchestrator.errors import Conflict
from orchestrator.jobs.calls import Call, ErrorKind, Invoke
from orchestrator.jobs.models import Traffic
from orchestrator.jsonschemas import SchemaChecker
from orchestrator.outbound.client import Network

log = logging.getLogger(__name__)

TRIES = 3
TRIES_WHEN_RATE_LIMITED = 8
LONGEST_WAIT = 60
# Shorter keys are mostly placeholders such as "ollama" or "not-needed", which an honest answer may contain.
SHORTEST_KEY_IN_AN_ANSWER = 16

# The SDKs are imported on first use. They have import cycles, which fail when two threads enter at different ends.
importing = threading.Lock()


class Caller(Protocol):
    span_kind: str
    span_name: str
    rate_limit_key: object
    has_side_effects: bool

    async def __call__(self, call: Call, span: dict[str, Any]) -> None:
        """Make one try: set `call.output`, or raise Failure."""


def build_invoker(target: Target, network: Network, *, retry: bool = True) -> Invoke:
    """Raises Conflict if the target cannot be called at all."""
    try:
        if isinstance(target, HttpTarget):
            return Invoker(target, HttpCaller(target, network), network, retry)
        with importing:
            from agents.invocation.prompt import PromptCaller

            return Invoker(target, PromptCaller(target, network), network, retry)
    except Exception as error:  # whatever an SDK makes of a URL or a model's name
        raise Conflict(
            redact(f"{target.name} cannot be set up: {error}", target.secrets), code="setup_failed"
        ) from None


class Invoker:
    def __init__(self, target: Target, caller: Caller, network: Network, retry: bool) -> None:
        self._name = target.name
        self._seconds = target.config.seconds_allowed
        self._secrets = target.secrets
        self._credentials = [key for key in target.credentials if len(key) >= SHORTEST_KEY_IN_AN_ANSWER]
        self._schema = None if target.config.output_schema is None else SchemaChecker(target.config.output_schema)
        self._caller = caller
        self._paused_until = network.paused_until
        self._retry = retry

    async def __call__(self, call: Call) -> None:
        root = call.open_span("agent", self._name)
        try:
            await self._try_until_final(call)
            self._check_schema(call.output or "")
        except Failure as failure:
            call.fail(failure.kind, self._presentable(failure.message))
        except Exception as error:
            log.error("Calling %s went wrong: %s", self._name, self._presentable(repr(error)))
            call.fail(ErrorKind.INTERNAL, self._presentable(f"The call could not be made: {error!r}"))
        self._remove_credentials(call)
        call.close_span(root, call.error)

    async def _try_until_final(self, call: Call) -> None:
        tries = 0
        while True:
            while (pause := self._paused_until[self._caller.rate_limit_key] - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(pause + random.uniform(0, pause / 4))
            tries += 1
            try:
                return await self._try(call)
            except Failure as failure:
                await asyncio.sleep(self._wait_before_next(failure, call, tries))

    async def _try(self, call: Call) -> None:
        span = call.open_span(self._caller.span_kind, self._caller.span_name)
        started, error = time.perf_counter(), None
        try:
            try:
                async with asyncio.timeout(self._seconds):
                    await self._caller(call, span)
            except TimeoutError:
                raise Failure(ErrorKind.TIMEOUT, f"No answer within {self._seconds:g} s.") from None
        except Failure as failure:
            error = self._presentable(failure.message)
            raise
        finally:
            call.seconds += time.perf_counter() - started
            call.close_span(span, error)

    def _wait_before_next(self, failure: Failure, call: Call, tries: int) -> float:
        """Raises the failure if it is final."""
        may_act_twice = self._caller.has_side_effects and failure.may_have_acted and call.traffic != Traffic.EVALUATION
        if not (self._retry and failure.transient) or may_act_twice:
            raise failure
        wait = failure.retry_after or min(0.25 * 2**tries, 20) * random.uniform(0.75, 1)
        if wait > LONGEST_WAIT:
            raise Failure(failure.kind, f"It asked to wait {wait:,.0f} s, which is too long. {failure.message}")
        if tries >= (TRIES_WHEN_RATE_LIMITED if failure.rate_limited else TRIES):
            raise Failure(failure.kind, f"Gave up after {tries} tries. {failure.message}")
        if failure.rate_limited:
            key = self._caller.rate_limit_key
            self._paused_until[key] = max(self._paused_until[key], time.monotonic() + wait)
        return wait

    def _check_schema(self, output: str) -> None:
        if self._schema is None:
            return
        try:
            fault = self._schema.first_fault(jsontext.loads(output))
        except ValueError:
            raise Failure(ErrorKind.BAD_ANSWER, "The answer ignores the output schema: it is not valid JSON.") from None
        if fault:
            raise Failure(ErrorKind.BAD_ANSWER, f"The answer does not fit the output schema: {fault}.")

    def _remove_credentials(self, call: Call) -> None:
        if not self._credentials:
            return
        call.build = redact(call.build, self._credentials)
        if call.output and (clean := redact(call.output, self._credentials)) != call.output:
            # Grading the cleaned text could pass an answer that the real one would fail.
            call.output = clean
            call.fail(ErrorKind.BAD_ANSWER, "The answer held the agent's own key, which was removed from it.")

    def _presentable(self, message: str) -> str:
        # Shortened only after redacting: a cut through a key would leave its first half readable.
        message = redact(message, self._secrets)
        return message if len(message) <= 1000 else f"{message[:1000]}…"
