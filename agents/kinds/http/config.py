"""The config of an HTTP agent: a service behind a URL, which gets the inputs and replies with the answer.

It inherits the URL, method, headers and body from `HttpRequest`. A template is a setting with placeholders, such as
{{ question }}. `check_setting` runs a check on a value, and reports its error under the setting's name.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from agents.definitions.config import HandlesToolResponses, Prompt
from agents.kinds.base import AgentConfig
from orchestrator.calls.requests import HttpRequest, PlacedRequest
from orchestrator.calls.secrets import secrets_named_in
from orchestrator.schemas import Number, check_setting
from orchestrator.text.jsonschemas import JSONSchema
from orchestrator.text.placeholders import check_template, input_names, refuse_placeholders

# Header values and secrets are stored encrypted, apart from the config. A config can describe several HTTP
# requests, such as one for each tool, so each request's headers are stored under a name. An HTTP agent has only one
# request, and this is its name.
OWN_REQUEST = ""
# Templates find Setpoint's own values under this name: the model settings (`profile`), `sessionId` and `toolResponses`.
# With the preset, the chat's `messages` are there too.
RESERVED = "setpoint"


class HttpConfig(HttpRequest, AgentConfig):
    kind: Literal["http"]
    preset: Literal["openai-chat"] | None = Field(None, description="The service speaks OpenAI's Chat Completions.")
    prompt: Prompt | None = Field(None, description="With the preset, a template for the user's message.")
    output_schema: JSONSchema | None = None
    trace_wait_seconds: Annotated[Number, Field(le=300)] | None = Field(
        None, description="How long checks of the trace wait for the agent's spans. Default 15."
    )
    # A case with canned responses is normally refused unless the request passes them on, since the service would run
    # its real tools. True lifts that: the user promises that the service itself keeps them from acting in evaluations.
    handles_tool_responses: HandlesToolResponses = False

    @model_validator(mode="after")
    def _fits_the_preset(self) -> Self:
        if self.prompt and not self.preset:
            raise ValueError('An HTTP agent takes a prompt only with "preset": "openai-chat". Otherwise, use its body')
        if self.preset and (self.output_path or self.method != "POST" or isinstance(self.body, list)):
            raise ValueError("The preset posts an object and finds the answer itself. Remove method and outputPath")
        if self.preset and "messages" in (self.body or {}):
            raise ValueError("The preset writes the body's messages. Give a prompt instead")
        return self

    @property
    def requests(self) -> dict[str, PlacedRequest]:
        """The agent's one request, with its path in the JSON that is saved. Errors about its headers name that path."""
        return {OWN_REQUEST: PlacedRequest("config", self)}

    def check_placeholders(self, *path: str | int) -> None:
        super().check_placeholders(*path)
        check_setting(check_template, self.prompt, "prompt")
        check_setting(_refuse_secrets, self.prompt, "prompt")
        check_setting(refuse_placeholders, self.output_schema, "outputSchema")

    @property
    def inputs_named(self) -> list[str]:
        """The placeholders that a case's inputs fill, without those that Setpoint fills itself."""
        placeholders = self.without_secrets(input_names([self.url, self.body, self.prompt]))
        return [name for name in placeholders if name.partition(".")[0] != RESERVED]


def _refuse_secrets(prompt: str | None) -> None:
    if secrets_named_in(prompt):
        raise ValueError("A secret can stand in the URL, the body or a header, and not in the prompt")
