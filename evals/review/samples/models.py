"""The record of which cases were drawn at random from a run. It outlasts their items in the review queue."""

from collections.abc import Collection, Sequence

from django.db import models

from evals.runs.models import Run
from evals.runs.results.models import Graded


class SampledCase(models.Model):
    """A case in one of a run's random draws. Ids follow the order of the draw."""

    workspace_path = "run__workspace"

    run = models.ForeignKey(Run, models.CASCADE, related_name="sampled_cases")
    draw = models.PositiveIntegerField()  # counts from 1 in each run
    position = models.PositiveIntegerField()
    was_queued_before = models.BooleanField(help_text="If so, reviewers do not meet it in the order of this draw.")

    def __str__(self) -> str:
        return f"Case {self.position} in draw {self.draw}"


def note_draw(run: Run, drawn: Sequence[Graded], already_queued: Collection[Graded]) -> None:
    """Records a random draw, in the order in which it is queued. The workspace must be locked."""
    if not run.is_completed:
        return  # the cases that end first are no fair sample
    latest = run.sampled_cases.aggregate(latest=models.Max("draw"))["latest"] or 0
    SampledCase.objects.bulk_create(
        SampledCase(run=run, draw=latest + 1, position=answer.position, was_queued_before=answer in already_queued)
        for answer in drawn
    )
