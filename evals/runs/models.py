"""A run, its counters, and the rows through which robots share its work."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import NotRequired, TypedDict

from django.db import models
from django.urls import reverse
from django.utils import timezone

from agents.candidates.models import Candidate
from evals.datasets.bindings.invocation import badge_of
from evals.datasets.models import Dataset, DatasetVersion, VersionCase
from evals.evaluators.fields.accuracy import FieldAccuracy, FieldTotals, field_accuracy
from evals.evaluators.scoring import gates, metric_gates, slice_gates
from evals.evaluators.scoring.metric_changes import MetricChange
from evals.evaluators.scoring.metric_wording import StoredGate
from evals.evaluators.scoring.metrics import MetricTotals
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.evaluators.scoring.statistics import pass_hat_k, wilson_interval
from evals.runs.git.columns import GitColumns
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.pacing.watch import Waiting
from orchestrator.processes.models import ProcessVersion
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Intake(models.TextChoices):
    """Whether a submitted run still takes outputs."""

    CLOSED = "", "closed"  # it has them all. Any other run has this too.
    OPEN = "open"
    SILENT = "silent"  # its client is taken for dead. If it comes back, the run is open again.
    INTERRUPTED = "interrupted"  # its client has said that it stopped early


ACTIVE = (Status.QUEUED, Status.RUNNING)
RUN_WORK = "runs"  # the name under which robots are woken for a run
# A retry is ordered by `origin`, the number of the run that was first retried, so retrying an old run cannot put it
# ahead of a newer one.
NEWEST_FIRST = ("-origin", "-number")


EvaluatedVersion = Candidate | ProcessVersion


Counts = dict[str, int]


class Breakdown(TypedDict):
    """A run's subtotals. It is empty until the first result."""

    tags: dict[str, Counts]  # passed, and cases
    evaluators: dict[str, Counts]  # by type, and then by the verdict's outcome
    causes: Counts  # by why cases did not pass
    tabs: dict[str, Counts]  # by tab of the run's page, such as Policy, and then by outcome
    activity: dict[str, Counts]  # what the traces show: steps, tools, hand-offs, paths and memory
    fields: NotRequired[FieldTotals]  # by field of the expected outputs, if `json_fields` scored them


