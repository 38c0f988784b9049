"""A prompt agent: Setpoint calls the model, and runs the tools that the model asks for."""

from agents.connections.models import find_connection
from agents.definitions.models import Agent, Configured
from agents.invocation.targets import AgentResolver, Target, endpoint_of
from agents.kinds.base import AgentKind
from agents.kinds.prompt.config import PromptConfig
from agents.kinds.prompt.form import PromptAgentForm
from agents.kinds.prompt.target import PromptTarget
from agents.tools.config import Handoff
from orchestrator.calls.http import Service
from orchestrator.errors import Conflict
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import fixed_text, input_names


class PromptKind(AgentKind):
    name = "prompt"
    label = "Prompt"
    config_class = PromptConfig
    form_class = PromptAgentForm

    def summary(self, config: JSONObject) -> str:
        return str(config["model"])

    def resolve(self, resolver: AgentResolver, agent: Agent, version: Configured, overrides: JSONObject) -> Target:
        # Instructions are no template, so nothing is filled in. `fixed_text` only undoes the escapes of literal braces.
        instructions = fixed_text(version.config.get("instructions", ""))
        config = PromptConfig.parse(version.config | {"instructions": instructions} | overrides)
        connection = find_connection(resolver.workspace, config.connection_name)
        if connection is None:
            raise Conflict(f"There is no connection named {config.connection_name}.", code="connection_missing")
        # For each HTTP tool, by its name: its request, with the headers decrypted.
        services = {
            name: Service.of(placed.request, resolver.workspace.id, version.sealed_headers, name)
            for name, placed in config.requests.items()
        }
        # A hand-off is a tool that calls another agent. Each gets that agent's target.
        handoffs = {
            tool.name: resolver.resolve_handoff(tool.agent_key) for tool in config.tools if isinstance(tool, Handoff)
        }
        endpoint = endpoint_of(connection)
        return PromptTarget(agent.name, config, endpoint, agent.id, services, handoffs, workspace_id=agent.workspace_id)

    def require_takes_settings(self, agent: Agent, version: Configured, overrides: JSONObject) -> None:
        """Accepts all of a node's settings. They replace the agent's own."""

    def input_names(self, config: JSONObject) -> list[str]:
        return input_names(config.get("prompt"))

    def connection_name(self, config: JSONObject) -> str | None:
        return str(config["model"]).partition(":")[0]

    def handoff_keys(self, config: JSONObject) -> list[str]:
        return [tool["agentKey"] for tool in config.get("tools", []) if tool["type"] == "agent"]

    def without_handoffs(self, version: Configured) -> Configured:
        if not version.config.get("tools"):
            return version
        # An agent that is never saved carries the changed config. `Configured` is the base of agents and their
        # versions.
        return Agent(config=version.config | {"tools": []})
