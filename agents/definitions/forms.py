"""The base of the form for each kind of agent, and the fields that several forms share.

A form's `body` is its values as the API takes them, and its `aliases` map keys of the body to the names of fields,
where the two differ. `unset` is the label of the choice that leaves a setting out.
"""

from hashlib import sha256
from typing import Any, ClassVar, get_args

from django import forms
from django.utils.text import slugify
from pydantic.alias_generators import to_snake

from agents.definitions.model_settings import ReasoningEffort
from agents.definitions.models import Agent
from orchestrator.access.workspaces.models import Member
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Editor, Unshown, Values
from orchestrator.web.pages.fields import SchemaArea
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.untouched import keep_untouched


def strict_field(unset: str) -> forms.Field:
    choices = [("", unset), ("True", "On"), ("False", "Off")]
    help_text = "Has the provider enforce the output schema."
    return forms.NullBooleanField(label="Strict mode", widget=forms.Select(choices=choices), help_text=help_text)


def effort_field(unset: str) -> forms.Field:
    efforts = [(effort, effort) for effort in get_args(ReasoningEffort)]
    choices = [("", unset), *efforts]
    return forms.ChoiceField(required=False, choices=choices, help_text="How long a reasoning model thinks.")


def number_field(field_class: type[forms.Field], label: str, default: int, help_text: str = "") -> forms.Field:
    widget = forms.NumberInput({"placeholder": default})
    return field_class(label=label, required=False, widget=widget, help_text=help_text)


def output_schema_field() -> forms.Field:
    return SchemaArea(help_text="An answer that does not fit it is an error.")


def time_limit_field() -> forms.Field:
    return number_field(forms.DecimalField, "Time limit (seconds)", 120)


def _key_for(name: str) -> str:
    """The name as a slug. A name without Latin letters has none, and gets a key such as agent-3f2a9c."""
    slug = slugify(name)[:80]
    if slug and (name.isascii() or any(character.isalpha() for character in slug)):
        return slug
    return f"agent-{sha256(name.encode()).hexdigest()[:6]}"


class AgentForm(Form):
    """Creates or edits an agent. The fields that a subclass adds make up the config."""

    filled_from_query: ClassVar[tuple[str, ...]] = ()  # the fields that a link to the new agent's page may fill in

    name = forms.CharField()
    key = forms.CharField(required=False, help_text="Names the agent in the API. Left empty, it is made from the name.")
    description = forms.CharField(required=False)

    def __init__(self, *arguments: Any, actor: Member, agent: Agent | None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.actor = actor
        self.agent = agent
        self.is_saving = self.is_bound and self.data.get("action", "save") in ("save", "save-and-try")
        if agent:
            del self.fields["key"]
        # Other buttons, such as one that adds a tool, only draw the form again.
        if self.is_bound and not self.is_saving:
            self.hide_errors()

    @property
    def needs_connection(self) -> bool:
        """True if no such agent can be created until the workspace has a connection."""
        return False

    @property
    def editors(self) -> dict[str, Editor]:
        """The editors of the stored values that have no field, such as a list of tools."""
        return {}

    def stored_values(self, agent: Agent) -> Values:
        """The values by which the form notices that someone else has changed the agent since it was opened.

        A key is a field's name, or else a label for people. Of an `Unshown` value, the page carries only a digest.
        """
        config = self.initial_config(agent.config)
        values = {"name": agent.name, "description": agent.description, **config}
        in_fields = {name: values.get(name, field.initial) for name, field in self.fields.items()}
        return in_fields | {"Header values or secrets": Unshown(agent.sealed_headers), "Kind": agent.kind}

    def initial_config(self, config: JSONObject) -> JSONObject:
        """Returns the values with which the fields start, for a stored config."""
        values = {}
        for key, value in config.items():
            if value is None:
                continue
            name = self.aliases.get(key, to_snake(key))
            as_text = getattr(self.fields.get(name), "to_text", None)  # fields that edit JSON as text have this
            values[name] = as_text(value) if as_text else value
        return values

    def config(self, values: JSONObject) -> JSONObject:
        """Returns the config for the values of the subclass's fields, which come under their names in the API."""
        return values

    def body(self) -> JSONObject:
        values = super().body()
        body: JSONObject = {"description": ""}
        for name in ("name", "key", "description"):
            if name in values:
                body[name] = values.pop(name)
        if "key" in self.fields:
            body.setdefault("key", _key_for(body["name"]))
        body["config"] = self.config(values)
        if self.agent:
            read = self.agent.agent_kind.config_class.model_validate
            # A setting whose meaning has not changed keeps the spelling with which it was stored.
            body["config"] = keep_untouched(body["config"], self.agent.config, read)
        return body
