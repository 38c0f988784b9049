"""The API for answers that were made elsewhere: all at once, or batch by batch into a run that stays open."""

from typing import Any
from uuid import UUID

from rest_framework import serializers

from evals.api.runs import RunShape
from evals.datasets.models import Dataset
from evals.engine.intake import Batch, Finish, Submission, add_outputs, finish_recording, submit_outputs
from evals.runs.actions import cases_of
from evals.runs.likely_failures import positions_by_rank
from evals.runs.models import Run, Status
from evals.runs.submitted.actions import SubmissionOptions, check_submission, open_recording
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint


class ReceiptShape(serializers.Serializer[Any]):
    status = serializers.ChoiceField(Status.values, help_text="The run's. If it is cancelled, stop answering.")
    failedFast = serializers.BooleanField(source="failed_fast", help_text="It can no longer pass: stop answering.")


class RecordingShape(RunShape):
    order = serializers.SerializerMethodField(
        help_text="With failFast, its cases' positions in the order in which to answer them. Otherwise null."
    )

    class Meta(RunShape.Meta):
        fields = [*RunShape.Meta.fields, "order"]

    def get_order(self, run: Run) -> list[int] | None:
        if not run.fail_fast:
            return None
        return [position for group in positions_by_rank(run, cases_of(run)).values() for position in group]


class SubmissionsAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape, status=201)
    def post(self, dataset_id: UUID, body: Submission) -> Run:
        """Scores answers that were made elsewhere. A case without one is an error. It opens no publish gate."""
        return submit_outputs(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)


class SubmissionCheckAPI(WorkspaceAPI):
    @endpoint("evaluations.create", None, status=204)
    def post(self, dataset_id: UUID, body: SubmissionOptions) -> None:
        """Checks a submission's options in advance, so that no answers are paid for and then refused."""
        check_submission(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)


class RecordingsAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RecordingShape, status=201)
    def post(self, dataset_id: UUID, body: SubmissionOptions) -> Run:
        """Opens a run that takes outputs until it is finished. It fails if nothing comes for a minute."""
        return open_recording(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)


class RunOutputsAPI(WorkspaceAPI):
    @endpoint("evaluations.create", ReceiptShape)
    def post(self, run_id: UUID, body: Batch) -> Run:
        """Adds outputs to an open run. One for an attempt that already has its output changes nothing."""
        return add_outputs(self.actor, self.actor.fetch(Run, id=run_id), body)


class RunFinishAPI(WorkspaceAPI):
    @endpoint("evaluations.create", RunShape)
    def post(self, run_id: UUID, body: Finish) -> Run:
        """Closes an open run. Attempts without an output are errors, unless it was interrupted: that cancels it."""
        return finish_recording(self.actor, self.actor.fetch(Run, id=run_id), body)
