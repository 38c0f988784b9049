"""What must hold before a version goes live. Higher apps add checks of their own."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.candidates.models import Candidate
from agents.invocation.targets import require_passing_on, resolve
from agents.nodes.node import agent_nodes
from orchestrator.errors import Refusal
from orchestrator.processes.models import Process


@dataclass(frozen=True)
class PublishCheck:
    name: str
    passed: bool
    message: str
    url: str | None = None  # of the page with the evidence


def _configuration(candidate: Candidate) -> PublishCheck:
    try:
        target = resolve(candidate.agent, candidate)
        _require_fitting_nodes(candidate)
    except Refusal as refusal:
        return PublishCheck("configuration", False, refusal.message)
    for destination in target.destinations:
        if destination.plainly_needs_approval:
            return PublishCheck("configuration", False, f"{destination} is a private address that is not approved.")
    return PublishCheck("configuration", True, "Everything that this version refers to is in place.")


def _require_fitting_nodes(candidate: Candidate) -> None:
    """Publishing must not break the processes that call the agent."""
    processes = Process.objects.filter(workspace=candidate.agent.workspace_id, archived=False)
    for process in processes.select_related("newest") if candidate.kind == "http" else ():
        for node in agent_nodes(process.current):
            if node.agent_key == candidate.agent.key:
                require_passing_on(candidate.agent, candidate, node.profile)


checks: list[Callable[[Candidate], PublishCheck | None]] = [_configuration]


def run_checks(candidate: Candidate) -> list[PublishCheck]:
    return [found for check in checks if (found := check(candidate))]
