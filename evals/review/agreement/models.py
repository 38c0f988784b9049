"""The records by which evaluators are compared with people's labels.

A replay runs a changed evaluator on the labelled answers that the earlier one judged.
"""

from django.db import models
from django.urls import reverse

from evals.evaluators.base import Evaluator
from evals.evaluators.registry import stored_spec
from evals.judges.spending import JudgeSpending
from evals.review.models import ReviewItem
from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record

WAITING = "waiting"  # the outcome of an opinion that a replay has yet to judge


class Check(Record):
    """An evaluator with all its settings. For a judge, those include its rubric and the model that was really asked."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    digest = models.CharField(max_length=64)
    spec = JSONTextField(holds="object")
    model = models.CharField(max_length=400, default="")
    # "judge:default" is the model name that stands for the judge model that is chosen in the settings.
    default_judge = JSONTextField(null=True, help_text="What judge:default stood for at its latest replay.")
    # `based_on` is the earlier check, of which this one is a changed copy that was replayed.
    based_on = models.ForeignKey("self", models.PROTECT, null=True, related_name="replays")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "digest"], name="check_once")]

    def __str__(self) -> str:
        return f"{self.evaluator.label} ({self.model})" if self.model else self.evaluator.label

    def get_absolute_url(self) -> str:
        return reverse("check", args=[self.workspace_id, self.id])

    @property
    def evaluator(self) -> Evaluator:
        return stored_spec(self.spec)

    @property
    def settings(self) -> dict[str, object]:
        return {name: value for name, value in self.spec.items() if name not in ("type", "model")}


class ReplayRun(JudgeSpending):
    """One replay of a check on labelled answers, and what its judge has cost."""

    workspace_path = "of__workspace"

    # `of` is the check that is replayed.
    of = models.ForeignKey(Check, models.CASCADE, related_name="replay_runs")
    answers = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"Replay on {self.answers:,} answers"


class Opinion(models.Model):
    """A check's verdict on an answer in the review queue: copied from where it was judged, or made by a replay."""

    workspace_path = "item__workspace"

    item = models.ForeignKey(ReviewItem, models.CASCADE, related_name="opinions")
    # `of` is the check that gave this verdict.
    of = models.ForeignKey(Check, models.CASCADE, related_name="opinions", db_index=False)
    outcome = models.CharField(max_length=10, default=WAITING)
    reason = JSONTextField(holds="text", default="")
    lease_id = models.UUIDField(null=True)  # of the robot that has claimed it for judging
    replay = models.ForeignKey(ReplayRun, models.SET_NULL, null=True, related_name="opinions")
    is_being_judged = models.BooleanField(
        default=False, db_default=False, help_text="A call to its judge is in flight."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["of", "item"], name="one_opinion")]
        indexes = [
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="opinion_held"),
            models.Index(
                fields=["of", "id"], condition=models.Q(outcome=WAITING, lease_id=None), name="opinion_waiting_by_check"
            ),
        ]

    def __str__(self) -> str:
        return self.outcome
