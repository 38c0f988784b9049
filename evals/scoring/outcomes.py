"""From verdicts to a case's outcome. A case is as good as its weakest check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evals.evaluators.base import Evaluator, Sample, Verdict, attempt_verdict

# Scores are stored as whole billionths, rounded down: sums are exact, and rounding never lifts a run over a gate.
FULL_POINTS = 10**9


@dataclass(frozen=True, slots=True)
class Grade:
    outcome: str
    points: int | None
    verdicts: list[dict[str, Any]] = field(default_factory=list)

    @property
    def lacks_a_verdict(self) -> bool:
        return self.outcome == "ungraded" or any(verdict["outcome"] == "none" for verdict in self.verdicts)


UNGRADED = Grade("ungraded", None)


def grade(judged: Sequence[tuple[Evaluator, Verdict]]) -> Grade:
    outcome, points = combine([verdict for _, verdict in judged])
    stored = [
        {"type": evaluator.type, "outcome": verdict.outcome, "score": verdict.score, "reason": verdict.reason}
        | ({"judge": verdict.judge} if verdict.judge else {})
        for evaluator, verdict in judged
    ]
    return Grade(outcome, points, stored)


def grade_error(evaluators: Sequence[Evaluator], sample: Sample) -> Grade:
    """With the rules that the call broke before it failed. Such an error is the agent's own, and is not retried."""
    found = [(one, attempt_verdict(partial(one.breach, sample))) for one in evaluators]
    broken = [(evaluator, verdict) for evaluator, verdict in found if verdict and verdict.outcome == "failed"]
    return Grade("error", 0, grade(broken).verdicts)


def combine(verdicts: Sequence[Verdict]) -> tuple[str, int | None]:
    outcomes = {verdict.outcome for verdict in verdicts}
    lowest = math.floor(min((v.score for v in verdicts if v.score is not None), default=1) * FULL_POINTS)
    if "failed" in outcomes:
        failed_outright = any(verdict.outcome == "failed" and verdict.score is None for verdict in verdicts)
        return "failed", 0 if failed_outright or "none" in outcomes else lowest
    return ("passed", lowest) if outcomes == {"passed"} else ("ungraded", None)
