from django.db import models

from orchestrator.access.workspaces.models import Workspace
from orchestrator.jobs.models import Job
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record


class Feedback(Record):
    """What an end user said of one trace. It is no reviewer's label, and changes no score or gate."""

    class Source(models.TextChoices):
        API = "api", "API"
        BROWSER = "browser", "Feedback token"  # anyone who has seen the token can send these
        OTEL = "otel", "OpenTelemetry"

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    trace_id = models.UUIDField()
    span_id = models.CharField(max_length=16, default="", help_text="The span that an OpenTelemetry event is about.")
    job = models.ForeignKey(
        Job, models.CASCADE, null=True, related_name="feedback", help_text="Empty until the trace has arrived."
    )
    source = models.CharField(max_length=10, choices=Source)
    name = models.CharField(max_length=200)
    value = JSONTextField(help_text="True or false, a number, or a short text.")
    score = models.FloatField(null=True, help_text="The value as a number: true or up is 1. Empty for free text.")
    is_negative = models.BooleanField()
    comment = models.TextField(default="")

    class Meta:
        verbose_name_plural = "feedback"
        constraints = [
            models.UniqueConstraint(fields=["workspace", "trace_id", "source", "name", "span_id"], name="feedback_once")
        ]
        indexes = [
            models.Index(
                fields=["workspace", "created_at", "name", "is_negative", "score", "job"], name="feedback_over_time"
            ),
            models.Index(fields=["workspace", "is_negative", "job"], name="feedback_by_tone"),
            models.Index(fields=["workspace", "name", "job"], name="feedback_by_name"),
            models.Index(fields=["workspace", "source"], condition=models.Q(job=None), name="feedback_waiting"),
        ]

    def __str__(self) -> str:
        return f"Feedback on {self.trace_id.hex}"
