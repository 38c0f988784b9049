"""What the kinds of agent that run on the user's own machine have in common."""

from typing import ClassVar

from agents.definitions.config import HANDLES_TOOL_RESPONSES
from agents.definitions.models import Agent, Configured
from agents.kinds.base import AgentKind, MissedToolResponses
from orchestrator.text.jsontext import JSONObject


class LocalKind(AgentKind):
    noun: ClassVar[str]  # what messages call such an agent
    runs_on_server = False

    def require_takes_settings(self, agent: Agent, version: Configured, overrides: JSONObject) -> None:
        """Accepts anything. A node cannot call such an agent at all, and `resolve` refuses it with that reason."""

    def missed_tool_responses_in_cli(self, config: JSONObject) -> MissedToolResponses | None:
        """Returns the words for refusing a case with canned responses, or None if such a case may run.

        The agent would not use those responses, and would run its real tools instead.
        """
        if config.get(HANDLES_TOOL_RESPONSES):
            return None
        advice = f"If the {self.noun} keeps its tools from acting, set {HANDLES_TOOL_RESPONSES} on the agent."
        return MissedToolResponses(f"a {self.noun}", advice)
