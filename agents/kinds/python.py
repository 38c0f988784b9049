"""A Python agent: a function that the client calls in the user's own process. The server only scores its answers."""

from typing import Literal

from pydantic import Field

from agents.definitions.config import HandlesToolResponses
from agents.definitions.models import Agent, Configured
from agents.invocation.targets import AgentResolver, Target
from agents.kinds.base import AgentConfig
from agents.kinds.local import LocalKind
from orchestrator.calls.requests import Timed
from orchestrator.errors import Conflict
from orchestrator.schemas import Name
from orchestrator.text.jsontext import JSONObject


# `Timed` adds the setting for a time limit.
class PythonConfig(Timed, AgentConfig):
    """A function that is called where the evaluation is started. The server only keeps its name."""

    kind: Literal["python"]
    task: Name = Field(description="As module:function. It gets a case's input, and returns the answer.")
    # With this, the user declares that the function keeps its own tools from acting in evaluations.
    handles_tool_responses: HandlesToolResponses = False


class PythonKind(LocalKind):
    name = "python"
    label = "Python"
    noun = "function"
    config_class = PythonConfig
    identifying_key = "task"  # a suite file that has this key may leave `kind` out

    def summary(self, config: JSONObject) -> str:
        return str(config["task"])

    def resolve(self, resolver: AgentResolver, agent: Agent, version: Configured, overrides: JSONObject) -> Target:
        message = f"{agent} is a Python function, which the server never runs. Evaluate it where its code is."
        raise Conflict(message, code="agent_is_a_function")

    def edit_refusal(self, agent: Agent) -> str:
        return f"{agent} is a Python function. Change it in its own code."
