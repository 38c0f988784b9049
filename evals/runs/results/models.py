"""The stored results of a run: one for each case and, in a run with repeats, one for each attempt at it."""

from decimal import Decimal
from fractions import Fraction

from django.db import models

from evals.datasets.models import VersionCase
from evals.evaluators.metric_names import LONGEST_METRIC_NAME
from evals.evaluators.scoring.cases import first_reason
from evals.evaluators.scoring.gates import meets, show_score
from evals.evaluators.scoring.metrics import Measurement
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.runs.models import Run
from orchestrator.calls.failures import ErrorKind
from orchestrator.calls.simulated import Turn, simulation_in, turns_in
from orchestrator.jobs.models import Job
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.traces.spans import Simulation


class Outcome(models.TextChoices):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNGRADED = "ungraded"


class Graded(models.Model):
    """What the result of one attempt and the result of a whole case have in common."""

    workspace_path = "run__workspace"

    case = models.ForeignKey(VersionCase, models.PROTECT, db_index=False, related_name="+")
    job = models.ForeignKey(Job, models.PROTECT, db_index=False, related_name="+", null=True)
    position = models.PositiveIntegerField()
    attempt = models.PositiveSmallIntegerField()
    outcome = models.CharField(max_length=20, choices=Outcome)
    points = models.BigIntegerField(null=True)  # the score in billionths, so that FULL_POINTS is a score of 1
    verdicts = ContentField(holds="objects")
    no_verdict = models.BooleanField()  # some evaluator could not judge
    spoiled = models.BooleanField(help_text="By an outage, a time-out or a missing verdict, which a retry redoes.")
    cause = models.CharField(max_length=150)  # why it did not pass, in words that similar failures share
    # A run's page sorts evaluators into tabs, such as Policy and Memory. `tabs` has the worst outcome in each of them
    # except the main one, Results.
    tabs = models.CharField(max_length=100, help_text="Its outcome in each further tab, as in policy:failed.")
    seconds = models.FloatField(null=True)
    cached = models.BooleanField(db_default=False, help_text="The cache gave its answer or a verdict.")
    output_digest = models.CharField(max_length=16)
    wrong_fields = models.TextField(db_default="", help_text="A hash of each field that json_fields found wrong.")
    metrics = JSONTextField(holds="object", null=True, help_text="The figures of a Measurement, by the metric's name.")

    class Meta:
        abstract = True

    @property
    def attempts_covered(self) -> int:
        return 1

    @property
    def metric_scores(self) -> dict[str, Fraction | None]:
        """The value of each metric that applies, from 0 to 1. It is None if every attempt lacks it."""
        scores: dict[str, Fraction | None] = {}
        for metric, figures in (self.metrics or {}).items():
            measurement = Measurement(*figures)
            attempts = self.attempts_covered
            is_missing = measurement.missing == attempts
            scores[metric] = None if is_missing else Fraction(measurement.points, FULL_POINTS * attempts)
        return scores

    def outcome_in(self, tab: str) -> str | None:
        by_tab = dict(mark.split(":") for mark in self.tabs.split())
        return by_tab.get(tab)

    @property
    def simulation(self) -> Simulation | None:
        """The record of its simulated user. The job's spans, which lists leave out, are read only for such a case."""
        return simulation_in(self.job.spans) if self.job and self.case.simulate else None

    @property
    def conversation(self) -> list[Turn] | None:
        """What its simulated user and the agent said."""
        return turns_in(self.job.spans) if self.job and self.simulation else None

    @property
    def reason(self) -> str:
        """The first thing that went wrong, if anything did."""
        if self.outcome == Outcome.FAILED and self.job and self.job.error_kind == ErrorKind.SIMULATOR:
            return first_reason(self.verdicts, self.cause)
        if self.job and self.job.error:
            return str(self.job.error)
        return first_reason(self.verdicts, self.cause)


