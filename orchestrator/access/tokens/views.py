from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from orchestrator.access.tokens import actions
from orchestrator.access.tokens.models import Token
from orchestrator.access.workspaces.models import Member
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import go, page, render


class TokenForm(Form):
    name = forms.CharField(widget=forms.TextInput({"placeholder": "What will use it, such as CI"}))
    scope = forms.ChoiceField(label="May do", choices=Token.Scope.choices, required=False)
    expires_in_days = forms.TypedChoiceField(
        label="Expires",
        coerce=int,
        required=False,
        initial=90,
        choices=[(7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In 365 days"), ("", "Never")],
    )


@page(get="tokens.own", post="tokens.own")
def tokens(request: HttpRequest, actor: Member) -> HttpResponse:
    form = TokenForm.of(request)
    secret = None
    created = form.submit(lambda body: actions.create_token(actor, actions.NewToken.parse(body)))
    if created:
        _, secret = created
        form = TokenForm()
    if not actor.can("feedback.send"):
        del form.fields["scope"]
    context = {"form": form, "secret": secret, "tokens": actions.visible_tokens(actor)}
    return render(request, "orchestrator/access/settings/tokens.html", context)


@page(post="tokens.own")
def revoke(request: HttpRequest, actor: Member, token_id: UUID) -> HttpResponse:
    actions.revoke_token(actor, token_id)
    messages.success(request, "The token is revoked.")
    return go("tokens", actor)
