"""What must hold before a version goes live. Higher apps add checks of their own."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.candidates.models import Candidate
from agents.invocation.targets import resolve
from orchestrator.errors import Refusal


@dataclass(frozen=True)
class PublishCheck:
    name: str
    passed: bool
    message: str
    url: str | None = None  # of the page with the evidence


def _configuration(candidate: Candidate) -> PublishCheck:
    try:
        target = resolve(candidate.agent, candidate)
    except Refusal as refusal:
        return PublishCheck("configuration", False, refusal.message)
    if target.destination.plainly_needs_approval:
        return PublishCheck("configuration", False, f"{target.destination} is a private address that is not approved.")
    return PublishCheck("configuration", True, "Everything that this version refers to is in place.")


checks: list[Callable[[Candidate], PublishCheck | None]] = [_configuration]


def run_checks(candidate: Candidate) -> list[PublishCheck]:
    return [found for check in checks if (found := check(candidate))]
