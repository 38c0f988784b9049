"""Adds graded attempts to a run's totals by field. Each repeat of a case counts as one answer."""

from collections.abc import Sequence

from evals.engine.attempts import Attempt
from evals.evaluators.fields import accuracy
from evals.evaluators.fields.accuracy import FieldTotals
from orchestrator.jobs.erased import is_erased


def wrong_fields(attempt: Attempt) -> str:
    """The marks of the fields that the attempt did not get wholly right, by which results are filtered."""
    assert attempt.grade
    checks = accuracy.field_checks(attempt.evaluators)
    if is_erased(attempt.inputs):
        return accuracy.EVERY_FIELD
    if len(attempt.grade.field_scores) < len(checks):
        names = accuracy.expected_names(checks, attempt.inputs, attempt.expected)
        return accuracy.marks_of(names) if names else accuracy.EVERY_FIELD
    scores = attempt.grade.field_scores
    return accuracy.marks_of(name for of_check in scores for name, score in of_check.by_name.items() if score < 1)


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
