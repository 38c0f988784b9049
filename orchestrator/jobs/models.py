from django.db import models
from django.urls import reverse

from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.erased import is_erased
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.records import Record

# Values of `Job.target_type`. An external job is known only from the spans that its agent sent.
AGENT = "agent"
PROCESS = "process"
EXTERNAL = "external"
# True of every job. Only a query that states it can use `job_to_filter`, which SQLite would prefer to better indexes.
USE_THE_INDEX_OF_FILTERS = ~models.Q(status="")


class Traffic(models.TextChoices):
    """Why a job ran. A trial is a call with which someone tries an agent's draft."""

    PRODUCTION = "production"
    EVALUATION = "evaluation", "Eval"
    TRIAL = "trial"


class Job(Record):
    """One invocation with its trace. This app cannot import agents or runs, so their ids are not foreign keys."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        COMPLETED = "completed"
        FAILED = "failed"

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    traffic = models.CharField(max_length=20, choices=Traffic)
    # The target is the agent or the process that was called.
    target_type = models.CharField(max_length=20)
    target_id = models.UUIDField(null=True)
    target_name = models.CharField(max_length=200)
    target_version = models.PositiveIntegerField(null=True, help_text="Empty for a trial of the draft.")
    source_id = models.UUIDField(null=True, help_text="The evaluation run that started the job.")
    parent_job_id = models.UUIDField(
        null=True, help_text="The job in which a node or a hand-off made this call. Its cost includes this one's."
    )
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED)
    lease_id = models.UUIDField(null=True)  # of the robot that is running it
    robot = models.CharField(max_length=300, default="")
    external_trace = models.UUIDField(null=True, help_text="The id of a trace that Setpoint did not start.")
    session = models.CharField(max_length=200, default="")  # jobs with the same session are one conversation
    waits_for_id = models.UUIDField(null=True)  # the job before it in its session, until that one has ended
    end_user = models.CharField(max_length=200, null=True, help_text="The caller's id for the person that it served.")

    # `holds` is only the type that the OpenAPI document states. "objects" is a list of objects.
    inputs = ContentField(holds="object")
    output = ContentField(holds="text", null=True)
    error = ContentField(holds="text", null=True)
    error_kind = models.CharField(max_length=20, default="")
    spans = ContentField(holds="objects", default=list)
    build = models.CharField(max_length=200, default="")  # the version of the agent's own code, such as a commit id
    seconds = models.FloatField(null=True, help_text="The agent's own time, without queueing or waits between tries.")
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cost = models.DecimalField(max_digits=15, decimal_places=9, null=True)
    cached_calls = models.IntegerField(null=True, help_text="The model calls that the cache answered. Empty for none.")
    saved_cost = models.DecimalField(
        max_digits=15, decimal_places=9, null=True, help_text="What those would have cost, if that is known."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "external_trace"],
                condition=models.Q(external_trace__isnull=False),
                name="job_by_external_trace",
            )
        ]
        indexes = [
            models.Index(fields=["workspace", "traffic", "-id"], name="job_by_traffic"),
            models.Index(
                fields=["workspace", "target_type", "traffic", "-id"],
                condition=models.Q(target_type=PROCESS),
                name="job_of_process",
            ),
            models.Index(
                fields=["target_id", "created_at", "status", "seconds", "cost", "traffic"],
                condition=models.Q(traffic="production"),
                name="job_over_time",
            ),
            # It has every column that lists filter by, so that filtering reads no rows.
            models.Index(
                fields=[
                    "workspace",
                    "traffic",
                    "-id",
                    "parent_job_id",
                    "target_type",
                    "status",
                    "seconds",
                    "cost",
                    "created_at",
                    "target_id",
                    "target_version",
                    "target_name",
                    "build",
                ],
                condition=models.Q(traffic="production") & USE_THE_INDEX_OF_FILTERS,
                name="job_to_filter",
            ),
            models.Index(fields=["workspace", "-id"], name="job_latest"),
            models.Index(
                fields=["workspace", "target_type", "-id"],
                condition=models.Q(target_type=PROCESS),
                name="job_latest_of_process",
            ),
            models.Index(fields=["workspace", "target_id", "-id"], name="job_by_target"),
            models.Index(fields=["workspace", "source_id", "-id"], name="job_by_source"),
            models.Index(
                fields=["workspace", "parent_job_id"],
                condition=models.Q(parent_job_id__isnull=False),
                name="job_by_parent",
            ),
            models.Index(fields=["id"], condition=models.Q(status="queued"), name="job_queued"),
            models.Index(
                fields=["target_id", "id"],
                condition=models.Q(status="queued", waits_for_id=None),
                name="job_ready_by_target",
            ),
            models.Index(fields=["waits_for_id"], condition=models.Q(waits_for_id__isnull=False), name="job_waiting"),
            models.Index(fields=["lease_id"], condition=models.Q(status="running"), name="job_running"),
            models.Index(
                fields=["workspace", "session", "status", "id"],
                condition=~models.Q(session=""),
                name="job_by_session",
            ),
            models.Index(
                fields=["workspace", "end_user", "id"],
                condition=models.Q(end_user__isnull=False),
                name="job_by_end_user",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("job" if self.is_of_process else "agent-run", args=[self.workspace_id, self.id])

    @property
    def trace_id(self) -> str:
        return (self.external_trace or self.id).hex

    @property
    def is_erased(self) -> bool:
        return is_erased(self.inputs)

    @property
    def is_of_process(self) -> bool:
        return self.target_type == PROCESS

    def as_call(self) -> Call:
        kind = ErrorKind(self.error_kind) if self.error_kind else None
        call = Call(self.inputs, self.traffic, self.id, self.created_at, self.output, self.error, kind, self.spans)
        call.seconds = self.seconds
        call.cost = self.cost
        if self.cached_calls:
            call.cached_calls = self.cached_calls
            call.saved_cost = self.saved_cost
        call.build = self.build
        call.input_tokens = self.input_tokens
        call.output_tokens = self.output_tokens
        return call

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.QUEUED, self.Status.RUNNING)
