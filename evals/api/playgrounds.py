"""The API for playgrounds, in which variants of a prompt agent answer the same cases."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from pydantic import Field
from rest_framework import serializers

from agents.definitions.api import AgentShape
from agents.definitions.models import Agent
from evals.analysis.choice.runs import WithMargin
from evals.api.runs import RunShape
from evals.api.summaries import SummaryShape
from evals.playground import actions
from evals.playground.choosing import VariantChoice
from evals.playground.estimates import RoundEstimate, estimate_round
from evals.playground.figures import Figures
from evals.playground.models import Playground, Variant, VariantAnswer
from evals.playground.opening import NewPlayground, open_playground
from evals.playground.summary import summarise_playground
from evals.runs.models import Run
from orchestrator.schemas import Slug
from orchestrator.web.api.endpoints import Paging, WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class VariantShape(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="variant.id")
    letter = serializers.CharField(source="variant.letter")
    name = serializers.CharField(source="variant.name")
    settings = AnyJSON("object", source="variant.settings")
    overridden = serializers.ListField(child=serializers.CharField(), help_text="By the dataset's binding.")
    stale = serializers.BooleanField(source="is_stale", help_text="Some of its answers are from another setup.")
    outcomes = serializers.DictField(child=serializers.IntegerField())
    avgScore = serializers.FloatField(source="score", allow_null=True, help_text="Over all the playground's cases.")
    costPerAnswer = serializers.FloatField(source="cost_per_answer", allow_null=True, help_text="As if uncached.")
    medianSeconds = serializers.FloatField(source="median_seconds", allow_null=True)
    cached = serializers.IntegerField(help_text="Answers that came from the cache.")


class PlaygroundEntryShape(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    url = serializers.CharField(source="get_absolute_url")
    agentKey = serializers.CharField(source="agent.key")
    startedBy = serializers.CharField(source="started_by")
    expiresAt = serializers.DateTimeField(source="expires_at")


class PlaygroundShape(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="playground.id")
    url = serializers.CharField(source="playground.get_absolute_url")
    agentKey = serializers.CharField(source="playground.agent.key")
    candidateId = serializers.UUIDField(source="playground.candidate_id", allow_null=True, help_text="Null: the draft.")
    datasetId = serializers.UUIDField(source="playground.dataset_version.dataset_id", allow_null=True)
    datasetVersion = serializers.IntegerField(source="playground.dataset_version.version", allow_null=True)
    cases = serializers.IntegerField(source="case_count")
    running = serializers.BooleanField(source="is_running")
    waiting = serializers.IntegerField(help_text="Answers that are still to come.")
    stopReason = serializers.CharField(source="playground.stop_reason", help_text="Empty unless it ended early.")
    problem = serializers.CharField(help_text="Why it cannot be run now. Otherwise empty.")
    concurrency = serializers.IntegerField(source="playground.concurrency")
    maxCost = serializers.FloatField(source="playground.max_cost", allow_null=True)
    cost = serializers.FloatField(source="playground.cost", allow_null=True, help_text="What the last round paid.")
    savedCost = serializers.FloatField(source="playground.saved", help_text="By the cache, in the last round.")
    variants = VariantShape(source="columns", many=True)
    expiresAt = serializers.DateTimeField(source="playground.expires_at")


class VariantAnswerShape(serializers.Serializer[Any]):
    variant = serializers.CharField(source="variant.letter")
    position = serializers.IntegerField(help_text="0 for the inputs of the job that it was opened from.")
    name = serializers.CharField(source="case.name", allow_null=True)
    outcome = serializers.CharField(help_text="passed, failed, error, ungraded or waiting.")
    score = serializers.FloatField(allow_null=True)
    output = serializers.CharField(allow_null=True)
    error = serializers.CharField(allow_null=True)
    verdicts = AnyJSON("objects")
    seconds = serializers.FloatField(allow_null=True)
    cost = serializers.FloatField(allow_null=True)
    cached = serializers.BooleanField(source="is_cached")


class RoundEstimateShape(serializers.Serializer[Any]):
    answers = serializers.IntegerField()
    estimate = serializers.FloatField(source="cost", allow_null=True, help_text="In dollars. Null without a price.")


class VariantChoiceShape(serializers.Serializer[Any]):
    chosen = serializers.CharField(source="chosen.letter", allow_null=True)
    margin = serializers.FloatField()
    summary = serializers.CharField()


class PlaygroundFilter(Paging):
    agent_key: Slug | None = Field(None, description="Only this agent's.")


class PlaygroundsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PlaygroundEntryShape, many=True)
    def get(self, query: PlaygroundFilter) -> QuerySet[Playground]:
        """Newest first."""
        playgrounds = self.actor.rows(Playground).select_related("agent").order_by("-id")
        return playgrounds.filter(agent__key=query.agent_key) if query.agent_key else playgrounds

    @endpoint("playground.use", PlaygroundShape, status=201)
    def post(self, body: NewPlayground) -> Figures:
        """Opens a playground. No model is called until it is run."""
        return Figures(open_playground(self.actor, body))


class PlaygroundAPI(WorkspaceAPI):
    @endpoint("evaluations.view", PlaygroundShape)
    def get(self, playground_id: UUID) -> Figures:
        return Figures(self.actor.fetch(Playground, id=playground_id))

    @endpoint("playground.use", PlaygroundShape)
    def patch(self, playground_id: UUID, body: actions.PlaygroundChange) -> Figures:
        """`variants` replaces them all. One that keeps its letter keeps its answers, which an edit makes stale."""
        return Figures(actions.change_playground(self.actor, self.actor.fetch(Playground, id=playground_id), body))

    @endpoint("playground.use", None, status=204)
    def delete(self, playground_id: UUID) -> None:
        actions.delete_playground(self.actor, self.actor.fetch(Playground, id=playground_id))


class PlaygroundEstimateAPI(WorkspaceAPI):
    @endpoint("evaluations.view", RoundEstimateShape)
    def get(self, playground_id: UUID) -> RoundEstimate:
        """What running it now would cost."""
        playground = self.actor.fetch(Playground, id=playground_id)
        return estimate_round(playground, list(playground.variants.all()))


class PlaygroundRunAPI(WorkspaceAPI):
    @endpoint("playground.use", PlaygroundShape)
    def post(self, playground_id: UUID) -> Figures:
        """Asks for the answers that are missing, stale, without a verdict, or errors that are not a variant's own."""
        return Figures(actions.run_round(self.actor, self.actor.fetch(Playground, id=playground_id)))


