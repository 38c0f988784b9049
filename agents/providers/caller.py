"""Sends a prompt agent's requests to its model through Pydantic AI, with retries, spans, tokens and cost.

A `RawReply` is the reply as the server sent it, for the parts that Pydantic AI does not pass on. Notices are sentences
for the user, which the run's page and the trace show. `without_keys` blanks API keys out of a text.
"""

import time
from decimal import Decimal
from functools import cached_property

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelResponse

from agents.connections.models import ModelApi
from agents.invocation.chats import Message
from agents.kinds.prompt.target import PromptTarget
from agents.providers.cached import ModelReply, digest_of_setup, request_key
from agents.providers.clients import build_model, model_settings
from agents.providers.dropped import dropped_settings
from agents.providers.failures import may_refuse_the_schema, model_failure, refusal_of_files, refuses_the_schema
from agents.providers.messages import files_sent_in, texts_sent_in
from agents.providers.prices import find_prices
from agents.providers.replies import RawReply, answer_text, outage_in_reply, require_a_whole_answer
from agents.providers.schemas import RequestVariants, plain_json
from agents.providers.transport import exchanging
from orchestrator.calls.cache.caching import FreshReply
from orchestrator.calls.cache.replies import find_reply
from orchestrator.calls.call import Call
from orchestrator.calls.failures import Failure
from orchestrator.calls.files import TOKENS_PER_PAGE
from orchestrator.calls.pacing.services import PacedService
from orchestrator.calls.pacing.stated import Usage
from orchestrator.calls.tries import RetryPolicy
from orchestrator.outbound.client import Network
from orchestrator.text import jsontext
from orchestrator.text.thinking import split_thinking
from orchestrator.traces.trace import INPUT_TOKENS, MOST_TOKENS, OUTPUT_TOKENS, Span
from setpoint_sdk.redaction import without_keys

BYTES_PER_TOKEN = 4


