"""Precision, recall and F1 for each class of a classifier, and its confusions.

An answer that is no label is the agent's own wrong answer: a miss of its class, as in scikit-learn. An attempt that
ended in an error has no answer. Leaving those out of precision would let an agent look better by failing on what it
gets wrong. So each counts as a false alarm for every class but its own.
"""

import heapq
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, TypedDict

AnswerKind = Literal["label", "noLabel", "error"]


class Cell(NamedTuple):
    """A cell of the confusion matrix."""

    expected: str
    got: str | None  # None unless the kind is "label"
    kind: AnswerKind


class ClassFigures(TypedDict):
    label: str
    precision: float
    recall: float
    f1: float
    support: int


class Confusion(TypedDict):
    expected: str
    got: str | None
    kind: AnswerKind
    count: int


class Classification(TypedDict):
    answers: int
    errors: int
    noLabel: int
    erased: int
    accuracy: float
    macroF1: float
    classes: list[ClassFigures]  # the lowest F1 first
    confusions: list[Confusion]  # the most frequent first


@dataclass
class _Class:
    right: int = 0
    support: int = 0
    predicted: int = 0
    errors: int = 0

    def precision(self, false_alarms: int) -> Fraction:
        return Fraction(self.right, self.predicted + false_alarms or 1)

    def f1(self, false_alarms: int) -> Fraction:
        return Fraction(2 * self.right, self.support + self.predicted + false_alarms)


def classify(counts: Mapping[Cell, int], erased_cases: int = 0, repeats: int = 1) -> Classification:
    """The figures for these counts of attempts.

    An erased case's label is not known. So it is a miss in every class, and for the macro F1 also a class of its own
    with an F1 of 0, since it may have been the last of one.
    """
    erased = erased_cases * repeats
    classes = _count_by_class(counts, erased)
    by_kind: Counter[str] = Counter()
    for cell, count in counts.items():
        by_kind[cell.kind] += count
    answers = by_kind.total() + erased
    unanswered = by_kind["error"] + erased
    figures = [_figures(label, of_class, unanswered) for label, of_class in classes.items()]
    confusions = [
        Confusion(expected=cell.expected, got=cell.got, kind=cell.kind, count=count)
        for cell, count in counts.items()
        if cell.got != cell.expected
    ]
    return Classification(
        answers=answers,
        errors=by_kind["error"],
        noLabel=by_kind["noLabel"],
        erased=erased,
        accuracy=sum(of_class.right for of_class in classes.values()) / answers,
        macroF1=float(_lowest_sum_of_f1(list(classes.values()), unanswered) / (len(classes) + erased_cases)),
        classes=sorted(figures, key=lambda row: (row["f1"], row["label"])),
        confusions=sorted(confusions, key=lambda row: (-row["count"], row["expected"], row["kind"], row["got"] or "")),
    )


def _count_by_class(counts: Mapping[Cell, int], erased: int) -> dict[str, _Class]:
    """The classes are the expected labels alone, so that the answers have no say in what the macro F1 is a mean of."""
    classes = {cell.expected: _Class(support=erased) for cell in counts}
    for cell, count in counts.items():
        own = classes[cell.expected]
        own.support += count
        if cell.kind == "error":
            own.errors += count
        elif cell.got in classes:
            classes[cell.got].predicted += count
        if cell.got == cell.expected:
            own.right += count
    return classes


def _figures(label: str, of_class: _Class, unanswered: int) -> ClassFigures:
    false_alarms = unanswered - of_class.errors
    return ClassFigures(
        label=label,
        precision=float(of_class.precision(false_alarms)),
        recall=of_class.right / of_class.support,
        f1=float(of_class.f1(false_alarms)),
        support=of_class.support,
    )


def _lowest_sum_of_f1(classes: list[_Class], unanswered: int) -> Fraction:
    """The classes' F1 added up, if each unanswered attempt had named the one wrong class where that costs the most.

    Each further false alarm costs a class less than the one before, so the dearest can be chosen one at a time.
    """
    false_alarms = [0] * len(classes)
    dearest_first: list[tuple[float, int]] = []

    def offer(index: int) -> None:
        of_class = classes[index]
        if false_alarms[index] < unanswered - of_class.errors:
            size = of_class.support + of_class.predicted + false_alarms[index]
            heapq.heappush(dearest_first, (-of_class.right / (size * (size + 1)), index))

    for index in range(len(classes)):
        offer(index)
    for _ in range(unanswered):
        if not dearest_first:
            break
        _, index = heapq.heappop(dearest_first)
        false_alarms[index] += 1
        offer(index)
    return sum(map(_Class.f1, classes, false_alarms), Fraction(0))
