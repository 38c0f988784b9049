"""Reads a model's reply, including the parts that Pydantic AI leaves unread."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from pydantic_ai.messages import ModelResponse, TextPart

from orchestrator.calls.endings import is_normal
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.prices import MOST_DOLLARS
from orchestrator.outbound.client import Reply
from orchestrator.text.jsontext import JSONObject

# The finish reasons with which OpenRouter, Mistral, the Responses API, DeepSeek and Z.ai say that they broke down.
_BROKE_DOWN = ("error", "failed", "insufficient_system_resource", "network_error")
_TICKS_IN_A_DOLLAR = 10**10  # xAI's unit


@dataclass(slots=True)
class RawReply:
    """The reply as the server sent it. Any part may be missing, or of another type than it should be."""

    body: JSONObject
    headers: Mapping[str, str]

    @classmethod
    def of(cls, reply: Reply | None) -> "RawReply":
        if reply is None:
            return cls({}, {})
        try:
            return cls(_object(json.loads(reply.body)), reply.headers)
        except ValueError:
            return cls({}, reply.headers)

    @property
    def _first_choice(self) -> JSONObject:
        choices = self.body.get("choices")
        return _object(choices[0]) if isinstance(choices, list) and choices else {}

    @property
    def error_in_choice(self) -> object:
        return self._first_choice.get("error")

    @property
    def has_function_call(self) -> bool:
        """Whether the reply has `function_call`, the forerunner of `tool_calls`. Pydantic AI does not read it."""
        return bool(_object(self._first_choice.get("message")).get("function_call"))

    @property
    def total_tokens(self) -> int:
        total = _object(self.body.get("usage")).get("total_tokens")
        return total if isinstance(total, int) else 0

    @property
    def cost(self) -> Decimal | None:
        """The dollars that the server says it charged, or None. Gateways report 0 for unknown models, so 0 is None."""
        usage = _object(self.body.get("usage"))
        cost = _dollars(_object(usage.get("cost")).get("total_cost", usage.get("cost")))
        if usage.get("is_byok"):  # with the user's own key, OpenRouter's cost is only its fee
            upstream = _dollars(_object(usage.get("cost_details")).get("upstream_inference_cost"))
            if not upstream:
                return None
            return upstream + (cost or 0)
        if cost:
            return cost
        if isinstance(usage.get("cost_in_usd_ticks"), int):
            return _dollars(Decimal(usage["cost_in_usd_ticks"]) / _TICKS_IN_A_DOLLAR)
        return _dollars(usage.get("estimated_cost") or self.headers.get("x-litellm-response-cost"))


def _object(value: object) -> JSONObject:
    return value if isinstance(value, dict) else {}


def _dollars(stated: object) -> Decimal | None:
    if stated is None:
        return None
    try:
        amount = Decimal(str(stated))
        return round(amount, 12) if 0 < amount < MOST_DOLLARS else None  # a larger cost of one call is nonsense
    except InvalidOperation:
        return None


def answer_text(response: ModelResponse) -> str:
    """Returns the text without "commentary", the Responses API's name for remarks before the final answer."""
    parts = [part for part in response.parts if isinstance(part, TextPart)]
    final = [part.content for part in parts if (part.provider_details or {}).get("phase") != "commentary"]
    return "".join(final)


def outage_in_reply(response: ModelResponse, raw: RawReply) -> Failure | None:
    """Returns a Failure if the reply reports an outage that began after the provider had sent HTTP 200."""
    error = raw.error_in_choice
    finish_reason = (response.provider_details or {}).get("finish_reason")
    if not error and finish_reason not in _BROKE_DOWN:
        return None
    reason = _object(error).get("message") or error or finish_reason
    rate_limited = _object(error).get("code") == 429
    return Failure(
        ErrorKind.OUTAGE, f"The provider broke off its answer: {reason}", transient=True, rate_limited=rate_limited
    )


def require_a_whole_answer(response: ModelResponse, raw: RawReply, text: str, *, is_at_limit: bool) -> None:
    """Raises Failure unless the reply is a complete answer, or asks for tools.

    `is_at_limit` says that the reply used up `max_tokens`, which some servers report as a normal end.
    """
    details = response.provider_details or {}
    if response.finish_reason == "content_filter" or details.get("refusal"):
        raise Failure(ErrorKind.REFUSAL, f"The model refused to answer. {details.get('refusal') or ''}".strip())
    if response.finish_reason == "length" or is_at_limit:
        raise Failure(ErrorKind.CUT_OFF, "The answer was cut off at the token limit.")
    if response.tool_calls and response.finish_reason != "error":
        return
    if raw.has_function_call:
        raise Failure(ErrorKind.BAD_ANSWER, "The model asked for a tool through function_call, which is not supported.")
    reported = details.get("finish_reason")
    # Servers have their own words for an ordinary end. Any other word may mean a broken answer.
    if response.finish_reason != "stop" and not is_normal(reported):
        raise Failure(ErrorKind.BAD_ANSWER, f"The model stopped early ({reported or response.finish_reason}).")
    if not text or text.isspace():
        raise Failure(ErrorKind.BAD_ANSWER, "The model gave no answer.")
