"""Creates workspaces, and changes their settings and members.

An account is vouched for (`is_vouched`) once its email address is known to be its holder's. Until then, it can join a
workspace only by invitation.

A tenant is the organization to which workspaces belong. `Before` remembers a row's values, so that the audit log can
say what changed. `keep_an_owner` refuses a change that would take a workspace's last active owner away.
"""

from typing import Annotated

from django.db import transaction
from pydantic import Field

from orchestrator.access.accounts.actions import Email, create_sign_in_link, ensure_user
from orchestrator.access.accounts.models import User
from orchestrator.access.audit.changes import Before
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.last_holders import keep_an_owner
from orchestrator.access.workspaces.models import CONCURRENCY_CEILING, Member, Tenant, Workspace
from orchestrator.access.workspaces.roles import Role
from orchestrator.errors import Invalid
from orchestrator.schemas import Count, Name, Schema


class NewWorkspace(Schema):
    name: Name
    tenant: Name
    owner: Email


class SettingsChange(Schema):
    max_concurrency: Annotated[Count, Field(le=CONCURRENCY_CEILING)] = 10
    max_import_cases: Count = 50_000
    trace_retention_days: Annotated[Count, Field(le=36_500)] | None = Field(None, description="Null keeps everything.")
    run_retention_days: Annotated[Count, Field(le=36_500)] | None = Field(None, description="Null keeps every run.")


class RoleChange(Schema):
    role: Role


class NewMember(RoleChange):
    email: Email


@transaction.atomic
def create_workspace(data: NewWorkspace) -> Member:
    """Creates a workspace and returns its owner. The tenant and the account are created if they are new."""
    tenant, _ = Tenant.objects.get_or_create(name=data.tenant)
    workspace, created = Workspace.objects.get_or_create(tenant=tenant, name=data.name)
    if not created:
        raise Invalid.at("name", f"{tenant} already has a workspace named {workspace}.")
    user = ensure_user(data.owner)
    if not user.is_vouched:
        raise Invalid.at(
            "owner", "This account came from an invitation. Confirm its address in the Django admin first."
        )
    owner = Member.objects.create(workspace=workspace, user=user, role=Role.OWNER)
    audit(owner, "workspace.created", workspace)
    return owner


@transaction.atomic
def change_settings(actor: Member, data: SettingsChange) -> Workspace:
    before = Before(actor.workspace)
    actor.workspace.change(**data.given())
    audit(actor, "settings.changed", actor.workspace, before.changes())
    return actor.workspace


@transaction.atomic
def add_member(actor: Member, data: NewMember) -> tuple[Member, str | None]:
    """Returns the member and, if their account is new, its sign-in link."""
    actor.workspace.lock()  # as `invite` does, so that no invitation is made beside the new member
    is_new = not User.objects.filter(email=data.email).exists()
    if is_new and not actor.user.is_superuser:
        # Whoever holds the link holds the account, also in workspaces that add this address later.
        raise Invalid.at("email", "There is no account with this address. Invite them instead.")
    user = ensure_user(data.email)
    if not user.is_vouched:
        raise Invalid.at(
            "email", "Nobody has confirmed that this account is that address's owner. Invite them instead."
        )
    member, created = Member.objects.get_or_create(workspace=actor.workspace, user=user, defaults={"role": data.role})
    if not created:
        raise Invalid.at("email", "This person is already a member.")
    audit(actor, "member.added", f"{user} as {member.role}")
    sign_in_link = create_sign_in_link(user) if is_new else None
    return member, sign_in_link


@transaction.atomic
def change_role(actor: Member, member: Member, data: RoleChange) -> Member:
    actor.workspace.lock()
    if data.role != Role.OWNER:
        keep_an_owner(Member.objects.filter(id=member.id))
    before = Before(member)
    member.change(role=data.role)
    audit(actor, "member.changed", f"{member.user} to {member.role}", before.changes())
    return member


@transaction.atomic
def remove_member(actor: Member, member: Member) -> None:
    keep_an_owner(Member.objects.filter(id=member.id))
    audit(actor, "member.removed", member.user)
    member.delete()
