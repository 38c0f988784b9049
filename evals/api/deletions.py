"""The API that deletes runs, datasets, traces, sessions and end users, and erases cases."""

from uuid import UUID

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.response import Response

from evals.deleting.actions import NewDeletion, delete
from evals.deleting.finding import Target, find
from evals.deleting.models import Deletion
from evals.deleting.preview import Preview, preview
from orchestrator.access.workspaces.models import Member
from orchestrator.jobs import api as jobs_api
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import Shape


class DeletionShape(Shape):
    class Meta:
        model = Deletion
        fields = ["id", "subject", "status", "requested_by", "created_at", "wiped_at"]


class DeletionPreviewShape(serializers.Serializer[Preview]):
    title = serializers.CharField()
    goes = serializers.ListField(child=serializers.CharField())
    stays = serializers.ListField(child=serializers.CharField())
    obstacle = serializers.CharField(allow_null=True, help_text="Why it cannot be done now.")


def delete_and_reply(actor: Member, target: Target) -> Response:
    """Replies 204 if the rows are gone, or 202 if there are so many that a robot goes on with them."""
    deletion = delete(actor, target)
    return Response(status=202 if deletion.status == Deletion.Status.DELETING else 204)


class DeletionsAPI(WorkspaceAPI):
    @endpoint("data.delete", DeletionShape, many=True)
    def get(self) -> QuerySet[Deletion]:
        return self.actor.rows(Deletion).order_by("-id")

    @endpoint("data.delete", DeletionShape, status=201)
    def post(self, body: NewDeletion) -> Deletion:
        """Deletes or erases for good. `POST /deletions/preview` says beforehand what goes."""
        return delete(self.actor, body, body.goes)


class DeletionPreviewAPI(WorkspaceAPI):
    @endpoint("data.delete", DeletionPreviewShape)
    def post(self, body: Target) -> Preview:
        """Says what would go and what would stay. It changes nothing."""
        return preview(find(self.actor, body))


class DeletionAPI(WorkspaceAPI):
    @endpoint("data.delete", DeletionShape)
    def get(self, deletion_id: UUID) -> Deletion:
        return self.actor.fetch(Deletion, id=deletion_id)


class TraceAPI(jobs_api.TraceAPI):
    tag = "Jobs"  # where generated clients have the route that reads a trace

    @endpoint("data.delete", None, status=204, also=202)
    def delete(self, trace_id: UUID) -> Response:
        """Deletes the trace with its job and the later turns of its session, and erases the cases made from them.

        An evaluation's answer is erased, and keeps its outcome and its score.
        """
        return delete_and_reply(self.actor, Target(traceId=trace_id))
