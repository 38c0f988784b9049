"""The columns of a variant's answer: from a call, from a failure to make one, or from a run's result."""

from collections.abc import Sequence

from evals.evaluators.scoring.cases import first_reason
from evals.evaluators.scoring.outcomes import Grade
from evals.evaluators.verdicts import StoredVerdict
from evals.runs.results.models import Graded
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind

LONGEST_EXCERPT = 400
# These stand, as a wrong answer does. Otherwise, each round would give only the bad answers a second chance.
THE_VARIANTS_OWN_ERRORS = (ErrorKind.REFUSAL, ErrorKind.CUT_OFF, ErrorKind.BAD_ANSWER, ErrorKind.STEP_LIMIT)


def answer_columns(call: Call, grade: Grade) -> dict[str, object]:
    has_failed = call.error_kind is not None
    is_an_error = has_failed and call.error_kind != ErrorKind.SIMULATOR
    may_go_better = has_failed and call.error_kind not in THE_VARIANTS_OWN_ERRORS
    return {
        **_texts(call.output, call.error, grade.verdicts),
        "outcome": "error" if is_an_error else grade.outcome,
        "points": 0 if is_an_error else grade.points,
        "spoiled": may_go_better or any(verdict["outcome"] == "none" for verdict in grade.verdicts),
        "spans": call.spans,
        **_usage(call),
    }


def failure_columns(message: str) -> dict[str, object]:
    return {**_texts(None, message, []), "outcome": "error", "points": 0, "spoiled": True}


def copied_columns(result: Graded) -> dict[str, object]:
    """Its trace is not copied, since the job has it."""
    job = result.job
    assert job
    return {
        **_texts(job.output, job.error, result.verdicts),
        "outcome": result.outcome,
        "points": result.points,
        "spoiled": result.spoiled,
        **_usage(job.as_call()),
        "run_id": job.source_id,
        "job_id": job.id,
    }


def _usage(call: Call) -> dict[str, object]:
    return {"seconds": call.seconds, "cost": call.full_cost, "is_cached": call.cached_calls > 0}


def _texts(output: str | None, error: str | None, verdicts: Sequence[StoredVerdict]) -> dict[str, object]:
    return {
        "output": output,
        "error": error,
        "verdicts": verdicts,
        "excerpt": _start_of(output or ""),
        "reason": _start_of(error or first_reason(verdicts, "")),
    }


def _start_of(text: str) -> str:
    return text if len(text) <= LONGEST_EXCERPT else f"{text[:LONGEST_EXCERPT]}…"
