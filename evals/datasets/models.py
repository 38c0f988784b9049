from functools import cached_property

from django.db import models
from django.urls import reverse

from agents.definitions.models import Agent
from evals.scoring.plan import Plan
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.workspaces.models import Workspace


class Scored(Record):
    """What a dataset's draft and each of its versions have alike."""

    scoring_type = models.CharField(max_length=20, default="binary")
    scoring_config = JSONTextField(default=dict)
    evaluators = JSONTextField(default=list)
    case_count = models.PositiveIntegerField(default=0)

    class Meta:
        abstract = True

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.scoring_type, self.scoring_config, self.evaluators)


class Dataset(Scored):
    workspace = models.ForeignKey(Workspace, models.PROTECT)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="datasets")
    name = models.CharField(max_length=200)
    description = models.TextField(default="")
    newest = models.ForeignKey("DatasetVersion", models.PROTECT, null=True, related_name="+")
    edited = models.BooleanField(default=True, help_text="The draft was edited after the newest version.")
    archived = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.workspace_id, self.id])


class DatasetVersion(Scored):
    workspace_path = "dataset__workspace"

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    version = models.PositiveIntegerField()
    changelog = models.TextField(default="")
    digest = models.CharField(max_length=64)
    published_by = models.EmailField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "version"], name="dataset_version")]

    def __str__(self) -> str:
        return f"{self.dataset} v{self.version}"


class CaseContent(models.Model):
    name = models.CharField(max_length=200)
    position = models.BigIntegerField()
    inputs = JSONTextField()
    expected = JSONTextField(null=True)
    tags = JSONTextField(default=list)
    evaluators = JSONTextField(default=list)
    digest = models.CharField(max_length=64, help_text="Of everything but the position.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Case(Record, CaseContent):
    """A case of the draft. Positions have gaps, so that moving one case changes one row."""

    workspace_path = "dataset__workspace"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases", db_index=False)
    revision = models.PositiveIntegerField(default=1)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="case_name")]
        indexes = [models.Index(fields=["dataset", "position"], name="case_order")]


class VersionCase(CaseContent):
    """A case as it was published. Positions count from 1."""

    version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="cases", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "position"], name="version_case_order")]
