"""Authenticates API requests by their bearer token, and limits how many each token may send."""

from datetime import timedelta
from typing import TYPE_CHECKING

from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle

from orchestrator.access.accounts.models import User
from orchestrator.access.accounts.secrets import digest
from orchestrator.access.tokens.models import Token
from orchestrator.errors import Forbidden

if TYPE_CHECKING:
    from rest_framework.views import APIView  # that module imports this one, through the settings

LAST_USE_PRECISION = timedelta(minutes=1)  # so that polling does not write on every request
FEEDBACK_REQUESTS_PER_MINUTE = 600


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        """A feedback token is refused, except by a view that says it `takes_feedback_tokens`."""
        found: tuple[User, Token] | None = super().authenticate(request)
        if found is None:
            return None
        _, token = found
        view = (request.parser_context or {}).get("view")
        if token.only_sends_feedback and not getattr(view, "takes_feedback_tokens", False):
            raise Forbidden("This token can only send feedback.")
        return found

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        tokens = Token.objects.filter(secret_digest=digest(key), member__user__is_active=True)
        token = tokens.select_related("member__user", "member__workspace").first()
        if token is None:
            raise AuthenticationFailed("The token is not valid. It may have been revoked.")
        now = timezone.now()
        if token.expires_at and token.expires_at <= now:
            raise AuthenticationFailed(f"The token expired on {token.expires_at:%F}.")
        if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
            Token.objects.filter(id=token.id).update(last_used_at=now)
        return token.member.user, token


class TokenThrottle(SimpleRateThrottle):
    """Limits the requests of each token. Each web server keeps its own count."""

    scope = "token"

    def allow_request(self, request: Request, view: "APIView") -> bool:
        if isinstance(request.auth, Token) and request.auth.only_sends_feedback:
            self.num_requests = FEEDBACK_REQUESTS_PER_MINUTE
        return super().allow_request(request, view)

    def get_cache_key(self, request: Request, view: object) -> str | None:
        return f"token-{request.auth.id}" if isinstance(request.auth, Token) else None


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "bearer"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
