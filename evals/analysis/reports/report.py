"""The data that each export of a run is written from. It covers every case, including those without a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from evals.analysis.compare.comparison import Comparison, Side
from evals.analysis.preferences.models import Preference
from evals.runs.actions import cases_of
from evals.runs.models import Run
from evals.runs.results.models import Result
from evals.runs.results.queries import with_details
from orchestrator.storage.chunks import read_each


@dataclass
class Report:
    run: Run
    baseline: Run | None  # the run to compare with, which need not be the one that the run was started with
    site: str  # the server's address, which turns a path into a link

    @cached_property
    def comparison(self) -> Comparison | None:
        return Comparison(self.baseline, [self.run]) if self.baseline else None

    @property
    def side(self) -> Side | None:
        """The run's comparison with the baseline, or None if there is no baseline."""
        return self.comparison.sides[0] if self.comparison else None

    @property
    def preference(self) -> Preference | None:
        return self.side.preference if self.side else None

    @cached_property
    def preference_outcomes(self) -> dict[int, str]:
        """Whether each case won, lost or tied against the baseline, by its position."""
        return dict(self.preference.cases.values_list("position", "outcome")) if self.preference else {}

    @property
    def title(self) -> str:
        evaluated = self.run.evaluated_version
        version = self.run.dataset_version
        # A suite's agent has the name of its dataset, and that name need not be said twice.
        evaluated_name = str(evaluated).rpartition(" v")[0]
        return version.dataset.name if evaluated_name == version.dataset.name else f"{evaluated} on {version}"

    def change_of(self, result: Result) -> str:
        """How the case changed against the report's baseline: "regressed", "improved" or ""."""
        change: str | None = result.change  # stored against the run's own baseline
        has_other_baseline = self.baseline is not None and self.baseline.id != self.run.baseline_id
        if has_other_baseline and self.side:
            # The pairing matches the two runs' cases by name, and `groups` says how each changed.
            change = self.side.pairing.groups.get(result.name)
        return change if change in ("regressed", "improved") else ""

    def results(self, **filters: object) -> Iterator[Result]:
        return read_each(with_details(self.run.results.filter(**filters).order_by("position")))

    def unanswered(self) -> list[str]:
        """The names of the cases that have no result.

        Call it before `results`. A case that gets its result in between is then in both, and never in neither.
        """
        if self.run.is_completed:
            return []
        cases = cases_of(self.run).exclude(position__in=self.run.results.values("position"))
        return list(cases.order_by("position").values_list("name", flat=True))
