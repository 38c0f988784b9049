"""Divides a limited number of slots fairly between workspaces, and between the agents within each workspace.

A slot is room for one piece of work at a time, such as a job. Work that has started is never interrupted, so a hanging
agent can keep every slot that it was given. That is why there are spare slots, for those who come later.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple


class Lane(NamedTuple):
    """Work that is likely to hang together, such as the jobs of one agent or the deliveries of one webhook."""

    workspace: object
    name: object


@dataclass(frozen=True)
class Slots:
    """The limits for one kind of work in one process.

    A free slot goes to the workspace that holds the fewest, and there to the lane that holds the fewest.
    """

    shared: int  # any lane may use these, also all of them
    # Once the shared slots are taken, a lane can still have an even share of their number, but no more than this.
    assured: int = 0
    spare: int = 0  # the slots from which that is served; one workspace can take half of them

    @property
    def total(self) -> int:
        return self.shared + self.spare

    @property
    def most_for_a_workspace(self) -> int:
        return self.shared + self.spare // 2

    def has_room(self, running: Iterable[Lane], lane: Lane) -> bool:
        return bool(self.divide(running, {lane: 1}))

    def divide(self, running: Iterable[Lane], wanted: Mapping[Lane, int]) -> Counter[Lane]:
        """Returns how much new work each lane may start now. Among equals, the earlier lane of `wanted` goes first.

        `running` has the lane of each piece of work in progress, and `wanted` has how many pieces wait in each lane.
        """
        held = Counter(running)
        held_by_workspace = Counter(lane.workspace for lane in held.elements())
        lanes_by_workspace = Counter(lane.workspace for lane in {*held, *wanted})
        in_use = held.total()
        granted: Counter[Lane] = Counter()

        def may_start(lane: Lane) -> bool:
            if granted[lane] >= wanted[lane] or held_by_workspace[lane.workspace] >= self.most_for_a_workspace:
                return False
            if in_use < self.shared:
                return True
            even_share = self.shared // (len(lanes_by_workspace) * lanes_by_workspace[lane.workspace])
            return in_use < self.total and held[lane] < min(max(even_share, 1), self.assured)

        candidates = [lane for lane in wanted if may_start(lane)]
        while candidates:
            chosen = min(candidates, key=lambda lane: (held_by_workspace[lane.workspace], held[lane]))
            granted[chosen] += 1
            held[chosen] += 1
            held_by_workspace[chosen.workspace] += 1
            in_use += 1
            candidates = [lane for lane in candidates if may_start(lane)]
        return granted
