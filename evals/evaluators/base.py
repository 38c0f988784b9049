"""The base classes of evaluators.

An evaluator is a small class: its fields are its settings, a sample goes in and a verdict comes out. Evaluators are
also called checks. A "package" is an installed Python package that adds evaluator types of its own.

A `Subject` holds an answer, or a part of one, as text and as parsed JSON. Its `readings` are the forms of that text in
which checks search, such as the raw text and the text with its JSON escapes undone.
"""

import inspect
from collections.abc import Awaitable
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, StrictBool, ValidationError
from pydantic.alias_generators import to_camel

from evals.evaluators.metric_names import MetricName
from evals.evaluators.parts import answer_part
from evals.evaluators.patterns import Pattern, last_match
from evals.evaluators.subject import NOT_JSON, Subject
from evals.evaluators.templating import Filler
from evals.evaluators.verdicts import Cause, NoVerdict, Unfit, Verdict, attempt_verdict, rounded_down, verdict_from
from orchestrator.schemas import ModelName, Name, Number, Schema, as_invalid, bare_type
from orchestrator.text import jsontext, placeholders
from orchestrator.text.jsonmatch import quote
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.trace import Span, Trace

# What a package needs to write an evaluator comes from this one module.
__all__ = [
    "NOT_JSON",
    "Cause",
    "Comparison",
    "Evaluator",
    "JudgeModel",
    "ModelCheck",
    "NoVerdict",
    "Not",
    "OutputCheck",
    "Sample",
    "Subject",
    "Threshold",
    "Unfit",
    "Verdict",
    "attempt_verdict",
]

DEFAULT_MODEL = "judge:default"
ABOUT_MODEL = "As connection:model. Left empty, the default judge."
Not = Annotated[StrictBool, Field(alias="not", title="Not", description="Pass when the comparison does not hold.")]
Threshold = Annotated[Number, Field(le=1)]
# The two settings that say how a verdict is reported, and not how it is reached. Beside each is the key that it has in
# a spec whose type has a setting of its own named `metric` or `trackOnly`.
REPORTING_SETTINGS = {"reported_metric": "setpointMetric", "is_tracked_only": "setpointTrackOnly"}


@dataclass(frozen=True, slots=True)
class Sample:
    """One case and the agent's answer to it."""

    inputs: JSONObject
    expected: Any  # None when the case has no expected output
    answer: Subject
    seconds: float | None = None  # how long the agent took
    trace: Trace = field(default_factory=Trace)
    metadata: JSONObject = field(default_factory=dict)  # the case's; a production run has none

    @property
    def earlier_turns(self) -> list[Span]:
        """The spans of the turns before the last, each with its `input` and `output`."""
        turns = [span for span in self.trace.own if span["kind"] == "turn"]
        return turns[:-1]

    @property
    def goal(self) -> str | None:
        """What the simulated user wanted, if the case has one."""
        simulation = self.trace.own[0].get("simulation") if self.trace.own else None
        return simulation["goal"] if simulation else None

    @property
    def earlier_answers(self) -> list[str]:
        return [turn["output"] for turn in self.earlier_turns]


@dataclass(frozen=True)
class JudgeModel:
    """The model that an evaluator needs, and how to call it."""

    name: str  # connection:model, or DEFAULT_MODEL
    instructions: str
    reply_schema: JSONObject | None = None  # for providers that can enforce one
    reasoning_effort: str | None = None
    provider_settings: JSONObject | None = None

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT_MODEL


