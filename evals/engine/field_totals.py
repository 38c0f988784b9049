"""Adds graded attempts to a run's totals by field. Each repeat of a case counts as one answer."""

from collections.abc import Sequence

from evals.engine.attempts import Attempt
from evals.evaluators.fields import accuracy
from evals.evaluators.fields.accuracy import FieldTotals
from orchestrator.jobs.erased import is_erased


def updated_field_totals(stored: FieldTotals | None, graded: Sequence[Attempt]) -> FieldTotals | None:
    """The totals with these attempts added, or None while no attempt has had a bearing on them."""
    totals = stored or accuracy.no_totals()
    for attempt in graded:
        assert attempt.grade
        checks = accuracy.field_checks(attempt.evaluators)
        if is_erased(attempt.inputs):
            # Its expected output and its own checks are gone, and leaving it out could lift a field's accuracy.
            accuracy.add_missing(totals, [])
        elif len(attempt.grade.field_scores) < len(checks):
            accuracy.add_missing(totals, accuracy.expected_names(checks, attempt.inputs, attempt.expected))
        elif checks:
            accuracy.add_scores(totals, attempt.grade.field_scores)
    return None if totals == accuracy.no_totals() else totals
