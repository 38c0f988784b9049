"""The API that names the cheapest of several runs that is shown to be no worse than the best by a margin."""

from typing import Any

from rest_framework import serializers

from evals.analysis.choice import wording
from evals.analysis.choice.runs import ChoiceQuery, RunChoice
from evals.api.compare import NoticeShape
from evals.api.runs import RunShape
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint


class ContenderShape(serializers.Serializer[Any]):
    run = RunShape()
    name = serializers.CharField(source="label", help_text="What tells its version from the others.")
    mean = serializers.FloatField(source="figures.mean", help_text="Of the score, or of the metric.")
    interval = serializers.ListField(source="figures.interval", child=serializers.FloatField(), help_text="95%.")
    cost = serializers.FloatField(source="figures.cost", allow_null=True, help_text="The agent's, for one answer.")
    casesWithGaps = serializers.IntegerField(source="figures.cases_with_gaps", help_text="Errors or missing verdicts.")
    finding = serializers.CharField(source="standing.finding", help_text="withinMargin, worse or undecided.")
    pValue = serializers.FloatField(source="standing.p_value", help_text="The highest among its rivals, up to 0.5.")
    moreCases = serializers.IntegerField(
        source="standing.more_cases", allow_null=True, help_text="About how many would show it to be within the margin."
    )


class ChoiceShape(serializers.Serializer[Any]):
    url = serializers.CharField()
    margin = serializers.FloatField()
    metric = serializers.CharField(allow_null=True)
    cases = serializers.IntegerField()
    chosenRunId = serializers.UUIDField(allow_null=True)
    moreCases = serializers.IntegerField(allow_null=True, help_text="About how many could give a choice, or a cheaper.")
    summary = serializers.CharField()
    versions = ContenderShape(many=True, help_text="Empty if a run is unfinished, or the runs are not alike.")
    warnings = NoticeShape(many=True)


class ChoiceAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ChoiceShape)
    def get(self, query: ChoiceQuery) -> dict[str, object]:
        """Names the cheapest version that is shown to be no worse than the best by the margin."""
        choice = RunChoice.of(self.actor, query)
        hopeful = choice.worth_more_cases
        return {
            "url": choice.url,
            "margin": choice.margin,
            "metric": choice.metric,
            "cases": choice.cases,
            "chosenRunId": choice.chosen.run.id if choice.chosen else None,
            "moreCases": hopeful.standing.more_cases if hopeful else None,
            "summary": wording.summary(choice),
            "versions": choice.contenders,
            "warnings": wording.warnings(choice),
        }
