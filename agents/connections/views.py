"""The pages for connections: the addresses and keys of model providers.

`@page` names the permission that each HTTP method needs. A page's `destination` is the connection's host and port, with
whether the workspace has approved them, as a private address requires.
"""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.connections import actions
from agents.connections.check import CheckRequest, check_connection
from agents.connections.models import WITH_A_CHOICE_OF_API, Connection, ModelApi, Provider, usable_connections
from orchestrator.access.workspaces.models import Member
from orchestrator.outbound.actions import destination
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.redaction import without_keys_in_urls
from orchestrator.web.pages.conflicts import Unshown, Values
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import go, page, render


class ChangeForm(Form):
    base_url = forms.CharField(
        label="Base URL",
        required=False,
        help_text="Leave empty for OpenAI, Anthropic and Google. Ollama: http://localhost:11434/v1. "
        "Azure: https://RESOURCE.openai.azure.com/openai/v1.",
    )
    api = forms.ChoiceField(
        label="API",
        required=False,
        choices=[("", "Automatic"), *ModelApi.choices],
        help_text="For OpenAI, Azure and compatible servers. Choose Responses for a model that has no other.",
    )
    api_key = forms.CharField(
        label="API key",
        required=False,
        # A form that is refused returns the key that was just typed. The stored key is never put into a form.
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
        help_text="Stored encrypted and never shown again. Changing the URL removes it.",
    )

    input = forms.DecimalField(label="Price of a million input tokens ($)", required=False)
    output = forms.DecimalField(
        label="Price of a million output tokens ($)",
        required=False,
        help_text="Left empty, the cost that the server reports, or else the list price if there is one.",
    )
    requests_per_minute = forms.IntegerField(label="Most requests a minute", required=False)
    tokens_per_minute = forms.IntegerField(
        label="Most tokens a minute",
        required=False,
        help_text="Both hold for all of its models and all robots together. Left empty, Setpoint finds the provider's "
        "limit by itself.",
    )
    shared = forms.BooleanField(label="Share with the organization's other workspaces", required=False)

    def body(self) -> JSONObject:
        """Returns the fields as the API takes them. An empty URL, API, price or limit is None, which clears it."""
        body = {"baseUrl": None, "api": None, "requestsPerMinute": None, "tokensPerMinute": None} | super().body()
        prices = {side: body.pop(side) for side in ("input", "output") if side in body}
        return body | {"prices": prices or None}


class NewForm(ChangeForm):
    name = forms.CharField(help_text="Agents name a model as name:model, such as local:llama3.")
    provider = forms.ChoiceField(choices=Provider.choices)
    field_order = ["name", "provider"]


@page(get="connections.view")
def connections(request: HttpRequest, actor: Member) -> HttpResponse:
    rows = usable_connections(actor.workspace).select_related("workspace").order_by("name")
    return render(request, "agents/connections/list.html", {"connections": rows})


@page(get="connections.manage", post="connections.manage")
def new(request: HttpRequest, actor: Member) -> HttpResponse:
    form = NewForm.of(request)
    created = form.submit(lambda body: actions.create_connection(actor, actions.NewConnection.parse(body)))
    if created:
        return redirect(created)
    return render(request, "agents/connections/new.html", {"form": form})


@page(get="connections.view", post="connections.manage")
def connection(request: HttpRequest, actor: Member, connection_id: UUID) -> HttpResponse:
    connection = actor.fetch(Connection, id=connection_id)
    form = ChangeForm.of(request)
    if connection.provider not in WITH_A_CHOICE_OF_API:
        del form.fields["api"]
    form.edits([connection], lambda: _stored_values(connection))
    context = {
        "connection": connection,
        "url": connection.shown_address,
        "destination": destination(actor.workspace_id, connection.address),
        "form": form,
    }
    had_key = bool(connection.sealed_key)
    if form.submit(lambda body: actions.change_connection(actor, connection, actions.ConnectionChange.parse(body))):
        if had_key and not connection.sealed_key:
            messages.warning(request, "The connection is saved without a key, since its URL changed. Enter it again.")
        else:
            messages.success(request, "The connection is saved.")
        return redirect(connection)
    return render(request, "agents/connections/detail.html", context)


@page(post="connections.test")
def test(request: HttpRequest, actor: Member, connection_id: UUID) -> HttpResponse:
    connection = actor.fetch(Connection, id=connection_id)
    data = CheckRequest.parse({"model": request.POST.get("model", "").strip() or None})
    context = {
        "connection": connection,
        "check": check_connection(connection, data),
        "model": data.model,
        "url": connection.shown_address,
        "destination": destination(actor.workspace_id, connection.address),
    }
    return render(request, "agents/connections/check.html", context)


@page(post="connections.manage")
def delete(request: HttpRequest, actor: Member, connection_id: UUID) -> HttpResponse:
    actions.delete_connection(actor, actor.fetch(Connection, id=connection_id))
    messages.success(request, "The connection is deleted.")
    return go("connections", actor)


def _stored_values(connection: Connection) -> Values:
    """Returns what the edit form shows, by which it notices that someone else changed the connection meanwhile.

    Of a value in `Unshown`, the page carries only a digest.
    """
    prices = connection.prices or {}
    return {
        "base_url": without_keys_in_urls(connection.base_url),
        "api": connection.api,
        "API key": Unshown(connection.sealed_key),
        "input": prices.get("input"),
        "output": prices.get("output"),
        "requests_per_minute": connection.requests_per_minute,
        "tokens_per_minute": connection.tokens_per_minute,
        "shared": connection.shared,
    }
