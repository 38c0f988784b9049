"""Selects a part of a JSON answer or of an expected output, by a dotted path such as `result.sources`."""

from typing import Any

from evals.evaluators.subject import Subject
from evals.evaluators.verdicts import NoVerdict, Unfit
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote


def answer_part(answer: Subject, path: str | None) -> Any:
    """The value at the path, or the whole object or array. Raises Unfit, which fails the check, if there is none."""
    if not answer.is_structured and path:
        raise Unfit(f"The answer is not a JSON object or array, so it has no field {path}.")
    if not answer.is_structured:
        raise Unfit("The answer is not a JSON object or array.", quoted=quote(answer.text))
    try:
        return jsontext.follow(answer.json, path) if path else answer.json
    except LookupError:
        raise Unfit(f"The answer has no field {path}.") from None


def expected_part(expected: Any, path: str | None, *, is_required: bool = True) -> Any:
    """The expected output's value at the path. Text that holds an object or an array is read as JSON.

    If there is no such value, it raises NoVerdict or, unless the path is required, returns the whole expected output.
    """
    if expected is None:
        raise NoVerdict.grouped_by_reason("The case has no expected output.")
    whole = jsontext.structure_or_text(expected) if isinstance(expected, str) else expected
    if path and jsontext.has(whole, path):
        return jsontext.follow(whole, path)
    if path and is_required:
        raise NoVerdict.grouped_by_reason(f"The expected output has no field {path}.")
    return whole
