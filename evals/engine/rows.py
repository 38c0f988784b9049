"""The rows that are inserted for graded attempts. They are dicts, since thousands are written at once."""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from typing import TypedDict
from uuid import UUID

from evals.engine.activity import tab_outcomes, worst_by_tab
from evals.engine.attempts import Attempt
from evals.engine.field_totals import wrong_fields
from evals.evaluators.scoring.cases import OUTAGE, disagree, outcome_of_attempts, standing
from evals.evaluators.scoring.metrics import Measurements, add_up_attempts, measure
from evals.evaluators.verdicts import StoredVerdict
from evals.runs.models import Run
from orchestrator.calls.failures import NOT_THE_AGENTS_OWN, ErrorKind
from orchestrator.jobs.erased import is_erased

ErrorKindByJob = dict[UUID | None, str | None]


class AttemptRow(TypedDict):
    """The columns of an AttemptResult."""

    run_id: UUID
    case_id: int
    job_id: UUID | None
    position: int  # the case's place in the dataset's version
    attempt: int  # which of the case's repeats this is
    outcome: str
    points: int | None  # the score in whole billionths. For a case with repeats, the sum over its attempts.
    verdicts: list[StoredVerdict]
    no_verdict: bool  # at least one evaluator gave none
    spoiled: bool
    cause: str  # why it did not pass, in words that similar failures share
    tabs: str  # its worst outcome in each further tab of the run page, such as "policy:failed memory:passed"
    seconds: float | None
    cached: bool  # its answer or one of its verdicts came from the cache
    output_digest: str
    wrong_fields: str
    metrics: Measurements | None  # None if the dataset's version has no named metrics


class ResultRow(AttemptRow):
    """The columns of a Result."""

    name: str
    case_digest: str  # a hash of the case's content, which shows whether two runs had the same case
    passes: int  # how many of its attempts passed
    standing: str  # its outcome, but with an outage told apart from the agent's own errors and failures
    flaky: bool  # it both passed and did not. The Recorder also sets this by comparing with other runs.
    change: str  # against the baseline run, such as "regressed". The Recorder fills it in.


def attempt_row(run: Run, attempt: Attempt, metrics: Collection[str]) -> AttemptRow:
    """An attempt's result. `metrics` has the names of all metrics of the dataset's version."""
    call = attempt.call
    grade = attempt.grade
    assert grade
    output = call.output if call and call.output else ""
    met_an_outage = call is not None and _is_an_outage(call.error_kind, grade.verdicts)
    return {
        "run_id": run.id,
        "case_id": attempt.case_id,
        "job_id": call.id if call else None,
        "position": attempt.position,
        "attempt": attempt.number,
        "outcome": grade.outcome,
        "points": grade.points,
        "verdicts": grade.verdicts,
        "no_verdict": grade.lacks_a_verdict,
        # A grade is worth retrying if a verdict is missing for a temporary reason. A re-score, or a run of
        # submitted answers, makes no calls, so retrying it cannot mend an outage.
        "spoiled": grade.is_worth_retrying or (met_an_outage and run.makes_calls),
        "cause": attempt.failure_group,
        "tabs": tab_outcomes(attempt),
        "seconds": call.seconds if call else None,
        "cached": run.cache and (attempt.has_cached_answer or attempt.cached_verdicts > 0),
        "output_digest": blake2b(output.encode(errors="surrogatepass"), digest_size=8).hexdigest(),
        "wrong_fields": wrong_fields(attempt),
        "metrics": measure(_metrics_that_apply(attempt, metrics), grade) if metrics else None,
    }


def _metrics_that_apply(attempt: Attempt, metrics: Collection[str]) -> Collection[str]:
    if is_erased(attempt.inputs):
        return metrics  # its own evaluators are gone, and leaving it out of one of their metrics would lift the mean
    reported = {evaluator.reported_metric for evaluator in attempt.evaluators}
    return [name for name in metrics if name in reported]


def result_row(run: Run, case: Attempt, attempts: Sequence[AttemptRow], error_kinds: ErrorKindByJob) -> ResultRow:
    """A case's result, from all of its attempts. `case` is any one of them, and gives the case's name and digest."""
    outcomes = [attempt["outcome"] for attempt in attempts]
    outcomes_or_outages = [_outcome_or_outage(attempt, error_kinds.get(attempt["job_id"])) for attempt in attempts]
    not_cached = [outcome for outcome, row in zip(outcomes_or_outages, attempts, strict=True) if not row["cached"]]
    if len(attempts) == 1:
        combined = attempts[0]
    else:
        combined = _combine(attempts, outcome_of_attempts(outcomes, run.min_passes))
    return {
        **combined,
        "name": case.name,
        "case_digest": case.digest[:16],
        "passes": outcomes.count("passed"),
        "standing": standing(outcomes_or_outages, run.min_passes),
        "flaky": disagree(not_cached),
        "change": "",
    }


def _outcome_or_outage(attempt: AttemptRow, error_kind: str | None) -> str:
    """An erased attempt stands as an outage too, since it says nothing about the agent."""
    if error_kind == ErrorKind.ERASED or _is_an_outage(error_kind, attempt["verdicts"]):
        return OUTAGE
    return attempt["outcome"]


def _is_an_outage(error_kind: str | None, verdicts: Sequence[StoredVerdict]) -> bool:
    """Whether the call failed for a reason that is not the agent's own, such as a provider being down.

    A failed call that has verdicts did something forbidden before it failed, so it does not count as an outage.
    """
    return error_kind in NOT_THE_AGENTS_OWN and not verdicts


def _combine(attempts: Sequence[AttemptRow], outcome: str) -> AttemptRow:
    """One row for all of a case's attempts. Its answer and verdicts are of the first one that had this outcome."""
    examples = [attempt for attempt in attempts if attempt["outcome"] == outcome]
    if not examples:  # the case failed only because too many of its attempts were errors
        examples = [attempt for attempt in attempts if attempt["outcome"] == "error"]
    points = [attempt["points"] for attempt in attempts if attempt["points"] is not None]
    seconds = [attempt["seconds"] for attempt in attempts if attempt["seconds"] is not None]
    tab_marks = [mark for attempt in attempts for mark in attempt["tabs"].split()]  # such as "policy:failed"
    return {
        **examples[0],
        "outcome": outcome,
        "tabs": worst_by_tab(tab_marks),
        "wrong_fields": " ".join({mark for attempt in attempts for mark in attempt["wrong_fields"].split()}),
        "points": sum(points) if points else None,
        "seconds": sum(seconds) / len(seconds) if seconds else None,
        "cached": any(attempt["cached"] for attempt in attempts),
        "no_verdict": any(attempt["no_verdict"] for attempt in attempts),
        "spoiled": any(attempt["spoiled"] for attempt in attempts),
        "metrics": add_up_attempts([attempt["metrics"] or {} for attempt in attempts]) or None,
    }
