"""Reads which of a classifier's labels an answer gives."""

from collections import Counter
from collections.abc import Collection, Sequence

import regex

from evals.evaluators.base import Evaluator, NoVerdict, OutputCheck, Subject
from evals.evaluators.patterns import last_match
from evals.evaluators.scoring.classes import Cell
from evals.evaluators.scoring.slice_names import text_of
from evals.evaluators.text import Contains
from orchestrator.text import jsontext

_AROUND_A_LABEL = " \t\r\n\"'`*."
MOST_CHARACTERS_SEARCHED = 10_000


class LabelReader:
    """Reads answers as the dataset's own comparison with the expected output does, such as through its `extract`."""

    def __init__(self, labels: Collection[str], field: str, evaluators: Sequence[Evaluator]) -> None:
        self._labels = set(labels)
        spellings = Counter(map(_loose_form, labels))
        self._by_loose_form = {_loose_form(label): label for label in labels if spellings[_loose_form(label)] == 1}
        checks = [check for check in evaluators if isinstance(check, OutputCheck) and check.needs_expected]
        checks = [check for check in checks if not check.negate and (not field or check.field == field)]
        self._field = field or (checks[0].field if checks else None)
        self._extract = checks[0].extract if checks else None
        self._mentions = None
        if checks and isinstance(checks[0], Contains):
            self._mentions = regex.compile(r"(?<!\w)\L<labels>(?!\w)", labels=list(filter(None, self._by_loose_form)))

    def cell(self, expected: str, output: str | None, has_passed: bool) -> Cell:
        """Where an attempt belongs in the confusion matrix. `output` is None if it gave no answer.

        An answer that only resembles the expected label is right only if it passed, so that accuracy is no more lenient
        than the dataset's checks.
        """
        if output is None:
            return Cell(expected, None, "error")
        text = self._label_text(output)
        if text in self._labels:
            return Cell(expected, text, "label")
        resembled = self._resembled_label(text) if text else None
        if resembled is None or (resembled == expected and not has_passed):
            return Cell(expected, None, "noLabel")
        return Cell(expected, resembled, "label")

    def _label_text(self, output: str) -> str | None:
        text: str | None = output
        if self._field:
            try:
                value = jsontext.follow(jsontext.structure(output), self._field)
            except LookupError:
                return None
            text = value if isinstance(value, str) else text_of(value)
        if self._extract and text:
            try:
                return last_match(self._extract, Subject(text).readings)
            except NoVerdict:
                return None
        return text

    def _resembled_label(self, text: str) -> str | None:
        if len(text) > MOST_CHARACTERS_SEARCHED:
            return None
        loose = _loose_form(text)
        if loose in self._by_loose_form or self._mentions is None:
            return self._by_loose_form.get(loose)
        mentioned = set(self._mentions.findall(loose))
        return self._by_loose_form[mentioned.pop()] if len(mentioned) == 1 else None


def _loose_form(text: str) -> str:
    return text.strip(_AROUND_A_LABEL).casefold()