class PlaygroundStopAPI(WorkspaceAPI):
    @endpoint("playground.use", PlaygroundShape)
    def post(self, playground_id: UUID) -> Figures:
        """Starts no more calls. Those in flight finish."""
        return Figures(actions.stop_playground(self.actor, self.actor.fetch(Playground, id=playground_id)))


class PlaygroundAnswersAPI(WorkspaceAPI):
    @endpoint("evaluations.view", VariantAnswerShape, many=True)
    def get(self, playground_id: UUID) -> QuerySet[VariantAnswer]:
        """In the order of the cases, and then of the variants."""
        answers = self.actor.fetch(Playground, id=playground_id).answers.select_related("variant", "case")
        return answers.defer("spans").order_by("position", "variant__letter")


class PlaygroundChoiceAPI(WorkspaceAPI):
    @endpoint("evaluations.view", VariantChoiceShape)
    def get(self, playground_id: UUID, query: WithMargin) -> VariantChoice:
        """The cheapest variant that is shown to be no worse than the best by the margin."""
        return VariantChoice(Figures(self.actor.fetch(Playground, id=playground_id)), query.margin)


class PlaygroundSummaryAPI(WorkspaceAPI):
    @endpoint("evaluations.view", SummaryShape)
    def get(self, playground_id: UUID, query: WithMargin) -> dict[str, object]:
        """What `sp evals run` prints of a matrix. The wording may change between releases."""
        playground = self.actor.fetch(Playground, id=playground_id)
        blocks = [asdict(block) for block in summarise_playground(Figures(playground), query.margin)]
        return {"url": playground.get_absolute_url(), "blocks": blocks, "acceptable": []}


class VariantSaveAPI(WorkspaceAPI):
    @endpoint("agents.edit", AgentShape)
    def post(self, playground_id: UUID, variant_id: UUID, body: actions.SaveVariant) -> Agent:
        """Gives the agent's draft the variant's settings."""
        variant = self.actor.fetch(Variant, playground=playground_id, id=variant_id)
        return actions.save_to_draft(self.actor, variant, body)


class VariantRunAPI(WorkspaceAPI):
    @endpoint("agents.edit", RunShape, status=201)
    def post(self, playground_id: UUID, variant_id: UUID) -> Run:
        """Makes the variant a version, and runs it on all cases of the dataset's newest version."""
        return actions.run_in_full(self.actor, self.actor.fetch(Variant, playground=playground_id, id=variant_id))
