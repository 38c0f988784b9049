"""Webhooks, which send a workspace's events to a URL, and the delivery of each event."""

from django.db import models
from django.urls import reverse

from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record


class Event(models.TextChoices):
    RUN_FINISHED = "run.finished", "Run finished"
    GATE_FAILED = "gate.failed", "Gate failed"
    VERSION_PUBLISHED = "version.published", "Version published"
    SCORE_LOW = "production.score_low", "Production score below its threshold"
    CAP_REACHED = "production.cap_reached", "Monitor reached its daily cap"
    SCHEDULE_FAILED = "schedule.failed", "Scheduled run could not start"


class Format(models.TextChoices):
    STANDARD = "standard", "Standard Webhooks"
    SLACK = "slack", "Slack message"


class Webhook(Record):
    workspace = models.ForeignKey(Workspace, models.PROTECT)
    name = models.CharField(max_length=200)
    # Only the URL's scheme, host and port are stored readably, since a path such as Slack's is itself a secret.
    origin = models.CharField(max_length=300, help_text="Of its URL. The rest is a secret, as in Slack's.")
    sealed_url = models.TextField()  # encrypted
    sealed_secret = models.TextField()  # encrypted; the key with which deliveries are signed
    events = JSONTextField(holds="texts")  # the values of `Event` that it is sent
    format = models.CharField(max_length=20, choices=Format, default=Format.STANDARD)
    enabled = models.BooleanField(default=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("webhook", args=[self.workspace_id, self.id])


class Delivery(Record):
    class Status(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    workspace_path = "webhook__workspace"  # the lookup from a row to its workspace

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    event = models.CharField(max_length=40)
    body = models.TextField()
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    tries = JSONTextField(holds="objects", default=list, help_text="Each with when it ended, and what came of it.")
    next_try_at = models.DateTimeField(null=True)  # None once it is delivered or has failed for good
    lease_id = models.UUIDField(null=True)  # of the robot that is sending it now

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["next_try_at"], condition=models.Q(next_try_at__isnull=False), name="delivery_due"),
            models.Index(
                fields=["webhook", "next_try_at"],
                condition=models.Q(next_try_at__isnull=False),
                name="delivery_due_by_webhook",
            ),
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="delivery_held"),
        ]

    def __str__(self) -> str:
        return f"{self.event} to {self.webhook}"

    @property
    def is_active(self) -> bool:
        return self.status == self.Status.PENDING
