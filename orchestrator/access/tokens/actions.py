import secrets
from datetime import datetime, timedelta
from typing import Annotated
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from orchestrator.access.accounts.secrets import digest
from orchestrator.access.audit.models import audit
from orchestrator.access.tokens.models import Token
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Count, Name, Schema


class NewToken(Schema):
    name: Name
    scope: Token.Scope = Field(
        Token.Scope.ALL, description="With `feedback`, it can only send feedback, so a web page may hold it."
    )
    expires_in_days: Annotated[Count, Field(le=3650)] | None = Field(None, description="Left out, it does not expire.")


def visible_tokens(actor: Member) -> QuerySet[Token]:
    return actor.rows(Token).filter(**_visibility_filter(actor)).select_related("member__user").order_by("-id")


@transaction.atomic
def create_token(actor: Member, data: NewToken, at_latest: datetime | None = None) -> tuple[Token, str]:
    """Returns the row and the secret, which is not stored.

    `at_latest` caps the expiry, so that a token cannot make another that outlives it.
    """
    prefix = "sp"
    if data.scope == Token.Scope.FEEDBACK:
        actor.require("feedback.send")
        prefix = "spf"  # so that people, and scanners for leaked secrets, can tell that it may be public
    secret = f"{prefix}_{secrets.token_urlsafe(32)}"
    expires_at = at_latest
    if data.expires_in_days:
        wanted = timezone.now() + timedelta(days=data.expires_in_days)
        expires_at = min(wanted, at_latest) if at_latest else wanted
    token = Token.objects.create(
        member=actor,
        name=data.name,
        scope=data.scope,
        hint=secret[:7],
        secret_digest=digest(secret),
        expires_at=expires_at,
    )
    audit(actor, "token.created", token)
    return token, secret


@transaction.atomic
def revoke_token(actor: Member, token_id: UUID) -> None:
    token = actor.fetch(Token, id=token_id, **_visibility_filter(actor))
    audit(actor, "token.revoked", token)
    token.delete()


def _visibility_filter(actor: Member) -> dict[str, Member]:
    """Whoever manages tokens sees all of the workspace's. Others see only their own."""
    return {} if actor.can("tokens.manage") else {"member": actor}
