"""Estimating, starting, cancelling and resuming a preference."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, NamedTuple
from uuid import UUID

from django.db import transaction
from pydantic import Field, StrictInt, field_validator

from evals.analysis.preferences.judging import PREFERENCES, stop_judging
from evals.analysis.preferences.models import ORDERS, Preference, PreferenceCase, in_state
from evals.analysis.preferences.pairs import Pairs, answers_to_judge, pair_answers
from evals.datasets.models import VersionCase
from evals.evaluators.preference import PreferenceJudge, PreferenceSettings, TwoAnswers
from evals.evaluators.scoring.preferences import GAPS, State
from evals.judges.estimates import SAMPLED_FOR_AN_ESTIMATE, estimate_cost
from evals.judges.grading import Grading, JudgeModels
from evals.judges.resolution import Default, current_default, require_price, resolve_judge
from evals.runs.models import Run, Status
from orchestrator.access.audit.changes import describe_values
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member, Workspace
from orchestrator.errors import Conflict, Invalid, NotFound
from orchestrator.jobs.models import Job
from orchestrator.schemas import Number, Schema
from orchestrator.storage.bulk import stream_rows
from orchestrator.text import placeholders
from orchestrator.text.jsontext import JSONObject


class PreferenceCap(Schema):
    max_cost: Number | None = Field(None, description="In dollars, for all that this preference has asked and asks.")


class NewPreference(PreferenceSettings, PreferenceCap):
    baseline_run_id: UUID
    candidate_run_id: UUID
    sample: Annotated[StrictInt, Field(ge=1, lt=2**31)] | None = Field(
        None, description="Judge only so many cases, drawn at random. By default, all."
    )

    @field_validator("rubric")
    @classmethod
    def _has_usable_placeholders(cls, rubric: str) -> str:
        placeholders.check_template(rubric)
        return rubric

    @property
    def spec(self) -> JSONObject:
        return self.model_dump(include=set(PreferenceSettings.model_fields), by_alias=True, exclude_none=True)


@dataclass(frozen=True)
class PreferenceEstimate:
    model: str
    rubric: str
    cases: int
    left_out: int
    to_judge: int
    cost: Decimal | None  # None if the judge has no known price
    existing: Preference | None  # the same question, if it was asked before

    @property
    def most_calls(self) -> int:
        return self.to_judge * len(ORDERS)


class _ToJudge(NamedTuple):
    case_id: int
    baseline_job_id: UUID | None
    candidate_job_id: UUID | None


def estimate_preference(actor: Member, data: NewPreference) -> PreferenceEstimate:
    """What `start_preference` would ask the judge, and what that would cost."""
    preference, pairs = _plan(actor, data)
    existing = _same_question(preference)
    if existing:
        return estimate_resuming(existing)
    return _estimate(preference, _waiting_among(pairs), existing=None)


def estimate_resuming(preference: Preference) -> PreferenceEstimate:
    gaps = preference.cases.filter(outcome="none", state__in=GAPS).order_by("id")
    to_judge = [_ToJudge(*row) for row in gaps.values_list("case", "baseline_job", "candidate_job")]
    return _estimate(preference, to_judge, existing=preference)


def start_preference(actor: Member, data: NewPreference) -> Preference:
    """Queues the cases for the judge. A question that was asked before keeps its verdicts, and only fills its gaps."""
    preference, pairs = _plan(actor, data)
    preference.estimate = _estimate(preference, _waiting_among(pairs), existing=None).cost
    with transaction.atomic():
        actor.workspace.lock()  # deletions begin under this lock
        _refuse_deleted_runs(preference)
        existing = _same_question(preference)
        if existing:
            return resume_preference(actor, existing, data) if existing.can_resume else existing
        if not preference.is_active:
            preference.status = Status.COMPLETED
        preference.save()
        rows: list[dict[str, object]] = [
            {
                "preference": preference.id,
                "case": pair.candidate.case_id,
                "position": pair.candidate.position,
                "baseline_job": pair.baseline.job_id,
                "candidate_job": pair.candidate.job_id,
                "verdicts": [],
                **in_state(pair.state),
            }
            for pair in pairs.drawn
        ]
        stream_rows(PreferenceCase, rows)
        details = describe_values(model=preference.model, cases=len(rows), max_cost=data.max_cost)
        audit(actor, "preference.started", preference, details)
        PREFERENCES.wake()
    return preference


@transaction.atomic
def cancel_preference(actor: Member, preference: Preference) -> Preference:
    """Calls in flight are paid for, so their verdicts and their cost are still stored."""
    preference.lock()
    if preference.is_running:
        stop_judging(preference, Status.CANCELLED)
        audit(actor, "preference.cancelled", preference)
    elif preference.status != Status.CANCELLED:
        raise Conflict("The judging has already ended.", code="preference_ended")
    return preference


@transaction.atomic
def resume_preference(actor: Member, preference: Preference, data: PreferenceCap) -> Preference:
    """Asks for the verdicts that are missing. The cap stays, unless another is given."""
    actor.workspace.lock()
    _refuse_deleted_runs(preference)
    preference.lock()
    if not preference.can_resume:
        reason = "The judging is still going." if preference.is_running else "No verdict is left to ask for."
        raise Conflict(reason, code="nothing_to_resume")
    max_cost = data.max_cost if "max_cost" in data.model_fields_set else preference.max_cost
    preference.change(status=Status.RUNNING, error="", failures_in_a_row=0, max_cost=max_cost)
    _usable_model(preference.judge, preference.workspace, preference.default_judge, max_cost)
    if preference.budget.exhausted:
        raise Invalid.at("maxCost", f"{preference.budget.exhausted} Raise the cap, or remove it.")
    changes = Counter[State]()
    for gap in GAPS:
        cases = preference.cases.filter(outcome="none", state=gap).update(deaths=0, **in_state(State.WAITING))
        changes.update({gap: -cases, State.WAITING: cases})
    preference.recount(changes)
    audit(actor, "preference.resumed", preference, describe_values(max_cost=max_cost))
    PREFERENCES.wake()
    return preference


def comparable_runs(actor: Member, baseline_id: object, candidate_id: object) -> tuple[Run, Run]:
    baseline = actor.fetch(Run, id=baseline_id)
    candidate = actor.fetch(Run, id=candidate_id)
    if baseline.dataset_id != candidate.dataset_id:
        raise Invalid.at("candidateRunId", "Only runs of one dataset can be compared.")
    for run in (baseline, candidate):
        if not run.is_completed:
            raise Conflict(f"{run} has not completed, so its answers cannot be judged.", code="run_not_completed")
    return baseline, candidate


def _plan(actor: Member, data: NewPreference) -> tuple[Preference, Pairs]:
    """The preference that would be stored, and its cases."""
    baseline, candidate = comparable_runs(actor, data.baseline_run_id, data.candidate_run_id)
    default = current_default(actor.workspace)
    model = _usable_model(PreferenceJudge.parse(data.spec), actor.workspace, default, data.max_cost)
    if data.max_cost == 0:
        raise Invalid.at("maxCost", "A cap of 0 allows no call.")
    pairs = pair_answers(baseline, candidate, data.sample)
    if not pairs.drawn:
        raise Conflict("The two runs have no case with the same name and inputs.", code="nothing_to_compare")
    preference = Preference(
        workspace=actor.workspace,
        baseline=baseline,
        candidate=candidate,
        spec=data.spec,
        model=model,
        default_judge=default,
        sample=data.sample if pairs.is_a_sample else None,
        left_out=pairs.left_out,
        started_by=actor.user.email,
        max_cost=data.max_cost,
        cases_by_state=dict(Counter(str(pair.state) for pair in pairs.drawn)),
    )
    return preference, pairs


def _usable_model(judge: PreferenceJudge, workspace: Workspace, default: Default | None, cap: Decimal | None) -> str:
    try:
        name, endpoint = resolve_judge(judge.model_to_ask.name, workspace, default)
    except Conflict as refusal:
        raise Invalid.at("model", refusal.message) from None
    if cap is not None:
        require_price(name, endpoint)
    return name


def _refuse_deleted_runs(preference: Preference) -> None:
    run_ids = {preference.baseline_id, preference.candidate_id}
    if Run.objects.filter(id__in=run_ids).count() < len(run_ids):
        raise NotFound("No such run.")


def _same_question(new: Preference) -> Preference | None:
    alike = new.candidate.preferences.filter(baseline=new.baseline, model=new.model, sample=new.sample)
    # The model is compared by its full name, which the spec has only if it is not the default judge.
    unnamed = {"model": None}
    return next((earlier for earlier in alike if earlier.spec | unnamed == new.spec | unnamed), None)


def _waiting_among(pairs: Pairs) -> list[_ToJudge]:
    waiting = [pair for pair in pairs.drawn if pair.state == State.WAITING]
    return [_ToJudge(pair.candidate.case_id, pair.baseline.job_id, pair.candidate.job_id) for pair in waiting]


def _estimate(preference: Preference, to_judge: Sequence[_ToJudge], existing: Preference | None) -> PreferenceEstimate:
    """Prices the questions about the first cases, which are in a random order, and scales that to all of them."""
    sampled = to_judge[:SAMPLED_FOR_AN_ESTIMATE]
    judge_models = JudgeModels(preference.workspace, preference.default_judge, PREFERENCES.network)
    gradings = []
    for case_id, *job_ids in sampled:
        jobs = [Job.objects.get(id=job_id) for job_id in job_ids if job_id]
        answers = answers_to_judge(VersionCase.objects.get(id=case_id), *jobs)
        if isinstance(answers, TwoAnswers):
            gradings.append(Grading([preference.judge], answers, judge_models))
    questions = [question for grading in gradings for question in grading.questions]
    if gradings and not questions and existing is None:  # as when a placeholder names no input
        raise Invalid.at("rubric", gradings[0].grade().verdicts[0]["reason"])
    cost = estimate_cost(questions, preference.workspace, preference.default_judge)
    if cost:
        cost = round(cost * len(ORDERS) * len(to_judge) / len(sampled), 9)
    return PreferenceEstimate(
        model=preference.model,
        rubric=preference.judge.rubric,
        cases=preference.totals.cases,
        left_out=preference.left_out,
        to_judge=len(to_judge),
        cost=cost,
        existing=existing,
    )
