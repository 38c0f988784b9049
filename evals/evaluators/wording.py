"""Checks on free text: its length, whether it is one of several values, and how similar it is to another.

A `Subject` is the part of the answer to check, and a `Sample` is the case with the whole answer. Raising `Unfit` fails
a check even if its `not` setting inverts it: the answer lacks the part to be judged.

`compare` returns whether the check holds before `not` is applied, and the rest of a sentence that starts with "The
answer". A `Comparison` can add the same without its figures, by which similar failures are counted.
"""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal

import regex
from pydantic import Field, StrictBool
from rapidfuzz.distance import Levenshtein

from evals.evaluators.base import (
    NOT_JSON,
    Comparison,
    NoVerdict,
    OutputCheck,
    Sample,
    Subject,
    Threshold,
    Unfit,
    Verdict,
)
from evals.evaluators.equality import EqualityCheck
from evals.evaluators.text import Text
from orchestrator.schemas import Count
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import json_equal, quote, without_case

# Scripts that are written without spaces count a word for each character, or a page of them would be one word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\w[^\s{_UNSPACED}]*")
_SENTENCE_END = regex.compile(r"[.!?][\"')”’]?(?:\s|$)|[。！？।॥؟۔።။។]|\n")
DEFAULT_WORDS = 100
MOST_CHARACTER_PAIRS = 10**10  # limits the product of two texts' lengths, with which the time to compare them grows


class SummaryWithinLimits(OutputCheck):
    """The answer is not empty, and keeps to each limit that is given. With none given, 100 words."""

    type: Literal["summary_within_limits"]
    label = "Summary within limits"
    checks_only_the_shape = True  # it cannot tell a right answer from a wrong one
    max_words: Count | None = None
    max_sentences: Count | None = None
    max_characters: Count | None = None

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        text = subject.text.strip()
        if not text or subject.json is None:  # the answer is JSON's null; text that is not JSON gives NOT_JSON
            raise Unfit(f"{self.subject_name} is empty.")
        has_a_limit = self.max_words or self.max_sentences or self.max_characters
        max_words = self.max_words if has_a_limit else DEFAULT_WORDS
        sentences = [part for part in _SENTENCE_END.split(text) if _WORD.search(part)]
        measures = [
            ("words", max_words, len(_WORD.findall(text))),
            ("sentences", self.max_sentences, len(sentences)),
            ("characters", self.max_characters, len(text)),
        ]
        for unit, limit, count in measures:
            if limit and count > limit:
                return Comparison(False, f"has {count:,} {unit}, more than {limit:,}", f"has too many {unit}")
        return Comparison(True, "is within its limits")


class OneOf(EqualityCheck):
    """The answer is exactly one of several values."""

    type: Literal["one_of"]
    label = "One of"
    values: Annotated[list[Any], Field(min_length=1)] | None = Field(
        None, description="Left empty, the case's expected output, which may be a list."
    )
    ignore_case: StrictBool = False

    @property
    def needs_expected(self) -> bool:
        return self.values is None

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        self.require_unique_keys(subject)
        given = self.values or self.expected(sample)
        listed = jsontext.structure(given) if isinstance(given, str) else given  # a sheet's cell holds it as text
        values = listed if isinstance(listed, list) else [given]
        accepted = values if self.values else [*values, given]
        texts = [value for value in accepted if isinstance(value, str)]
        others = [value for value in accepted if not isinstance(value, str)]
        as_json = subject.text if subject.json is NOT_JSON else subject.json
        holds = self._is_among(subject.text, texts) or self._is_among(as_json, others)
        return holds, f"is {quote(subject.text)}, {'one' if holds else 'not one'} of {quote(values)}"

    def _is_among(self, answer: Any, values: list[Any]) -> bool:
        if not values:
            return False
        if self.ignore_case:
            answer = without_case(answer)
            values = without_case(values)
        if any(json_equal(answer, value) for value in values):
            return True
        # With `not`, another spelling of a forbidden value counts too, such as "9" for 9.
        return self.is_forbidden_in_another_form(answer, *values)


class Similarity(OutputCheck):
    """Scores how few characters would have to change to turn the answer into a text: 1 is equal."""

    type: Literal["similarity"]
    label = "Similar text"
    value: Text | None = Field(None, description="Left empty, the case's expected output.")
    threshold: Threshold = Field(Decimal("0.5"), description="The lowest score that passes. Default 0.5.")

    @property
    def needs_expected(self) -> bool:
        return self.value is None

    def judge(self, sample: Sample) -> Verdict:
        answer, wanted = _comparable_texts(self.subject(sample), self.value or self.expected(sample))
        if answer != wanted and len(answer) * len(wanted) > MOST_CHARACTER_PAIRS:
            raise NoVerdict.grouped_by_reason("The two texts are too long to compare.")
        edits = Levenshtein.distance(answer, wanted)
        longest = max(len(answer), len(wanted), 1)
        score = 1 - Fraction(edits, longest)
        finding = f"{self.subject_name} differs from {quote(wanted)} in {edits:,} of {longest:,} characters."
        return self.conclude(score >= Fraction(self.threshold), finding, score)


def _comparable_texts(subject: Subject, expected: Any) -> tuple[str, str]:
    """The answer and the expected output as texts. If both are JSON, they get the same spacing and order of keys."""
    wanted = Subject(jsontext.as_text(expected))
    if not (subject.is_structured and wanted.is_structured):
        return subject.text, wanted.text
    # The last of a subject's `spellings` is its JSON with standard spacing.
    if json_equal(subject.json, wanted.json):
        return wanted.spellings[-1], wanted.spellings[-1]
    return jsontext.dumps(_in_order_of(wanted.json, subject.json)), wanted.spellings[-1]


def _in_order_of(example: Any, value: Any) -> Any:
    """The value, with its keys in the order of the example's."""
    if isinstance(example, dict) and isinstance(value, dict):
        shared = {key: _in_order_of(part, value[key]) for key, part in example.items() if key in value}
        return shared | {key: part for key, part in value.items() if key not in example}
    if isinstance(example, list) and isinstance(value, list):
        return [*map(_in_order_of, example, value), *value[len(example) :]]
    return value
