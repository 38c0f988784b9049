"""Finds the cases of a draft that ask the same as new ones: the same turns and input, whatever case and spacing."""

import re
from collections.abc import Sequence

from django.db.models import Q

from evals.datasets.fingerprints import question_digest
from evals.datasets.models import Dataset
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

MOST_SEARCHED_BY_WORD = 20  # for more new cases than this, reading the whole draft is quicker


def names_by_question(dataset: Dataset, inputs: Sequence[JSONObject]) -> dict[str, str]:
    """The names of the draft's cases by their `question_digest`. It has at least all that share one of these inputs."""
    cases = dataset.cases.all()
    words = [_longest_word(one) for one in inputs]
    if len(words) <= MOST_SEARCHED_BY_WORD and all(words):
        has_a_word = Q(pk__in=[])
        for word in words:
            has_a_word |= Q(inputs__icontains=word)
        cases = cases.filter(has_a_word)
    names: dict[str, str] = {}
    for name, case_inputs, turns in cases.order_by("position").values_list("name", "inputs", "turns").iterator(100):
        names.setdefault(question_digest(case_inputs, turns), name)
    return names


def _longest_word(inputs: JSONObject) -> str:
    words = [word for text in jsontext.strings_in(inputs) for word in re.findall("[A-Za-z0-9]{1,50}", text[:2000])]
    return max(words, key=len, default="")
