"""Orders the cases of a run that fails fast, so that those which are likeliest to break its gate go first."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import QuerySet

from evals.datasets.models import VersionCase
from evals.evaluators.scoring.cases import OUTAGE
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.runs.models import ACTIVE, Run, Status

COMPLETED_RUNS_READ = 4
STOPPED_RUNS_READ = 2  # these have few results, and must not crowd out the others
WEIGHT_OF_THE_RUN_BEFORE = 0.7  # against the one after it
WEIGHT_OF_THE_SAME_VERSION = 2  # against another version of the agent
LAST_RANK = 20


@dataclass(slots=True)
class _History:
    """A case's weighted results. It starts at one half, so a new case comes between the failing and the passing."""

    lost: float = 0.25
    weight: float = 0.5

    @property
    def rank(self) -> int:
        return int((1 - self.lost / self.weight) * LAST_RANK)


def positions_by_rank(run: Run, cases: QuerySet[VersionCase]) -> dict[int, list[int]]:
    """The positions of the run's cases, in groups from the lowest rank, which goes first, to the highest."""
    histories = _histories(run)
    harmless = _failures_that_cannot_matter(run)
    by_rank = defaultdict(list)
    for position, name, digest in cases.order_by("position").values_list("position", "name", "digest"):
        case = (name, digest[:16])
        by_rank[LAST_RANK if case in harmless else histories[case].rank].append(position)
    return dict(sorted(by_rank.items()))


def _histories(run: Run) -> defaultdict[tuple[str, str], _History]:
    """By a case's name and the start of its digest, so a case that was edited has no history."""
    histories = defaultdict[tuple[str, str], _History](_History)
    for age, earlier in enumerate(_earlier_runs(run)):
        is_same_version = (earlier.candidate_id, earlier.process_version_id) == (
            run.candidate_id,
            run.process_version_id,
        )
        weight = WEIGHT_OF_THE_RUN_BEFORE**age * (WEIGHT_OF_THE_SAME_VERSION if is_same_version else 1)
        full_points = FULL_POINTS * earlier.repeats
        results = earlier.results.exclude(standing=OUTAGE).values_list("name", "case_digest", "outcome", "points")
        for name, digest, outcome, points in results:
            history = histories[name, digest]
            history.weight += weight
            history.lost += weight * (1 - (points or 0) / full_points if outcome == "passed" else 1)
    return histories


def _earlier_runs(run: Run) -> list[Run]:
    """The dataset's latest runs that have results, newest first."""
    runs = run.dataset.runs.filter(number__lt=run.number).exclude(passed=0, failed=0).defer("breakdown")
    runs = runs.order_by("-number")
    completed = runs.filter(status=Status.COMPLETED, tags__isnull=True, case_names__isnull=True)[:COMPLETED_RUNS_READ]
    others = runs.exclude(status__in=ACTIVE)[:STOPPED_RUNS_READ]
    return sorted({*completed, *others}, key=lambda earlier: -earlier.number)


def _failures_that_cannot_matter(run: Run) -> set[tuple[str, str]]:
    """If the gate limits only regressions, the cases that failed in the baseline too."""
    has_other_limits = run.min_pass_score is not None or run.metric_gates or run.slice_gates
    if run.baseline is None or run.max_regressions is None or has_other_limits:
        return set()
    return set(run.baseline.results.filter(standing="failed").values_list("name", "case_digest"))
