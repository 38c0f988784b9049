"""Decides what a provider's error means: stop the run, fail this case, or try again.

A failure of the kind SETUP stops the run, since every other call would fail too. One that is `transient` is tried
again. Any other fails only this case.
"""

import re

from pydantic_ai import exceptions

from orchestrator.calls.failures import ErrorKind, Failure, network_failure

_AFFECTS_EVERY_CALL = (
    exceptions.ModelQuotaExceededError,
    exceptions.ModelNotFoundError,
    exceptions.ModelSchemaTooComplexError,
    exceptions.UserError,
)
# Codes of OpenAI, LiteLLM and Google that come with a 403, and are about the key and not about one input.
_NO_ACCESS_CODES = (
    "invalid_api_key",
    "unsupported_country_region_territory",
    "key_model_access_denied",
    "team_model_access_denied",
    "PERMISSION_DENIED",
)
# DeepSeek, OpenRouter, LiteLLM, Google and Anthropic tell a bad model or key only in words, with a 400 or a 403.
_BAD_MODEL_OR_KEY = re.compile(
    r"model not exist|is not a valid model id|invalid model name"
    r"|api key not valid|api key does not have permission|no connected db",
    re.IGNORECASE,
)
# Groq checks what the model wrote, and answers 400 if that is broken.
_BAD_OUTPUT_CODES = ("json_validate_failed", "tool_use_failed")
_ABOUT_THE_SCHEMA = re.compile(
    r"response.?format|output.?config|text\.format|schema|structured.?output|json.?(object|mode)|grammar|mime.?type",
    re.IGNORECASE,
)
_ABOUT_A_FILE = re.compile(
    r"image|\bpdf|\bvision|multi.?modal|mmproj|\bdocument\b|\bfiles?\b|file_data|media.?type|unsupported mime",
    re.IGNORECASE,
)
_CANNOT_TAKE = re.compile(r"support|missing data|(failed|unable) to (load|process|decode)", re.IGNORECASE)
_WORTH_ANOTHER_TRY = (408, 409, 498)  # the last is Groq's, for no spare capacity


def model_failure(error: Exception) -> Failure:
    from_the_network = network_failure(error)
    if from_the_network:
        return from_the_network
    status = getattr(error, "status_code", 0)
    failure = _failure_of_a_reply(error, status)
    failure.http_status = status
    return failure


def _failure_of_a_reply(error: Exception, status: int) -> Failure:
    message = _describe(error)
    if _affects_every_call(error, status, message):
        return Failure(ErrorKind.SETUP, message)
    if isinstance(error, exceptions.ContentFilterError):
        return Failure(ErrorKind.REFUSAL, message)
    if _has_code(error, _BAD_OUTPUT_CODES):
        return Failure(ErrorKind.BAD_ANSWER, message)
    if status in (413, 429) and "request too large" in message.lower():
        return Failure(ErrorKind.BAD_REQUEST, message)  # larger than a whole minute's allowance, so waiting is no use
    rate_limited = isinstance(error, exceptions.ModelRateLimitError) or status == 429
    rejected = isinstance(error, exceptions.ModelRequestRejectedError) or 400 <= status < 500
    if rejected and not rate_limited and status not in _WORTH_ANOTHER_TRY:
        return Failure(ErrorKind.BAD_REQUEST, message)
    wait = getattr(error, "retry_after", None)
    return Failure(ErrorKind.OUTAGE, message, transient=True, rate_limited=rate_limited, retry_after=wait)


def refusal_of_files(error: Exception, media_types: list[str]) -> Failure | None:
    """Returns a Failure of this case alone, if a request with files of these types was turned down for them.

    llama.cpp and Ollama say that with a 500, which would pass for an outage. OpenRouter says it with a 404, which would
    pass for an unknown model, and stop the run.
    """
    if not media_types:
        return None
    status = getattr(error, "status_code", 0)
    message = _describe(error)
    is_refused = status in (400, 415, 422) or isinstance(error, exceptions.UserError | NotImplementedError)
    is_refused |= status in (404, 500, 501) and bool(_CANNOT_TAKE.search(message))
    if status != 413 and not (is_refused and _ABOUT_A_FILE.search(message)):
        return None
    kinds = ", ".join(dict.fromkeys(media_types))
    failure = Failure(ErrorKind.BAD_REQUEST, f"The model did not take the files that it was sent ({kinds}). {message}")
    failure.http_status = status
    return failure


def refuses_the_schema(error: Exception) -> bool:
    """Whether the request was turned down for the way in which it asked for JSON."""
    if isinstance(error, exceptions.ModelSchemaTooComplexError):
        return True
    is_refused = isinstance(error, exceptions.UserError) or getattr(error, "status_code", 0) in (400, 422, 500, 501)
    return is_refused and not _has_code(error, _BAD_OUTPUT_CODES) and bool(_ABOUT_THE_SCHEMA.search(_describe(error)))


def may_refuse_the_schema(error: Exception) -> bool:
    """Like `refuses_the_schema`, but also true for a refusal that does not say what is wrong with the request."""
    return refuses_the_schema(error) or getattr(error, "status_code", 0) in (400, 422, 501)


def _affects_every_call(error: Exception, status: int, message: str) -> bool:
    if isinstance(error, _AFFECTS_EVERY_CALL) or status in (401, 402, 404):
        return True
    if status in (400, 403) and _BAD_MODEL_OR_KEY.search(message):
        return True
    if status == 403:
        # A 403 with another code may be about this one input, from moderation or a firewall.
        # If that stopped the run, it would stop it again on every resume.
        return _has_code(error, _NO_ACCESS_CODES)
    return isinstance(error, exceptions.ModelAuthenticationError)


def _has_code(error: Exception, codes: tuple[str, ...]) -> bool:
    stated = _stated_error(error)
    return isinstance(stated, dict) and any(stated.get(key) in codes for key in ("code", "type", "status"))


def _stated_error(error: Exception) -> object:
    body = getattr(error, "body", None)
    if isinstance(body, list) and len(body) == 1:
        body = body[0]  # Gemini's OpenAI-compatible endpoint wraps it
    return body.get("error", body) if isinstance(body, dict) else body


def _describe(error: Exception) -> str:
    if not isinstance(error, exceptions.ModelHTTPError):
        return f"The model call failed: {error}"
    stated = _stated_error(error)
    reason = stated.get("message", stated) if isinstance(stated, dict) else stated
    return f"The provider answered HTTP {error.status_code}" + (f": {reason}" if reason else ".")
