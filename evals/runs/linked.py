"""Retries and re-scores: new runs that reuse another's answers, so that nothing is paid for twice.

The other run never changes. The new run's queue is filled with `PendingCase` rows, which carry the ids of the jobs
whose answers are reused, and the verdicts to keep.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from django.db import transaction
from django.db.models import Case, F, UUIDField, Value, When

from evals.datasets.models import VersionCase
from evals.evaluators.base import Evaluator
from evals.evaluators.scorer import Scorer
from evals.evaluators.scoring.outcomes import line_up
from evals.evaluators.verdicts import StoredVerdict
from evals.runs.actions import cases_of, create_run, published_version, reload_unless_deleted
from evals.runs.baselines import rescored_baseline
from evals.runs.git.columns import GIT_COLUMNS
from evals.runs.models import PendingCase, Run
from evals.runs.results.models import attempts_of
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.failures import NOT_THE_AGENTS_OWN
from orchestrator.errors import Conflict
from orchestrator.schemas import Count, Schema
from orchestrator.storage.bulk import copy_rows, insert_rows
from orchestrator.storage.chunks import read_in_chunks
from orchestrator.storage.records import new_id
from orchestrator.text import jsontext

_INHERITED_COLUMNS = (
    "concurrency",
    "repeats",
    "min_passes",
    "tags",
    "case_names",
    "baseline",
    "min_pass_score",
    "max_regressions",
    "metric_gates",
    "slice_gates",
    "max_cost",
    "cache",
    "invocation",
    "pins",
    "erased_late_traces",
    "submitted",  # true if the answers were made elsewhere, and only scored here
    *GIT_COLUMNS,
)


class Rescore(Schema):
    dataset_version: Count | None = None


@transaction.atomic
def retry_run(actor: Member, run: Run) -> Run:
    """Redo outages, time-outs and missing verdicts. Every other answer and verdict is carried over."""
    actor.workspace.lock()
    _require_completed(run)
    earlier = Run.with_deleted.filter(retry_of=run).first()
    if earlier:
        # A second try from the same point would give a second chance to whatever the first one failed.
        advice = "Evaluate again." if earlier.deleted_at else "Go on from there."
        message = f"{run} was already retried as {earlier}. {advice}"
        raise Conflict(message, code="already_retried", runId=str(earlier.id))
    if not run.spoiled and run.submitted:
        raise Conflict(f"{run} has no missing verdict, and its answers were made elsewhere.", code="nothing_to_retry")
    if not run.spoiled:
        raise Conflict(
            f"No case of {run} was spoiled by an outage, a time-out or a missing verdict.", code="nothing_to_retry"
        )
    if run.max_cost is not None and run.cap_group is None:
        # Runs with the same `cap_group` share one spending cap. Otherwise an outage would double what may be spent.
        run.change(cap_group=new_id())
    columns = _inherited_columns(run)
    # `origin` is the number of the first run in a chain of retries.
    columns.update(retry_of=run, rescore_of=run.rescore_of, origin=run.origin, cap_group=run.cap_group)
    if run.default_judge:
        columns["default_judge"] = run.default_judge  # verdicts of two judges must not pass for one judge's
    retry = create_run(actor, run.dataset_version, run.evaluated_version, **columns)

    # An attempt that is queued without a job is asked again. That is for failures that are not the agent's own.
    outages = [kind.value for kind in NOT_THE_AGENTS_OWN]
    no_job_after_an_outage = When(spoiled=True, job__error_kind__in=outages, then=None)
    copy_rows(
        PendingCase,
        attempts_of(run),
        run=Value(retry.id, UUIDField()),
        job_id=Case(no_job_after_an_outage, default=F("job_id"), output_field=UUIDField()),
        case="case_id",
        position="position",
        attempt="attempt",
        verdicts="verdicts",
    )
    audit(actor, "run.retried", run)
    return retry


@transaction.atomic
def rescore_run(actor: Member, run: Run, data: Rescore) -> Run:
    """Judge the stored answers by a newer dataset version. The agent is not called."""
    actor.workspace.lock()
    _require_completed(run)
    version = published_version(run.dataset, data.dataset_version)
    if version.version <= run.dataset_version.version:
        raise Conflict(
            f"A re-score needs a version of the dataset newer than v{run.dataset_version.version}.",
            code="no_newer_version",
        )
    earlier = Run.with_deleted.filter(rescore_of=run, dataset_version=version).first()
    if earlier:
        message = f"{run} was already re-scored on v{version.version}, as {earlier}."
        raise Conflict(message, code="already_rescored", runId=str(earlier.id))
    # Against a baseline that other evaluators scored, their difference would read as the agent's regressions.
    baseline = rescored_baseline(run, version)
    columns = _inherited_columns(run)
    columns.update(known_cost=0, baseline=baseline)
    if run.baseline and baseline is None:
        columns["notices"] = [f"There is no baseline: {run.baseline} had not been re-scored on v{version.version}."]
    rescore = create_run(actor, version, run.evaluated_version, **columns, rescore_of=run)
    _queue_with_stored_answers(rescore, run)
    audit(actor, "run.rescored", run)
    return rescore


class _CaseSummary(NamedTuple):
    """What decides whether a stored answer, and a judge's verdict on it, can be used again."""

    id: int
    name: str
    position: int
    asked: bytes  # a hash of all that the agent is given: inputs, turns, tool responses and its simulated user
    evaluators: list[Evaluator]
    judge_questions: list[int | None]  # for each evaluator, a hash of what it asks; None for those that are no judge


