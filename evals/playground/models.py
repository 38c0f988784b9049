"""A playground, its variants, and their answers, which are also the robots' queue.

None of these is a version, a run or a job. So no list, gate, baseline, trend, webhook or review queue can count them.
"""

from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from django.db import models
from django.urls import reverse
from django.utils import timezone

from agents.candidates.models import Candidate
from agents.definitions.models import Agent, Configured
from evals.datasets.models import DatasetVersion, VersionCase
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.judges.spending import JudgeSpending
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.simulated import Turn, simulation_in, turns_in
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.traces.spans import Simulation, Span

KEPT_FOR = timedelta(days=7)  # after its last use
LETTERS = "ABCDEF"
WAITING = "waiting"
SOURCE_POSITION = 0  # of the answers to a job's inputs. A dataset's cases count from 1.


class Playground(JudgeSpending):
    """Variants of one prompt agent, tried on some cases of one version of a dataset.

    A round is one press of Run. `max_cost` and `spent` are a round's, for the variants and the judges together.
    """

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="playgrounds")
    candidate = models.ForeignKey(
        Candidate, models.CASCADE, null=True, related_name="+", help_text="Whose tools it uses. Empty for the draft."
    )
    dataset_version = models.ForeignKey(DatasetVersion, models.PROTECT, null=True, related_name="+")
    first_position = models.PositiveIntegerField(null=True, help_text="Of the case that it was opened from.")
    source_job_id = models.UUIDField(null=True, help_text="The job whose inputs it was opened with.")
    source_span_id = models.CharField(max_length=64, default="", help_text="The agent's span, within another's job.")
    case_count = models.PositiveIntegerField()
    concurrency = models.PositiveIntegerField()
    saved = JSONTextField(holds="number", default=0, help_text="What the cache saved in the last round, in dollars.")
    seen_draft = JSONTextField(holds="object", help_text="The draft's settings, as the playground last knew them.")
    stop_reason = models.CharField(max_length=200, default="", help_text="Why the last round ended early.")
    started_by = models.EmailField()
    used_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Playground of {self.agent}"

    def get_absolute_url(self) -> str:
        return reverse("playground", args=[self.workspace_id, self.id])

    @property
    def base(self) -> Configured:
        """The config from which each variant has all that it cannot change, such as the tools."""
        return self.candidate or self.agent

    @property
    def answers(self) -> models.QuerySet["VariantAnswer"]:
        return VariantAnswer.objects.filter(playground=self)

    @property
    def is_running(self) -> bool:
        return self.answers.filter(outcome=WAITING).exists()

    @property
    def saved_cost(self) -> Decimal:
        return Decimal(self.saved)

    @property
    def expires_at(self) -> datetime:
        return self.used_at + KEPT_FOR


class Variant(Record):
    workspace_path = "playground__workspace"

    playground = models.ForeignKey(Playground, models.CASCADE, related_name="variants", db_index=False)
    letter = models.CharField(max_length=1)
    name = models.CharField(max_length=200, default="")
    settings = JSONTextField(holds="object", help_text="Its model, instructions, prompt and model settings.")

    class Meta:
        ordering = ["letter"]
        constraints = [models.UniqueConstraint(fields=["playground", "letter"], name="variant_letter")]

    def __str__(self) -> str:
        return f"{self.letter} ({self.name})" if self.name else self.letter


class Stage(models.TextChoices):
    """How far a robot has got with a waiting answer."""

    NOT_ASKED = "not asked"
    ASKING = "asking"  # it counts towards the concurrency and the cap
    PAID = "paid"  # its cost is in the round's, and it is about to be stored


class VariantAnswer(models.Model):
    """A variant's answer to one case, with its verdicts. Until the answer has come, its outcome is WAITING."""

    workspace_path = "playground__workspace"

    playground = models.ForeignKey(Playground, models.CASCADE, related_name="+", db_index=False)
    variant = models.ForeignKey(Variant, models.CASCADE, related_name="answers", db_index=False)
    case = models.ForeignKey(
        VersionCase, models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    position = models.PositiveIntegerField()
    setup = models.CharField(max_length=64, help_text="A hash of all that decided it. With another, it is stale.")
    # These two are set if the answer is a copy of one that a run had already paid for.
    run_id = models.UUIDField(null=True)
    job_id = models.UUIDField(null=True)

    outcome = models.CharField(max_length=20, default=WAITING)
    points = models.BigIntegerField(null=True)  # the score in billionths
    spoiled = models.BooleanField(default=False, help_text="It met an outage or lacks a verdict, so it is asked again.")
    output = ContentField(holds="text", null=True)
    error = ContentField(holds="text", null=True)
    verdicts = ContentField(holds="objects", default=list)
    spans = ContentField(holds="objects", default=list)
    excerpt = JSONTextField(holds="text", default="", help_text="The start of the output, for the table.")
    reason = JSONTextField(holds="text", default="", help_text="The start of why it did not pass.")
    seconds = models.FloatField(null=True, help_text="Empty if the cache answered.")
    cost = JSONTextField(holds="number", null=True, help_text="Of the variant's calls, as if none were cached.")
    is_cached = models.BooleanField(default=False)

    lease_id = models.UUIDField(null=True)
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.NOT_ASKED)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["variant", "position"], name="one_answer_a_case")]
        indexes = [
            models.Index(fields=["playground", "position"], name="variant_answer_order"),
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="variant_answer_held"),
            models.Index(
                fields=["playground", "id"], condition=models.Q(outcome=WAITING), name="variant_answer_waiting"
            ),
        ]

    def __str__(self) -> str:
        return f"Case {self.position}: {self.outcome}"

    @property
    def score(self) -> Fraction | None:
        return None if self.points is None else Fraction(self.points, FULL_POINTS)

    @property
    def dollars(self) -> Decimal | None:
        return None if self.cost is None else Decimal(self.cost)

    @property
    def simulation(self) -> Simulation | None:
        return simulation_in(self.spans)

    @property
    def conversation(self) -> list[Turn]:
        return turns_in(self.spans)

    @property
    def steps(self) -> list[Span]:
        """Its calls to models and tools."""
        return [span for span in self.spans if span["kind"] in ("model", "tool", "memory")]
