"""A command agent: a program that `sp evals run` starts on its own machine. The server only scores its answers."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from agents.definitions.config import HandlesToolResponses
from agents.definitions.models import Agent, Configured
from agents.invocation.targets import AgentResolver, Target
from agents.kinds.base import AgentConfig
from agents.kinds.local import LocalKind
from orchestrator.calls.requests import Timed
from orchestrator.errors import Conflict
from orchestrator.schemas import check_setting
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import refuse_placeholders


def _check_command(command: object) -> object:
    words = command if isinstance(command, list) else [command]
    is_text = all(isinstance(word, str) and "\x00" not in word for word in words)
    if not command or not is_text:
        raise ValueError("Give a text, or a list of texts. Put numbers in quotes")
    return command


CommandLine = Annotated[str | list[str], PlainValidator(_check_command, json_schema_input_type=str | list[str])]


# `Timed` adds the setting for a time limit.
class CommandConfig(Timed, AgentConfig):
    """A program that `sp evals run` starts on its own machine. The server only keeps the words."""

    kind: Literal["command"]
    command: CommandLine = Field(
        description="It gets the inputs as JSON on stdin, and prints its answer. No shell reads it."
    )
    # With this, the user declares that the program keeps its own tools from acting in evaluations.
    handles_tool_responses: HandlesToolResponses = False

    def check_placeholders(self) -> None:
        check_setting(partial(refuse_placeholders, where="a command, which reads stdin"), self.command, "command")


class CommandKind(LocalKind):
    name = "command"
    label = "Command"
    noun = "command"
    config_class = CommandConfig
    identifying_key = "command"  # a suite file that has this key may leave `kind` out

    def summary(self, config: JSONObject) -> str:
        return str(config["command"])

    def resolve(self, resolver: AgentResolver, agent: Agent, version: Configured, overrides: JSONObject) -> Target:
        message = f"{agent} is a local command, which the server never runs. Use `sp evals run` where it is."
        raise Conflict(message, code="agent_is_a_command")

    def edit_refusal(self, agent: Agent) -> str:
        """Returns the message that the edit page shows in place of a form."""
        return f"{agent} is a local command. Change it in its suite file."
