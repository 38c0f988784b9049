"""What an evaluator concludes, and the ways in which it may fail to conclude anything.

The outcome "none" means that there is no verdict. `not` is the setting that inverts a check, so that it passes when its
comparison does not hold.
"""

import asyncio
import math
import numbers
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from typing import Literal, NotRequired, TypedDict, TypeVar

from evals.evaluators.patterns import UnusablePattern
from evals.evaluators.templating import UnusableInput
from orchestrator.text.jsonmatch import TooManyComparisons
from orchestrator.text.placeholders import FilledTooLong

Result = TypeVar("Result")
Outcome = Literal["passed", "failed", "none"]


class Cause(StrEnum):
    """Why there is no verdict."""

    CANNOT_JUDGE = "cannot_judge"  # the case, the settings or the evidence do not allow one
    JUDGE = "judge"  # the judge model is not set, did not answer, or gave no readable verdict
    SPANS = "spans"  # the agent's spans may still arrive
    TIME_LIMIT = "time_limit"
    CRASH = "crash"
    NOT_INSTALLED = "not_installed"


class JudgeRecord(TypedDict):
    """What a judge model was asked, what it replied, and what that cost."""

    model: str
    instructions: str
    prompt: str
    replies: list[str]
    inputTokens: int
    outputTokens: int
    cost: Decimal | None
    cached: NotRequired[bool]  # the reply came from the cache
    savedCost: NotRequired[Decimal | None]  # what it would have cost
    notices: NotRequired[list[str]]  # about settings that the model did not take


class StoredVerdict(TypedDict):
    """A verdict as the database and the API have it."""

    type: str
    outcome: Outcome
    score: Decimal | None
    reason: str
    cause: NotRequired[str]
    metric: NotRequired[str]
    trackOnly: NotRequired[bool]  # the verdict has no say in the case's outcome
    judge: NotRequired[JudgeRecord]


@dataclass(frozen=True, slots=True)
class FieldScores:
    """How an answer did on each field of its expected output. A run adds these up, and stores them with no result."""

    by_name: Mapping[str, Fraction]
    invents_nothing: bool


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str
    score: Decimal | None = None  # any kind of number is taken, and kept as a Decimal
    judge: JudgeRecord | None = None
    cause: Cause | None = None  # only for the outcome "none"
    # What went wrong, in words that similar failures share. The run page counts cases by it.
    group: str | None = None
    fields: FieldScores | None = None  # only from `json_fields`

    def __post_init__(self) -> None:
        if self.outcome not in ("passed", "failed", "none") or not isinstance(self.reason, str):
            raise ValueError("A verdict is passed, failed or none, with a reason")
        if self.cause is not None and self.cause not in list(Cause):
            raise ValueError(f"A verdict's cause is one of {', '.join(Cause)}")
        if self.group is not None and not isinstance(self.group, str):
            raise ValueError("A verdict's group is text")
        if self.score is not None:
            object.__setattr__(self, "score", _as_score(self.score))


def _as_score(number: object) -> Decimal:
    if isinstance(number, numbers.Real):
        number = Decimal(repr(float(number))).normalize()  # the digits as written: 0.7, not 0.69999…
    if not (isinstance(number, Decimal) and number.is_finite() and 0 <= number <= 1):
        raise ValueError("A score is a number from 0 to 1")
    return number


def rounded_down(score: Fraction) -> Decimal:
    """The score with at most nine decimal places."""
    return Decimal(math.floor(score * 10**9)) / 10**9


def scored_verdict(
    passes: bool, reason: str, score: Fraction, *, group: str | None, fields: FieldScores | None = None
) -> Verdict:
    """A verdict with an exact score, rounded down. `group` is used only if it fails."""
    if passes:
        return Verdict("passed", reason, rounded_down(score), fields=fields)
    return Verdict("failed", reason, rounded_down(score), group=group, fields=fields)


class NoVerdict(Exception):
    """The evaluator could not judge. `not` never turns this into a pass."""

    def __init__(
        self, reason: str = "The check could not judge.", cause: Cause = Cause.CANNOT_JUDGE, *, group: str | None = None
    ) -> None:
        super().__init__(reason)
        self.cause = cause
        self.group = group

    @classmethod
    def grouped_by_reason(cls, reason: str, cause: Cause = Cause.CANNOT_JUDGE) -> "NoVerdict":
        """An error whose reason is also its group.

        Use it for a reason that quotes nothing from the case or the answer.
        """
        return cls(reason, cause, group=reason)

    def as_verdict(self) -> Verdict:
        return Verdict("none", str(self), cause=self.cause, group=self.group)


class Unfit(Exception):
    """The answer lacks the part to be judged. The check fails, with or without `not`.

    Similar failures are counted together by `problem`, so text from the answer belongs in `quoted`.
    """

    def __init__(self, problem: str = "The answer cannot be judged.", *, quoted: str | None = None) -> None:
        super().__init__(problem if quoted is None else f"{problem.removesuffix('.')}: {quoted}.")
        self.group = str(problem)


def attempt_verdict(step: Callable[[], Result]) -> Result | Verdict:
    """The step's result, or the verdict that its exception stands for."""
    try:
        return step()
    except Unfit as unfit:
        return Verdict("failed", str(unfit), group=unfit.group)
    except NoVerdict as no_verdict:
        return no_verdict.as_verdict()
    except UnusableInput as error:  # a placeholder in the settings names a missing or unsuitable input
        return NoVerdict.grouped_by_reason(str(error)).as_verdict()
    except (TooManyComparisons, FilledTooLong) as error:
        return NoVerdict.grouped_by_reason(str(error)).as_verdict()
    except UnusablePattern as error:
        return NoVerdict(str(error), group="A pattern is not valid, or is too slow.").as_verdict()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # also `sys.exit`: a fault in one check must not cost a run its other results
        return crashed(error)


def verdict_from(step: Callable[[], object]) -> Verdict:
    """Like `attempt_verdict`, for a step that must return a verdict and may be async."""
    verdict = attempt_verdict(lambda: awaited(step()))
    if isinstance(verdict, Verdict):
        return verdict
    return Verdict("none", "The check returned no verdict.", cause=Cause.CRASH)


def awaited(result: object) -> object:
    """Runs a coroutine to its end. Async checks run in a worker process, which has no event loop of its own."""
    return asyncio.run(result) if isinstance(result, Coroutine) else result


def crashed(error: BaseException) -> Verdict:
    return Verdict("none", f"The check itself failed: {error!r}"[:1000], cause=Cause.CRASH)


def is_worth_retrying(stored: StoredVerdict) -> bool:
    """Whether a stored verdict is missing for a reason that may be temporary."""
    return stored["outcome"] == "none" and stored.get("cause") != Cause.CANNOT_JUDGE
