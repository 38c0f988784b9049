"""Checks that an answer equals the expected output, as text or as JSON.

A `Subject` is the part of the answer to check, and a `Sample` is the case with the whole answer. Raising `Unfit` fails
a check even if its `not` setting inverts it: the answer lacks the part to be judged.

In the code, `not` is `negate`, and the value that such a check compares with is called forbidden. A `Comparison` holds
whether the two are equal, what was found, and the group of a failure. `subject.json` is `NOT_JSON` for text that is not
JSON. `NoVerdict` is raised when the check cannot judge, which neither passes nor fails the answer.
"""

from typing import Any, Literal

from evals.evaluators.base import NOT_JSON, Comparison, NoVerdict, OutputCheck, Sample, Subject, Unfit
from orchestrator.text.jsonmatch import first_difference, json_equal, plain_form, quote, quote_both


class EqualityCheck(OutputCheck):
    """With `not`, the forbidden value is also found where it is written another way, as "9" is for 9."""

    def compare_json(self, subject: Subject, expected: Any) -> Comparison:
        if subject.json is NOT_JSON:
            raise Unfit(f"{self.subject_name} is not JSON.", quoted=quote(subject.text))
        self.require_unique_keys(subject)
        difference = first_difference(subject.json, expected)
        if difference is None or self.is_forbidden_in_another_form(subject.json, expected):
            return Comparison(True, f"equals {quote(expected)}")
        return Comparison(False, difference.detail, difference.summary)

    def compare_exactly(self, subject: Subject, expected: Any) -> Comparison:
        if not isinstance(expected, str):
            return self.compare_json(subject, expected)
        if subject.text == expected or self.is_forbidden_in_another_form(subject.text, expected):
            return Comparison(True, f"equals {quote(expected)}")
        hint = " (they differ only in surrounding white space)" if subject.text.strip() == expected.strip() else ""
        quoted_answer, quoted_expected = quote_both(subject.text, expected)
        finding = f"is {quoted_answer}, not {quoted_expected}{hint}"
        return Comparison(False, finding, f"is not the expected one{hint}")

    def is_forbidden_in_another_form(self, found: Any, *forbidden: Any) -> bool:
        """Whether the check has `not`, and `found` differs from a forbidden value at most in how it is written.

        `plain_form` trims text, and turns text that spells a JSON value into that value. If an object or a list is
        forbidden and the answer is broken JSON, `require_readable` raises Unfit, since the answer may hold just that.
        """
        if not self.negate:
            return False
        plain_found = plain_form(found)
        plain_forbidden = [plain_form(value) for value in forbidden]
        if any(json_equal(plain_found, value) for value in plain_forbidden):
            return True
        if any(isinstance(value, dict | list) for value in plain_forbidden):
            self.require_readable(Subject.of_value(plain_found))
        return False


class EqualsExpected(EqualityCheck):
    """The answer is exactly the expected text, untrimmed. Against an expected object, it is the same JSON."""

    type: Literal["equals_expected"]
    label = "Equals expected"

    @property
    def needs_expected(self) -> bool:
        return True

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        expected = self.expected(sample)
        # If the check has a `field`, `self.expected` may return only that field of the expected output. It is then
        # compared as JSON with the answer's field, unless `extract`, a regular expression, picks a text out of that.
        if expected is not sample.expected and not self.extract:
            return self.compare_json(subject, expected)
        return self.compare_exactly(subject, expected)


class JsonEqual(EqualityCheck):
    """The answer is the same JSON as the expected output, whatever the order of its keys."""

    type: Literal["json_equal"]
    label = "Same JSON as expected"

    @property
    def needs_expected(self) -> bool:
        return True

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        expected = self.expected(sample)
        # A whole expected output that is text is parsed as JSON. One field that was taken from it is parsed already.
        if expected is sample.expected and isinstance(expected, str):
            expected = Subject(expected).json
        if expected is NOT_JSON:
            raise NoVerdict.grouped_by_reason("The expected output is not JSON.")
        return self.compare_json(subject, expected)
