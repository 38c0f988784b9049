"""Checks on free text."""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal

import regex
from pydantic import Field, StrictBool
from rapidfuzz.distance import Levenshtein

from evals.evaluators.base import NoVerdict, OutputCheck, Sample, Subject, Threshold, Unfit, Verdict
from evals.evaluators.text import Text
from orchestrator import jsontext
from orchestrator.jsonmatch import json_equal, quote
from orchestrator.schemas import Count

# Scripts that are written without spaces count a word for each character, or a page of them would be one word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\w[^\s{_UNSPACED}]*")
_SENTENCE_END = regex.compile(r"[.!?][\"')”’]?(?:\s|$)|[。！？]|\n")
DEFAULT_WORDS = 100
MOST_CHARACTER_PAIRS = 10**10


class SummaryWithinLimits(OutputCheck):
    """The answer is not empty, and keeps to each limit that is given. With none given, 100 words."""

    type: Literal["summary_within_limits"]
    label = "Summary within limits"
    max_words: Count | None = None
    max_sentences: Count | None = None
    max_characters: Count | None = None

    def compare(self, subject: Subject, sample: Sample) -> tuple[bool, str]:
        text = subject.text.strip()
        if not text or subject.json is None:
            raise Unfit(f"{self.subject_name} is empty.")
        words = self.max_words or (None if self.max_sentences or self.max_characters else DEFAULT_WORDS)
        measures = [
            ("words", words, len(_WORD.findall(text))),
            ("sentences", self.max_sentences, sum(bool(_WORD.search(part)) for part in _SENTENCE_END.split(text))),
            ("characters", self.max_characters, len(text)),
        ]
        for unit, limit, found in measures:
            if limit and found > limit:
                return False, f"has {found:,} {unit}, more than {limit:,}"
        return True, "is within its limits"


class OneOf(OutputCheck):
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
        given = self.values or self.expected(sample)
        values = given if isinstance(given, list) else [given]
        found = any(self._is(subject, value) for value in values)
        return found, f"is {quote(subject.text)}, {'one' if found else 'not one'} of {quote(values)}"

    def _is(self, subject: Subject, value: Any) -> bool:
        if not isinstance(value, str):
            return json_equal(subject.json, value)
        return value.casefold() == subject.text.casefold() if self.ignore_case else value == subject.text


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
        found, wanted = self.subject(sample).spellings[-1], jsontext.as_text(self.value or self.expected(sample))
        if len(found) * len(wanted) > MOST_CHARACTER_PAIRS:
            raise NoVerdict("The two texts are too long to compare.")
        edits, longest = Levenshtein.distance(found, wanted), max(len(found), len(wanted), 1)
        score = 1 - Fraction(edits, longest)
        finding = f"{self.subject_name} differs from {quote(wanted)} in {edits:,} of {longest:,} characters."
        return self.conclude(score >= Fraction(self.threshold), finding, score)
