"""Erases the names in runs' accuracy by field that only erased cases had.

The names are keys of expected outputs, and a key may be content, as in {"a customer's name": 12}.
"""

from collections import defaultdict
from collections.abc import Iterator
from uuid import UUID

from django.db import transaction

from evals.datasets.models import DatasetVersion
from evals.deleting.scope import Scope
from evals.evaluators.fields.accuracy import erase_names, expected_names, field_checks
from evals.runs.models import Run
from orchestrator.storage.chunks import read_in_chunks


def erase_field_names(scope: Scope) -> Iterator[None]:
    """Call it once the cases are erased. It yields after each chunk of cases that it reads, and each run it changes."""
    names_by_version = defaultdict[UUID, dict[UUID, set[str]]](dict)
    runs = Run.objects.filter(dataset__in=scope.case_names).values_list("id", "dataset_version", "breakdown")
    for run_id, version_id, breakdown in runs.iterator(50):
        if "fields" in breakdown:
            names_by_version[version_id][run_id] = set(breakdown["fields"]["byName"])

    for version_id, names_by_run in names_by_version.items():
        unseen = set[str]().union(*names_by_run.values())
        yield from _discard_names_of_cases(DatasetVersion.objects.get(id=version_id), unseen)
        for run_id, names in names_by_run.items():
            if names & unseen:
                _erase_in_run(run_id, unseen)
                yield


def _discard_names_of_cases(version: DatasetVersion, names: set[str]) -> Iterator[None]:
    """Removes from `names` each one that a case of the version still has. Mostly, the first cases have them all."""
    for cases in read_in_chunks(version.cases.all()):
        for case in cases:
            checks = field_checks(version.plan.for_case(case.evaluators, case.expected is not None))
            names.difference_update(expected_names(checks, case.inputs, case.expected))
            if not names:
                return
        yield


@transaction.atomic
def _erase_in_run(run_id: UUID, names: set[str]) -> None:
    for run in Run.objects.filter(id=run_id).select_for_update(no_key=True).only("breakdown"):
        erase_names(run.breakdown["fields"], names)
        run.change(breakdown=run.breakdown)