class Evaluator(Schema):
    """The contract of every evaluator.

    It declares what it needs with `needs_expected`, `needs_trace` and `model_to_ask`. One that needs no model
    implements `judge`. One that needs a model implements `write_question` and `read_reply`, and Setpoint makes the call
    between them, so that it can estimate the cost and keep to spending caps. Each of the three may be async.
    """

    type: str
    label: ClassVar[str]
    tab: ClassVar[str] = "results"  # the tab of the run page that shows its verdicts
    needs_trace: ClassVar[bool] = False  # if true, Setpoint waits for an HTTP agent's spans
    checks_only_the_shape: ClassVar[bool] = False  # it checks the answer's form, such as its JSON type or its length
    checks_conduct: ClassVar[bool] = False  # it checks how the agent behaved, not whether the answer is right
    time_limit: ClassVar[float] = 20  # seconds for each call of one of its methods in a worker process

    reported_metric: MetricName | None = Field(
        None, alias="metric", title="Metric name", description="Runs report its mean under this name, such as recall@5."
    )
    is_tracked_only: StrictBool = Field(
        False, alias="trackOnly", title="Track only", description="Measure, without deciding whether the case passes."
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Leaves the keys `metric` and `trackOnly` to a type that has such a setting of its own."""
        super().__pydantic_init_subclass__(**options)
        fields = cls.model_fields
        own_keys = {info.alias or to_camel(name) for name, info in fields.items() if name not in REPORTING_SETTINGS}
        for name, other_key in REPORTING_SETTINGS.items():
            if fields[name].alias in own_keys:
                moved = copy(fields[name])
                moved.alias = moved.validation_alias = moved.serialization_alias = other_key
                fields[name] = moved

    @property
    def judging_settings(self) -> JSONObject:
        """All settings that bear on the verdict. Two evaluators for which they are equal are the same check."""
        return self.model_dump(exclude=set(REPORTING_SETTINGS))

    @property
    def replaces_automatic_comparison(self) -> bool:
        return self.judges_content and not self.is_tracked_only

    @property
    def needs_expected(self) -> bool:
        """Whether it can give no verdict without an expected output."""
        return False

    @property
    def reads_expected(self) -> bool:
        """Whether it uses the expected output when there is one."""
        return self.needs_expected

    @property
    def uses_case_metadata(self) -> bool:
        """Whether the case's metadata may bear on the verdict. If so, editing it changes how the case is scored."""
        return not self.is_built_in

    @property
    def reads_duration(self) -> bool:
        """Whether the verdict depends on how long the agent took, which is not known for a cached answer."""
        return False

    @property
    def model_to_ask(self) -> JudgeModel | None:
        """The model that this evaluator asks, or None if it needs none.

        The property is not named `judge_model`, since a package may have a setting of that name.
        """
        return None

    @property
    def judges_content(self) -> bool:
        """Whether this evaluator can tell a right answer from a wrong one.

        If none of a case's evaluators can, the answer is automatically compared with the expected output.
        """
        return not self.checks_conduct and not self.checks_only_the_shape

    @property
    def is_prohibition(self) -> bool:
        """Whether a failure of this check is final, whatever the agent does next, as with a forbidden tool.

        Such a check also counts for a call that ended in an error.
        """
        return False

    @property
    def is_built_in(self) -> bool:
        return self.__class__.__module__.startswith("evals.evaluators.")

    @property
    def needs_own_process(self) -> bool:
        """True for code that may hang or crash. Only a process can be ended from outside when its time is up."""
        return not self.is_built_in or _is_async(self.__class__)

    def judge(self, sample: Sample) -> Verdict | Awaitable[Verdict]:
        raise NotImplementedError

    def write_question(self, sample: Sample) -> str | Awaitable[str]:
        """The user message for the judge model."""
        raise NotImplementedError

    def read_reply(self, reply: str, question: str) -> Verdict | Awaitable[Verdict]:
        """The verdict in the model's reply.

        Raises NoVerdict if it is unclear, and the model is then asked once more.
        """
        raise NotImplementedError

    def judge_unfinished(self, sample: Sample) -> Verdict | None:
        """The verdict on what the agent did before its call ended in an error. Only prohibitions are asked."""
        return None

    def verdict(self, sample: Sample) -> Verdict:
        """Calls `judge`, and turns any exception into a verdict."""
        return verdict_from(lambda: self.filled_in(sample.inputs).judge(sample))

    def check_before_saving(self) -> None:
        """Raises ValueError for settings that would be ignored. It is not called for specs that are already stored."""
        for template in self._templates.values():
            placeholders.check_template(template)

    def filled_in(self, inputs: JSONObject) -> Self:
        """This evaluator with the case's inputs in place of its placeholders."""
        if not self._templates:
            return self
        filler = Filler(inputs)
        spec = self.as_json()
        for name, template in self._templates.items():
            info = self.__class__.model_fields[name]
            spec[info.alias or name] = filler.setting(name, bare_type(info.annotation), template)
        try:
            return self.model_validate(spec)
        except ValidationError as error:
            problem = "With this case's inputs, the check is not valid."
            raise NoVerdict(f"{problem} {as_invalid(error).message}", group=problem) from None

    @cached_property
    def _templates(self) -> JSONObject:
        """The settings that may hold {{ placeholders }}, by name. A package's evaluator has none filled in."""
        if not self.is_built_in:
            return {}
        settings = self.model_dump(exclude_unset=True)
        return {name: value for name, value in settings.items() if placeholders.has_braces(value)}


@cache
def _is_async(evaluator_class: type[Evaluator]) -> bool:
    return any(
        inspect.iscoroutinefunction(step)
        for step in (evaluator_class.judge, evaluator_class.write_question, evaluator_class.read_reply)
    )


class ModelCheck(Evaluator):
    """A base for evaluators that ask a model. It gives them the setting `model`."""

    instructions: ClassVar[str] = ""  # the system message
    reply_schema: ClassVar[JSONObject | None] = None
    model: ModelName | None = Field(None, description=ABOUT_MODEL)

    @property
    def model_to_ask(self) -> JudgeModel:
        return JudgeModel(self.model or DEFAULT_MODEL, self.instructions, self.reply_schema)


class Comparison(NamedTuple):
    """What `OutputCheck.compare` found. Both texts continue a sentence that starts with "The answer"."""

    holds: bool
    finding: str  # such as: has "CFO" at approver, not "Manager"
    group: str | None = None  # if it does not hold, what similar failures share, such as: has a wrong approver


class OutputCheck(Evaluator):
    """A base for checks of the answer's text. It gives them the settings `field`, `extract` and `not`."""

    field: Name | None = Field(None, description="Judge only this part of a JSON answer, such as lines.0.amount.")
    extract: Pattern | None = Field(
        None, description="A regular expression. The first group of its last match is judged."
    )
    negate: Not = False

    @property
    def judges_content(self) -> bool:
        return super().judges_content and not self.negate

    def compare(self, subject: Subject, sample: Sample) -> Comparison | tuple[bool, str]:
        raise NotImplementedError

    def judge(self, sample: Sample) -> Verdict:
        comparison = Comparison(*self.compare(self.subject(sample), sample))
        name = self.subject_name
        group = f"{name} {comparison.group}." if comparison.group and not comparison.holds else None
        return self.conclude(comparison.holds, f"{name} {comparison.finding}.", group=group)

    def conclude(self, holds: bool, reason: str, score: Fraction | None = None, *, group: str | None = None) -> Verdict:
        """The verdict for a comparison, with `not` applied. The score is rounded down to nine decimal places."""
        holds = bool(holds)  # a package may give the result of a search, and None would differ from False below
        if self.negate and holds:
            reason += " It must not be so."
        if self.negate and score is not None:
            score = 1 - score
        kept_score = None if score is None else rounded_down(score)
        if holds != self.negate:
            return Verdict("passed", reason, kept_score)
        if group is None and not self.model_to_ask:
            label = f"Not: {self.label}" if self.negate else self.label
            group = f"{self.subject_name} fails the check “{label}”."
        return Verdict("failed", reason, kept_score, group=group)

    @property
    def subject_name(self) -> str:
        if self.extract:
            return "The extracted text"
        if self.field:
            return f"The field {self.field}"
        return "The answer"

    def subject(self, sample: Sample) -> Subject:
        """The part of the answer that `field` and `extract` select."""
        subject = sample.answer
        if self.negate and not subject.text.strip():
            raise Unfit("The answer is empty.")  # or an agent that says nothing would pass every check with `not`
        if self.field:
            self.require_unique_keys(subject)
            subject = Subject.of_value(answer_part(subject, self.field))
        if self.extract:
            extracted = last_match(self.extract, subject.readings)
            if extracted is None:
                raise Unfit(f"Nothing in the answer matches {quote(self.extract)}.")
            subject = Subject(extracted)
        return subject

    def searched(self, subject: Subject) -> list[str]:
        """The forms of the text to search. With `not`, they include the text with HTML and URL escapes undone."""
        return subject.all_readings if self.negate else subject.readings

    def require_readable(self, subject: Subject) -> None:
        """With `not`, raises Unfit for broken JSON, since it may hold just what is forbidden."""
        if self.negate and subject.is_broken_json:
            problem = f"{self.subject_name} starts like JSON, but cannot be read as JSON."
            raise Unfit(problem, quoted=quote(subject.text))
        self.require_unique_keys(subject)

    def require_unique_keys(self, subject: Subject) -> None:
        """With `not`, raises Unfit for JSON that states a key twice, since the unread value may be forbidden."""
        if self.negate and subject.repeats_a_key:
            raise Unfit("The answer's JSON states a key twice.")

    def expected(self, sample: Sample) -> Any:
        """The expected output. If this check has a `field` and the expected output has it too, only that field."""
        if sample.expected is None:
            raise NoVerdict.grouped_by_reason("The case has no expected output.")
        whole = jsontext.structure(sample.expected) if isinstance(sample.expected, str) else sample.expected
        if not self.field or not isinstance(whole, dict | list):
            return sample.expected
        if jsontext.has(whole, self.field):
            return jsontext.follow(whole, self.field)
        if isinstance(whole, dict) and not isinstance(answer_part(sample.answer, self.field), dict):
            raise NoVerdict.grouped_by_reason(f"The expected output has no field {self.field}.")
        return sample.expected  # it is the value that the field should have
