"""Describes failures for the model, and puts the next ones into a batch."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evals.review.diagnoses.models import DiagnosedFailure, Diagnosis
from evals.review.diagnoses.queries import Failure, with_details
from orchestrator.calls.failures import NOT_THE_AGENTS_OWN
from orchestrator.jobs.models import Job
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.queries import traces_of
from orchestrator.traces.trace import tool_name

READ_AT_ONCE = 10
# The most characters that the model is sent of each part of a failure.
LONGEST = {"inputs": 600, "expectedOutput": 300, "answer": 800, "toolCalls": 200, "whatWentWrong": 500}


@dataclass
class Batch:
    descriptions: list[JSONObject] = field(default_factory=list)
    failure_ids: list[list[int]] = field(default_factory=list)  # for each description, those that have it


def next_batch(diagnosis: Diagnosis) -> Batch:
    """The next failures that the model has not read. Those that read alike take one place."""
    batch = Batch()
    for failure in _unread(diagnosis):
        description = _describe(failure)
        if description in batch.descriptions:
            batch.failure_ids[batch.descriptions.index(description)].append(failure.id)
        elif len(batch.descriptions) == diagnosis.batch_size:
            break
        else:
            batch.descriptions.append(description)
            batch.failure_ids.append([failure.id])
    return batch


def _unread(diagnosis: Diagnosis) -> Iterator[Failure]:
    rows: list[DiagnosedFailure] = list(diagnosis.failures.filter(was_read=False).order_by("id"))
    for start in range(0, len(rows), READ_AT_ONCE):
        yield from with_details(diagnosis, rows[start : start + READ_AT_ONCE])


def _describe(failure: Failure) -> JSONObject:
    parts: dict[str, object] = {"whatWentWrong": failure.reason}
    if failure.job.error_kind not in NOT_THE_AGENTS_OWN:  # an outage has nothing to do with its case
        parts = {
            "inputs": failure.job.inputs,
            "expectedOutput": failure.result.case.expected if failure.result else None,
            "answer": failure.job.output,
            "toolCalls": _tool_calls(failure.job) or None,
            **parts,
        }
    return {name: _shortened(value, LONGEST[name]) for name, value in parts.items() if value is not None}


def _tool_calls(job: Job) -> str:
    trace = traces_of([job], outlines=True)[job.id]
    return ", ".join(f"{tool_name(span)}{' (failed)' if 'error' in span else ''}" for span in trace.tool_calls)


def _shortened(value: object, longest: int) -> str:
    """Keeps both ends of a long text, since an answer's conclusion and a conversation's last turn come last."""
    text = jsontext.as_text(value)
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]} […] {text[-(longest // 2) :]}"
