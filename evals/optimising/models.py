"""An optimisation, the instructions that it proposed, and its tasks, which are the robots' queue."""

from functools import cached_property

from django.db import models
from django.urls import reverse

from agents.candidates.models import Candidate
from evals.datasets.models import DatasetVersion, VersionCase
from evals.evaluators.base import DEFAULT_MODEL
from evals.gates.models import Tuning
from evals.judges.spending import JudgeSpending
from evals.optimising.gain import Gain, Pair
from evals.optimising.records import Fate
from evals.runs.models import Run, Status
from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.text.figures import count


class Optimisation(JudgeSpending):
    """A search for better instructions for one version of a prompt agent. Its spending is that of all its models."""

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    original = models.ForeignKey(Candidate, models.PROTECT, related_name="+")
    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="+")
    tuning = models.OneToOneField(Tuning, models.PROTECT, related_name="+")
    invocation = JSONTextField(null=True, help_text="The profile of a bound dataset. Empty for the bare config.")
    pins = JSONTextField(holds="object", default=dict, help_text="The versions of the agents that it hands off to.")
    default_judge = JSONTextField(null=True, help_text="What judge:default stood for when it started.")
    proposer = models.CharField(max_length=400, help_text="The proposing model, or judge:default.")
    provider_settings = JSONTextField(holds="object", null=True, help_text="For the proposing model.")
    learning = JSONTextField(help_text="The ids of the cases that the proposing model may be shown.")
    validation = JSONTextField(help_text="The ids of the cases whose scores choose between proposals.")
    held_out = JSONTextField(help_text="The ids of the cases on which the gain is measured.")
    calls_for_a_case = models.PositiveIntegerField(help_text="At most: one answer, and its judges' verdicts.")
    rounds = models.PositiveIntegerField()
    max_calls = models.PositiveIntegerField()
    started_by = models.EmailField()

    status = models.CharField(max_length=20, choices=Status, default=Status.RUNNING)
    error = JSONTextField(null=True, help_text="Why it stopped by itself.")
    rounds_done = models.PositiveIntegerField(default=0)
    calls = models.PositiveIntegerField(default=0, help_text="With those in flight.")
    cached_calls = models.PositiveIntegerField(default=0, help_text="They do not count towards the limit.")
    saved = JSONTextField(holds="number", default=0, help_text="What the cached calls would have cost.")
    batch = models.PositiveIntegerField(default=0, help_text="The number of its latest batch of tasks.")
    outages_in_a_row = models.PositiveIntegerField(default=0)
    best_round = models.PositiveIntegerField(null=True, help_text="Set when the search ends. 0 is the original.")
    ran_out = models.BooleanField(default=False, help_text="The search ended early, to keep to a limit.")
    pairs = JSONTextField(null=True, help_text="The points of each held-out case, before and after.")
    candidate = models.ForeignKey(Candidate, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Optimisation of {self.original} on {self.dataset_version}"

    def get_absolute_url(self) -> str:
        return reverse("optimisation", args=[self.workspace_id, self.id])

    @property
    def original_instructions(self) -> str:
        return str(self.original.config.get("instructions") or "")

    @property
    def proposer_name(self) -> str:
        is_default = self.proposer == DEFAULT_MODEL and self.default_judge
        return str(self.default_judge["model"]) if is_default else self.proposer

    @property
    def part_sizes(self) -> dict[str, int]:
        return {"learning": len(self.learning), "validation": len(self.validation), "held_out": len(self.held_out)}

    @property
    def is_running(self) -> bool:
        return self.status == Status.RUNNING

    @property
    def can_resume(self) -> bool:
        return self.status in (Status.FAILED, Status.CANCELLED)

    @property
    def best_instructions(self) -> str | None:
        """None until the search has ended, and if it found nothing better than the original."""
        return str(self.proposals.get(round=self.best_round).instructions) if self.best_round else None

    @cached_property
    def gain(self) -> Gain | None:
        return Gain([Pair(*pair) for pair in self.pairs]) if self.pairs else None

    @property
    def summary(self) -> str:
        """Where it stands, or what it found."""
        if self.status == Status.CANCELLED:
            return "It was cancelled."
        if self.status == Status.FAILED:
            return f"It stopped. {self.error}"
        if self.is_running and self.best_round:
            return f"Testing the best instructions on {count(len(self.held_out), 'held-out case')}."
        if self.is_running:
            return f"Searching: {self.rounds_done:,} of {count(self.rounds, 'round')} done."
        ending = f" The search ended after {count(self.rounds_done, 'round')}, at its limit." if self.ran_out else ""
        if self.gain:
            return self.gain.sentence + ending
        if not self.rounds_done:
            return "No gain: the original already has a full score on the cases that choose between proposals."
        if not self.proposals.exclude(fate__in=[Fate.ORIGINAL, Fate.UNUSABLE]).exists():
            return "No gain: no round gave usable instructions."
        return f"No gain: no proposal did better than the original on cases that it was not written for.{ending}"

    def as_run(self, instructions: str | None = None) -> Run:
        """A run that is never saved. It lets the calls be set up and checked exactly as those of a run are."""
        original = self.original
        config = original.config if instructions is None else original.config | {"instructions": instructions}
        return Run(
            workspace=self.workspace,
            dataset_version=self.dataset_version,
            candidate=Candidate(agent=original.agent, config=config, sealed_headers=original.sealed_headers),
            invocation=self.invocation,
            pins=self.pins,
            default_judge=self.default_judge,
            max_cost=self.max_cost,
        )


class Proposal(models.Model):
    """The instructions that one round proposed. Round 0 has the original ones."""

    workspace_path = "optimisation__workspace"

    optimisation = models.ForeignKey(Optimisation, models.CASCADE, related_name="proposals", db_index=False)
    round = models.PositiveIntegerField()
    instructions = ContentField()
    fate = models.CharField(max_length=20)
    score = models.FloatField(null=True, help_text="On the validation part. It flatters, since it made the choice.")

    class Meta:
        ordering = ["round"]
        constraints = [models.UniqueConstraint(fields=["optimisation", "round"], name="one_proposal_a_round")]

    def __str__(self) -> str:
        return f"Round {self.round}"


class OptimisationTask(models.Model):
    """One piece of work for a robot, and then its result."""

    workspace_path = "optimisation__workspace"

    class Kind(models.TextChoices):
        PLAN = "plan"  # work out the next batch. There is one whenever no other task is open.
        TRIAL = "trial"  # answer and grade one case with some instructions
        PROPOSAL = "proposal"  # ask the proposing model

    class State(models.TextChoices):
        WAITING = "waiting"
        PAUSED = "paused"
        DONE = "done"

    optimisation = models.ForeignKey(Optimisation, models.CASCADE, related_name="tasks")
    kind = models.CharField(max_length=10, choices=Kind)
    batch = models.PositiveIntegerField()
    text = ContentField(null=True, help_text="A trial's instructions, or the question for the proposing model.")
    key = models.CharField(max_length=32, default="", help_text="By which the search finds the result.")
    case = models.ForeignKey(
        VersionCase, models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )

    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    lease_id = models.UUIDField(null=True)
    calls_in_flight = models.PositiveIntegerField(default=0)
    deaths = models.PositiveSmallIntegerField(default=0, help_text="How many robots died holding it.")

    outcome = models.CharField(max_length=10, default="")
    points = models.PositiveIntegerField(default=0)
    is_in_doubt = models.BooleanField(default=False, help_text="An outage or a missing verdict decided.")
    had_an_outage = models.BooleanField(default=False)
    result = ContentField(null=True, help_text="The proposing model's reply, or a trial as that model is shown it.")

    class Meta:
        indexes = [
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="optimisation_held"),
            models.Index(fields=["optimisation", "id"], condition=models.Q(state="waiting"), name="optimisation_open"),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} in batch {self.batch}"