def _queue_with_stored_answers(rescore: Run, run: Run) -> None:
    old_cases = {case.name: case for chunk in _summaries_in_chunks(run) for case in chunk}
    for cases in _summaries_in_chunks(rescore):
        insert_rows(PendingCase, _queue_rows(rescore, cases, run, old_cases))


def _queue_rows(
    rescore: Run, cases: list[_CaseSummary], run: Run, old_cases: dict[str, _CaseSummary]
) -> list[dict[str, object]]:
    """Rows of the re-score's queue. Each keeps its stored answer if what the agent is given has not changed."""
    old_positions = [old_cases[case.name].position for case in cases if case.name in old_cases]
    attempts = attempts_of(run).filter(position__in=old_positions)
    columns = attempts.values_list("position", "attempt", "job_id", "verdicts")
    stored = {(position, attempt): (job_id, verdicts) for position, attempt, job_id, verdicts in columns}
    rows = []
    for case in cases:
        old_case = old_cases.get(case.name)
        for attempt in range(1, rescore.repeats + 1):
            row: dict[str, object] = {
                "run_id": rescore.id,
                "case_id": case.id,
                "position": case.position,
                "attempt": attempt,
                "job_id": None,
                "verdicts": None,
            }
            if old_case and old_case.asked == case.asked:
                job_id, verdicts = stored[old_case.position, attempt]
                row["job_id"] = job_id
                row["verdicts"] = _verdicts_to_keep(old_case, verdicts, case)
            rows.append(row)
    return rows


def _verdicts_to_keep(
    old_case: _CaseSummary, verdicts: list[StoredVerdict], case: _CaseSummary
) -> list[StoredVerdict | None]:
    """For each of the case's evaluators, the old verdict of a judge that was asked this very question, or None.

    Asking that judge again would give a failure a second chance.
    """
    # `line_up` gives each evaluator's stored verdict, or None.
    by_question = dict(zip(old_case.judge_questions, line_up(old_case.evaluators, verdicts), strict=True))
    by_question.pop(None, None)
    return [by_question.get(question) for question in case.judge_questions]


def _summaries_in_chunks(run: Run) -> Iterator[list[_CaseSummary]]:
    plan = run.dataset_version.plan
    for cases in read_in_chunks(cases_of(run)):
        summaries = []
        for case in cases:
            evaluators = plan.for_case(case.evaluators, case.expected is not None)
            questions = [_judge_question(evaluator, case, run) for evaluator in evaluators]
            asked = sha256(jsontext.dumps(case.question()).encode()).digest()
            summaries.append(_CaseSummary(case.id, case.name, case.position, asked, evaluators, questions))
        yield summaries


def _judge_question(evaluator: Evaluator, case: VersionCase, run: Run) -> int | None:
    """A hash of the judge or the scorer, and of all that it is given besides the answer."""
    if isinstance(evaluator, Scorer):  # the server cannot call it, so its verdict is kept wherever that still holds
        return hash(repr((evaluator.judging_settings, case.expected, case.metadata)))
    if evaluator.model_to_ask is None:
        return None
    default_judge = run.default_judge if evaluator.model_to_ask.is_default else None
    metadata = None if evaluator.is_built_in else case.metadata  # only a package's judge may read it
    return hash(repr((evaluator.judging_settings, case.expected, metadata, default_judge)))


def _inherited_columns(run: Run) -> dict[str, object]:
    columns = {name: getattr(run, name) for name in _INHERITED_COLUMNS}
    # The reused answers are already paid for, so the cost starts at 0. If none of their costs was known, it stays None.
    columns["known_cost"] = None if run.known_cost is None else 0
    return columns


def _require_completed(run: Run) -> None:
    reload_unless_deleted(run)
    if not run.is_completed:
        raise Conflict(f"{run} has not completed. A stopped run can be resumed.", code="run_not_completed")
