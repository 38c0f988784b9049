from decimal import Decimal
from fractions import Fraction

from django.db import models
from django.urls import reverse
from django.utils import timezone

from agents.candidates.models import Candidate
from evals.datasets.models import Dataset, DatasetVersion, VersionCase
from evals.scoring import summary
from evals.scoring.outcomes import FULL_POINTS
from orchestrator.jobs.models import Job
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.workspaces.models import Workspace


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (Status.QUEUED, Status.RUNNING)


class Outcome(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNGRADED = "ungraded"


class Run(Record):
    """Its counters change in the same transaction as its results, so lists and polling never scan those."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    number = models.PositiveIntegerField()
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="runs", db_index=False)
    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT)
    candidate = models.ForeignKey(Candidate, models.PROTECT)
    concurrency = models.PositiveIntegerField()
    min_pass_score = JSONTextField(null=True)  # a Decimal; SQLite would keep a decimal column as a float
    default_judge = JSONTextField(null=True, help_text="What judge:default stood for when the run started.")
    started_by = models.EmailField()

    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED, db_index=True)
    error = JSONTextField(null=True)
    running_since = models.DateTimeField(null=True)
    earlier_seconds = models.FloatField(default=0, help_text="Time spent running before `running_since`.")
    finished_at = models.DateTimeField(null=True)

    items = models.PositiveIntegerField()
    passed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0)
    ungraded = models.PositiveIntegerField(default=0)
    no_verdict = models.PositiveIntegerField(
        default=0, help_text="Ungraded cases, and failed ones that lack a verdict."
    )
    points = models.BigIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    known_cost = JSONTextField(null=True)
    unpriced = models.PositiveIntegerField(default=0, help_text="Answers whose cost is not known.")
    judge_cost = JSONTextField(null=True, default=0, help_text="Empty once a judge's price was not known.")
    judge_models = JSONTextField(default=list, help_text="The models that have judged.")
    builds = JSONTextField(default=list, help_text="The build ids that an HTTP agent reported.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "number"], name="run_number")]
        indexes = [models.Index(fields=["dataset", "-number"], name="run_by_dataset")]

    def __str__(self) -> str:
        return f"Run {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.workspace_id, self.id])

    @property
    def profile(self) -> dict[str, str]:
        """The settings that the agent was invoked with: a run always uses the version's own."""
        return {"badge": "bare config"}

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def can_resume(self) -> bool:
        return self.status in (Status.FAILED, Status.CANCELLED)

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errors + self.ungraded

    @property
    def pass_rate(self) -> Fraction:
        return Fraction(self.passed, self.items)

    @property
    def pass_rate_interval(self) -> tuple[float, float]:
        return summary.wilson_interval(self.passed, self.items)

    @property
    def avg_score(self) -> Fraction:
        return summary.average(self.points, self.items)

    @property
    def pass_mark(self) -> Decimal | None:
        return None if self.min_pass_score is None else Decimal(self.min_pass_score)

    @property
    def shown_score(self) -> str:
        return summary.show_score(self.avg_score, self.pass_mark)

    @property
    def gate(self) -> summary.Gate:
        completed = self.status == Status.COMPLETED
        return summary.ci_gate(
            self.pass_mark, completed=completed, points=self.points, cases=self.items, ungraded=self.ungraded
        )

    @property
    def agent_cost(self) -> Decimal | None:
        return None if self.unpriced or self.known_cost is None else Decimal(self.known_cost)

    @property
    def total_cost(self) -> Decimal | None:
        return (
            None if self.agent_cost is None or self.judge_cost is None else self.agent_cost + Decimal(self.judge_cost)
        )

    @property
    def duration_seconds(self) -> float:
        current = (timezone.now() - self.running_since).total_seconds() if self.running_since else 0
        return self.earlier_seconds + max(current, 0)

    @property
    def seconds_left(self) -> float | None:
        return self.duration_seconds / self.done * (self.items - self.done) if self.done else None


class Share(models.Model):
    """One robot's part in a run. The `slots` of a run's shares never add up to more than its concurrency."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="shares")
    lease_id = models.UUIDField(unique=True)
    slots = models.PositiveIntegerField(default=0)


class PendingCase(models.Model):
    """A case that has no result yet. The row is deleted in the transaction that stores the result."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="pending", db_index=False)
    case = models.ForeignKey(VersionCase, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    position = models.PositiveIntegerField()
    lease_id = models.UUIDField(null=True)
    deaths = models.PositiveSmallIntegerField(db_default=0, help_text="How many robots died holding it.")
    job_id = models.UUIDField(null=True, help_text="Its answer, if that is stored and waits to be graded.")

    class Meta:
        indexes = [models.Index(fields=["run", "lease_id", "deaths", "position"], name="pending_order")]


class Result(models.Model):
    run = models.ForeignKey(Run, models.PROTECT, related_name="results", db_index=False)
    case = models.ForeignKey(VersionCase, models.PROTECT, db_index=False, related_name="+")
    job = models.ForeignKey(Job, models.PROTECT, db_index=False, related_name="+")
    position = models.PositiveIntegerField()
    outcome = models.CharField(max_length=20, choices=Outcome)
    points = models.BigIntegerField(null=True)
    verdicts = JSONTextField()
    no_verdict = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "position"], name="one_result_a_case")]
        indexes = [models.Index(fields=["run", "outcome", "position"], name="result_by_outcome")]

    def __str__(self) -> str:
        return f"Result {self.position}"

    @property
    def score(self) -> Decimal | None:
        return None if self.points is None else Decimal(self.points) / FULL_POINTS

    @property
    def shown_score(self) -> str | None:
        return None if self.score is None else summary.show_score(self.score, self.run.pass_mark)

    @property
    def flagged(self) -> bool:
        return self.outcome != Outcome.PASSED or (self.score or 0) < (self.run.pass_mark or 0)

    @property
    def reason(self) -> str:
        """The first thing that went wrong, if anything did."""
        if self.outcome == Outcome.ERROR:
            return str(self.job.error)
        reasons = (v["reason"] for outcome in ("failed", "none") for v in self.verdicts if v["outcome"] == outcome)
        return str(next(reasons, "" if self.verdicts else "No evaluator applies to this case."))
