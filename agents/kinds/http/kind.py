"""An HTTP agent: a service behind a URL, which gets the inputs and replies with the answer.

Its request is a template, in which Setpoint's own values stand under the name `RESERVED` ("setpoint"). `input_names`
lists all of a template's placeholders, and a config's `inputs_named` only those that name inputs.
"""

from agents.definitions.config import LISTED_ONLY_WHEN_SET, PROFILE_KEYS
from agents.definitions.models import Agent, Configured
from agents.invocation.targets import AgentResolver, Target
from agents.kinds.base import AgentKind
from agents.kinds.http.config import OWN_REQUEST, RESERVED, HttpConfig
from agents.kinds.http.form import HttpAgentForm
from agents.kinds.http.target import HttpTarget
from orchestrator.calls.http import Service
from orchestrator.errors import Conflict
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names
from orchestrator.text.redaction import without_keys_in_urls

# The placeholder for the profile: model settings, such as the temperature, which a process's node may override.
_PROFILE = f"{RESERVED}.profile"


class HttpKind(AgentKind):
    name = "http"
    label = "HTTP"
    config_class = HttpConfig
    form_class = HttpAgentForm
    identifying_key = "url"

    def summary(self, config: JSONObject) -> str:
        return without_keys_in_urls(config["url"])

    def resolve(self, resolver: AgentResolver, agent: Agent, version: Configured, overrides: JSONObject) -> Target:
        settings = version.config | overrides
        config = HttpConfig.model_validate(version.config | {"outputSchema": settings.get("outputSchema")})
        if config.preset:  # the service speaks OpenAI's Chat Completions, so Setpoint writes the messages
            body = dict(config.body or {})
            body["messages"] = f"{{{{ {RESERVED}.messages }}}}"
            config = config.model_copy(update={"body": body})
        # The request with its headers and secrets decrypted. They are stored under the name OWN_REQUEST.
        service = Service.of(config, agent.workspace_id, version.sealed_headers, OWN_REQUEST)
        return HttpTarget(agent.name, config, service, agent.id, _profile_to_send(config, settings))

    def require_takes_settings(self, agent: Agent, version: Configured, overrides: JSONObject) -> None:
        """Raises Conflict unless the body template sends each of the node's settings to the service."""
        placeholders = input_names(version.config.get("body"))
        if RESERVED in placeholders or _PROFILE in placeholders:
            return
        not_sent = [key for key in overrides if f"{_PROFILE}.{key}" not in placeholders]
        if not_sent:
            raise Conflict(
                f"The node sets {' and '.join(not_sent)}, which the HTTP agent {agent} would never see. "
                f"Put {{{{ {_PROFILE} }}}} in the agent's body template.",
                code="profile_not_passed_on",
            )

    def input_names(self, config: JSONObject) -> list[str]:
        return HttpConfig.model_validate(config).inputs_named


def _profile_to_send(config: HttpConfig, settings: JSONObject) -> JSONObject:
    """Returns the value of {{ setpoint.profile }}.

    A service may refuse keys that it does not know, so some are included only when they are set or asked for by name.
    """
    placeholders = input_names([config.url, config.body])
    return {
        key: settings.get(key)
        for key in PROFILE_KEYS
        if key not in LISTED_ONLY_WHEN_SET or key in settings or f"{_PROFILE}.{key}" in placeholders
    }
