"""One try at a prompt agent, through Pydantic AI's direct model API."""

import json
import re
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import InstructionPart, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition

from agents.definitions.config import PromptConfig
from agents.invocation.failures import Failure, network_failure
from agents.invocation.prices import find_prices
from agents.invocation.providers import build_model, provider_settings
from agents.invocation.targets import PromptTarget
from agents.invocation.templates import fill_text
from orchestrator import jsontext
from orchestrator.jobs.calls import Call, ErrorKind
from orchestrator.outbound.client import Network

MOST_TOKENS = 100_000_000
_LEADING_THOUGHT = re.compile(r"\A\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)
_AFFECTS_EVERY_CALL = (
    exceptions.ModelAuthenticationError,
    exceptions.ModelQuotaExceededError,
    exceptions.ModelNotFoundError,
    exceptions.ModelSchemaTooComplexError,
    exceptions.UserError,
)


class PromptCaller:
    span_kind = "model"
    has_side_effects = False

    def __init__(self, target: PromptTarget, network: Network) -> None:
        config, endpoint = target.config, target.endpoint
        self.span_name = config.model
        self.rate_limit_key: object = (endpoint.url, hash(endpoint.key))
        self._config = config
        self._model = build_model(endpoint, config.model_name, network)
        self._parameters = _request_parameters(config, self._model)
        self._prices = find_prices(endpoint, config.model_name)
        tuning = {
            "temperature": None if config.temperature is None else float(config.temperature),
            "max_tokens": config.max_tokens,
        }
        chosen = {name: value for name, value in tuning.items() if value is not None}
        self._settings: Any = provider_settings(endpoint) | chosen
        self._attributes = {f"gen_ai.request.{name}": value for name, value in chosen.items()}

    async def __call__(self, call: Call, span: dict[str, Any]) -> None:
        config = self._config
        prompt = fill_text(config.prompt, call.inputs) if config.prompt else jsontext.dumps(call.inputs)
        system = [{"role": "system", "content": config.instructions}] if config.instructions else []
        span["messages"] = [*system, {"role": "user", "content": prompt}]
        span["attributes"] = dict(self._attributes)
        request = ModelRequest([UserPromptPart(jsontext.encodable(prompt))])
        try:
            response = await model_request(
                self._model,
                [request],
                model_settings=self._settings,
                model_request_parameters=self._parameters,
                instrument=False,
            )
        except Exception as error:
            raise network_failure(error) or _model_failure(error) from None
        self._record_usage(call, span, response)
        call.output = _text(response)
        if call.output and (thought := _LEADING_THOUGHT.match(call.output)):
            span["messages"].append({"role": "thinking", "content": thought[1]})
            call.output = call.output[thought.end() :]
        _require_a_whole_answer(response, call.output)

    def _record_usage(self, call: Call, span: dict[str, Any], response: ModelResponse) -> None:
        usage = response.usage
        counts = (usage.input_tokens, usage.output_tokens)
        # A server that reports nothing, or nonsense, was not free: its usage is unknown.
        if any(counts) and all(0 <= count <= MOST_TOKENS for count in counts):
            call.input_tokens = span["attributes"]["gen_ai.usage.input_tokens"] = usage.input_tokens
            call.output_tokens = span["attributes"]["gen_ai.usage.output_tokens"] = usage.output_tokens
            call.cost = self._prices.cost(usage) if self._prices else None


def _request_parameters(config: PromptConfig, model: Model) -> ModelRequestParameters:
    instructions = [InstructionPart(config.instructions)] if config.instructions else []
    if config.output_schema is None:
        return ModelRequestParameters(instruction_parts=instructions)
    schema = json.loads(jsontext.dumps(config.output_schema))  # the providers' libraries do not take Decimal
    return ModelRequestParameters(
        instruction_parts=instructions,
        output_mode="native" if model.profile.get("supports_json_schema_output") else "prompted",
        output_object=OutputObjectDefinition(schema, name="output", strict=config.strict),
    )


def _text(response: ModelResponse) -> str | None:
    parts = [part for part in response.parts if isinstance(part, TextPart)]
    final = [part.content for part in parts if (part.provider_details or {}).get("phase") != "commentary"]
    return "".join(final) if final else None


def _require_a_whole_answer(response: ModelResponse, text: str | None) -> None:
    details = response.provider_details or {}
    if response.finish_reason == "content_filter" or details.get("refusal"):
        raise Failure(ErrorKind.REFUSAL, f"The model refused to answer. {details.get('refusal') or ''}".strip())
    if response.finish_reason == "length":
        raise Failure(ErrorKind.CUT_OFF, "The answer was cut off at the token limit.")
    reported = details.get("finish_reason")
    # Servers have their own words for an ordinary end. Any other word may mean a broken answer.
    if response.finish_reason != "stop" and reported not in ("eos", "eos_token"):
        raise Failure(ErrorKind.BAD_ANSWER, f"The model stopped early ({reported or response.finish_reason}).")
    if not text or text.isspace():
        raise Failure(ErrorKind.BAD_ANSWER, "The model gave no answer.")


def _model_failure(error: Exception) -> Failure:
    message = _describe(error)
    status = getattr(error, "status_code", 0)
    # A 403 may be about this one input, from moderation or a firewall. Stopping for it would stop every resume too.
    if (isinstance(error, _AFFECTS_EVERY_CALL) and status != 403) or status in (401, 402, 404):
        return Failure(ErrorKind.SETUP, message)
    if isinstance(error, exceptions.ContentFilterError):
        return Failure(ErrorKind.REFUSAL, message)
    rate_limited = isinstance(error, exceptions.ModelRateLimitError) or status == 429
    rejected = isinstance(error, exceptions.ModelRequestRejectedError) or 400 <= status < 500
    if rejected and not rate_limited and status not in (408, 409):
        return Failure(ErrorKind.BAD_REQUEST, message)
    wait = getattr(error, "retry_after", None)
    return Failure(ErrorKind.OUTAGE, message, transient=True, rate_limited=rate_limited, retry_after=wait)


def _describe(error: Exception) -> str:
    if not isinstance(error, exceptions.ModelHTTPError):
        return f"The model call failed: {error}"
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
    reason = body.get("message", body) if isinstance(body, dict) else body
    return f"The provider answered HTTP {error.status_code}" + (f": {reason}" if reason else ".")
