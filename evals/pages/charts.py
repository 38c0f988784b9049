"""The geometry of a chart with one column for each run. Positions are percentages, so it fits any width."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from orchestrator.web.pages.formats import money

# The edges of the plot, in percent from the top of the chart.
TOP = 10
BOTTOM = 92


@dataclass(frozen=True)
class Point:
    index: int
    x: str
    y: str
    label: str
    span: tuple[str, str] | None = None  # the lower and upper end of its interval
    url: str = ""  # of what it stands for


@dataclass(frozen=True)
class Series:
    name: str
    tone: str  # the CSS class that gives it its colour
    points: list[Point]

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        """The lines between neighbouring points. A run without a value leaves a gap."""
        return [(left, right) for left, right in itertools.pairwise(self.points) if right.index == left.index + 1]


def column(index: float, count: int) -> str:
    """The horizontal position of the middle of a column."""
    return f"{(index + 0.5) / count * 100:.2f}%"


def cost_label(dollars: float) -> str:
    return money(Decimal(f"{dollars:.6g}"))


def as_floats(values: Iterable[Decimal | float | None]) -> list[float | None]:
    return [None if value is None else float(value) for value in values]


class Chart:
    def __init__(
        self, title: str, format_value: Callable[[float], str], values: Sequence[float | None], top: float | None = None
    ) -> None:
        """The axis starts at 0, and ends at `top` or at a round number above the values."""
        self.title = title
        self.series: list[Series] = []
        self._format_value = format_value
        highest = max((value for value in values if value is not None), default=0)
        self._top = round_up(highest) if top is None else top

    def add(
        self,
        name: str,
        tone: str,
        values: Sequence[float | None],
        intervals: Sequence[tuple[float, float]] = (),
        links: Sequence[str] = (),
    ) -> None:
        points = []
        for index, value in enumerate(values):
            if value is None:
                continue
            span = None
            if intervals:
                low, high = intervals[index]
                span = (self._y(low), self._y(high))
            x = column(index, len(values))
            url = links[index] if links else ""
            points.append(Point(index, x, self._y(value), self._format_value(value), span, url))
        self.series.append(Series(name, tone, points))

    @property
    def has_values(self) -> bool:
        return any(series.points for series in self.series)

    @property
    def ticks(self) -> list[tuple[str, str]]:
        """The position and the label of each mark on the vertical axis."""
        return [(self._y(self._top * share), self._format_value(self._top * share)) for share in (0, 0.5, 1)]

    def _y(self, value: float) -> str:
        return f"{BOTTOM - value / self._top * (BOTTOM - TOP):.2f}%"


def round_up(value: float) -> float:
    """The next round number, such as 40 for 23."""
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)
