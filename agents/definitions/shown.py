"""The values that an agent's pages show beside a button. Its action is refused if they have changed since.

A value in `Unshown` is secret or large, so the page carries only its digest.
"""

from agents.definitions.models import Agent
from orchestrator.text import jsontext
from orchestrator.web.pages.conflicts import Unshown, Values
from orchestrator.web.pages.formats import sentence


def draft_values(agent: Agent) -> Values:
    settings = {sentence(name): value for name, value in agent.config.items()}
    return settings | {
        "Which settings the draft has": Unshown(jsontext.dumps(sorted(agent.config))),
        "Header values or secrets": Unshown(agent.sealed_headers),
    }


def live_version(agent: Agent) -> Values:
    return {"The live version": agent.live.label if agent.live else "none"}