class Counters(models.Model):
    """A run's totals. They change in the same transaction as its results, so lists need not read the results."""

    passed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    errors = models.PositiveIntegerField(default=0)
    ungraded = models.PositiveIntegerField(default=0)
    no_verdict = models.PositiveIntegerField(default=0, help_text="Cases that lack a verdict, whatever their outcome.")
    spoiled = models.PositiveIntegerField(default=0, help_text="Cases that a retry would redo.")
    flaky = models.PositiveIntegerField(default=0)  # cases that both passed and did not, though nothing was changed
    regressed = models.PositiveIntegerField(default=0)
    improved = models.PositiveIntegerField(default=0)
    unproven = models.PositiveIntegerField(default=0, help_text="Not passing, and not graded in the baseline.")
    gone = models.PositiveIntegerField(default=0, help_text="Passed in the baseline, and not in this run.")
    # Points are scores in billionths, so that FULL_POINTS is a score of 1.
    points = models.BigIntegerField(default=0, help_text="Summed over all attempts.")
    ungraded_attempts = models.PositiveIntegerField(default=0)
    breakdown = JSONTextField(
        holds="object", default=dict, help_text="Subtotals by tag, by evaluator and by cause of failure."
    )
    cases_by_passes = JSONTextField(
        null=True, help_text="With repeats: how many cases passed 0 times, once, and so on."
    )
    metric_totals = JSONTextField(holds="object", default=dict, help_text="The sums behind each named metric's mean.")
    metric_differences = JSONTextField(
        holds="object", default=dict, help_text="The sums behind each named metric's change against the baseline."
    )
    latency = JSONTextField(
        holds="object", default=dict, help_text="Percentiles in seconds, once the run has completed."
    )

    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    # Decimals are kept as JSON text: SQLite would keep a decimal column as a float.
    known_cost = JSONTextField(null=True)
    priced = models.PositiveIntegerField(default=0, help_text="Answers whose cost is known.")
    unpriced = models.PositiveIntegerField(default=0, help_text="Answers whose cost is not known.")
    known_judge_cost = JSONTextField(default=0)
    unpriced_verdicts = models.PositiveIntegerField(default=0)
    cached = models.PositiveIntegerField(default=0, help_text="Answers that came from the cache, whole or in part.")
    cached_verdicts = models.PositiveIntegerField(default=0, help_text="Judges' verdicts that came from the cache.")
    saved_calls = models.PositiveIntegerField(default=0, help_text="The model calls that the cache answered.")
    saved_agent_cost = JSONTextField(null=True, default=0, help_text="Empty if it is not known.")
    saved_judge_cost = JSONTextField(null=True, default=0, help_text="Empty if it is not known.")
    simulations = models.PositiveIntegerField(default=0, help_text="Conversations with a simulated user.")
    unpriced_simulations = models.PositiveIntegerField(default=0)
    known_simulator_cost = JSONTextField(default=0)
    saved_simulator_cost = JSONTextField(null=True, default=0, help_text="Empty if it is not known.")
    simulator_seconds = models.FloatField(default=0, help_text="Summed over the simulated users' calls.")
    judge_models = JSONTextField(holds="texts", default=list, help_text="The models that have judged.")
    builds = JSONTextField(holds="texts", default=list, help_text="The build ids that an HTTP agent reported.")
    notices = JSONTextField(holds="texts", default=list, help_text="Settings that a provider did not take.")

    class Meta:
        abstract = True

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.errors + self.ungraded

    @property
    def agent_cost(self) -> Decimal | None:
        return None if self.unpriced or self.known_cost is None else Decimal(self.known_cost)

    @property
    def judge_cost(self) -> Decimal | None:
        return None if self.unpriced_verdicts else Decimal(self.known_judge_cost)

    @property
    def simulator_cost(self) -> Decimal | None:
        return None if self.unpriced_simulations else Decimal(self.known_simulator_cost)

    @property
    def total_cost(self) -> Decimal | None:
        return None if None in (self.agent_cost, self.judge_cost, self.simulator_cost) else self.spent

    @property
    def spent(self) -> Decimal:
        return Decimal(self.known_cost or 0) + Decimal(self.known_judge_cost) + Decimal(self.known_simulator_cost)

    @property
    def used_the_cache(self) -> bool:
        return bool(self.cached or self.cached_verdicts or self.saved_calls)

    @property
    def saved_cost(self) -> Decimal | None:
        """What the calls that the cache answered would have cost."""
        savings = [self.saved_agent_cost, self.saved_judge_cost, self.saved_simulator_cost]
        return None if None in savings else sum(map(Decimal, savings), Decimal(0))

    @property
    def full_cost(self) -> Decimal | None:
        """What the run would have cost without the cache. Runs are compared by this, and not by what was paid."""
        return None if self.total_cost is None or self.saved_cost is None else self.total_cost + self.saved_cost

    @property
    def comparable_latency(self) -> dict[str, float | None]:
        """The latency for comparing runs. Cached answers have no time, and those that are left are no fair sample."""
        return {} if self.cached else dict(self.latency)


def baseline_limits(
    max_regressions: int | None,
    on_metrics: Mapping[str, StoredGate] | None,
    on_slices: Mapping[str, slice_gates.StoredSliceGate] | None,
) -> list[str]:
    """The names of the conditions that need a baseline, in a gate with these settings."""
    drops = [metric_gates.name_of_drop(metric) for metric, limits in (on_metrics or {}).items() if "maxDrop" in limits]
    regressions = [] if max_regressions is None else [gates.REGRESSIONS]
    return [*regressions, *drops, *slice_gates.baseline_limits(on_slices)]


