from typing import Annotated, Literal

from pydantic import Field, StrictBool, StringConstraints

from evals.evaluators.base import NoVerdict, OutputCheck, Sample, Subject, Unfit
from evals.evaluators.patterns import Pattern, matches
from orchestrator import jsontext
from orchestrator.jsonmatch import is_subset, json_equal, quote

Text = Annotated[str, StringConstraints(min_length=1)]


class Contains(OutputCheck):
    """The answer contains a text. Against an expected object, it has all of that object's fields and values."""

    type: Literal["contains"]
    label = "Contains"
    value: Text | None = Field(None, description="Left empty, the case's expected output.")
    ignore_case: StrictBool = False
    in_json: Literal["text", "keys"] | None = Field(
        None,
        title="In JSON, look at",
        description="With keys, the value must be a key of the object or an element of the list.",
    )

    @property
    def needs_expected(self) -> bool:
        return self.value is None

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        wanted = self.value or self.expected(sample)
        if self.in_json == "keys" and isinstance(subject.json, dict | list):
            found = wanted in list(subject.json)
        elif (
            self.field
            and not self.extract
            and not any(isinstance(one, str | dict | list) for one in (wanted, subject.json))
        ):
            found = json_equal(subject.json, wanted)  # 148 does not contain the number 48
        elif isinstance(wanted, dict | list):
            if not subject.is_structured:
                raise Unfit(f"{self.subject_name} is not a JSON object or array: {quote(subject.text)}.")
            found = is_subset(wanted, subject.json)
        else:
            fold = str.casefold if self.ignore_case else str
            found = any(fold(jsontext.as_text(wanted)) in fold(text) for text in subject.spellings)
        return found, f"{'contains' if found else 'does not contain'} {quote(wanted)}"


class Regex(OutputCheck):
    """A regular expression matches somewhere in the answer."""

    type: Literal["regex"]
    label = "Matches a pattern"
    pattern: Pattern | None = Field(None, description="Left empty, the case's expected output.")

    @property
    def needs_expected(self) -> bool:
        return self.pattern is None

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        pattern = self.pattern or self.expected(sample)
        if isinstance(pattern, dict | list):
            raise NoVerdict("The expected output is not text, so it cannot be a pattern.")
        found = matches(jsontext.as_text(pattern), subject.spellings)
        return found, f"{'matches' if found else 'does not match'} {quote(pattern)}"
