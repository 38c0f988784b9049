import secrets
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from orchestrator.accounts.secrets import digest
from orchestrator.audit.models import audit
from orchestrator.schemas import Name, Schema
from orchestrator.tokens.models import Token
from orchestrator.workspaces.models import Member


class NewToken(Schema):
    name: Name


def visible_tokens(actor: Member) -> QuerySet[Token]:
    return actor.rows(Token).filter(**_reach(actor)).select_related("member__user").order_by("-id")


@transaction.atomic
def create_token(actor: Member, data: NewToken) -> tuple[Token, str]:
    """Returns the row and the secret, which is not stored."""
    secret = f"sp_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(member=actor, name=data.name, hint=secret[:7], secret_digest=digest(secret))
    audit(actor, "token.created", token)
    return token, secret


@transaction.atomic
def revoke_token(actor: Member, token_id: UUID) -> None:
    token = actor.fetch(Token, id=token_id, **_reach(actor))
    audit(actor, "token.revoked", token)
    token.delete()


def _reach(actor: Member) -> dict[str, Member]:
    return {} if actor.can("tokens.manage") else {"member": actor}
