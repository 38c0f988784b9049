"""A run's accuracy by field, from the scores that `json_fields` gave each field of each answer.

A field's accuracy is its mean score over the answers whose expected output has it. So the answers decide nothing about
which of them count, and an error or a missing verdict, which scores 0, can only lower it.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from hashlib import blake2b
from typing import Any, TypedDict

from evals.evaluators.base import Evaluator, NoVerdict
from evals.evaluators.fields.check import JsonFields
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.evaluators.verdicts import FieldScores, attempt_verdict
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

MOST_FIELDS = 200  # that a run keeps count of
EVERY_FIELD = "*"  # the mark of an answer whose fields are not known


class FieldCounts(TypedDict):
    points: int  # the sum of the answers' scores, in whole billionths
    answers: int
    missing: int  # the answers that ended in an error or got no verdict


class FieldTotals(TypedDict):
    """The running totals that a run stores."""

    byName: dict[str, FieldCounts]
    erased: list[FieldCounts]  # of the fields that only erased cases had
    nothingInvented: FieldCounts
    unknown: int  # answers whose expected fields are not known, as for an erased case. Each is a 0 for every field.
    isCut: bool  # there were more than MOST_FIELDS names


def no_totals() -> FieldTotals:
    return {"byName": {}, "erased": [], "nothingInvented": _no_counts(), "unknown": 0, "isCut": False}


def _no_counts() -> FieldCounts:
    return {"points": 0, "answers": 0, "missing": 0}


def field_checks(evaluators: Iterable[Evaluator]) -> list[JsonFields]:
    return [evaluator for evaluator in evaluators if isinstance(evaluator, JsonFields)]


def expected_names(checks: Sequence[JsonFields], inputs: JSONObject, expected: Any) -> list[str]:
    """The stored names of the fields on which these checks score a case. It is empty if one of them cannot tell."""

    def names_of_all_checks() -> list[str]:
        names = []
        for check in checks:
            names_of_check = check.filled_in(inputs).expected_fields(expected)
            if not names_of_check:
                raise NoVerdict
            names += names_of_check
        return list(dict.fromkeys(map(jsontext.displayable, names)))

    names = attempt_verdict(names_of_all_checks)
    return names if isinstance(names, list) else []


def add_scores(totals: FieldTotals, of_each_check: Sequence[FieldScores]) -> None:
    """Counts one answer. A field that several checks scored gets its lowest score."""
    lowest: dict[str, Fraction] = {}
    for scores in of_each_check:
        for name, score in scores.by_name.items():
            stored_name = jsontext.displayable(name)
            lowest[stored_name] = min(score, lowest.get(stored_name, score))
    for name, score in lowest.items():
        _add(_counts_of(totals, name), score)
    _add(totals["nothingInvented"], Fraction(all(scores.invents_nothing for scores in of_each_check)))


def add_missing(totals: FieldTotals, names: Sequence[str]) -> None:
    """Counts one answer that has no scores as 0 for these fields or, if none are known, for every field."""
    if not names:
        totals["unknown"] += 1
        return
    for name in names:
        _add(_counts_of(totals, name), None)
    _add(totals["nothingInvented"], None)


def _counts_of(totals: FieldTotals, name: str) -> FieldCounts:
    if name not in totals["byName"] and len(totals["byName"]) + len(totals["erased"]) >= MOST_FIELDS:
        totals["isCut"] = True
        return _no_counts()
    return totals["byName"].setdefault(name, _no_counts())


def _add(counts: FieldCounts, score: Fraction | None) -> None:
    counts["answers"] += 1
    if score is None:
        counts["missing"] += 1
    else:
        counts["points"] += math.floor(score * FULL_POINTS)


def marks_of(names: Iterable[str]) -> str:
    """A short hash of each name, with spaces between them. A name itself may be long, and may hold any character."""
    marks = (blake2b(jsontext.displayable(name).encode(), digest_size=4).hexdigest() for name in names)
    return " ".join(dict.fromkeys(marks))


def erase_names(totals: FieldTotals, names: Collection[str]) -> None:
    """Removes these names. Their figures stay."""
    for name in list(totals["byName"]):
        if name in names:
            totals["erased"].append(totals["byName"].pop(name))


@dataclass(frozen=True)
class FieldFigure:
    name: str | None  # None if it was erased
    accuracy: Fraction
    answers: int
    missing: int


@dataclass(frozen=True)
class FieldAccuracy:
    fields: list[FieldFigure]  # the worst first
    nothing_invented: FieldFigure  # its accuracy is the share of answers that invented no field or line
    is_cut: bool


def field_accuracy(totals: FieldTotals | None) -> FieldAccuracy | None:
    """The figures for a run's stored totals, or None if no field was scored."""
    if totals is None or not totals["nothingInvented"]["answers"]:
        return None

    def figure(name: str | None, counts: FieldCounts) -> FieldFigure:
        answers = counts["answers"] + totals["unknown"]
        accuracy = Fraction(counts["points"], answers * FULL_POINTS)
        return FieldFigure(name, accuracy, answers, counts["missing"] + totals["unknown"])

    fields = [figure(name, counts) for name, counts in totals["byName"].items()]
    fields += [figure(None, counts) for counts in totals["erased"]]
    fields.sort(key=lambda field: (field.accuracy, field.name or ""))
    return FieldAccuracy(fields, figure(None, totals["nothingInvented"]), totals["isCut"])
