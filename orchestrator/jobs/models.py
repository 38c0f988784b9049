from django.db import models
from django.urls import reverse

from orchestrator.jobs.calls import Call, ErrorKind
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.workspaces.models import Workspace


class Traffic(models.TextChoices):
    PRODUCTION = "production"
    EVALUATION = "evaluation", "Eval"
    TRIAL = "trial"


class Job(Record):
    """One invocation with its trace. What it invoked belongs to a higher app, so those ids are not foreign keys."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    traffic = models.CharField(max_length=20, choices=Traffic)
    target_type = models.CharField(max_length=20)
    target_id = models.UUIDField()
    target_name = models.CharField(max_length=200)
    target_version = models.PositiveIntegerField(null=True, help_text="Empty for a trial of the draft.")
    source_id = models.UUIDField(null=True, help_text="The evaluation run that started the job.")
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    lease_id = models.UUIDField(null=True)

    inputs = JSONTextField()
    output = JSONTextField(null=True)
    error = JSONTextField(null=True)
    error_kind = models.CharField(max_length=20, default="")
    spans = JSONTextField(default=list)
    build = models.CharField(max_length=200, default="")
    seconds = models.FloatField(null=True, help_text="The agent's own time, without queueing or waits between tries.")
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cost = models.DecimalField(max_digits=15, decimal_places=9, null=True)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "traffic", "-id"], name="job_by_traffic"),
            models.Index(fields=["source_id", "-id"], name="job_by_source"),
            models.Index(fields=["id"], condition=models.Q(status="queued"), name="job_queued"),
            models.Index(fields=["lease_id"], condition=models.Q(status="running"), name="job_running"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.workspace_id, self.id])

    @property
    def trace_id(self) -> str:
        return self.id.hex

    def as_call(self) -> Call:
        kind = ErrorKind(self.error_kind) if self.error_kind else None
        call = Call(self.inputs, self.traffic, self.id, self.created_at, self.output, self.error, kind, self.spans)
        call.seconds, call.cost, call.build = self.seconds or 0, self.cost, self.build
        call.input_tokens, call.output_tokens = self.input_tokens, self.output_tokens
        return call

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.QUEUED, self.Status.RUNNING)
