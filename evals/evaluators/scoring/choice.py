"""Chooses the cheapest of several versions that is shown to be no worse than the best of them by a margin.

Nobody knows which version is really the best, so a version must be shown to be within the margin of every other, its
rivals. A wrong choice then means that one of the others passed its test against the really best one by chance. Each
test therefore gets an equal part of RISK.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

from evals.evaluators.scoring.margins import Differences, more_cases_needed

RISK = 0.05  # the most that the chance can be of choosing a version that is worse than the margin allows

Finding = Literal["withinMargin", "worse", "undecided"]


@dataclass(frozen=True)
class Scores:
    """A version's score from 0 to 1 for each case. With repeats, that is the mean of the case's attempts."""

    at_worst: Sequence[float]  # errors and missing verdicts count as 0, as they do when it is the one to be chosen
    at_best: Sequence[float]  # they count as 1, as they do when it is the rival


Leads = list[dict[int, Differences]]  # for each version, its differences from each rival, by the rival's position


def leads_of(versions: Sequence[Scores]) -> Leads:
    """Takes two or more versions with the same cases in the same order. The result serves for any margin."""
    lengths = {len(scores) for version in versions for scores in (version.at_worst, version.at_best)}
    if len(versions) < 2 or len(lengths) > 1 or 0 in lengths:
        raise ValueError("A choice needs two or more versions with scores for the same cases")
    leads = []
    for position, version in enumerate(versions):
        rivals = {other: rival for other, rival in enumerate(versions) if other != position}
        leads.append({other: Differences.between(version.at_worst, rival.at_best) for other, rival in rivals.items()})
    return leads


@dataclass(frozen=True)
class Standing:
    """One version against all of its rivals."""

    position: int
    cost: Decimal | None
    margin: float
    leads: Leads

    @cached_property
    def p_value(self) -> float:
        """The highest among its rivals."""
        return max(lead.p_value_above(-self.margin) for lead in self._own_leads)

    @property
    def is_within_margin(self) -> bool:
        return self.p_value <= self._level

    @cached_property
    def finding(self) -> Finding:
        """It is "worse" only if a rival is shown to lead by more than the margin, however the gaps are filled."""
        if self.is_within_margin:
            return "withinMargin"
        rivals_leads = [self.leads[rival][self.position] for rival in self.leads[self.position]]
        is_worse = any(lead.p_value_above(self.margin) <= self._level for lead in rivals_leads)
        return "worse" if is_worse else "undecided"

    @cached_property
    def behind(self) -> float:
        """How far its mean is below that of its strongest rival. It is negative if it leads them all."""
        return -min(lead.mean for lead in self._own_leads)

    @cached_property
    def more_cases(self) -> int | None:
        """How many would show an undecided version to be within the margin. None if it does not seem to be."""
        if self.finding != "undecided":
            return None
        return more_cases_needed(self._own_leads, self.margin, self._level)

    @property
    def _own_leads(self) -> list[Differences]:
        return list(self.leads[self.position].values())

    @property
    def _level(self) -> float:
        return RISK / (len(self.leads) - 1)


@dataclass(frozen=True)
class Choice:
    standings: list[Standing]  # in the order of the versions
    chosen: Standing | None

    @property
    def worth_more_cases(self) -> Standing | None:
        """The cheapest version that more cases could put in the place of the chosen one, or of no choice."""
        for standing in _cheapest_first(self.standings):
            if self.chosen and standing.cost == self.chosen.cost:
                break
            if standing.more_cases:
                return standing
        return None


def choose(leads: Leads, costs: Sequence[Decimal | None], margin: float) -> Choice:
    """A version whose cost is None is never chosen, but is a rival like any other. The margin is from 0 to below 1."""
    standings = [Standing(position, cost, margin, leads) for position, cost in enumerate(costs)]
    chosen = next((standing for standing in _cheapest_first(standings) if standing.is_within_margin), None)
    return Choice(standings, chosen)


def _cheapest_first(standings: Sequence[Standing]) -> list[Standing]:
    """Those whose cost is known. Of two that cost the same, the better one comes first."""
    priced = [standing for standing in standings if standing.cost is not None]
    return sorted(priced, key=lambda standing: (standing.cost, standing.behind))
