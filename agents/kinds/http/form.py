"""The form for an HTTP agent, which is a user's own service that Setpoint calls."""

from django import forms

from agents.definitions.config import HANDLES_TOOL_RESPONSES
from agents.definitions.forms import AgentForm, number_field, output_schema_field, time_limit_field
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.fields import Headers, Pairs, Secrets
from orchestrator.web.pages.forms import TextArea
from orchestrator.web.pages.rows import stream_event_field, stream_pieces_field

_METHODS = [("", "POST"), ("GET", "GET"), ("PUT", "PUT"), ("PATCH", "PATCH"), ("DELETE", "DELETE")]


class HttpAgentForm(AgentForm):
    template_name = "agents/http_form.html"

    url = forms.CharField(label="URL", help_text="Setpoint posts each case's inputs here.")
    preset = forms.ChoiceField(
        label="It takes",
        required=False,
        choices=[("", "The inputs as JSON, or the body below"), ("openai-chat", "OpenAI’s Chat Completions")],
    )
    prompt = TextArea(rows=2, label="User’s message", help_text="Such as {{ question }}. Left empty, the inputs.")
    method = forms.ChoiceField(required=False, choices=_METHODS)
    headers = Headers()
    secrets = Secrets()
    body_template = Pairs(
        placeholder="question: {{ text }}\nsettings: {{ setpoint.profile }}",
        help_text="One name: value a line, or JSON. Left empty, the inputs themselves are the body.",
    )
    output_path = forms.CharField(
        required=False, help_text="Where the answer is in a JSON reply, such as result.text. Empty: the whole reply."
    )
    # For a streamed reply, these say which kind of event holds the answer, and whether its pieces are joined.
    stream_event = stream_event_field()
    stream_pieces = stream_pieces_field()
    output_schema = output_schema_field()
    timeout_seconds = time_limit_field()
    # 15 is the default, which the empty field shows as its placeholder.
    trace_wait_seconds = number_field(forms.DecimalField, "Wait for spans (seconds)", 15, "For checks of its trace.")
    handles_tool_responses = forms.BooleanField(
        label="The service keeps its tools from acting in evaluations",
        required=False,
        help_text="Otherwise, cases with tool responses run only if the body sends {{ setpoint.toolResponses }}.",
    )
    aliases = {"body": "body_template"}  # the field for a key of the config, where their names differ

    def config(self, values: JSONObject) -> JSONObject:
        """Turns the form's values, which are keyed by its fields' names in camel case, into the agent's config."""
        if not values.get("preset"):
            values.pop("prompt", None)
        if not values.get(HANDLES_TOOL_RESPONSES):
            values.pop(HANDLES_TOOL_RESPONSES, None)  # or saving an untouched form would change the config
        if "bodyTemplate" in values:
            values["body"] = values.pop("bodyTemplate")
        return {"kind": "http"} | values
