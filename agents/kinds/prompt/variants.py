"""A variant of a prompt agent: other instructions, another prompt, model or model settings.

A variant cannot change the agent's tools, so it can call nothing that the agent could not.
"""

from pydantic import Field

from agents.definitions.config import PROFILE_KEYS, Profile, Prompt
from agents.definitions.models import Agent, Configured
from agents.kinds.prompt.config import PromptConfig
from agents.kinds.registry import read_config_to_save
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.schemas import ModelName, Name, as_invalid
from orchestrator.text.jsontext import JSONObject

FEWEST_VARIANTS = 2
MOST_VARIANTS = 6
VARIANT_KEYS = ["model", "instructions", "prompt", *PROFILE_KEYS]


class VariantChanges(Profile):
    """How a variant differs from its agent. A setting that is left out stays the agent's, and null removes it."""

    name: Name | None = Field(None, description="What to call the variant.")
    model: ModelName | None = None
    instructions: Prompt | None = None
    prompt: Prompt | None = None

    def applied_to(self, settings: JSONObject) -> JSONObject:
        return variant_settings(settings | self.as_json())


def is_prompt_agent(version: Configured) -> bool:
    return version.agent_kind.config_class is PromptConfig


def variant_settings(config: JSONObject) -> JSONObject:
    """The part of a config that a variant can change, without the settings that are empty."""
    return {key: config[key] for key in VARIANT_KEYS if config.get(key) not in (None, "")}


def with_settings(config: JSONObject, settings: JSONObject) -> JSONObject:
    """The config with a variant's settings in place of its own."""
    kept = {key: value for key, value in config.items() if key not in VARIANT_KEYS or key in settings}
    return kept | settings


def check_variant(actor: Member, agent: Agent, settings: JSONObject) -> None:
    """Raises Invalid unless the agent could be saved with these settings."""
    try:
        read_config_to_save({"kind": "prompt", **settings}).check_references(actor, agent)
    except Invalid as refusal:
        raise refusal.under("", "config") from None
    except ValueError as error:
        raise as_invalid(error) from None
