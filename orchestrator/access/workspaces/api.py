"""The API for a workspace's settings and members, and for the member whose token is used.

A `Shape` is the serializer of a reply. A tenant is an organisation, which holds workspaces.
"""

from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from orchestrator.access.workspaces import actions
from orchestrator.access.workspaces.models import Member, Workspace
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import Shape
from orchestrator.web.idempotency.models import KEPT_FOR_HOURS


class SettingsShape(Shape):
    class Meta:
        model = Workspace
        fields = ["max_concurrency", "max_import_cases", "trace_retention_days", "run_retention_days"]


class MemberShape(Shape):
    email = serializers.EmailField(source="user.email")
    is_active = serializers.BooleanField(source="user.is_active", help_text="False for a deactivated account.")

    class Meta:
        model = Member
        fields = ["id", "email", "role", "is_active", "created_at"]


class NewMemberShape(MemberShape):
    login_url = serializers.SerializerMethodField()

    class Meta(MemberShape.Meta):
        fields = [*MemberShape.Meta.fields, "login_url"]

    def get_login_url(self, member: Member) -> str | None:
        # `MembersAPI.post` leaves the sign-in link on the view. There is one only if the account is new.
        link: str | None = self.context["view"].login_url
        return link


class MeShape(Shape):
    email = serializers.EmailField(source="user.email")
    tenant_id = serializers.UUIDField(source="workspace.tenant_id")
    workspace_id = serializers.UUIDField()
    tenant = serializers.CharField(source="workspace.tenant.name")
    workspace = serializers.CharField(source="workspace.name")
    idempotency_hours = serializers.SerializerMethodField(help_text="How long an Idempotency-Key is remembered.")

    class Meta:
        model = Member
        fields = ["email", "role", "tenant_id", "workspace_id", "tenant", "workspace", "idempotency_hours"]

    def get_idempotency_hours(self, member: Member) -> int:
        return KEPT_FOR_HOURS


class MeAPI(WorkspaceAPI):
    @endpoint("workspace.view", MeShape)
    def get(self) -> Member:
        """Whose the token is, and the ids that every other path starts with."""
        return self.actor


class SettingsAPI(WorkspaceAPI):
    @endpoint("workspace.view", SettingsShape)
    def get(self) -> Workspace:
        return self.actor.workspace

    @endpoint("settings.manage", SettingsShape)
    def patch(self, body: actions.SettingsChange) -> Workspace:
        return actions.change_settings(self.actor, body)


class MembersAPI(WorkspaceAPI):
    @endpoint("workspace.view", MemberShape, many=True)
    def get(self) -> QuerySet[Member]:
        return self.actor.rows(Member).select_related("user").order_by("user__email")

    @endpoint("members.manage", NewMemberShape, status=201)
    def post(self, body: actions.NewMember) -> Member:
        member, self.login_url = actions.add_member(self.actor, body)
        return member


class MemberAPI(WorkspaceAPI):
    @endpoint("members.manage", MemberShape)
    def patch(self, member_id: UUID, body: actions.RoleChange) -> Member:
        return actions.change_role(self.actor, self.actor.fetch(Member, id=member_id), body)

    @endpoint("members.manage", None, status=204)
    def delete(self, member_id: UUID) -> None:
        actions.remove_member(self.actor, self.actor.fetch(Member, id=member_id))
