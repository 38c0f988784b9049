"""Monitors, and the scores that they give. A run here is one call of an agent in production, stored as a job."""

from decimal import Decimal

from django.db import models
from django.urls import reverse
from django.utils import timezone

from agents.definitions.models import Agent
from evals.evaluators.base import Evaluator
from evals.evaluators.registry import stored_spec
from evals.evaluators.scoring.cases import first_reason
from evals.evaluators.scoring.outcomes import FULL_POINTS
from orchestrator.jobs.models import Job
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record

# The outcomes that a score can have besides those of a case.
WAITING = "waiting"  # it has been sampled, and is not scored yet
SKIPPED = "skipped"  # its judges did not fit under the daily spending cap, or the monitor was paused meanwhile


class Monitor(Record):
    """The rule by which an agent's production runs are scored."""

    workspace_path = "agent__workspace"

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="monitor")
    enabled = models.BooleanField(default=True)
    evaluators = JSONTextField(holds="objects")
    sample_rate = JSONTextField(holds="number")
    daily_cap = JSONTextField(holds="number", help_text="In dollars, for judges, from midnight UTC.")
    # An alert is sent when the average of the latest `alert_window` scores falls below `alert_below`.
    alert_below = JSONTextField(holds="number", null=True)
    alert_window = models.PositiveIntegerField()

    since = models.DateTimeField(help_text="When it was switched on. Earlier runs are not sampled.")
    sampled_until = models.DateTimeField()  # runs up to this time have been considered for sampling
    is_low = models.BooleanField(default=False)  # the average fell below `alert_below`, and has not recovered
    alerted_at = models.DateTimeField(null=True, help_text="When a low score was last announced.")
    alert_is_due = models.BooleanField(default=False, help_text="The score has fallen, and that was not announced yet.")
    day = models.DateField(null=True)  # the day that `spent` and `overrun` are for
    spent = JSONTextField(holds="number", default=0, help_text="On that day, with what calls in flight may cost.")
    overrun = JSONTextField(
        holds="number", default=0, help_text="The most that a run cost beyond its estimate that day."
    )
    capped_on = models.DateField(null=True)  # when reaching the daily cap was last announced

    def __str__(self) -> str:
        return f"Monitor of {self.agent.key}"

    def get_absolute_url(self) -> str:
        return reverse("agent-production", args=[self.agent.workspace_id, self.agent.key])

    @property
    def spent_today(self) -> Decimal:
        return Decimal(self.spent if self.day == timezone.now().date() else 0)


class Score(models.Model):
    """A production run that was sampled. It keeps the evaluators that judged it."""

    workspace_path = "agent__workspace"

    job = models.OneToOneField(Job, models.CASCADE, related_name="score")
    agent = models.ForeignKey(Agent, models.PROTECT, db_index=False, related_name="scores")
    created_at = models.DateTimeField(help_text="Of its job.")
    outcome = models.CharField(max_length=20, default=WAITING, help_text="Skipped, past the daily cap.")
    points = models.BigIntegerField(default=0)  # the score in whole billionths, so that FULL_POINTS is a score of 1
    not_before = models.DateTimeField(null=True)  # when it is due to be scored; None once it has been
    lease_id = models.UUIDField(null=True)
    reservation = JSONTextField(holds="object", null=True, help_text="What is set aside of the daily cap for it now.")
    scored_at = models.DateTimeField(null=True)
    default_judge = JSONTextField(null=True)  # the model, at the time, for evaluators that name none
    specs = JSONTextField(holds="objects", default=list)
    verdicts = ContentField(holds="objects", default=list)

    class Meta:
        indexes = [
            models.Index(fields=["agent", "created_at", "outcome", "points"], name="score_over_time"),
            models.Index(fields=["agent", "-scored_at"], name="score_latest"),
            models.Index(fields=["not_before"], condition=models.Q(not_before__isnull=False), name="score_due"),
            models.Index(
                fields=["agent", "not_before"], condition=models.Q(not_before__isnull=False), name="score_due_by_agent"
            ),
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="score_held"),
        ]

    def __str__(self) -> str:
        return self.outcome

    @property
    def evaluators(self) -> list[Evaluator]:
        return list(map(stored_spec, self.specs))

    @property
    def score(self) -> float | None:
        return None if self.outcome in (WAITING, SKIPPED, "ungraded") else self.points / FULL_POINTS

    @property
    def reason(self) -> str:
        return str(self.job.error or first_reason(self.verdicts, ""))
