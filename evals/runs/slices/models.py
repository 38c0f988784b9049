"""A run's figures by slice and by class, which are kept so that a large run's pages need not read its results."""

from typing import Self

from django.db import models

from evals.datasets.groupings.models import Grouping
from evals.runs.models import Run
from orchestrator.storage.fields import JSONTextField
from orchestrator.text import jsontext


class GroupedFigures(models.Model):
    """A run's figures by one grouping. They go with the grouping, and are worked out again when they are needed."""

    workspace_path = "run__workspace"

    run = models.ForeignKey(Run, models.CASCADE, related_name="grouped_figures")
    baseline = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+", help_text="If they are changes.")
    grouping = models.ForeignKey(Grouping, models.CASCADE, related_name="+")
    done = models.PositiveIntegerField(help_text="How many results the run had. A stopped run can be resumed.")
    figures = JSONTextField(null=True)
    summary = JSONTextField(null=True, help_text="Of changes: the little that a comparison says of them.")
    members = JSONTextField(null=True, help_text="Of classes: the cases in each cell of the confusion matrix.")

    class Meta:
        verbose_name_plural = "grouped figures"

    @classmethod
    def of(cls, run: Run, grouping: Grouping, figures: object, **columns: object) -> Self:
        """An unsaved row. Its figures are as they will be read back, with decimals, so that they are rounded alike."""
        as_stored = jsontext.loads(jsontext.dumps(figures))
        return cls(run=run, grouping=grouping, done=run.done, figures=as_stored, **columns)

    def __str__(self) -> str:
        return f"{self.run} by {self.grouping.by or 'expected output'}"
