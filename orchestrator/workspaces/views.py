from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from orchestrator.pages.forms import Form
from orchestrator.pages.views import go, page, render
from orchestrator.workspaces import actions
from orchestrator.workspaces.models import Member
from orchestrator.workspaces.roles import Role


class MemberForm(Form):
    email = forms.EmailField()
    role = forms.ChoiceField(choices=Role.choices, initial=Role.EDITOR)


class LimitsForm(Form):
    max_concurrency = forms.IntegerField(
        label="Highest concurrency", help_text="How many cases one run may have in flight. Up to 1,000."
    )
    max_import_cases = forms.IntegerField(label="Most cases added at once")


@page(get="workspace.view", post="members.manage")
def members(request: HttpRequest, actor: Member) -> HttpResponse:
    form, link = MemberForm.of(request), None
    if added := form.submit(lambda body: actions.add_member(actor, actions.NewMember.parse(body))):
        member, link = added
        messages.success(request, f"{member.user} is now a member.")
        if not link:
            return go("members", actor)
        form, link = MemberForm(), request.build_absolute_uri(link)
    rows = actor.rows(Member).select_related("user").order_by("user__email")
    return render(request, "settings/members.html", {"form": form, "members": rows, "roles": list(Role), "link": link})


@page(post="members.manage")
def change_role(request: HttpRequest, actor: Member, member_id: UUID) -> HttpResponse:
    change = actions.RoleChange.parse({"role": request.POST.get("role")})
    member = actions.change_role(actor, actor.fetch(Member, id=member_id), change)
    messages.success(request, f"The role of {member.user} is now {member.role}.")
    return go("members", actor)


@page(post="members.manage")
def remove_member(request: HttpRequest, actor: Member, member_id: UUID) -> HttpResponse:
    actions.remove_member(actor, actor.fetch(Member, id=member_id))
    return go("home") if member_id == actor.id else go("members", actor)


@page(get="settings.manage", post="settings.manage")
def limits(request: HttpRequest, actor: Member) -> HttpResponse:
    form = LimitsForm.of(request, initial=forms.model_to_dict(actor.workspace))
    if form.submit(lambda body: actions.change_settings(actor, actions.SettingsChange.parse(body))):
        messages.success(request, "The limits are saved.")
        return go("limits", actor)
    return render(request, "settings/limits.html", {"form": form})
