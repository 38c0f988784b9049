"""The Django admin's pages for the models of `orchestrator`.

An `AuditedAdmin` writes each change into the audit log of the workspaces that its `workspace_path` leads to. A
`RemovableAdmin` only shows and deletes rows. A tenant is an organization, which has workspaces.
"""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest

from orchestrator import models
from orchestrator.access.accounts.actions import create_sign_in_link
from orchestrator.access.audit.admin import AdminForm, AuditedAdmin, ReadOnlyAdmin, RemovableAdmin
from orchestrator.access.workspaces.last_holders import check_accounts_can_close, keep_an_administrator, keep_an_owner
from orchestrator.access.workspaces.roles import Role
from orchestrator.errors import Conflict
from orchestrator.outbound.guard import Destination, host_and_port, is_address, outbound_url

admin.site.site_header = admin.site.site_title = "Setpoint administration"
admin.site.unregister(Group)


# This refuses a change that would leave Setpoint without an administrator, or a workspace without an owner.
class UserForm(AdminForm):
    def clean(self) -> dict[str, object] | None:
        try:
            if self.instance.is_active and not self.cleaned_data["is_active"]:
                check_accounts_can_close([self.instance])
            elif not self.cleaned_data["is_superuser"]:
                keep_an_administrator([self.instance])
        except Conflict as refusal:
            raise ValidationError(refusal.message) from None
        return super().clean()


@admin.register(models.User)
class UserAdmin(AuditedAdmin):
    form = UserForm
    workspace_path = "memberships__workspace"
    # `is_vouched` says that the email address is confirmed. `identity` is the user's id in single sign-on.
    fields = ["email", "is_active", "is_superuser", "is_vouched", "identity", "last_login"]
    readonly_fields = ["identity", "last_login"]
    list_display = ["email", "is_active", "is_superuser", "last_login"]
    list_filter = ["is_active", "is_superuser"]
    search_fields = ["email"]
    actions = ["make_sign_in_link", "unlink_identity"]

    def save_model(self, request: HttpRequest, obj: models.User, form: ModelForm[Any], change: bool) -> None:
        if not change:
            obj.set_unusable_password()
        obj.save()

    def check_deletion(self, rows: list[models.User]) -> None:
        check_accounts_can_close(rows)

    @admin.action(description="Make a one-time sign-in link")
    def make_sign_in_link(self, request: HttpRequest, users: QuerySet[models.User]) -> None:
        self.audit(request, users, "sign_in_link")
        for user in users:
            messages.info(request, f"{user}: {request.build_absolute_uri(create_sign_in_link(user))}")

    @admin.action(description="Unlink from single sign-on")
    def unlink_identity(self, request: HttpRequest, users: QuerySet[models.User]) -> None:
        self.audit(request, users, "unlinked")
        users.update(identity=None)


