"""What a call knows of a simulated user: how to ask for the next turn, and the record that its trace keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.spans import Simulation, Span


@dataclass(frozen=True)
class Turn:
    user: str
    agent: str | None  # None if the agent failed to answer


class SimulatedUser(Protocol):
    record: Simulation  # it is kept up to date as the conversation goes on

    async def next_inputs(self, turns: Sequence[Turn]) -> JSONObject | None:
        """The inputs of the turn after these, or None if the conversation is over. Raises Failure."""


def simulation_in(spans: Sequence[Span]) -> Simulation | None:
    """The record of a call's simulated user, if it had one."""
    return spans[0].get("simulation") if spans else None


def turns_in(spans: Sequence[Span]) -> list[Turn]:
    """The conversation with a call's simulated user. It is empty if the call had none."""
    simulation = simulation_in(spans)
    if simulation is None:
        return []
    return [Turn(span["input"][simulation["field"]], span.get("output")) for span in spans if span["kind"] == "turn"]
