"""Describes failures for the model, and puts the next ones into a batch."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evals.evaluators.base import Sample, Subject
from evals.evaluators.judge import earlier_turns_of
from evals.review.diagnoses.models import DiagnosedFailure, Diagnosis
from evals.review.diagnoses.queries import Failure, with_details
from orchestrator.calls.failures import NOT_THE_AGENTS_OWN, ErrorKind
from orchestrator.jobs.models import Job, Traffic
from orchestrator.sessions.queries import jobs_in_session
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.queries import traces_of
from orchestrator.traces.trace import tool_name

READ_AT_ONCE = 10
TURNS_OF_A_SESSION = 3  # before the one that failed
# The most characters that the model is sent of each part of a failure.
LONGEST = {
    "usersGoal": 300,
    "earlierTurns": 800,
    "inputs": 600,
    "expectedOutput": 300,
    "answer": 800,
    "toolCalls": 200,
    "whatWentWrong": 500,
}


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
    # An outage has nothing to do with its case. One whose simulated user failed is here because the agent broke a rule.
    is_outage = failure.job.error_kind in NOT_THE_AGENTS_OWN and failure.job.error_kind != ErrorKind.SIMULATOR
    parts = {} if is_outage else _what_happened(failure)
    parts["whatWentWrong"] = failure.reason
    return {name: _shortened(value, LONGEST[name]) for name, value in parts.items() if value is not None}


def _what_happened(failure: Failure) -> dict[str, object]:
    job = failure.job
    trace = traces_of([job], outlines=True)[job.id]
    sample = Sample(job.inputs, None, Subject(""), trace=trace)
    tool_calls = [f"{tool_name(span)}{' (failed)' if 'error' in span else ''}" for span in trace.tool_calls]
    return {
        "usersGoal": sample.goal,
        "earlierTurns": earlier_turns_of(sample) or _turns_before(job),
        "inputs": job.inputs,
        "expectedOutput": failure.result.case.expected if failure.result else None,
        "answer": job.output,
        "toolCalls": ", ".join(tool_calls) or None,
    }


def _turns_before(job: Job) -> list[dict[str, object]] | None:
    """The latest turns of the job's session that began before it, oldest first."""
    if not job.session or job.traffic == Traffic.EVALUATION:
        return None
    in_session = jobs_in_session(job.workspace_id, job.session)
    if job.parent_job_id:  # which began earlier, but is the same turn
        in_session = in_session.exclude(id=job.parent_job_id)
    latest = in_session.filter(created_at__lt=job.created_at).reverse()[:TURNS_OF_A_SESSION]
    turns = [{"inputs": inputs, "answer": output} for inputs, output in latest.values_list("inputs", "output")]
    return turns[::-1] or None


def _shortened(value: object, longest: int) -> str:
    """Keeps both ends of a long text, since an answer's conclusion and a conversation's last turn come last."""
    text = jsontext.as_text(value)
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]} […] {text[-(longest // 2) :]}"
