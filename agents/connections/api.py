"""The API for connections: a model server's address and key, which agents and judges refer to by name."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from agents.connections import actions
from agents.connections.check import Check, CheckRequest, check_connection
from agents.connections.models import Connection
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import Shape


class ConnectionShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    base_url = serializers.CharField(source="shown_address")
    has_api_key = serializers.BooleanField()

    class Meta:
        model = Connection
        # `api` is which of OpenAI's APIs the server speaks. A `shared` connection may be used by the organization's
        # other workspaces. `prices` are dollars for a million tokens, and replace the list prices.
        fields = [
            "id",
            "url",
            "name",
            "provider",
            "base_url",
            "api",
            "has_api_key",
            "shared",
            "prices",
            "requests_per_minute",
            "tokens_per_minute",
            "created_at",
        ]


class ConnectionCheckShape(serializers.Serializer[Any]):
    ok = serializers.BooleanField()
    message = serializers.CharField()
    models = serializers.ListField(child=serializers.CharField())


class ConnectionsAPI(WorkspaceAPI):
    @endpoint("connections.view", ConnectionShape, many=True)
    def get(self) -> QuerySet[Connection]:
        return self.actor.rows(Connection).order_by("name")

    @endpoint("connections.manage", ConnectionShape, status=201)
    def post(self, body: actions.NewConnection) -> Connection:
        return actions.create_connection(self.actor, body)


class ConnectionAPI(WorkspaceAPI):
    @endpoint("connections.view", ConnectionShape)
    def get(self, connection_id: UUID) -> Connection:
        return self.actor.fetch(Connection, id=connection_id)

    @endpoint("connections.manage", ConnectionShape)
    def patch(self, connection_id: UUID, body: actions.ConnectionChange) -> Connection:
        """A new `baseUrl` drops the stored key, unless `apiKey` comes with it."""
        return actions.change_connection(self.actor, self.actor.fetch(Connection, id=connection_id), body)

    @endpoint("connections.manage", None, status=204)
    def delete(self, connection_id: UUID) -> None:
        actions.delete_connection(self.actor, self.actor.fetch(Connection, id=connection_id))


class ConnectionTestAPI(WorkspaceAPI):
    @endpoint("connections.test", ConnectionCheckShape)
    def post(self, connection_id: UUID, body: CheckRequest) -> Check:
        return check_connection(self.actor.fetch(Connection, id=connection_id), body)