class AttemptResult(Graded):
    """One of a case's attempts, in a run with repeats."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="attempts", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "position", "attempt"], name="one_result_an_attempt")]
        indexes = [
            models.Index(fields=["job"], name="attempt_by_job"),
            models.Index(fields=["case"], name="attempt_by_case"),
        ]

    @property
    def score(self) -> Fraction | None:
        return None if self.points is None else Fraction(self.points, FULL_POINTS)


class Result(Graded):
    """A case's result.

    With repeats, `points` is the sum over its attempts, and the job and verdicts are of one that had its outcome.
    """

    run = models.ForeignKey(Run, models.PROTECT, related_name="results", db_index=False)
    name = models.CharField(max_length=200)
    case_digest = models.CharField(max_length=16)
    passes = models.PositiveSmallIntegerField()  # how many of its attempts passed
    # `standing` is what later runs are compared with. It is the outcome, except that a case which would have had enough
    # passes but for outages stands as "outage", and one that errors kept from passing as "error".
    standing = models.CharField(max_length=20, help_text="Its outcome as other runs see it, or outage.")
    flaky = models.BooleanField()  # it both passed and did not, across attempts or across runs with nothing changed
    # "unproven" means that it does not pass now, and neither passed nor plainly failed in the baseline.
    change = models.CharField(max_length=10, help_text="Against the baseline: regressed, improved, unproven or empty.")

    # This is filled in only when a case's history is listed: the results of retries and re-scores that reused this
    # answer.
    carried_to: tuple["Result", ...] = ()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "position"], name="one_result_a_case")]
        indexes = [
            models.Index(fields=["run", "outcome", "position"], name="result_by_outcome"),
            models.Index(fields=["run", "name"], name="result_by_name"),
            models.Index(fields=["run", "position"], condition=models.Q(flaky=True), name="result_flaky"),
            # Without these, the database would read all results for each job or case that is deleted.
            models.Index(fields=["job"], name="result_by_job"),
            models.Index(fields=["case"], name="result_by_case"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"{self.run.get_absolute_url()}?case={self.position}"

    @property
    def score(self) -> Fraction | None:
        return None if self.points is None else Fraction(self.points, FULL_POINTS * self.run.repeats)

    @property
    def attempts_covered(self) -> int:
        return self.run.repeats

    @property
    def shown_score(self) -> str | None:
        return None if self.score is None else show_score(self.score, self.run.pass_mark)

    @property
    def label(self) -> str | None:
        """Whether a person called its answer right or wrong."""
        review = getattr(self.job, "review", None)
        return review.label if review else None

    @property
    def flagged(self) -> bool:
        """Whether the case did not pass, or scored below the run's minimum score."""
        return self.outcome != Outcome.PASSED or not meets(self.score or Fraction(0), self.run.pass_mark or Decimal(0))


class MetricValue(models.Model):
    """One of a result's `metrics` as a row, so that the database can sort by it and sum it over any cases."""

    workspace_path = "run__workspace"

    run = models.ForeignKey(Run, models.PROTECT, related_name="metric_values", db_index=False)
    result = models.ForeignKey(Result, models.CASCADE, related_name="metric_values", db_index=False)
    position = models.PositiveIntegerField()  # the result's, which orders equal values
    metric = models.CharField(max_length=LONGEST_METRIC_NAME)
    # Each of these is a sum over the case's attempts.
    points = models.BigIntegerField()
    errors = models.PositiveSmallIntegerField()
    ungraded = models.PositiveSmallIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["result", "metric"], name="one_value_a_metric")]
        indexes = [models.Index(fields=["run", "metric", "points", "position", "result"], name="metric_value_order")]


def attempts_of(run: Run) -> models.QuerySet[Result] | models.QuerySet[AttemptResult]:
    """The results of all of the run's attempts. Without repeats, those are its cases' results."""
    return run.attempts.all() if run.repeats > 1 else run.results.all()
