"""The review queue, in which people label answers as right or wrong.

An answer from an evaluation has a `result`. One from production has none, and its verdicts are in the `Score` that a
monitor gave its job, if there is one.
"""

from functools import cached_property
from typing import Any

from django.db import models
from django.urls import reverse

from evals.datasets.models import Case, Dataset
from evals.production.monitoring.models import SKIPPED, WAITING, Score
from evals.runs.results.models import AttemptResult, Graded, Result
from orchestrator.access.workspaces.models import Member, Workspace
from orchestrator.jobs.models import Job
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.text.jsontext import JSONObject


class Label(models.TextChoices):
    RIGHT = "right"
    WRONG = "wrong"


def title_of(job: Job) -> str:
    return f"Run {job.id.hex[-6:]} of {job.target_name}"  # an id starts with the time, and ends at random


class ReviewItem(Record):
    """An answer in the review queue, and a person's label for it. The label changes no result, score or gate."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    job = models.OneToOneField(Job, models.CASCADE, related_name="review")
    result = models.ForeignKey(Result, models.PROTECT, null=True, db_index=False, related_name="+")
    chosen_by_verdict = models.BooleanField(help_text="It was queued because of what evaluators said.")
    # The reviewer who has taken the item. Until `held_until`, it is not handed to another.
    held_by = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    held_until = models.DateTimeField(null=True)

    label = models.CharField(max_length=10, choices=Label, null=True)
    note = models.TextField(default="")
    corrected = JSONTextField(null=True, help_text="The expected output that the reviewer gave.")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="+", help_text="Whose draft got it.")
    case_name = models.CharField(max_length=200, default="")
    labelled_by = models.EmailField(default="")
    credit = models.CharField(
        max_length=200, default="", help_text="Whose label it is, if it was loaded from elsewhere."
    )
    labelled_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "label", "id"], name="review_queue"),
            models.Index(fields=["workspace", "-labelled_at"], name="review_latest"),
            models.Index(fields=["result"], name="review_by_result"),
        ]

    def __str__(self) -> str:
        return self.result.name if self.result else title_of(self.job)

    def get_absolute_url(self) -> str:
        return reverse("review-item", args=[self.workspace_id, self.id])

    @property
    def expected(self) -> Any:
        return self.result.case.expected if self.result else None

    @property
    def metadata(self) -> JSONObject:
        return self.result.case.metadata if self.result else {}

    @cached_property
    def case_in_draft(self) -> Case | None:
        """The case that this answer was to, or that it became. None if there is none, or it has been deleted."""
        if self.result:
            return Case.objects.filter(dataset=self.result.run.dataset_id, name=self.result.name).first()
        if self.dataset_id:
            return Case.objects.filter(dataset=self.dataset_id, source_trace_id=self.job.trace_id).first()
        return None

    @cached_property
    def _graded(self) -> Graded | Score | None:
        """The row with this answer's verdicts: a monitor's score, the case's result, or that of one of its repeats."""
        if self.result is None:
            return getattr(self.job, "score", None)
        if self.result.job_id == self.job_id:
            return self.result
        return AttemptResult.objects.get(run=self.result.run_id, position=self.result.position, job=self.job_id)

    @property
    def revealed_result(self) -> Graded | Score | None:
        """The result or score with the evaluators' verdicts.

        It is None until the answer has a label, so that the verdicts cannot sway the reviewer.
        """
        graded = self._graded if self.label else None
        # A monitor's score is not shown while it waits to be judged, or if it was skipped, as past the daily cap.
        return graded if graded and graded.outcome not in (WAITING, SKIPPED) else None

    @property
    def agrees(self) -> bool | None:
        """Whether the evaluators' outcome agrees with the label, or None if either is missing."""
        if self.revealed_result is None or self.revealed_result.outcome == "ungraded":
            return None
        return (self.revealed_result.outcome == "passed") == (self.label == Label.RIGHT)