# A filter that keeps every run which has `baseline_limits`, and some that have none.
MAY_HAVE_BASELINE_LIMITS = (
    models.Q(max_regressions__isnull=False) | models.Q(metric_gates__isnull=False) | models.Q(slice_gates__isnull=False)
)


class VisibleRuns(models.Manager["Run"]):
    def get_queryset(self) -> models.QuerySet["Run"]:
        return super().get_queryset().filter(deleted_at=None)


class Run(Record, Counters, GitColumns):
    """One evaluation of a version of an agent or a process, on a version of a dataset.

    If the dataset is bound to a node of a process, `invocation` holds the run's profile: the settings that the node
    lays over the agent's own. Without one, the run uses the bare config, which is the agent's settings alone.
    """

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    number = models.PositiveIntegerField()
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="runs", db_index=False)
    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT)
    candidate = models.ForeignKey(Candidate, models.PROTECT, related_name="runs", null=True)
    process_version = models.ForeignKey(ProcessVersion, models.PROTECT, related_name="runs", null=True)
    invocation = JSONTextField(null=True, help_text="The profile of a bound dataset. Empty for the bare config.")
    pins = JSONTextField(
        holds="object", default=dict, help_text="The versions of the agents that nodes and hand-offs call, by key."
    )
    submitted = models.BooleanField(default=False, help_text="Its answers were made elsewhere, and only scored here.")
    intake = models.CharField(max_length=20, choices=Intake, default=Intake.CLOSED, blank=True)
    heard_at = models.DateTimeField(null=True, help_text="When the client of a submitted run last sent something.")
    from_suite = models.BooleanField(default=False, help_text="A suite file started it, with that file's gate.")
    scheduled = models.BooleanField(default=False)
    # "judge:default" is the model name that stands for the judge model that is chosen in the settings.
    default_judge = JSONTextField(null=True, help_text="What judge:default stood for when the run started.")
    started_by = models.EmailField()
    items = models.PositiveIntegerField()  # how many cases it has

    concurrency = models.PositiveIntegerField()
    repeats = models.PositiveIntegerField(default=1)
    min_passes = models.PositiveIntegerField(default=1)  # how many of a case's attempts must pass for it to pass
    tags = JSONTextField(
        holds="texts", null=True, help_text="Only the cases with one of these. Empty for the whole dataset."
    )
    case_names = JSONTextField(holds="texts", null=True, help_text="Only these cases. Empty for the whole dataset.")
    baseline = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    accepted_run = models.PositiveIntegerField(null=True, help_text="The number that `accept` had in its gate.")
    # The run's gate is the next four: the lowest average score, the most regressions, and limits on metrics and slices.
    min_pass_score = JSONTextField(holds="number", null=True)
    max_regressions = models.PositiveIntegerField(null=True)
    metric_gates = JSONTextField(holds="object", null=True, help_text="A min, a maxDrop or both, by the metric's name.")
    slice_gates = JSONTextField(holds="object", null=True, help_text="The same three limits, by the name of a slice.")
    gated_slices = JSONTextField(holds="object", null=True, help_text="The sums behind those, once it has completed.")
    max_cost = JSONTextField(holds="number", null=True)
    cache = models.BooleanField(default=False, help_text="Its model calls may be answered from the cache.")
    fail_fast = models.BooleanField(default=False, help_text="It stops as soon as its gate can no longer pass.")
    cap_group = models.UUIDField(null=True, db_index=True, help_text="The same for runs that share one spending cap.")

    retry_of = models.OneToOneField("self", models.PROTECT, null=True, related_name="retry")
    rescore_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    origin = models.PositiveIntegerField(help_text="The number of the run that its retries go back to, or its own.")

    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED, db_index=True)
    error = JSONTextField(holds="text", null=True)
    lost_conditions = JSONTextField(
        holds="objects", null=True, help_text="If it failed fast: the conditions that its gate could no longer meet."
    )
    running_since = models.DateTimeField(null=True)
    earlier_seconds = models.FloatField(default=0, help_text="Time spent running before `running_since`.")
    finished_at = models.DateTimeField(null=True)

    # A deleted run keeps its row and its cases' outcomes, so that deleting it opens no gate and moves no baseline.
    deleted_at = models.DateTimeField(null=True)
    # These two keep what gates and baselines would otherwise read from jobs and traces that are gone.
    had_only_timeouts = models.BooleanField(default=False, help_text="It is deleted, and only time-outs spoiled it.")
    erased_late_traces = models.PositiveIntegerField(default=0, help_text="Erased traces that had late spans.")

    objects = VisibleRuns()
    with_deleted = models.Manager["Run"]()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "number"], name="run_number")]
        indexes = [
            models.Index(fields=["dataset", "-number"], name="run_by_dataset"),
            models.Index(fields=["dataset", "commit"], name="run_by_commit"),
        ]

    def __str__(self) -> str:
        return f"Run {self.number} (deleted)" if self.deleted_at else f"Run {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.workspace_id, self.id])

    @property
    def evaluated_version(self) -> EvaluatedVersion:
        """The version of an agent or a process that is evaluated."""
        evaluated = self.candidate or self.process_version
        assert evaluated
        return evaluated

    @property
    def evaluated_name(self) -> str:
        """The agent's key, or the process's name."""
        version = self.evaluated_version
        return version.agent.key if isinstance(version, Candidate) else version.process.name

    @property
    def overrides(self) -> JSONObject:
        """The settings that a node laid over the agent's own."""
        return dict(self.invocation["overrides"]) if self.invocation else {}

    @property
    def profile(self) -> dict[str, object]:
        """The run's `invocation` for display, with a `badge`: a short label such as "pinned" or "bare config"."""
        if self.submitted:
            badge = "submitted"
        elif self.process_version_id:
            badge = "process"
        else:
            badge = badge_of(self.invocation)
        return {"badge": badge, **(self.invocation or {})}

    @property
    def makes_calls(self) -> bool:
        """Whether the run calls its agent or process. A re-score does not, nor does a run of submitted answers."""
        return not (self.rescore_of_id or self.submitted)

    @property
    def setup(self) -> str:
        """The run's overrides, and the versions of the other agents that it calls, as text to compare.

        Two runs of one version with the same setup sent the same requests.
        """
        return jsontext.dumps([self.overrides, sorted(self.pins.items())])

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def is_completed(self) -> bool:
        return self.status == Status.COMPLETED

    @property
    def failed_fast(self) -> bool:
        """Whether it stopped because it could no longer pass."""
        return self.lost_conditions is not None

    @property
    def can_resume(self) -> bool:
        return self.status in (Status.FAILED, Status.CANCELLED) and not self.has_lost_its_client

    @property
    def has_lost_its_client(self) -> bool:
        """Whether its client stopped before the end, so that resuming it could not complete it."""
        return self.intake in (Intake.SILENT, Intake.INTERRUPTED)

    @property
    def has_only_its_commit_as_build(self) -> bool:
        return bool(self.builds == [self.commit])

    @property
    def can_be_accepted_in_git(self) -> bool:
        """Whether its gate is kept in a repository, where `accept` can name it."""
        return self.from_suite and bool(self.commit) and not self.is_subset

    @property
    def is_subset(self) -> bool:
        return bool(self.tags or self.case_names)

    @property
    def is_linked(self) -> bool:
        """Whether the run reuses another's answers. If so, its cost and duration are not those of the whole dataset."""
        return bool(self.retry_of_id or self.rescore_of_id)

    def is_judged_like(self, other: "Run") -> bool:
        """Whether the two have the same dataset-wide evaluators and the same judge."""
        if self.dataset_version.uses_default_judge and self.default_judge != other.default_judge:
            return False
        return repr(self.dataset_version.plan) == repr(other.dataset_version.plan)

    def sharing_its_cap(self) -> models.QuerySet["Run"]:
        """The other runs under the same spending cap, such as those that were started together with this one."""
        if self.cap_group is None:
            return Run.objects.none()
        return Run.with_deleted.filter(cap_group=self.cap_group).exclude(id=self.id)

    @property
    def spent_under_its_cap(self) -> Decimal:
        others = self.sharing_its_cap().only("known_cost", "known_judge_cost", "known_simulator_cost")
        return sum((other.spent for other in others), self.spent)

    @property
    def regressions(self) -> int | None:
        return self.regressed if self.baseline_id else None

    @property
    def improvements(self) -> int | None:
        return self.improved if self.baseline_id else None

    @property
    def pass_rate(self) -> Fraction:
        return Fraction(self.passed, self.items)

    @property
    def pass_rate_interval(self) -> tuple[float, float]:
        return wilson_interval(self.passed, self.items)

    @property
    def avg_score(self) -> Fraction:
        return Fraction(self.points, self.items * self.repeats * FULL_POINTS)

    @property
    def field_accuracy(self) -> FieldAccuracy | None:
        return field_accuracy(self.breakdown.get("fields"))

    @property
    def pass_hat_k(self) -> list[Fraction] | None:
        """For k from 1 to `repeats`, the chance that k attempts at a case all pass. None without repeats."""
        if self.repeats == 1:
            return None
        return pass_hat_k(self.cases_by_passes or [0] * (self.repeats + 1), self.items)

    @property
    def metrics(self) -> dict[str, MetricTotals]:
        """The named metrics that apply to any of its cases."""
        return {name: MetricTotals.restored(stored, self.repeats) for name, stored in self.metric_totals.items()}

    @property
    def metric_changes(self) -> dict[str, MetricChange]:
        """How each named metric changed against the baseline, in the results so far."""
        return {name: MetricChange.restored(stored) for name, stored in self.metric_differences.items()}

    @property
    def pass_mark(self) -> Decimal | None:
        return None if self.min_pass_score is None else Decimal(self.min_pass_score)

    @property
    def shown_score(self) -> str:
        return gates.show_score(self.avg_score, self.pass_mark)

    def score_against(self, minimum: Decimal, perfect_cases: int = 0) -> gates.Condition:
        """`perfect_cases` is how many of the cases without a result to count as 1."""
        score = self.avg_score + Fraction(perfect_cases, self.items)
        at_best = score + Fraction(self.ungraded_attempts, self.items * self.repeats)
        return gates.score_condition(minimum, score, at_best)

    @cached_property
    def gate(self) -> gates.Gate:
        if self.failed_fast:
            return gates.Gate([gates.Condition(**condition) for condition in self.lost_conditions])
        conditions = [] if self.pass_mark is None else [self.score_against(self.pass_mark)]
        if self.max_regressions is not None and self.rescore_of_id and not self.baseline_id:
            # No baseline was scored by this version of the dataset, so regressions cannot be counted.
            conditions.append(gates.NO_LIKE_BASELINE)
        elif self.max_regressions is not None:
            on_regressions = gates.regression_condition(
                self.max_regressions, self.regressed, ungraded=self.ungraded, unproven=self.unproven, gone=self.gone
            )
            conditions.append(on_regressions)
        conditions += self._metric_conditions() + self._slice_conditions()
        if conditions and not self.is_completed:
            return gates.UNFINISHED
        return gates.Gate(conditions)

    def _metric_conditions(self) -> list[gates.Condition]:
        conditions = []
        for metric, limits in (self.metric_gates or {}).items():
            if "min" in limits:
                minimum = Decimal(limits["min"])
                conditions.append(metric_gates.minimum_condition(metric, minimum, self.metrics.get(metric)))
            if "maxDrop" in limits:
                conditions.append(self._drop_condition(metric, Decimal(limits["maxDrop"])))
        return conditions

    def _drop_condition(self, metric: str, most: Decimal) -> gates.Condition:
        return metric_gates.drop_condition_of_run(metric, most, self.metric_totals, self.metric_changes.get(metric))

    def _slice_conditions(self) -> list[gates.Condition]:
        conditions = []
        for name, limits in (self.slice_gates or {}).items():
            conditions += slice_gates.slice_conditions(name, limits, (self.gated_slices or {}).get(name), self.repeats)
        return conditions

    @property
    def unmet_slice_limits(self) -> list[str]:
        """The limits on its slices' regressions and drops that this completed run did not keep to."""
        limits = slice_gates.baseline_limits(self.slice_gates)
        return [limit for limit in limits if self.is_completed and not self.has_met(limit)]

    @property
    def baseline_limits(self) -> list[str]:
        """The names of its gate's conditions that compare it with the baseline."""
        return baseline_limits(self.max_regressions, self.metric_gates, self.slice_gates)

    @property
    def unmet_drops(self) -> list[str]:
        """The metrics whose largest drop this completed run did not keep to."""
        limited = [metric for metric, limits in (self.metric_gates or {}).items() if "maxDrop" in limits]
        return [
            metric for metric in limited if self.is_completed and not self.has_met(metric_gates.name_of_drop(metric))
        ]

    def has_met(self, condition_name: str) -> bool:
        statuses = {condition.name: condition.status for condition in self.gate.conditions}
        return statuses.get(condition_name) == "passed"

    def has_exceeded(self, limit: str) -> bool:
        """Whether its results so far break one of its `baseline_limits`, even without the cases in doubt."""
        if limit == gates.REGRESSIONS:
            return self.regressed > (self.max_regressions or 0)
        if not self.is_completed and limit in slice_gates.baseline_limits(self.slice_gates):
            # Slices are added up at the end. Until then, whatever got worse may be in this one.
            return bool(self.regressed) or any(change.fell for change in self.metric_changes.values())
        conditions = self._metric_conditions() + self._slice_conditions()
        return any(condition.name == limit and condition.status == "failed" for condition in conditions)

    @property
    def succeeded(self) -> bool:
        """Whether CI should pass: the run completed, and its gate passed or, without one, every case did."""
        if not self.is_completed:
            return False
        if self.gate.conditions:
            return self.gate.status == "passed"
        return self.passed == self.items

    @property
    def duration_seconds(self) -> float:
        current = (timezone.now() - self.running_since).total_seconds() if self.running_since else 0
        return self.earlier_seconds + max(current, 0)

    @cached_property
    def waiting(self) -> Waiting | None:
        """What the run's calls are waiting for, on any of its robots. An outage comes before a rate limit."""
        if self.status != Status.RUNNING:
            return None
        reported: list[Waiting] = [share.waiting for share in self.shares.order_by("id") if share.waiting]
        outages = [waiting for waiting in reported if waiting["reason"] == "outage"]
        return next(iter(outages or reported), None)

    @property
    def seconds_left(self) -> float | None:
        return self.duration_seconds / self.done * (self.items - self.done) if self.done else None


