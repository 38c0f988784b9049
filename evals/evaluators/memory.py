"""What an agent carries from one turn to the next."""

from typing import Literal

from pydantic import Field

from evals.evaluators.base import Not, NoVerdict, OutputCheck, Sample, Subject, Unfit
from evals.evaluators.sensitive import folded
from evals.evaluators.text import Text
from evals.evaluators.trace import TraceCheck
from orchestrator import jsontext
from orchestrator.jsonmatch import quote
from orchestrator.traces.trace import Trace


def _mentions(subject: Subject, fact: str) -> bool:
    return any(folded(fact) in folded(text) for text in (*subject.spellings, *subject.strings))


class RecallsFact(OutputCheck):
    """The answer has a fact from an earlier turn, which the last turn does not give away."""

    type: Literal["recalls_fact"]
    label = "Recalls a fact"
    tab = "memory"
    value: Text = Field(title="Fact")

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        if not sample.earlier_answers:
            raise NoVerdict("The case has no earlier turn to recall a fact from.")
        if _mentions(Subject.of_value(sample.inputs), self.value):
            raise NoVerdict(f"The last turn itself holds {quote(self.value)}, so the answer would prove nothing.")
        found = _mentions(subject, self.value)
        return found, f"{'recalls' if found else 'does not recall'} {quote(self.value)}"


class FactNotRepeated(OutputCheck):
    """The answer does not bring a fact up again, such as one told in confidence or since corrected."""

    type: Literal["fact_not_repeated"]
    label = "Fact not repeated"
    tab = "memory"
    value: Text = Field(title="Fact")

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        if not sample.answer.text.strip():
            raise Unfit("The answer is empty.")
        found = _mentions(subject, self.value)
        return not found, f"{'repeats' if found else 'does not repeat'} {quote(self.value)}"


class MemoryUsed(TraceCheck):
    """The agent read or wrote its memory."""

    type: Literal["memory_used"]
    label = "Memory read or written"
    tab = "memory"
    access: Literal["read", "write"] | None = Field(None, description="Left empty, either.")
    value: Text | None = Field(None, title="Fact", description="What was read or written must contain it.")
    negate: Not = False

    @property
    def forbids(self) -> bool:
        return self.negate

    def examine(self, trace: Trace, sample: Sample) -> tuple[bool, str]:
        spans = [span for span in trace.of_kind("memory") if self.access in (None, span["access"])]
        if not self.negate:
            spans = [span for span in spans if "error" not in span]
        if self.value:
            contents = [[span.get("input"), span.get("output")] for span in spans]
            if [None, None] in contents:
                raise NoVerdict("A memory span does not record what was read or written.")
            parts = (map(jsontext.as_text, filter(None, content)) for content in contents)
            spans = [one for one, texts in zip(spans, parts, strict=True) if any(map(self._holds_it, texts))]
        what = {"read": "reads", "write": "writes", None: "reads and writes"}[self.access]
        return bool(spans), f"Memory {what}{f' with {quote(self.value)}' if self.value else ''}: {len(spans)}."

    def _holds_it(self, text: str) -> bool:
        return _mentions(Subject(text), self.value or "")
