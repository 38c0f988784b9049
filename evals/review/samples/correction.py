"""Finds the labels that are a fair sample of a run, and corrects its pass rate with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from django.db.models import Q, QuerySet

from evals.evaluators.scoring.correction import FEWEST_LABELS, CorrectedRate, SampledAnswer
from evals.review.models import Label
from evals.runs.models import Run
from evals.runs.results.models import Outcome, Result
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.text.figures import percent


class _Drawn(NamedTuple):
    draw: int
    position: int
    was_queued_before: bool


@dataclass(frozen=True)
class Correction:
    run: Run
    drawn: int = 0  # the cases that were ever drawn
    labels: int = 0  # those that count
    passed_over: int = 0
    corrected: CorrectedRate | None = None

    @property
    def summary(self) -> str:
        """The corrected rate in a few sentences, or why there is none."""
        if not self.corrected:
            return self.obstacle
        low, high = self.corrected.interval
        rate = f"{percent(self.corrected.rate)} (95% interval {percent(low)}–{percent(high)})"
        return f"Corrected for the judge: {rate}. {self.explanation}"

    @property
    def obstacle(self) -> str:
        if not self.run.is_completed:
            return "Only a completed run has a corrected pass rate."
        if self.run.repeats > 1:
            return "A run with repeats has no corrected pass rate, since a label is on only one of a case's attempts."
        if self.run.items - self.run.errors < FEWEST_LABELS:
            return f"A corrected pass rate needs a run with at least {FEWEST_LABELS} answers."
        return (
            f"A corrected pass rate needs {FEWEST_LABELS} labels from a random sample of this run. "
            f"It has {self.labels:,}."
        )

    @property
    def explanation(self) -> str:
        assert self.corrected
        sentences = [f"The corrected rate uses {self.labels:,} labels from a random sample, and opens no gate."]
        if self.passed_over:
            sentences.append(f"Sampled, but without a label and counted as wrong: {self.passed_over:,}.")
        if self.corrected.labels_to_halve:
            sentences.append(f"About {self.corrected.labels_to_halve:,} more labels would halve the interval.")
        else:
            sentences.append("The run has too few cases for more labels to halve the interval.")
        return " ".join(sentences)


def correction_of(run: Run) -> Correction:
    drawn = [_Drawn(*row) for row in run.sampled_cases.order_by("id").values_list(*_Drawn._fields)]
    positions = {case.position for case in drawn}
    if not drawn or run.repeats > 1:
        return Correction(run, len(positions))
    answers = _sampled_answers(run)
    labelled = {position for position, answer in answers.items() if answer.is_right is not None}
    # A label that does not count still shows how far reviewers have come.
    with_any_label = _sampled_results(run).filter(job__review__label__isnull=False).values_list("position", flat=True)
    # An error is wrong whatever people say, so it needs no label.
    reached = _reached([case for case in drawn if case.position in answers], set(with_any_label))
    labels = len(reached & labelled)
    corrected = None
    if labels >= FEWEST_LABELS:
        corrected = CorrectedRate(run.items, run.errors, run.passed, [answers[position] for position in reached])
    return Correction(run, len(positions), labels, len(reached) - labels, corrected)


def _sampled_results(run: Run) -> QuerySet[Result]:
    return run.results.filter(position__in=run.sampled_cases.values("position")).exclude(outcome=Outcome.ERROR)


def _sampled_answers(run: Run) -> dict[int, SampledAnswer]:
    """The drawn cases that are no errors, by their positions."""
    results = _sampled_results(run)
    # An erased answer or an unfinished conversation can be labelled, but nobody can tell whether the agent did well.
    is_unfinished = Q(outcome=Outcome.UNGRADED, job__error_kind=ErrorKind.SIMULATOR.value)
    unknown = set(results.filter(Q(job__inputs=ERASED_INPUTS) | is_unfinished).values_list("position", flat=True))
    answers = {}
    for position, outcome, label in results.values_list("position", "outcome", "job__review__label"):
        is_right = None if label is None or position in unknown else label == Label.RIGHT
        answers[position] = SampledAnswer(outcome == Outcome.PASSED, is_right)
    return answers


def _reached(drawn: Sequence[_Drawn], labelled: Collection[int]) -> set[int]:
    """The positions of the cases that reviewers have come to, whether or not they gave them a label.

    A draw is queued in random order, so its beginning is a random sample too. Its labelled cases alone are not, since
    people skip the hard ones.
    """
    draws = [list(cases) for _, cases in groupby(drawn, key=lambda case: case.draw)]
    reached: set[int] = set()
    for cases in draws:
        length = _length_reached(cases, labelled, is_latest=cases is draws[-1])
        reached.update(case.position for case in cases[:length])
    return reached


def _length_reached(cases: Sequence[_Drawn], labelled: Collection[int], *, is_latest: bool) -> int:
    """How many of a draw's first cases count: those up to the last label, among the answers that it queued."""
    queued = [index for index, case in enumerate(cases) if not case.was_queued_before]
    last_labelled = max((index for index in queued if cases[index].position in labelled), default=-1)
    next_waiting = next((index for index in queued if index > last_labelled), None)
    if next_waiting is None:
        return len(cases)
    # If someone drew again, they may have left this draw because its next answer was hard. So that one counts too.
    return last_labelled + 1 if is_latest else next_waiting + 1
