"""The API for the review queue, in which people label answers as right or wrong.

An item is one answer in the queue. A `Shape` is the serializer of a reply, and `AnyJSON` a field that is sent as it is.
"""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers

from evals.review import actions, queueing
from evals.review.models import ReviewItem
from evals.review.queries import ItemFilter, find_items
from evals.review.samples.correction import Correction, correction_of
from evals.runs.models import Run
from orchestrator.errors import NotFound
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON, Shape


class ReviewItemShape(Shape):
    url = serializers.CharField(source="get_absolute_url")
    job_id = serializers.UUIDField()
    title = serializers.CharField(source="__str__", help_text="The name that pages show.")
    source = serializers.CharField(source="job.traffic")  # type: ignore[assignment]
    run_id = serializers.UUIDField(source="result.run_id", allow_null=True)
    name = serializers.CharField(source="result.name", allow_null=True)
    input = AnyJSON("object", source="job.inputs")
    expected_output = AnyJSON(source="expected", allow_null=True)
    output = serializers.CharField(source="job.output", allow_null=True)
    error = serializers.CharField(source="job.error", allow_null=True)
    corrected_output = AnyJSON(source="corrected", allow_null=True)
    dataset_id = serializers.UUIDField(allow_null=True)
    labelled_by = serializers.CharField(help_text="An email address. Empty until it has a label.")
    # `revealed_result` is what the evaluators said. It is None until there is a label, so as not to sway the reviewer.
    outcome = serializers.CharField(
        source="revealed_result.outcome", allow_null=True, help_text="Null until it has a label."
    )
    verdicts = AnyJSON("objects", source="revealed_result.verdicts", allow_null=True)

    class Meta:
        model = ReviewItem
        fields = [
            "id",
            "url",
            "job_id",
            "title",
            "source",
            "run_id",
            "name",
            "input",
            "expected_output",
            "output",
            "error",
            "label",
            "note",
            "corrected_output",
            "dataset_id",
            "case_name",  # the case in that dataset's draft that the answer corrected or became
            "labelled_by",
            "credit",  # whose label it is, if it was loaded from elsewhere
            "labelled_at",
            "outcome",
            "verdicts",
        ]


class QueuedShape(serializers.Serializer[Any]):
    queued = serializers.IntegerField(help_text="Answers that were in the queue already are left out.")


class RemovedShape(serializers.Serializer[Any]):
    removed = serializers.IntegerField()
    held = serializers.IntegerField(help_text="Answers that stayed, because someone else is reviewing them.")


class LabelledShape(serializers.Serializer[Any]):
    labelled = serializers.IntegerField()


class CorrectionShape(serializers.Serializer[Any]):
    passRate = serializers.FloatField(source="run.pass_rate", help_text="As measured. Gates never read the others.")
    correctedRate = serializers.FloatField(
        source="corrected.rate", allow_null=True, help_text="If null, see `summary`."
    )
    interval = serializers.ListField(
        source="corrected.interval", child=serializers.FloatField(), allow_null=True, help_text="95%."
    )
    intervalOfLabelsAlone = serializers.ListField(
        source="corrected.interval_of_labels_alone", child=serializers.FloatField(), allow_null=True
    )
    drawn = serializers.IntegerField(help_text="The cases that were drawn at random.")
    labels = serializers.IntegerField(help_text="The labels that count.")
    passedOver = serializers.IntegerField(
        source="passed_over", help_text="Sampled answers that were skipped, removed or erased. They count as wrong."
    )
    labelsToHalve = serializers.IntegerField(
        source="corrected.labels_to_halve",
        allow_null=True,
        help_text="About how many more would halve the interval. Null if the run has too few cases for that.",
    )
    summary = serializers.CharField()


class ReviewItemsAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ReviewItemShape, many=True)
    def get(self, query: ItemFilter) -> QuerySet[ReviewItem]:
        return find_items(self.actor, query)

    @endpoint("evaluations.review", QueuedShape)
    def post(self, body: queueing.FromJobs) -> dict[str, int]:
        """Queues production runs."""
        return {"queued": queueing.queue_jobs(self.actor, body)}


class RemoveReviewItemsAPI(WorkspaceAPI):
    @endpoint("evaluations.review", RemovedShape)
    def post(self, body: actions.Removal) -> actions.Removed:
        """Takes waiting answers out of the queue. Labelled ones stay."""
        return actions.remove_items(self.actor, body)


class NextReviewItemAPI(WorkspaceAPI):
    @endpoint("evaluations.review", ReviewItemShape)
    def post(self, body: actions.Next) -> ReviewItem:
        """Reserves an item for you for 15 minutes. Answers 404 if none is free."""
        item = actions.take_next(self.actor, body)
        if item is None:
            raise NotFound("No answer waits for review.", code="queue_empty")
        return item


class ReviewItemAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ReviewItemShape)
    def get(self, item_id: UUID) -> ReviewItem:
        return self.actor.fetch(ReviewItem, id=item_id)

    @endpoint("evaluations.review", ReviewItemShape)
    def put(self, item_id: UUID, body: actions.Decision) -> ReviewItem:
        return actions.decide(self.actor, self.actor.fetch(ReviewItem, id=item_id), body)

    @endpoint("evaluations.review", None, status=204)
    def delete(self, item_id: UUID) -> None:
        actions.drop_item(self.actor, self.actor.fetch(ReviewItem, id=item_id))


class RunReviewAPI(WorkspaceAPI):
    @endpoint("evaluations.review", QueuedShape)
    def post(self, run_id: UUID, body: queueing.FromRun) -> dict[str, int]:
        return {"queued": queueing.queue_from_run(self.actor, self.actor.fetch(Run, id=run_id), body)}


class RunLabelsAPI(WorkspaceAPI):
    @endpoint("evaluations.review", LabelledShape)
    def post(self, run_id: UUID, body: actions.CaseLabels) -> dict[str, int]:
        """Loads labels that people made elsewhere, by the cases' names."""
        return {"labelled": actions.load_labels(self.actor, self.actor.fetch(Run, id=run_id), body)}


class RunCorrectionAPI(WorkspaceAPI):
    @endpoint("evaluations.view", CorrectionShape)
    def get(self, run_id: UUID) -> Correction:
        """The run's pass rate, corrected for its evaluators' mistakes by the labels on a random sample."""
        return correction_of(self.actor.fetch(Run, id=run_id))
