"""Finds the rules of a dataset's `json_fields` checks that name a field which no expected output has.

Such a rule is probably mistyped. Beside `"*": "ignore"`, the field that was meant would pass whatever it holds.
"""

from collections.abc import Iterator
from contextlib import suppress

from evals.datasets.models import Dataset
from evals.evaluators.base import NoVerdict
from evals.evaluators.fields.check import JsonFields
from orchestrator.storage.chunks import read_each

CASES_SEARCHED = 1000


def warnings_about_unused_rules(dataset: Dataset) -> Iterator[str]:
    for check in dataset.plan.shared:
        unused = _unused_names(check, dataset) if isinstance(check, JsonFields) else []
        if unused:
            searched = f" of the first {CASES_SEARCHED:,} cases" if dataset.case_count > CASES_SEARCHED else ""
            yield (
                f"No expected output{searched} has {' or '.join(unused)}, which a rule for fields names. "
                "Write a field's whole name, without places in lists, as in lines.amount."
            )


def _unused_names(check: JsonFields, dataset: Dataset) -> list[str]:
    unused = check.named_fields
    for searched, case in enumerate(read_each(dataset.cases.order_by("position"))):
        if not unused or searched == CASES_SEARCHED:
            break
        with suppress(NoVerdict):
            unused = check.absent_from(case.expected, unused)
    return unused
