"""The measures of a ranking, as trec_eval defines them."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Literal

Measure = Literal["recall", "precision", "mrr", "ndcg", "map"]


def ranks_of_relevant(ranking: Sequence[str | None], grades: Mapping[str, float]) -> dict[str, int]:
    """The rank of each relevant id, from 1 and in order. A repeated id takes up a rank, and earns nothing more."""
    ranks: dict[str, int] = {}
    for rank, document_id in enumerate(ranking, start=1):
        if document_id is not None and document_id in grades:
            ranks.setdefault(document_id, rank)
    return ranks


def measure_ranking(
    measure: Measure, ranking: Sequence[str | None], grades: Mapping[str, float], k: int | None
) -> Fraction:
    """The measure over the first k ids, or over all. `grades` has the relevant ids, each with a grade above 0."""
    ranks = ranks_of_relevant(ranking[:k], grades)
    if not ranks:
        return Fraction(0)
    match measure:
        case "recall":
            return Fraction(len(ranks), len(grades))
        case "precision":
            return Fraction(len(ranks), k or len(ranking))
        case "mrr":
            return Fraction(1, min(ranks.values()))
        case "map":
            precisions = (Fraction(found, rank) for found, rank in enumerate(ranks.values(), start=1))
            return sum(precisions, Fraction(0)) / len(grades)
        case "ndcg":
            gain = _discounted_gain({rank: grades[document_id] for document_id, rank in ranks.items()})
            best_grades = sorted(grades.values(), reverse=True)[:k]
            best_gain = _discounted_gain(dict(enumerate(best_grades, start=1)))
            # Logarithms are inexact. The last digits are dropped, so that a true 0.5 meets a threshold of 0.5.
            return round(Fraction(gain / best_gain), 12)


def _discounted_gain(grades_by_rank: Mapping[int, float]) -> float:
    return math.fsum(grade / math.log2(rank + 1) for rank, grade in grades_by_rank.items())
