"""The `Idempotency-Key` header, which every POST of the API takes."""

import hashlib
import re
from collections.abc import Callable
from typing import cast

from django.http.response import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from orchestrator.access.tokens.models import Token
from orchestrator.errors import Invalid
from orchestrator.web.idempotency.keys import RequestKey, form_content
from orchestrator.web.idempotency.models import KEPT_FOR_HOURS
from orchestrator.web.idempotency.once import Caller, respond_once

HEADER = "Idempotency-Key"
KEY_PATTERN = "^[!-~]{1,255}$"
HEADER_PARAMETER = OpenApiParameter(
    HEADER,
    {"type": "string", "pattern": KEY_PATTERN},
    location=OpenApiParameter.HEADER,
    description="A key of your own for this request, such as a UUID. "
    f"For {KEPT_FOR_HOURS} hours, the same request with the same key and token gets the first reply and does nothing. "
    "Another request with that key is a 409.",
)


def respond_once_for_key(view: APIView, request: Request, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Calls `respond`, unless a POST with the same key and token has taken effect."""
    key = request.headers.get(HEADER)
    if request.method != "POST" or key is None:
        return respond()
    if cast(Token, request.auth).only_sends_feedback:
        return respond()  # anyone could fill the table with keys, and the same feedback twice is stored once anyway
    if not re.fullmatch(KEY_PATTERN, key):
        raise Invalid.at(HEADER, "Give 1 to 255 ASCII characters without spaces, such as a UUID.")

    def respond_rendered() -> HttpResponseBase:
        response = respond()
        if isinstance(response, Response):
            view.finalize_response(request, response).render()
        return response

    token_id = str(cast(Token, request.auth).id)
    # The token and the key identify the request. A digest of `content` tells a true repeat from another request that
    # uses the same key.
    content = [request.get_full_path(), _body_of(request)]
    request_key = RequestKey.derive(["api", token_id, key], content, request.path)
    return respond_once(request_key, Caller(token_id), respond_rendered)


def _body_of(request: Request) -> object:
    if request.content_type.startswith("multipart/form-data"):
        return form_content(request.POST, request.FILES)
    return hashlib.sha256(request.body).hexdigest()
