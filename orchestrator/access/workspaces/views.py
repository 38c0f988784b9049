"""The settings pages for a workspace's members and its limits.

`form.submit(action)` calls the action with the form's `body()`, which is its filled-in values under their names in the
API. It returns None if the form is not valid or the action refuses. `go` redirects to a named route.
"""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from orchestrator.access.invitations.actions import invite, list_invitations
from orchestrator.access.workspaces import actions
from orchestrator.access.workspaces.models import Member
from orchestrator.access.workspaces.roles import Role
from orchestrator.web.pages.conflicts import unchanged
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import go, page, render

ABILITIES = {
    Role.VIEWER: "Reads agents, datasets, runs and traces.",
    Role.REVIEWER: "As a viewer, and may review answers.",
    Role.EDITOR: "Also builds, runs and publishes, within the gates.",
    Role.OWNER: "Also manages gates, connections, members, tokens and limits, deletes data, and reads the audit log.",
}


class MemberForm(Form):
    email = forms.EmailField()
    role = forms.ChoiceField(choices=Role.choices, initial=Role.EDITOR)


class LimitsForm(Form):
    max_concurrency = forms.IntegerField(
        label="Highest concurrency", help_text="How many cases one run may have in flight. Up to 1,000."
    )
    max_import_cases = forms.IntegerField(label="Most cases added at once")
    trace_retention_days = forms.IntegerField(
        label="Days to keep production runs",
        required=False,
        widget=forms.NumberInput({"placeholder": "For ever"}),
        help_text="Older production runs and trials are deleted for good, with their traces. "
        "Runs that have a label, or that a case was made from, are kept.",
    )
    run_retention_days = forms.IntegerField(
        label="Days to keep evaluation runs",
        required=False,
        widget=forms.NumberInput({"placeholder": "For ever"}),
        help_text="Older evaluation runs are deleted for good, with their answers and traces. "
        "Runs with labels, and the baselines of recent runs, are kept.",
    )

    def body(self) -> dict[str, object]:
        # An empty field is left out of the body, which would keep the old value. Here it means: keep runs for ever.
        return {"traceRetentionDays": None, "runRetentionDays": None} | super().body()


@page(get="workspace.view", post="members.manage")
def members(request: HttpRequest, actor: Member) -> HttpResponse:
    form = MemberForm.of(request)
    link = None
    invited = form.submit(lambda body: invite(actor, actions.NewMember.parse(body)))
    if invited:
        _, path = invited
        link = request.build_absolute_uri(path)
        form = MemberForm()
    context = {
        "form": form,
        "link": link,
        "members": actor.rows(Member).select_related("user").order_by("user__email"),
        "invitations": list_invitations(actor) if actor.can("members.manage") else [],
        "roles": list(Role),
        "abilities": ABILITIES,
    }
    return render(request, "orchestrator/access/settings/members.html", context)


@page(post="members.manage")
def change_role(request: HttpRequest, actor: Member, member_id: UUID) -> HttpResponse:
    change = actions.RoleChange.parse({"role": request.POST.get("role")})
    member = actor.fetch(Member, id=member_id)
    with unchanged(request.POST, [actor.workspace], lambda: {"Role": actor.fetch(Member, id=member_id).role}):
        actions.change_role(actor, member, change)
    messages.success(request, f"The role of {member.user} is now {member.role}.")
    return go("members", actor)


@page(post="members.manage")
def remove_member(request: HttpRequest, actor: Member, member_id: UUID) -> HttpResponse:
    actions.remove_member(actor, actor.fetch(Member, id=member_id))
    return go("home") if member_id == actor.id else go("members", actor)


@page(get="settings.manage", post="settings.manage")
def limits(request: HttpRequest, actor: Member) -> HttpResponse:
    form = LimitsForm.of(request)
    form.edits([actor.workspace], lambda: {name: getattr(actor.workspace, name) for name in form.fields})
    if form.submit(lambda body: actions.change_settings(actor, actions.SettingsChange.parse(body))):
        messages.success(request, "The limits are saved.")
        return go("limits", actor)
    return render(request, "orchestrator/access/settings/limits.html", {"form": form})
