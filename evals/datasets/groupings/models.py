"""An index of a version's cases by their tags, metadata and expected labels.

It is made from the cases alone. Erasing a case deletes it, and it is made again when it is next needed.
"""

from typing import TypedDict

from django.db import models

from evals.datasets.models import DatasetVersion
from orchestrator.storage.fields import JSONTextField


class Group(TypedDict):
    name: str  # such as "metadata.language=de"
    label: str  # such as "de"
    isValue: bool  # false for a range of numbers, and for the cases that are left over


class Grouping(models.Model):
    """One way to divide a version's cases into groups: into slices, or into the classes of a classifier."""

    class Kind(models.TextChoices):
        SLICES = "slices"
        CLASSES = "classes"

    workspace_path = "version__dataset__workspace"

    version = models.ForeignKey(DatasetVersion, models.CASCADE, related_name="groupings")
    kind = models.CharField(max_length=10, choices=Kind)
    by = models.TextField(blank=True, help_text="tag or metadata.KEY. For classes, a field of the expected outputs.")
    is_offered = models.BooleanField(help_text="Pages and reports show it without being asked.")
    note = models.TextField(blank=True, help_text="Why it has no groups, or how they were made.")
    groups = JSONTextField(holds="objects")
    members = JSONTextField(help_text="The positions of each group's cases.")
    erased = JSONTextField(help_text="The positions of erased cases that may have been in any of the groups.")

    def __str__(self) -> str:
        return f"{self.version} by {self.by or 'expected output'}"