class ModelCaller:
    def __init__(self, target: PromptTarget, network: Network, retry: bool) -> None:
        config = target.config
        endpoint = target.endpoint
        self.model = build_model(endpoint, config.model_name, network, with_tools=bool(config.tools))
        self._target = target
        self._retries = RetryPolicy(
            network,
            span_kind="model",
            span_name=config.model,
            seconds=config.seconds_allowed,
            secrets=target.credentials,
            # Providers keep a limit for each model.
            service=PacedService(config.model, (endpoint.url, endpoint.key, config.model_name), endpoint.limits),
            retry=retry,
        )
        self._settings = model_settings(endpoint, self.model, config)
        self._provider_settings = plain_json(config.provider_settings or {})
        attributes = {
            "gen_ai.request.temperature": self._settings.get("temperature"),
            "gen_ai.request.max_tokens": config.max_tokens,
            "gen_ai.request.reasoning_effort": config.reasoning_effort,
        }
        self._attributes = {name: value for name, value in attributes.items() if value is not None}
        self._dropped: list[str] | None = None  # notices of settings that the model does not take; found on first use

    async def ask(
        self, call: Call, messages: list[ModelMessage], variants: RequestVariants, untraced: list[Message]
    ) -> tuple[ModelResponse, str]:
        """Returns the model's reply and its text.

        `variants` are the ways to ask for the output schema. `untraced` are the messages that no earlier span shows.
        """
        if self._dropped is None:
            self._dropped = await dropped_settings(self._target, self.model)
        call.notices.update(self._dropped)
        if call.caching is None:
            reply, text = await self._ask_the_model(call, messages, variants, untraced)
            return reply.response, text

        key = request_key(call.caching, self._setup_digest, messages, variants)
        stored = await find_reply(key) if call.caching.reads else None
        cached = ModelReply.from_text(stored) if stored else None
        # A reply that took longer than this agent waits would have been a time-out.
        if cached and cached.seconds <= self._target.config.seconds_allowed:
            return cached.response, self._use_cached(call, cached, untraced)
        reply, text = await self._ask_the_model(call, messages, variants, untraced)
        to_store = reply.as_text()
        if to_store and without_keys(to_store, self._target.credentials) == to_store:
            call.fresh_replies.append(FreshReply(key, to_store))
        return reply.response, text

    @cached_property
    def _setup_digest(self) -> str:
        target = self._target
        return digest_of_setup(target.endpoint, target.config.model_name, self._settings, self._provider_settings)

    def _use_cached(self, call: Call, reply: ModelReply, untraced: list[Message]) -> str:
        """Returns the reply's text. Its span has its tokens and cost, so that checks judge as they would have."""
        with call.span("model", self._target.config.model, cached=True) as span:
            self._describe_request(span, untraced)
            if reply.refused_the_schema:
                self._note_refused_schema(call, span)
            call.add_cached_usage(*self._note_usage(span, reply))
            return self._read(span, reply.response, RawReply.of(None))

    def _describe_request(self, span: Span, untraced: list[Message]) -> None:
        span["messages"] = list(untraced)
        span["attributes"] = dict(self._attributes)
        if self._dropped:
            span["notices"] = self._dropped

    async def _ask_the_model(
        self, call: Call, messages: list[ModelMessage], variants: RequestVariants, untraced: list[Message]
    ) -> tuple[ModelReply, str]:
        usage = Usage(in_the_prompt=self._estimate_tokens(messages))

        async def step(span: Span) -> tuple[ModelReply, str]:
            self._describe_request(span, untraced)
            started = time.perf_counter()
            response, raw = await self._request(messages, variants)
            seconds = time.perf_counter() - started
            # `first_accepted` is the index of the variant in use. Above 0, the server refused a stricter one.
            refused_the_schema = bool(variants.first_accepted) and self._target.config.output_schema is not None
            if refused_the_schema:
                self._note_refused_schema(call, span)
            if response.usage.total_tokens:
                # Some servers count thinking only in the total. It is billed as output.
                response.usage.output_tokens += max(0, raw.total_tokens - response.usage.total_tokens)
            reply = ModelReply(response, raw.cost, refused_the_schema, seconds)
            outage = outage_in_reply(response, raw)  # a provider may break down after it has sent HTTP 200
            if not outage or response.usage.total_tokens:
                call.add_usage(*self._note_usage(span, reply))
            tokens = response.usage.total_tokens
            usage.reported = tokens if 0 < tokens <= MOST_TOKENS else None
            if outage:
                raise outage
            return reply, self._read(span, response, raw)

        return await self._retries.run(call, step, usage=usage)

    def _estimate_tokens(self, messages: list[ModelMessage]) -> int:
        """Returns about how many tokens the prompt has, or 0 if the connection states no limit on tokens."""
        limits = self._target.endpoint.limits
        if not limits or not limits.tokens_per_minute:
            return 0
        prompt = self._target.config.instructions + "".join(texts_sent_in(messages))
        return len(prompt.encode(errors="replace")) // BYTES_PER_TOKEN + len(files_sent_in(messages)) * TOKENS_PER_PAGE

    async def _request(self, messages: list[ModelMessage], variants: RequestVariants) -> tuple[ModelResponse, RawReply]:
        """Send the variants in turn until the server accepts one. Later requests start with that one."""
        # A judge's `preferred_schema` is optional, so it is dropped even after an error that does not mention it.
        is_refusal = may_refuse_the_schema if self._target.preferred_schema else refuses_the_schema
        index = variants.first_accepted
        while True:
            try:
                with exchanging(self._provider_settings) as exchange:
                    response = await model_request(
                        self.model,
                        messages,
                        model_settings=self._settings,
                        model_request_parameters=variants.variants[index],
                        instrument=False,
                    )
            except Exception as error:
                refusal = refusal_of_files(error, [file.media_type for file in files_sent_in(messages)])
                if refusal and not refuses_the_schema(error):  # a schema may have a field named "image"
                    raise refusal from None
                index += 1
                if index == len(variants.variants) or not is_refusal(error):
                    raise refusal or model_failure(error) from None
            else:
                variants.first_accepted = max(variants.first_accepted, index)
                return response, RawReply.of(exchange.reply)

    def _note_refused_schema(self, call: Call, span: Span) -> None:
        notice = f"{self._target.config.model} refused the output schema, so it went into the prompt."
        call.notices.add(notice)
        span["notices"] = [*span.get("notices", ()), notice]

    def _read(self, span: Span, response: ModelResponse, raw: RawReply) -> str:
        """Returns the answer's text, and records thinking and tool calls on the span.

        Raises Failure if the answer is not whole, as when it was cut off or refused.
        """
        keys = self._target.credentials
        thinking, text = split_thinking(answer_text(response))
        if thinking is not None:
            span["messages"].append({"role": "thinking", "content": without_keys(thinking, keys)})
        if response.tool_calls:
            lines = [text] if text else []
            lines += [f"{part.tool_name}({jsontext.as_text(part.args or {})})" for part in response.tool_calls]
            span["messages"].append({"role": "assistant", "content": without_keys("\n".join(lines), keys)})
            span["asksForTools"] = [part.tool_name for part in response.tool_calls]
        try:
            require_a_whole_answer(response, raw, text, is_at_limit=self._is_at_limit(response))
        except Failure as failure:
            failure.output = without_keys(text, keys) or None
            raise
        return text

    def _is_at_limit(self, response: ModelResponse) -> bool:
        """Whether the answer used up `max_tokens`.

        On its Responses API, llama.cpp reports such an answer as complete.
        """
        limit = self._target.config.max_tokens
        if limit is None or self._target.endpoint.api != ModelApi.RESPONSES:
            return False
        return response.usage.output_tokens >= limit

    def _note_usage(self, span: Span, reply: ModelReply) -> tuple[tuple[int, int] | None, Decimal | None]:
        """Puts the reply's input and output tokens and its cost on the span, and returns them."""
        usage = reply.response.usage
        counts = (usage.input_tokens, usage.output_tokens)
        # A server that reports nothing, or nonsense, was not free: its usage is unknown.
        if not any(counts) or not all(0 <= count <= MOST_TOKENS for count in counts):
            return None, None
        span["attributes"][INPUT_TOKENS] = usage.input_tokens
        span["attributes"][OUTPUT_TOKENS] = usage.output_tokens
        span["cost"] = self._cost(reply)
        return counts, span["cost"]

    def _cost(self, reply: ModelReply) -> Decimal | None:
        response = reply.response
        endpoint = self._target.endpoint
        # Prices that the user set on the connection win over the cost that the server reports.
        reported = None if endpoint.prices else reply.reported_cost
        if reported:
            return reported
        prices = find_prices(endpoint, self._target.config.model_name, str(response.model_name or "")[:200])
        return prices.cost(response.usage) if prices else None
