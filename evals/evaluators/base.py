"""An evaluator is a small class: its fields are its settings, a sample goes in and a verdict comes out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import Field, StrictBool

from evals.evaluators.patterns import Pattern, PatternTrouble, last_match
from orchestrator import jsontext
from orchestrator.jsonmatch import quote
from orchestrator.schemas import Name, Number, Schema
from orchestrator.traces.trace import Trace

NOT_JSON = object()
NO_EXPECTED = "The case has no expected output."
Outcome = TypeVar("Outcome")
Not = Annotated[StrictBool, Field(alias="not", title="Not", description="Pass when the comparison does not hold.")]
Threshold = Annotated[Number, Field(le=1)]


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Literal["passed", "failed", "none"]
    reason: str
    score: Decimal | None = None
    judge: dict[str, Any] | None = None  # the model, prompt, replies and cost behind a judge's verdict

    def __post_init__(self) -> None:
        if self.outcome not in ("passed", "failed", "none") or not isinstance(self.reason, str):
            raise ValueError("A verdict is passed, failed or none, with a reason")
        if self.score is not None and not (isinstance(self.score, Decimal | int) and 0 <= self.score <= 1):
            raise ValueError("A score is a Decimal from 0 to 1")


class NoVerdict(Exception):
    """The evaluator could not judge. `not` never turns this into a pass."""


class Unfit(Exception):
    """The answer lacks the part to be judged. It fails, with or without `not`."""


class Subject:
    """The answer, or the part of it that is judged."""

    def __init__(self, text: str) -> None:
        self.text = text

    @classmethod
    def of_value(cls, value: Any) -> "Subject":
        subject = cls(jsontext.as_text(value))
        subject.json = value
        return subject

    @cached_property
    def json(self) -> Any:
        try:
            return jsontext.loads(self.text)
        except ValueError:
            return NOT_JSON

    @property
    def is_structured(self) -> bool:
        return isinstance(self.json, dict | list)

    @cached_property
    def spellings(self) -> list[str]:
        """The raw text and, for JSON, its standard rendering: a check must not depend on how a model spaces it."""
        return list(dict.fromkeys([self.text, jsontext.dumps(self.json)])) if self.is_structured else [self.text]

    @property
    def strings(self) -> list[str]:
        """The texts inside a JSON answer, as they read once their escapes are undone."""
        return list(jsontext.strings_in(self.json))


@dataclass(frozen=True, slots=True)
class Sample:
    inputs: dict[str, Any]
    expected: Any  # None when the case has no expected output
    answer: Subject
    seconds: float | None = None
    trace: Trace = field(default_factory=Trace)

    @property
    def earlier_turns(self) -> list[dict[str, Any]]:
        """Their spans, each with its `input` and `output`."""
        return [span for span in self.trace.own if span["kind"] == "turn"][:-1]

    @property
    def earlier_answers(self) -> list[str]:
        return [turn["output"] for turn in self.earlier_turns]


class Evaluator(Schema):
    type: str
    label: ClassVar[str]
    tab: ClassVar[str] = "results"
    needs_trace: ClassVar[bool] = False  # an HTTP agent's spans are then waited for

    @property
    def needs_expected(self) -> bool:
        return False

    def judge(self, sample: Sample) -> Verdict:
        raise NotImplementedError

    def breach(self, sample: Sample) -> Verdict | None:
        """For a call that broke off: a failed verdict if what it did until then already breaks this check."""
        return None

    def verdict(self, sample: Sample) -> Verdict:
        verdict: object = attempt_verdict(lambda: self.judge(sample))
        return verdict if isinstance(verdict, Verdict) else Verdict("none", "The check returned no verdict.")


def attempt_verdict(step: Callable[[], Outcome]) -> Outcome | Verdict:
    try:
        return step()
    except Unfit as unfit:
        return Verdict("failed", str(unfit))
    except (NoVerdict, PatternTrouble) as trouble:
        return Verdict("none", str(trouble))
    except Exception as error:  # a fault in one check must not cost the run its other results
        return Verdict("none", f"The check itself failed: {error!r}")


class OutputCheck(Evaluator):
    field: Name | None = Field(None, description="Judge only this part of a JSON answer, such as lines.0.amount.")
    extract: Pattern | None = Field(
        None, description="A regular expression. The first group of its last match is judged."
    )
    negate: Not = False

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        """Whether the comparison holds, and what was found, as the rest of a sentence that starts "The answer"."""
        raise NotImplementedError

    def judge(self, sample: Sample) -> Verdict:
        holds, finding = self.compare(self.subject(sample), sample)
        return self.conclude(holds, f"{self.subject_name} {finding}.")

    def conclude(self, holds: bool, reason: str, score: Fraction | None = None) -> Verdict:
        if self.negate:
            reason += " It must not be so." if holds else ""
            score = None if score is None else 1 - score
        rounded_down = None if score is None else Decimal(math.floor(score * 10**9)) / 10**9
        return Verdict("passed" if holds != self.negate else "failed", reason, rounded_down)

    @property
    def subject_name(self) -> str:
        return "The extracted text" if self.extract else f"The field {self.field}" if self.field else "The answer"

    def subject(self, sample: Sample) -> Subject:
        subject = sample.answer
        if self.negate and not subject.text.strip():
            raise Unfit("The answer is empty.")  # or an agent that says nothing would pass every "must not"
        if self.field:
            subject = Subject.of_value(_field(subject, self.field))
        if self.extract:
            found = last_match(self.extract, subject.spellings)
            if found is None:
                raise Unfit(f"Nothing in the answer matches {quote(self.extract)}.")
            subject = Subject(found)
        return subject

    def expected(self, sample: Sample) -> Any:
        """The expected output or, if this check has a `field` and it is JSON with fields, its value there."""
        if sample.expected is None:
            raise NoVerdict(NO_EXPECTED)
        whole = jsontext.structure(sample.expected) if isinstance(sample.expected, str) else sample.expected
        if not self.field or not isinstance(whole, dict | list):
            return sample.expected
        if jsontext.has(whole, self.field):
            return jsontext.follow(whole, self.field)
        if isinstance(whole, dict) and not isinstance(_field(sample.answer, self.field), dict):
            raise NoVerdict(f"The expected output has no field {self.field}.")
        return sample.expected  # it is the field's own value


def _field(answer: Subject, path: str) -> Any:
    if not answer.is_structured:
        raise Unfit(f"The answer is not a JSON object or array, so it has no field {path}.")
    try:
        return jsontext.follow(answer.json, path)
    except LookupError:
        raise Unfit(f"The answer has no field {path}.") from None
