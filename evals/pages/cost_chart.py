"""The geometry of the chart of score against cost. Positions are percentages, so it fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evals.analysis.choice.runs import Contender, RunChoice
from evals.pages.charts import BOTTOM, TOP, cost_label, round_up

# The ends of the cost axis, in percent from the left of the chart.
LEFT = 4
RIGHT = 86
WIDEST_LINEAR_RATIO = 20  # if costs differ by more, the axis is logarithmic, or the cheap versions would overlap
MOST_COST_TICKS = 4
LABEL_WIDTH = 16  # about how much room a label takes on a narrow screen, in percent
LABEL_HEIGHT = 5


@dataclass(frozen=True)
class Dot:
    contender: Contender
    x: str
    y: str
    span: tuple[str, str]  # the lower and upper end of its interval
    label_y: str


class CostChart:
    """Has a dot for each contender whose cost is known. There must be at least one."""

    def __init__(self, choice: RunChoice) -> None:
        self._priced = [(each, float(each.figures.cost)) for each in choice.contenders if each.figures.cost is not None]
        costs = [cost for _, cost in self._priced]
        self.is_logarithmic = 0 < min(costs) * WIDEST_LINEAR_RATIO < max(costs)
        self._cost_marks = _powers_of_ten(costs) if self.is_logarithmic else _from_zero(costs)

        best = max(each.figures.mean for each in choice.contenders)
        self._lowest_allowed = max(float(best) - float(choice.margin), 0)
        scores = [self._lowest_allowed, *(end for each, _ in self._priced for end in each.figures.interval)]
        self._bottom = min(math.floor(min(scores) * 10), 9) / 10
        self._top = max(math.ceil(max(scores) * 10) / 10, self._bottom + 0.1)

    @property
    def dots(self) -> list[Dot]:
        """From the highest score down. A label moves down if it would cover another."""
        dots = []
        labels: list[tuple[float, float]] = []
        for contender, cost in sorted(self._priced, key=lambda priced: -priced[0].figures.mean):
            x = self._x(cost)
            y = self._y(float(contender.figures.mean))
            below_others = [other_y + LABEL_HEIGHT for other_x, other_y in labels if abs(other_x - x) < LABEL_WIDTH]
            label_y = max([y, *below_others])
            labels.append((x, label_y))
            low, high = contender.figures.interval
            span = (_percent(self._y(low)), _percent(self._y(high)))
            dots.append(Dot(contender, _percent(x), _percent(y), span, _percent(label_y)))
        return dots

    @property
    def margin_y(self) -> str:
        """The position of the best mean less the margin."""
        return _percent(self._y(self._lowest_allowed))

    @property
    def score_ticks(self) -> list[tuple[str, str]]:
        scores = (self._bottom, (self._bottom + self._top) / 2, self._top)
        return [(_percent(self._y(score)), f"{score:.2f}") for score in scores]

    @property
    def cost_ticks(self) -> list[tuple[str, str]]:
        step = math.ceil(len(self._cost_marks) / MOST_COST_TICKS)
        return [(_percent(self._x(cost)), cost_label(cost)) for cost in self._cost_marks[::step]]

    def _x(self, cost: float) -> float:
        lowest = self._cost_marks[0]
        highest = self._cost_marks[-1]
        share = math.log(cost / lowest, highest / lowest) if self.is_logarithmic else cost / highest
        return LEFT + share * (RIGHT - LEFT)

    def _y(self, score: float) -> float:
        return BOTTOM - (score - self._bottom) / (self._top - self._bottom) * (BOTTOM - TOP)


def _from_zero(costs: Sequence[float]) -> list[float]:
    highest = round_up(max(costs))
    return [0, highest / 2, highest]


def _powers_of_ten(costs: Sequence[float]) -> list[float]:
    lowest = math.floor(math.log10(min(costs)))
    highest = math.ceil(math.log10(max(costs)))
    return [10.0**power for power in range(lowest, highest + 1)]


def _percent(position: float) -> str:
    return f"{position:.2f}%"
