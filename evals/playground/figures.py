"""A playground's figures: each variant's score, cost and latency, over the same cases."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from statistics import median
from typing import NamedTuple
from uuid import UUID

from agents.kinds.prompt.variants import variant_settings
from evals.evaluators.scoring.gates import show_score
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.playground.cases import chosen_positions
from evals.playground.models import SOURCE_POSITION, WAITING, Playground, Variant
from evals.playground.setups import Setups
from orchestrator.errors import Conflict
from orchestrator.text import jsontext
from orchestrator.text.figures import count

NOT_ASKED = "not asked"


class Measured(NamedTuple):
    """The small columns of an answer."""

    position: int
    setup: str
    outcome: str
    points: int | None
    seconds: float | None
    cost: Decimal | None
    is_cached: bool
    spoiled: bool


@dataclass(frozen=True)
class Column:
    """One variant's figures. A case that is an error, has no verdict or was not asked counts as 0."""

    variant: Variant
    digest: str | None  # of its present setup. None if it cannot be called now.
    overridden: list[str]  # the keys of its settings that the dataset's binding replaces with other values
    positions: list[int]
    answers: dict[int, Measured]  # by position

    @property
    def same_as(self) -> str:
        """The version or the draft that has just these settings, such as "v3". Empty if there is none."""
        playground = self.variant.playground
        settings = jsontext.dumps(self.variant.settings)
        if playground.candidate and jsontext.dumps(variant_settings(playground.candidate.config)) == settings:
            return f"v{playground.candidate.version}"
        return "draft" if jsontext.dumps(variant_settings(playground.agent.config)) == settings else ""

    @property
    def cases(self) -> int:
        return len(self.positions)

    @cached_property
    def outcomes(self) -> dict[str, int]:
        found = [self.answers[at].outcome if at in self.answers else NOT_ASKED for at in self.positions]
        counts = Counter(found)
        return {name: counts[name] for name in ("passed", "failed", "error", "ungraded", WAITING, NOT_ASKED)}

    @property
    def not_asked(self) -> int:
        return self.outcomes[NOT_ASKED]

    @property
    def counts_in_words(self) -> str:
        """Such as "7 of 10 passed, 1 error, 2 not asked"."""
        outcomes = self.outcomes
        parts = [f"{outcomes['passed']:,} of {self.cases:,} passed"]
        if outcomes["error"]:
            parts.append(count(outcomes["error"], "error"))
        parts += [f"{outcomes[name]:,} {name}" for name in ("ungraded", WAITING, NOT_ASKED) if outcomes[name]]
        return ", ".join(parts)

    @property
    def has_results(self) -> bool:
        return any(answer.outcome != WAITING for answer in self.answers.values())

    @property
    def is_stale(self) -> bool:
        """Whether any of its answers is from before a change to it, to the agent's tools or to the binding."""
        return any(answer.setup != self.digest for answer in self.answers.values() if answer.outcome != WAITING)

    @property
    def is_complete(self) -> bool:
        return not (self.is_stale or self.outcomes[WAITING] or self.not_asked)

    @cached_property
    def points(self) -> list[int]:
        """The score of each case, in billionths."""
        return [self.answers[at].points or 0 if at in self.answers else 0 for at in self.positions]

    @property
    def score(self) -> Fraction | None:
        return Fraction(sum(self.points), self.cases * FULL_POINTS) if self.cases else None

    @property
    def shown_score(self) -> str | None:
        return None if self.score is None else show_score(self.score, None)

    @property
    def cost_per_answer(self) -> Decimal | None:
        """The mean, as if nothing were cached, and without the judges. None if any answer's cost is not known.

        An error is priced as the most expensive answer, unless it cost more.
        """
        costs = [Decimal(answer.cost) for answer in self._answered if answer.cost is not None]
        if not costs or len(costs) < len(self._answered):
            return None
        dearest = max(costs)
        costs += [max(dearest, Decimal(each.cost or 0)) for each in self.answers.values() if each.outcome == "error"]
        return sum(costs, Decimal(0)) / len(costs)

    @property
    def median_seconds(self) -> float | None:
        seconds = [answer.seconds for answer in self._answered if answer.seconds is not None and not answer.is_cached]
        return median(seconds) if seconds else None

    @property
    def cached(self) -> int:
        return sum(answer.is_cached for answer in self.answers.values())

    @cached_property
    def _answered(self) -> list[Measured]:
        """Errors are left out, so that failing at once makes no variant look quicker."""
        return [answer for answer in self.answers.values() if answer.outcome not in (WAITING, "error")]


class Figures:
    """All that a playground shows, but for the answers' texts."""

    def __init__(self, playground: Playground) -> None:
        self.playground = playground
        self.positions = chosen_positions(playground)
        self.problem = ""  # why some variant cannot be called now
        self.setups: Setups | None = None
        try:
            self.setups = Setups(playground)
        except Conflict as refusal:
            self.problem = refusal.message
        # With no dataset, cost and latency come from the answers to the job's inputs.
        measured_positions = set(self.positions or [SOURCE_POSITION])
        answers = defaultdict[UUID, dict[int, Measured]](dict)
        self.waiting = 0
        for variant_id, *columns in playground.answers.values_list("variant", *Measured._fields):
            answer = Measured(*columns)
            self.waiting += answer.outcome == WAITING
            if answer.position in measured_positions:
                answers[variant_id][answer.position] = answer
        # These are read after the answers, so that a round which has ended is never shown with an earlier cost.
        playground.refresh_from_db(fields=["spent", "saved", "is_unpriced", "stop_reason"])
        self.columns = [self._column(variant, answers[variant.id]) for variant in playground.variants.all()]

    @property
    def case_count(self) -> int:
        return len(self.positions)

    @property
    def is_complete(self) -> bool:
        """Whether there are cases, and each variant has an answer to all of them that is not stale."""
        return bool(self.positions) and all(column.is_complete for column in self.columns)

    @property
    def is_running(self) -> bool:
        return self.waiting > 0

    def _column(self, variant: Variant, answers: dict[int, Measured]) -> Column:
        if self.setups is None:
            return Column(variant, None, [], self.positions, answers)
        digest = None
        try:
            digest = self.setups.of(variant.settings).digest
        except Conflict as refusal:
            self.problem = refusal.message
        overridden = [
            key
            for key, value in self.setups.overrides.items()
            if key in variant.settings and jsontext.dumps(variant.settings[key]) != jsontext.dumps(value)
        ]
        return Column(variant, digest, overridden, self.positions, answers)
