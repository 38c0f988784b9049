"""Combines an answer's verdicts into its grade. One failed verdict fails it, and the lowest score is its score.

A verdict's outcome is "passed", "failed", or "none" if the evaluator could not judge. A grade's outcome is "passed",
"failed", "error" if the call failed, or "ungraded" if nothing failed but a verdict is missing. The verdict of an
evaluator that is only tracked is stored, and has no part in the grade.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from evals.evaluators.base import Evaluator, Sample, Verdict, attempt_verdict
from evals.evaluators.scoring.gates import PLACES_KEPT
from evals.evaluators.scoring.groups import group_of_verdicts
from evals.evaluators.verdicts import FieldScores, StoredVerdict, is_worth_retrying

# Scores are stored as whole billionths, rounded down, so that sums are exact.
FULL_POINTS: int = 10**PLACES_KEPT


@dataclass(frozen=True, slots=True)
class Grade:
    outcome: str
    points: int | None  # the score, from 0 to FULL_POINTS; None if it is ungraded
    verdicts: list[StoredVerdict] = field(default_factory=list)
    group: str = ""  # why the verdicts do not pass, in words that similar failures share
    field_scores: list[FieldScores] = field(default_factory=list)  # from the verdicts that score single fields

    @property
    def lacks_a_verdict(self) -> bool:
        return self.outcome == "ungraded" or any(verdict["outcome"] == "none" for verdict in self.verdicts)

    @property
    def is_worth_retrying(self) -> bool:
        """Whether a verdict is missing for a reason that may be temporary."""
        return any(is_worth_retrying(verdict) for verdict in self.verdicts)


UNGRADED = Grade("ungraded", None)


def grade(judged: Sequence[tuple[Evaluator, Verdict]]) -> Grade:
    deciding = [(evaluator, verdict) for evaluator, verdict in judged if not evaluator.is_tracked_only]
    outcome, points = combine([verdict for _, verdict in deciding])
    stored = [as_stored(evaluator, verdict) for evaluator, verdict in judged]
    group = "" if outcome == "passed" else group_of_verdicts(deciding)
    field_scores = [verdict.fields for _, verdict in judged if verdict.fields]
    return Grade(outcome, points, stored, group, field_scores)


def as_stored(evaluator: Evaluator, verdict: Verdict) -> StoredVerdict:
    stored = StoredVerdict(type=evaluator.type, outcome=verdict.outcome, score=verdict.score, reason=verdict.reason)
    if verdict.outcome == "none" and verdict.cause:
        stored["cause"] = str(verdict.cause)
    if evaluator.reported_metric:
        stored["metric"] = evaluator.reported_metric
    if evaluator.is_tracked_only:
        stored["trackOnly"] = True
    if verdict.judge:
        stored["judge"] = verdict.judge  # what a judge model was asked, what it replied, and the cost
    return stored


def line_up(evaluators: Sequence[Evaluator], stored: Sequence[StoredVerdict | None]) -> list[StoredVerdict | None]:
    """Each evaluator's stored verdict, or None.

    The automatic comparison with the expected output is the first evaluator, and a run of an earlier release may lack
    its verdict. So the two lists are lined up from their ends.
    """
    padding = [None] * len(evaluators)
    padded = [*padding, *stored][len(stored) :]
    return [
        verdict if verdict and verdict["type"] == evaluator.type else None
        for evaluator, verdict in zip(evaluators, padded, strict=True)
    ]


def grade_error(evaluators: Sequence[Evaluator], sample: Sample) -> Grade:
    """The grade of a failed call, with the verdicts of the prohibitions that it broke before it failed.

    A prohibition is a check whose failure nothing later can undo, such as one for forbidden tools. An error that has
    such verdicts is the agent's own, and is not retried.
    """
    broken = []
    for evaluator in evaluators:
        verdict = attempt_verdict(partial(_judge_unfinished, evaluator, sample))
        if verdict and verdict.outcome == "failed":
            broken.append(as_stored(evaluator, verdict))
    return Grade("error", 0, broken)


def _judge_unfinished(evaluator: Evaluator, sample: Sample) -> Verdict | None:
    """A prohibition's verdict on what the agent did before its call failed. None for any other check."""
    if evaluator.needs_own_process or evaluator.is_tracked_only or not evaluator.is_prohibition:
        return None
    # `filled_in` puts the case's inputs in place of the placeholders in the evaluator's settings.
    return evaluator.filled_in(sample.inputs).judge_unfinished(sample)


def combine(verdicts: Sequence[Verdict]) -> tuple[str, int | None]:
    """The outcome and the points of a case with these verdicts."""
    outcomes = {verdict.outcome for verdict in verdicts}
    scores = [verdict.score for verdict in verdicts if verdict.score is not None]
    lowest_points = math.floor(min(scores, default=1) * FULL_POINTS)
    if "failed" in outcomes:
        failed_without_a_score = any(verdict.outcome == "failed" and verdict.score is None for verdict in verdicts)
        if failed_without_a_score or "none" in outcomes:
            return "failed", 0
        return "failed", lowest_points
    if outcomes == {"passed"}:
        return "passed", lowest_points
    return "ungraded", None