class Share(models.Model):
    """One robot's part in a run. The `slots` of a run's shares never add up to more than its concurrency."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="shares")
    lease_id = models.UUIDField(unique=True)
    slots = models.PositiveIntegerField(default=0)
    waiting = JSONTextField(holds="object", null=True, help_text="The service that its calls wait for, and why.")


class PendingCase(models.Model):
    """An attempt at a case that has no result yet. The row is deleted in the transaction that stores the result."""

    workspace_path = "run__workspace"

    run = models.ForeignKey(Run, models.CASCADE, related_name="pending", db_index=False)
    case = models.ForeignKey(VersionCase, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    position = models.PositiveIntegerField()
    attempt = models.PositiveSmallIntegerField()
    rank = models.PositiveSmallIntegerField(db_default=0, help_text="Lower ones go first, in a run that fails fast.")
    lease_id = models.UUIDField(null=True)
    deaths = models.PositiveSmallIntegerField(db_default=0, help_text="How many robots died holding it.")
    job_id = models.UUIDField(null=True, help_text="Its answer, if that is stored and waits to be graded.")
    verdicts = ContentField(
        holds="objects", null=True, help_text="Those of an earlier run. Only the missing ones are redone."
    )

    class Meta:
        indexes = [models.Index(fields=["run", "lease_id", "deaths", "rank", "position"], name="pending_order")]