@admin.register(models.Tenant)
class TenantAdmin(AuditedAdmin):
    list_display = ["name", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["name"]


@admin.register(models.Workspace)
class WorkspaceAdmin(AuditedAdmin):
    workspace_path = "id"
    list_display = ["name", "tenant", "max_concurrency", "created_at"]
    list_filter = ["tenant"]
    search_fields = ["name"]

    def get_readonly_fields(self, request: HttpRequest, obj: models.Workspace | None = None) -> list[str]:
        return ["tenant"] if obj else []  # its agents may use the tenant's shared connections

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # its audit log refers to it


class MemberForm(AdminForm):
    def clean_role(self) -> str:
        try:
            if self.cleaned_data["role"] != Role.OWNER:
                keep_an_owner(models.Member.objects.filter(id=self.instance.id))
        except Conflict as refusal:
            raise ValidationError(refusal.message) from None
        return str(self.cleaned_data["role"])


@admin.register(models.Member)
class MemberAdmin(AuditedAdmin):
    form = MemberForm
    list_display = ["user", "workspace", "role"]
    list_filter = ["role", "workspace"]
    search_fields = ["user__email", "workspace__name"]
    autocomplete_fields = ["user", "workspace"]

    def get_readonly_fields(self, request: HttpRequest, obj: models.Member | None = None) -> list[str]:
        # A member's tokens would follow it to another person or workspace.
        return ["user", "workspace"] if obj else []

    def check_deletion(self, rows: list[models.Member]) -> None:
        keep_an_owner(models.Member.objects.filter(id__in=[member.id for member in rows]))


class ApprovalForm(AdminForm):
    def clean(self) -> dict[str, object] | None:
        """Normalises the host as the guard does, or the approval would never match."""
        if not self.errors:
            given = Destination(self.cleaned_data["host"].strip("[]"), self.cleaned_data["port"])
            try:
                host, port = host_and_port(outbound_url(f"http://{given}"))
            except ValueError as error:
                raise ValidationError(f"Give a host name or an address alone, and a port. {error}.") from None
            if port != given.port or (":" in host and not is_address(host)):
                raise ValidationError("Give a host name or an address alone, without a port or a path.")
            self.cleaned_data["host"] = host
        return super().clean()


# The guard on outbound requests refuses private addresses. An approval lets one workspace call one host and port.
@admin.register(models.ApprovedAddress)
class ApprovedAddressAdmin(AuditedAdmin):
    form = ApprovalForm
    fields = ["workspace", "host", "port"]
    autocomplete_fields = ["workspace"]
    list_display = ["host", "port", "workspace", "created_at"]
    list_filter = ["workspace"]
    search_fields = ["host", "workspace__name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(models.Token)
class TokenAdmin(RemovableAdmin):
    workspace_path = "member__workspace"
    # `hint` is the start of the token's secret, by which people tell tokens apart.
    list_display = ["name", "member", "scope", "hint", "last_used_at", "expires_at"]
    list_filter = ["member__workspace"]
    search_fields = ["name", "member__user__email"]


@admin.register(models.Invitation)
class InvitationAdmin(RemovableAdmin):
    list_display = ["email", "role", "workspace", "expires_at"]
    list_filter = ["role", "workspace"]
    search_fields = ["email"]


@admin.register(models.SignInLink)
class SignInLinkAdmin(RemovableAdmin):
    workspace_path = "user__memberships__workspace"
    list_display = ["user", "created_at", "expires_at"]
    list_filter = ["expires_at"]
    search_fields = ["user__email"]


@admin.register(models.Lease)
class LeaseAdmin(ReadOnlyAdmin):
    list_display = ["id", "robot_id", "created_at", "renewed_at"]
    list_filter = ["renewed_at"]
    search_fields = ["=id"]


@admin.register(models.Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["id", "target_name", "traffic", "status", "created_at"]
    list_filter = ["traffic", "status", "target_type", "workspace"]
    search_fields = ["target_name"]


@admin.register(models.SearchEntry)
class SearchEntryAdmin(ReadOnlyAdmin):
    list_display = ["id", "job_id"]
    list_filter = ["job__workspace"]
    search_fields = ["=job__id"]


@admin.register(models.UnindexedJob)
class UnindexedJobAdmin(ReadOnlyAdmin):
    list_display = ["job_id", "workspace", "due_at"]
    list_filter = ["workspace"]
    search_fields = ["=job__id"]


@admin.register(models.Process)
class ProcessAdmin(ReadOnlyAdmin):
    list_display = ["name", "workspace", "revision", "archived"]
    list_filter = ["archived", "workspace"]
    search_fields = ["name"]


@admin.register(models.ProcessVersion)
class ProcessVersionAdmin(ReadOnlyAdmin):
    list_display = ["process", "version", "created_at"]
    list_filter = ["process__workspace"]
    search_fields = ["process__name"]


@admin.register(models.ReceivedTrace)
class ReceivedTraceAdmin(ReadOnlyAdmin):
    list_display = ["trace_id", "workspace", "model_calls", "tool_calls", "received_at"]
    list_filter = ["workspace", "is_cut"]  # a trace is cut if it grew too large, and spans were refused
    search_fields = ["=trace_id"]


@admin.register(models.StoredSpan)
class StoredSpanAdmin(ReadOnlyAdmin):
    list_display = ["span_id", "trace", "workspace"]
    list_filter = ["workspace"]
    search_fields = ["=trace__trace_id", "=span_id"]


@admin.register(models.Feedback)
class FeedbackAdmin(ReadOnlyAdmin):
    list_display = ["trace_id", "name", "is_negative", "source", "workspace", "created_at"]
    list_filter = ["is_negative", "source", "workspace"]
    search_fields = ["=trace_id", "name"]


@admin.register(models.SharedRate)
class SharedRateAdmin(ReadOnlyAdmin):
    list_display = ["service", "rate", "shared_at"]
    list_filter = ["shared_at"]
    search_fields = ["service"]


@admin.register(models.CachedReply)
class CachedReplyAdmin(ReadOnlyAdmin):
    list_display = ["key", "workspace", "asked_at", "size"]
    list_filter = ["workspace"]
    search_fields = ["^key"]


@admin.register(models.ReplyCache)
class ReplyCacheAdmin(ReadOnlyAdmin):
    list_display = ["workspace", "cleared_at", "size_at_most"]
    list_filter = ["cleared_at"]
    search_fields = ["workspace__name"]


@admin.register(models.Robot)
class RobotAdmin(ReadOnlyAdmin):
    list_display = ["name", "created_at", "seen_at"]
    list_filter = ["seen_at"]
    search_fields = ["name"]


@admin.register(models.AuditEvent)
class AuditEventAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "workspace", "email", "action", "subject"]
    list_filter = ["action", "workspace"]
    search_fields = ["email", "subject", "details"]


@admin.register(models.Webhook)
class WebhookAdmin(ReadOnlyAdmin):
    list_display = ["name", "workspace", "origin", "enabled"]
    list_filter = ["enabled", "workspace"]
    search_fields = ["name", "origin"]


@admin.register(models.Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["event", "webhook", "status", "created_at"]
    list_filter = ["status", "event"]
    search_fields = ["webhook__name"]


@admin.register(models.HandledRequest)
class HandledRequestAdmin(ReadOnlyAdmin):
    ordering = ["-created_at"]
    list_display = ["id", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["=id"]


@admin.register(models.DeletedTrace)
class DeletedTraceAdmin(ReadOnlyAdmin):
    list_display = ["trace_id", "workspace", "deleted_at"]
    list_filter = ["workspace"]
    search_fields = ["workspace__name"]


@admin.register(models.StoredFile)
class StoredFileAdmin(ReadOnlyAdmin):
    ordering = ["-uploaded_at"]
    list_display = ["name", "media_type", "size", "workspace", "uploaded_at"]
    list_filter = ["media_type", "workspace"]
    search_fields = ["name", "=digest"]


@admin.register(models.Piece)
class PieceAdmin(ReadOnlyAdmin):
    ordering = ["digest"]
    list_display = ["digest"]
    list_filter = [("sweep", admin.EmptyFieldListFilter)]
    search_fields = ["=digest"]


# A KeyProof is one row of encrypted text. A process that can decrypt it has the installation's key.
@admin.register(models.KeyProof)
class KeyProofAdmin(ReadOnlyAdmin):
    list_display = ["id", "changed_at"]
    list_filter = ["changed_at"]
    search_fields = ["=id"]
