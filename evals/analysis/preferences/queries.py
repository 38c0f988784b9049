from uuid import UUID

from django.db.models import Q, QuerySet

from evals.analysis.preferences.models import Preference, PreferenceCase
from evals.evaluators.preference import DEFAULT_RUBRIC
from evals.evaluators.scoring.preferences import Outcome
from evals.runs.models import Run
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.api.endpoints import Paging

_RUNS_NOT_DELETED = Q(baseline__deleted_at=None, candidate__deleted_at=None)


class PreferenceFilter(Paging):
    baseline_run_id: UUID | None = None
    candidate_run_id: UUID | None = None


class CaseFilter(Paging):
    outcome: Outcome | None = None


def find_preferences(actor: Member, query: PreferenceFilter) -> QuerySet[Preference]:
    wanted = {"baseline": query.baseline_run_id, "candidate": query.candidate_run_id}
    preferences = actor.rows(Preference).filter(**{column: run_id for column, run_id in wanted.items() if run_id})
    return preferences.filter(_RUNS_NOT_DELETED).select_related("baseline", "candidate").order_by("-id")


def fetch_preference(actor: Member, preference_id: UUID) -> Preference:
    preference = actor.fetch(Preference, id=preference_id)
    if preference.baseline.deleted_at or preference.candidate.deleted_at:  # its rows are about to go
        raise NotFound("No such preference.")
    return preference


def preferences_between(baseline: Run, candidate: Run) -> QuerySet[Preference]:
    """The newest comes first."""
    return candidate.preferences.filter(_RUNS_NOT_DELETED, baseline=baseline).order_by("-id")


def latest_spec(run: Run) -> JSONObject:
    """The rubric and the judge that were last used on the run's dataset."""
    latest = Preference.objects.filter(candidate__dataset=run.dataset_id).order_by("-id").first()
    return dict(latest.spec) if latest else {"rubric": DEFAULT_RUBRIC}


def cases_of(preference: Preference, outcome: Outcome | None) -> QuerySet[PreferenceCase]:
    cases = preference.cases.order_by("position")
    return cases.filter(outcome=outcome) if outcome else cases


def with_answers(cases: QuerySet[PreferenceCase]) -> QuerySet[PreferenceCase]:
    unused = [f"{job}__{column}" for job in ("baseline_job", "candidate_job") for column in ("spans", "inputs")]
    return cases.select_related("case", "baseline_job", "candidate_job").defer(*unused)
