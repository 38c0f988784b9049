"""The API for preferences: a judge picks the better of two runs' answers to each case, in both orders."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.analysis.preferences import actions, queries
from evals.analysis.preferences.models import Preference, PreferenceCase
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class PreferenceShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    url = serializers.CharField(source="get_absolute_url")
    baselineRunId = serializers.UUIDField(source="baseline_id")
    candidateRunId = serializers.UUIDField(source="candidate_id")
    baselineRunNumber = serializers.IntegerField(source="baseline.number")
    candidateRunNumber = serializers.IntegerField(source="candidate.number")
    status = serializers.CharField(help_text="running, completed, failed or cancelled.")
    error = serializers.CharField(help_text="Why it stopped by itself, as at its cap. Otherwise empty.")
    model = serializers.CharField()
    rubric = serializers.CharField(source="judge.rubric")
    sample = serializers.IntegerField(allow_null=True)
    cases = serializers.IntegerField(source="totals.cases")
    leftOut = serializers.IntegerField(source="left_out", help_text="In one run only, or with other inputs.")
    wins = serializers.IntegerField(source="totals.wins", help_text="Of the candidate.")
    losses = serializers.IntegerField(source="totals.losses")
    ties = serializers.IntegerField(source="totals.ties")
    noVerdict = serializers.IntegerField(source="totals.no_verdict")
    waiting = serializers.IntegerField(source="totals.waiting")
    states = serializers.DictField(source="cases_by_state", child=serializers.IntegerField())
    winRate = serializers.FloatField(source="totals.win_rate", help_text="Over all cases. A tie is half a win.")
    winRateInterval = serializers.ListField(source="totals.interval", child=serializers.FloatField(), help_text="95%.")
    pValue = serializers.FloatField(source="totals.test.p_value", help_text="Exact sign test, two-sided.")
    finding = serializers.CharField(source="totals.test.finding")
    summary = serializers.CharField()
    canResume = serializers.BooleanField(source="can_resume")
    estimate = serializers.FloatField(allow_null=True, help_text="In dollars, as made at the start.")
    maxCost = serializers.FloatField(source="max_cost", allow_null=True)
    cost = serializers.FloatField(allow_null=True)
    startedBy = serializers.CharField(source="started_by")
    createdAt = serializers.DateTimeField(source="created_at")


class PreferenceEstimateShape(serializers.Serializer[Any]):
    model = serializers.CharField()
    rubric = serializers.CharField()
    cases = serializers.IntegerField()
    leftOut = serializers.IntegerField(source="left_out")
    toJudge = serializers.IntegerField(source="to_judge", help_text="The cases that need the judge.")
    calls = serializers.IntegerField(source="most_calls", help_text="If each of them is asked in both orders.")
    estimate = serializers.FloatField(source="cost", allow_null=True, help_text="In dollars. Null without a price.")
    existingId = serializers.UUIDField(source="existing.id", allow_null=True, help_text="If it was asked before.")


class OrderShape(serializers.Serializer[Any]):
    shownAsA = serializers.CharField(source="shown_as_a", help_text="baseline or candidate.")
    winner = serializers.CharField(allow_null=True, help_text="baseline, candidate or tie. Null without a verdict.")
    reason = serializers.CharField(source="verdict.reason")
    judge = AnyJSON("object", source="verdict.judge", allow_null=True, help_text="The prompt, replies and cost.")


class PreferenceCaseShape(serializers.Serializer[Any]):
    name = serializers.CharField(source="case.name")
    position = serializers.IntegerField()
    outcome = serializers.CharField(help_text="win, loss, tie, none or waiting.")
    state = serializers.CharField(help_text="Why it has that outcome.")
    reason = serializers.CharField()
    baselineOutput = serializers.CharField(source="baseline_job.output", allow_null=True)
    candidateOutput = serializers.CharField(source="candidate_job.output", allow_null=True)
    orders = OrderShape(many=True)


class PreferencesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PreferenceShape, many=True)
    def get(self, query: queries.PreferenceFilter) -> QuerySet[Preference]:
        """Newest first."""
        return queries.find_preferences(self.actor, query)

    @endpoint("evaluations.create", PreferenceShape, status=201)
    def post(self, body: actions.NewPreference) -> Preference:
        """Has a judge compare two runs' answers. If this was asked before, only its missing verdicts are asked for."""
        return actions.start_preference(self.actor, body)


class PreferenceEstimateAPI(WorkspaceAPI):
    @endpoint("evaluations.create", PreferenceEstimateShape)
    def post(self, body: actions.NewPreference) -> actions.PreferenceEstimate:
        """Estimates what a preference would cost. No judge is called."""
        return actions.estimate_preference(self.actor, body)


class PreferenceAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PreferenceShape)
    def get(self, preference_id: UUID) -> Preference:
        return queries.fetch_preference(self.actor, preference_id)


class PreferenceCasesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PreferenceCaseShape, many=True)
    def get(self, preference_id: UUID, query: queries.CaseFilter) -> QuerySet[PreferenceCase]:
        """In case order, with the judge's reason for each order of the answers."""
        preference = queries.fetch_preference(self.actor, preference_id)
        return queries.with_answers(queries.cases_of(preference, query.outcome))


class PreferenceCancelAPI(WorkspaceAPI):
    @endpoint("evaluations.create", PreferenceShape)
    def post(self, preference_id: UUID) -> Preference:
        """Stops the judging. The verdicts so far are kept."""
        return actions.cancel_preference(self.actor, queries.fetch_preference(self.actor, preference_id))


class PreferenceResumeAPI(WorkspaceAPI):
    @endpoint("evaluations.create", PreferenceShape)
    def post(self, preference_id: UUID, body: actions.PreferenceCap) -> Preference:
        """Asks for the verdicts that are missing. The cap stays, unless `maxCost` gives another or is null."""
        return actions.resume_preference(self.actor, queries.fetch_preference(self.actor, preference_id), body)
