"""Grades one answer: the quick checks at once, then those that need a judge model or a worker process.

A `Question` is the text for a judge model, ready to be sent. An `UnwrittenQuestion` is one that an evaluator from an
installed package must first write, in a worker process. A verdict's outcome is "passed", "failed", or "none" if the
evaluator could not judge.
"""

import logging
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TypeVar
from uuid import UUID

from evals.evaluators.base import Cause, Evaluator, Sample, Verdict, attempt_verdict
from evals.evaluators.fields.check import JsonFields
from evals.evaluators.python.check import PythonCheck
from evals.evaluators.python.quick import quick_verdict
from evals.evaluators.scorer import Scorer
from evals.evaluators.scoring.outcomes import Grade, grade, line_up
from evals.evaluators.steps import Judge
from evals.evaluators.verdicts import StoredVerdict, crashed
from evals.judges.questions import JudgeModels, Question, UnwrittenQuestion, begin_question
from evals.judges.workers import run_step
from orchestrator.calls.cache.caching import Caching

__all__ = ["Grading", "JudgeModels", "Question"]

log = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass(frozen=True)
class WorkerCheck:
    """A check that has yet to run in a worker process, since its code may hang or crash."""

    evaluator: Evaluator
    sample: Sample
    workspace_id: UUID

    async def run(self) -> Verdict:
        # `Judge` is the message that asks a worker process for the evaluator's verdict. It calls no model.
        verdict = await run_step(self.evaluator, Judge(self.sample), self.workspace_id)
        assert isinstance(verdict, Verdict)
        return verdict


# How far one evaluator has got: it has its verdict, or this is the work that is left.
Progress = Verdict | WorkerCheck | UnwrittenQuestion | Question


class Grading:
    """The grading of one answer. Making one runs the quick checks, and `complete` runs the rest."""

    def __init__(
        self,
        evaluators: Sequence[Evaluator],
        sample: Sample,
        judge_models: JudgeModels,
        earlier: Sequence[StoredVerdict | None] | None = None,
    ) -> None:
        """Runs the quick checks.

        `judge_models` finds the model that an evaluator wants to ask. `earlier` are stored verdicts on this answer;
        passes and failures among them are kept.
        """
        self.costs: list[Decimal | None] = []  # of the judge models that were asked here
        self.savings: list[Decimal | None] = []  # what each verdict that the cache gave here would have cost
        self._evaluators = evaluators
        self._progress: list[Progress] = []  # one for each evaluator
        for evaluator, stored in zip(evaluators, line_up(evaluators, earlier or ()), strict=True):
            if stored and isinstance(evaluator, Scorer):  # it cannot be asked again, even if it gave no verdict
                self._progress.append(evaluator.restored(stored["outcome"], stored["reason"], stored["score"]))
            elif stored and stored["outcome"] != "none":
                self._progress.append(_restore(evaluator, sample, stored))
            else:
                self._progress.append(_begin(evaluator, sample, judge_models))

    @property
    def is_complete(self) -> bool:
        return all(isinstance(progress, Verdict) for progress in self._progress)

    @property
    def questions(self) -> list[Question]:
        """The questions that judge models have yet to be asked. If some are unwritten, call `write_questions` first."""
        assert not self.has_unwritten_questions
        return [progress for progress in self._progress if isinstance(progress, Question)]

    def try_python_checks(self) -> None:
        """Runs the Python checks that end at once, in this thread. The others are left to `complete`."""
        for index, progress in enumerate(self._progress):
            if isinstance(progress, WorkerCheck) and type(progress.evaluator) is PythonCheck:
                self._progress[index] = quick_verdict(progress.evaluator, progress.sample) or progress

    def skip_judges(self, reason: str) -> None:
        for index, progress in enumerate(self._progress):
            if isinstance(progress, Question | UnwrittenQuestion):
                self._progress[index] = Verdict("none", reason, cause=Cause.JUDGE)

    async def complete(self, caching: Caching | None = None) -> None:
        """Asks the judge models and runs the checks in workers. It raises nothing but cancellation."""
        await self.write_questions()
        for index, progress in enumerate(self._progress):
            if isinstance(progress, WorkerCheck):
                self._progress[index] = await _or_crashed(progress.run())
            elif isinstance(progress, Question):
                verdict = await _or_crashed(progress.ask(caching))
                self._progress[index] = verdict
                # `verdict.judge` is the record of the calls to the model.
                self.costs.append(verdict.judge["cost"] if verdict.judge else None)
                if verdict.judge and verdict.judge.get("cached"):
                    self.savings.append(verdict.judge["savedCost"])

    def grade(self) -> Grade:
        verdicts = [progress for progress in self._progress if isinstance(progress, Verdict)]
        return grade(list(zip(self._evaluators, verdicts, strict=True)))

    @property
    def has_unwritten_questions(self) -> bool:
        return any(isinstance(progress, UnwrittenQuestion) for progress in self._progress)

    async def write_questions(self) -> None:
        """Has evaluators from installed packages write their questions, in worker processes."""
        for index, progress in enumerate(self._progress):
            if isinstance(progress, UnwrittenQuestion):
                self._progress[index] = await _or_crashed(progress.write())


def _begin(evaluator: Evaluator, sample: Sample, judge_models: JudgeModels) -> Progress:
    if evaluator.model_to_ask:
        # `attempt_verdict` turns an exception into a verdict.
        return attempt_verdict(lambda: begin_question(evaluator, sample, judge_models))
    if evaluator.needs_own_process:
        return WorkerCheck(evaluator, sample, judge_models.workspace_id)
    return evaluator.verdict(sample)


def _restore(evaluator: Evaluator, sample: Sample, stored: StoredVerdict) -> Verdict:
    """Rebuilds a verdict from its stored form.

    Its group, the sentence under which similar failures are counted, is not stored, and nor are the scores of single
    fields. A quick check is run again to get them, and the others get their default group.
    """
    restored = Verdict(stored["outcome"], stored["reason"], stored["score"], stored.get("judge"))
    is_quick = not evaluator.needs_own_process and not evaluator.model_to_ask
    if is_quick and (stored["outcome"] == "failed" or isinstance(evaluator, JsonFields)):
        again = evaluator.verdict(sample)
        return replace(restored, group=again.group, fields=again.fields)
    return restored


async def _or_crashed(step: Awaitable[Result]) -> Result | Verdict:
    try:
        return await step
    except Exception as error:
        log.exception("A check went wrong.")
        return crashed(error)
