"""The API for API tokens. A `Shape` describes the JSON of a reply.

A token's secret is sent only in the reply that creates it. Its `hint` is the secret's first characters, by which people
tell tokens apart.
"""

from typing import cast
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from orchestrator.access.tokens import actions
from orchestrator.access.tokens.models import Token
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import Shape


class TokenShape(Shape):
    owner = serializers.EmailField(source="member.user.email")

    class Meta:
        model = Token
        fields = ["id", "name", "scope", "hint", "owner", "created_at", "expires_at", "last_used_at"]


class NewTokenShape(TokenShape):
    token = serializers.SerializerMethodField()

    class Meta(TokenShape.Meta):
        fields = [*TokenShape.Meta.fields, "token"]

    def get_token(self, token: Token) -> str:
        return str(self.context["view"].secret)


class TokensAPI(WorkspaceAPI):
    @endpoint("tokens.own", TokenShape, many=True)
    def get(self) -> QuerySet[Token]:
        return actions.visible_tokens(self.actor)

    @endpoint("tokens.own", NewTokenShape, status=201)
    def post(self, body: actions.NewToken) -> Token:
        """The new token expires no later than the one that makes it."""
        token, self.secret = actions.create_token(self.actor, body, cast(Token, self.request.auth).expires_at)
        return token


class TokenAPI(WorkspaceAPI):
    @endpoint("tokens.own", None, status=204)
    def delete(self, token_id: UUID) -> None:
        actions.revoke_token(self.actor, token_id)
