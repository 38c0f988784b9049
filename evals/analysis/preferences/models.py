"""A judge's preference between the answers of two runs, and its cases, which are also the robots' queue."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from django.db import models
from django.urls import reverse

from evals.datasets.models import VersionCase
from evals.evaluators.preference import PreferenceJudge, choice_in
from evals.evaluators.scoring.preferences import PreferenceTotals, State, Winner
from evals.evaluators.verdicts import StoredVerdict
from evals.judges.spending import JudgeSpending
from evals.runs.models import Run, Status
from orchestrator.access.workspaces.models import Workspace
from orchestrator.jobs.models import Job
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.text.figures import percent

# Whose answer the judge is shown as A and as B, in the first order and in the second.
ORDERS: tuple[tuple[Winner, Winner], ...] = (("baseline", "candidate"), ("candidate", "baseline"))


class Preference(JudgeSpending):
    """The question which of two runs answers better, for one rubric and one judge."""

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    baseline = models.ForeignKey(Run, models.PROTECT, related_name="+")
    candidate = models.ForeignKey(Run, models.PROTECT, related_name="preferences")
    spec = JSONTextField(holds="object", help_text="The rubric and the judge's settings.")
    model = models.CharField(max_length=400, help_text="The full name of the model that judges.")
    default_judge = JSONTextField(null=True, help_text="What judge:default stood for when it started.")
    sample = models.PositiveIntegerField(null=True, help_text="How many cases were drawn. Empty for all.")
    left_out = models.PositiveIntegerField(help_text="Cases that are in one run only, or whose inputs differ.")
    started_by = models.EmailField()

    status = models.CharField(max_length=20, choices=Status, default=Status.RUNNING)
    error = models.CharField(max_length=200, default="", help_text="Why it stopped by itself.")
    cases_by_state = JSONTextField(holds="object")
    failures_in_a_row = models.PositiveIntegerField(default=0, help_text="The latest calls that gave no verdict.")

    def __str__(self) -> str:
        return f"Preference between {self.baseline} and {self.candidate}"

    def get_absolute_url(self) -> str:
        return reverse("preference", args=[self.workspace_id, self.id])

    @cached_property
    def judge(self) -> PreferenceJudge:
        return PreferenceJudge.parse(self.spec)

    @property
    def totals(self) -> PreferenceTotals:
        return PreferenceTotals(self.cases_by_state)

    @property
    def is_running(self) -> bool:
        return self.status == Status.RUNNING

    @property
    def is_active(self) -> bool:
        """Whether verdicts may still come. After a stop, those of the calls in flight do."""
        return self.totals.waiting > 0

    @property
    def can_resume(self) -> bool:
        return not self.is_running and self.totals.gaps > 0

    @property
    def summary(self) -> str:
        """The figures and the conclusion, in a few sentences."""
        totals = self.totals
        if self.is_active:
            return f"The judge is still at work: {totals.done:,} of {totals.cases:,} cases are done."
        counts = f"{totals.wins:,} won, {totals.losses:,} lost, {totals.ties:,} tied"
        if totals.no_verdict:
            counts += f", {totals.no_verdict:,} without a verdict and counted as 0"
        if self.sample:
            counts += ", in a random sample"
        low, high = totals.interval
        rate = f"Win rate {percent(totals.win_rate)} (95% interval {percent(low)}–{percent(high)})."
        left_out = f" Left out, as not asked alike in both runs: {self.left_out:,}." if self.left_out else ""
        return f"{counts}. {rate} {totals.sentence}{left_out}"

    def recount(self, changes: Mapping[State, int]) -> None:
        """Adds these numbers of cases to their states. The row must be locked."""
        cases = Counter(self.cases_by_state)
        cases.update({str(state): change for state, change in changes.items()})
        is_done = self.is_running and not cases[State.WAITING]
        self.change(cases_by_state=dict(+cases), status=Status.COMPLETED if is_done else self.status)


@dataclass(frozen=True)
class Order:
    """What the judge said of a case, with its answers in one order."""

    shown_as_a: Winner
    shown_as_b: Winner
    verdict: StoredVerdict

    @property
    def winner(self) -> Winner | None:
        choice = choice_in(self.verdict)
        if choice == "A":
            return self.shown_as_a
        if choice == "B":
            return self.shown_as_b
        return choice


class PreferenceCase(models.Model):
    """One case's two answers, and which is better."""

    workspace_path = "preference__workspace"

    preference = models.ForeignKey(Preference, models.CASCADE, related_name="cases", db_index=False)
    case = models.ForeignKey(VersionCase, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    position = models.PositiveIntegerField()  # in the candidate's run
    baseline_job = models.ForeignKey(Job, models.PROTECT, related_name="+", null=True)
    candidate_job = models.ForeignKey(Job, models.PROTECT, related_name="+", null=True)
    state = models.CharField(max_length=20)
    outcome = models.CharField(max_length=10)  # follows from the state
    verdicts = ContentField(holds="objects", help_text="One for each order that was asked.")
    lease_id = models.UUIDField(null=True)
    is_being_judged = models.BooleanField(db_default=False, help_text="A call to the judge is in flight.")
    deaths = models.PositiveSmallIntegerField(db_default=0, help_text="How many robots died holding it.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["preference", "position"], name="one_preference_a_case")]
        indexes = [
            models.Index(fields=["preference", "outcome", "position"], name="preference_by_outcome"),
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="preference_held"),
            models.Index(
                fields=["preference", "id"],
                condition=models.Q(outcome="waiting", lease_id=None),
                name="preference_waiting",
            ),
        ]

    def __str__(self) -> str:
        return f"Case {self.position}: {self.outcome}"

    @property
    def orders(self) -> list[Order]:
        return [Order(*shown, verdict) for shown, verdict in zip(ORDERS, self.verdicts, strict=False)]

    @property
    def given_verdicts(self) -> list[StoredVerdict]:
        """The verdicts that need not be asked for again."""
        return [verdict for verdict in self.verdicts if verdict["outcome"] != "none"]

    @property
    def description(self) -> str:
        return State(self.state).description

    @property
    def reason(self) -> str:
        """One reason for a list: why a verdict is missing, or else what the judge said first."""
        if self.state == State.NO_VERDICT:
            return str(self.verdicts[-1]["reason"])
        if self.state in (State.CANDIDATE_PREFERRED, State.BASELINE_PREFERRED, State.JUDGED_EQUAL):
            return str(self.verdicts[0]["reason"])
        return f"{self.description}."


def in_state(state: State) -> dict[str, str]:
    """The columns of a case that has this state."""
    return {"state": str(state), "outcome": state.outcome}
