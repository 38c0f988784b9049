"""The API for feedback's totals over time, and for sending negatively rated answers to the review queue."""

from typing import Any

from rest_framework import serializers

from evals.api.review import QueuedShape
from evals.production.feedback_series import FeedbackBucket, FeedbackPeriod, feedback_buckets
from evals.review.queueing import queue_from_feedback
from orchestrator.web.api.endpoints import Paging, WorkspaceAPI, endpoint


class FeedbackBucketShape(serializers.Serializer[Any]):
    start = serializers.DateTimeField()
    count = serializers.IntegerField()
    negative = serializers.IntegerField()
    mean = serializers.FloatField(allow_null=True)


class FeedbackPeriodPaging(FeedbackPeriod, Paging):
    pass


class FeedbackOverTimeAPI(WorkspaceAPI):
    @endpoint("jobs.view", FeedbackBucketShape, many=True)
    def get(self, query: FeedbackPeriodPaging) -> list[FeedbackBucket]:
        """Feedback on production runs over time, oldest first. Give `name`, or the mean mixes all scales."""
        return feedback_buckets(self.actor, query)


class ReviewNegativeFeedbackAPI(WorkspaceAPI):
    @endpoint("evaluations.review", QueuedShape)
    def post(self, body: FeedbackPeriod) -> dict[str, int]:
        """Queues up to 1,000 production runs that got negative feedback in the period. None gets a label by it."""
        return {"queued": queue_from_feedback(self.actor, body)}
