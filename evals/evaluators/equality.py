from typing import Any, Literal

from evals.evaluators.base import NOT_JSON, NoVerdict, OutputCheck, Sample, Subject, Unfit
from orchestrator.jsonmatch import first_difference, quote


def compare_json(subject: Subject, expected: Any) -> tuple[bool, str]:
    if subject.json is NOT_JSON:
        raise Unfit(f"The answer is not JSON: {quote(subject.text)}.")
    difference = first_difference(subject.json, expected)
    return difference is None, difference or f"equals {quote(expected)}"


def compare_exactly(subject: Subject, expected: Any) -> tuple[bool, str]:
    if not isinstance(expected, str):
        return compare_json(subject, expected)
    if subject.text == expected:
        return True, f"equals {quote(expected)}"
    hint = " (they differ only in surrounding white space)" if subject.text.strip() == expected.strip() else ""
    return False, f"is {quote(subject.text)}, not {quote(expected)}{hint}"


class EqualsExpected(OutputCheck):
    """The answer is exactly the expected text, untrimmed. Against an expected object, it is the same JSON."""

    type: Literal["equals_expected"]
    label = "Equals expected"

    @property
    def needs_expected(self) -> bool:
        return True

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        expected = self.expected(sample)
        field_against_field = expected is not sample.expected and not self.extract
        return (compare_json if field_against_field else compare_exactly)(subject, expected)


class JsonEqual(OutputCheck):
    """The answer is the same JSON as the expected output, whatever the order of its keys."""

    type: Literal["json_equal"]
    label = "Same JSON as expected"

    @property
    def needs_expected(self) -> bool:
        return True

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        expected = self.expected(sample)
        if (
            expected is sample.expected
            and isinstance(expected, str)
            and (expected := Subject(expected).json) is NOT_JSON
        ):
            raise NoVerdict("The expected output is not JSON.")
        return compare_json(subject, expected)
