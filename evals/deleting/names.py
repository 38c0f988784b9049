"""Replaces the names that Setpoint made of a case's inputs, such as "Where-is-my-order-1a2b3c4d".

Such a name holds the first words of the inputs. It is a stem, which may be followed by a number or by "(copy)".
"""

import re
from collections.abc import Callable
from uuid import UUID

from evals.datasets.names import name_from
from evals.deleting.finding import CASE_TABLES
from orchestrator.access.audit.models import AuditEvent

STEM = re.compile(r"(?<![\w-])[\w-]{1,40}-[0-9a-f]{8}(?!\w)")
ERASED_PREFIX = "erased-"  # of the stem that takes its place
_ACTIONS_THAT_NAME_A_CASE = ("case.corrected", "label.deleted", "label.overwritten")


def stems_made_of_inputs(dataset_id: UUID, names: list[str]) -> dict[str, str]:
    """Returns the stem of each of these names that was made of inputs which the case has or had.

    Those inputs may have been edited since, so a name also counts if it ends like a hash, with a letter in it.
    A name that ends in eight digits, such as a date, counts only if the case's inputs give that name.
    """
    stems = {}
    ending_in_digits = []
    for name in names:
        match = STEM.match(name)
        if match is None or name.startswith(ERASED_PREFIX):
            continue
        if match[0][-8:].isdigit():
            ending_in_digits.append(name)
        else:
            stems[name] = match[0]
    for table, path in CASE_TABLES.items():
        cases = table._default_manager.filter(name__in=ending_in_digits, **{path: dataset_id})
        for name, inputs in cases.values_list("name", "inputs").iterator(20):
            stem = name_from(inputs)
            if name.startswith(stem):
                stems[name] = stem
    return stems


def replace_stems(text: str, replacement_of: Callable[[str], str | None]) -> str:
    return STEM.sub(lambda match: replacement_of(match[0]) or match[0], text)


def replace_stems_in_audit_log(workspace_id: UUID, replacement_of: Callable[[str], str | None]) -> None:
    events = AuditEvent.objects.filter(workspace=workspace_id, action__in=_ACTIONS_THAT_NAME_A_CASE)
    for event_id, subject in list(events.values_list("id", "subject")):
        changed = replace_stems(subject, replacement_of)
        if changed != subject:
            events.filter(id=event_id).update(subject=changed)
