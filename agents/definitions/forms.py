from typing import Any

from django import forms
from django.utils.text import slugify
from pydantic.alias_generators import to_snake

from agents.connections.models import usable_connections
from agents.definitions.models import Agent
from orchestrator.pages.forms import Form, JSONArea, TextArea, json_text
from orchestrator.workspaces.models import Member


class AgentForm(Form):
    name = forms.CharField()
    key = forms.CharField(required=False, help_text="Names the agent in the API. Left empty, it is made from the name.")
    description = forms.CharField(required=False)
    revision = forms.IntegerField(widget=forms.HiddenInput)
    output_schema = JSONArea(help_text="A JSON Schema. An answer that does not fit it is an error.")
    timeout_seconds = forms.DecimalField(
        label="Time limit (seconds)", required=False, widget=forms.NumberInput({"placeholder": "120"})
    )

    def __init__(self, *arguments: Any, actor: Member, agent: Agent | None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.actor = actor
        del self.fields["key" if agent else "revision"]
        if agent:
            self.initial = {"name": agent.name, "description": agent.description, "revision": agent.revision}
            self.initial |= self.initial_config({to_snake(name): value for name, value in agent.config.items()})

    def initial_config(self, config: dict[str, Any]) -> dict[str, Any]:
        return config | {"output_schema": json_text(config.get("output_schema"))}

    def config(self, values: dict[str, Any]) -> dict[str, Any]:
        return values

    def body(self) -> dict[str, Any]:
        values = super().body()
        body = {"description": ""} | {
            k: values.pop(k) for k in ("name", "key", "description", "revision") if k in values
        }
        if "key" in self.fields:
            body.setdefault("key", slugify(body["name"])[:80])
        return body | {"config": self.config(values)}


class PromptAgentForm(AgentForm):
    template_name = "agents/prompt_form.html"

    connection = forms.ChoiceField()
    model = forms.CharField(help_text="As the provider names it. On Azure, the deployment's name.")
    instructions = TextArea(rows=8, placeholder="You triage supplier invoices. Answer with…")
    prompt = TextArea(
        rows=3, help_text="{{ name }} is replaced by the input of that name. Left empty, the inputs are sent as JSON."
    )
    temperature = forms.DecimalField(required=False)
    max_tokens = forms.IntegerField(required=False)
    strict = forms.NullBooleanField(
        label="Strict mode",
        widget=forms.Select(choices=[("", "If the schema allows"), ("True", "On"), ("False", "Off")]),
        help_text="Has the provider enforce the output schema.",
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        names = usable_connections(self.actor.workspace).order_by("name").values_list("name", "name")
        self.offer("connection", names.distinct())

    def initial_config(self, config: dict[str, Any]) -> dict[str, Any]:
        connection, _, model = config["model"].partition(":")
        return super().initial_config(config) | {"connection": connection, "model": model}

    def config(self, values: dict[str, Any]) -> dict[str, Any]:
        connection = values.pop("connection")
        return values | {"model": f"{connection}:{values['model']}"}


class HttpAgentForm(AgentForm):
    template_name = "agents/http_form.html"

    url = forms.CharField(label="URL", help_text="Setpoint posts each case's inputs here as JSON.")
    headers = TextArea(
        rows=2,
        placeholder="Authorization: Bearer …",
        help_text="One a line. Values are stored encrypted and never shown again; leave the stars to keep one.",
    )
    body_template = JSONArea(
        placeholder='{"question": "{{ text }}"}', help_text="Left empty, the inputs themselves are the body."
    )
    output_path = forms.CharField(
        required=False, help_text="Where the answer is in a JSON reply, such as result.text. Empty: the whole reply."
    )
    aliases = {"body": "body_template"}

    def initial_config(self, config: dict[str, Any]) -> dict[str, Any]:
        headers = "\n".join(f"{name}: {value}" for name, value in config.get("headers", {}).items())
        return super().initial_config(config) | {"headers": headers, "body_template": json_text(config.get("body"))}

    def clean_headers(self) -> dict[str, str] | None:
        lines = [line.partition(":") for line in self.cleaned_data["headers"].splitlines() if line.strip()]
        if not all(colon for _, colon, _ in lines):
            raise forms.ValidationError("Write each header as Name: value.")
        return {name.strip(): value.strip() for name, _, value in lines} or None

    def config(self, values: dict[str, Any]) -> dict[str, Any]:
        return {"kind": "http"} | {"body" if name == "bodyTemplate" else name: value for name, value in values.items()}


FORMS: dict[str, type[AgentForm]] = {"prompt": PromptAgentForm, "http": HttpAgentForm}
