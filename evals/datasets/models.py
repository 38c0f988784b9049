"""A dataset and its cases: the editable draft, the published versions, and drafts that were set aside.

A `digest` is a hash of the content, by which a change is noticed. A `revision` counts edits. On a JSON column, `holds`
names the type that the API's documentation states.
"""

from django.db import models
from django.urls import reverse

from agents.definitions.models import Agent
from evals.evaluators.base import DEFAULT_MODEL
from evals.evaluators.scoring.plan import Plan
from orchestrator.access.workspaces.models import Workspace
from orchestrator.processes.models import Process
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.text import jsontext

# The columns that make up a case, as they are copied, exported and hashed.
CONTENT = (
    "name",
    "inputs",
    "expected",
    "tags",
    "evaluators",
    "source_trace_id",
    "turns",
    "tool_responses",
    "metadata",
    "simulate",
)
QUESTION = ("inputs", "turns", "tool_responses", "simulate")  # those that decide what the agent is given
POSITION_STEP = 2**20  # the gap between the positions of new cases
MOST_CHARACTERS_IN_A_LIST = 5000
HAS_SOURCE = models.Q(source_trace_id__isnull=False)


def is_large(content: object) -> bool:
    """Whether a list of cases should show this content only when someone opens it."""
    return len(jsontext.dumps(content)) > MOST_CHARACTERS_IN_A_LIST


class Scored(Record):
    """The columns that a dataset's draft and its versions share."""

    # The scoring type is binary, numeric, likert or custom. `scoring_config` can name a comparison for every case, such
    # as an exact match, with its settings.
    scoring_type = models.CharField(max_length=20, default="binary")
    scoring_config = JSONTextField(holds="object", default=dict)
    evaluators = JSONTextField(holds="objects", default=list)
    case_count = models.PositiveIntegerField(default=0)
    # `tags` lists every tag that at least one case has.
    tags = JSONTextField(holds="texts", default=list, help_text="All that its cases have.")

    class Meta:
        abstract = True

    @property
    def plan(self) -> Plan:
        return Plan(self.scoring_type, self.scoring_config, self.evaluators)


class VisibleDatasets(models.Manager["Dataset"]):
    def get_queryset(self) -> models.QuerySet["Dataset"]:
        return super().get_queryset().filter(is_deleted=False)


class Dataset(Scored):
    """A dataset, whose own cases and scoring are its draft. Publishing copies them into a `DatasetVersion`.

    It may be bound to a node of a process. Its runs then use the node's profile: the settings that the node lays over
    the agent's own. The profile is "live" if it follows the node, and "pinned" if it is a copy taken earlier.
    """

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="datasets")
    process = models.ForeignKey(Process, models.PROTECT, null=True, related_name="datasets")
    node_id = models.CharField(max_length=64, default="")
    profile_mode = models.CharField(max_length=10, default="live", choices=[("live", "Live"), ("pinned", "Pinned")])
    pinned_profile = JSONTextField(
        holds="object", null=True, help_text="The node's own settings when they were pinned."
    )
    name = models.CharField(max_length=200)
    description = models.TextField(default="")
    newest = models.ForeignKey("DatasetVersion", models.PROTECT, null=True, related_name="+")
    edited = models.BooleanField(default=True, help_text="The draft was edited after the newest version.")
    archived = models.BooleanField(default=False)
    revision = models.PositiveIntegerField(default=1, help_text="Of its scoring and evaluators. Each case has its own.")
    is_deleted = models.BooleanField(default=False, help_text="Its rows are being removed, and this one goes last.")

    objects = VisibleDatasets()
    with_deleted = models.Manager["Dataset"]()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.workspace_id, self.id])

    def case_names(self) -> set[str]:
        return set(self.cases.values_list("name", flat=True))


class DatasetVersion(Scored):
    workspace_path = "dataset__workspace"

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    version = models.PositiveIntegerField()
    changelog = models.TextField(default="")
    digest = models.CharField(max_length=64)
    published_by = models.EmailField()
    changes = JSONTextField(holds="object", help_text="Counts of what differs from the version before.")
    warnings = JSONTextField(holds="texts")
    # The models of simulated users are among the `judge_models`, since they are found, priced and pinned alike.
    judge_models = JSONTextField(holds="texts", help_text="The models that its evaluators name.")
    metrics = JSONTextField(holds="object", default=dict, help_text="How many cases each named metric applies to.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "version"], name="dataset_version")]

    def __str__(self) -> str:
        return f"{self.dataset} v{self.version}"

    @property
    def uses_default_judge(self) -> bool:
        # DEFAULT_MODEL is the name "judge:default", which stands for the judge model that is chosen in the settings.
        return DEFAULT_MODEL in self.judge_models


class CaseContent(models.Model):
    name = models.CharField(max_length=200)
    position = models.BigIntegerField()
    inputs = ContentField(holds="object")
    expected = ContentField(null=True)
    tags = JSONTextField(holds="texts", default=list)
    evaluators = JSONTextField(holds="objects", default=list)
    source_trace_id = models.CharField(max_length=200, null=True)  # the trace that the case was made from, if any
    turns = ContentField(holds="objects", default=list, help_text="The inputs of earlier turns.")
    tool_responses = ContentField(holds="objects", default=list)
    metadata = ContentField(holds="object", default=dict, help_text="Never sent to the agent.")
    simulate = ContentField(holds="object", null=True, help_text="The goal with which a model plays the user.")
    digest = models.CharField(max_length=64, help_text="Of everything but the position.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    def content(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in CONTENT}

    def question(self) -> list[object]:
        """All that decides what the agent is given."""
        return [getattr(self, name) for name in QUESTION]

    @property
    def is_large(self) -> bool:
        return is_large(self.content())

    def filled_parts(self) -> list[tuple[str, object]]:
        """The content without the name and without empty parts. Empty inputs and an empty expected output count."""
        parts = []
        for name, value in self.content().items():
            is_filled = value is not None if name in ("inputs", "expected") else bool(value)
            if is_filled and name != "name":
                parts.append((name, value))
        return parts


class Case(Record, CaseContent):
    """A case of the draft. Positions have gaps, so that moving one case changes one row."""

    workspace_path = "dataset__workspace"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases", db_index=False)
    revision = models.PositiveIntegerField(default=1)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="case_name")]
        indexes = [
            models.Index(fields=["dataset", "position"], name="case_order"),
            models.Index(fields=["source_trace_id"], condition=HAS_SOURCE, name="case_source"),
        ]


class VersionCase(CaseContent):
    """A case as it was published. Positions count from 1."""

    workspace_path = "version__dataset__workspace"

    version = models.ForeignKey(DatasetVersion, models.PROTECT, related_name="cases", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "position"], name="version_case_order")]
        indexes = [
            models.Index(fields=["version", "name"], name="version_case_name"),
            models.Index(fields=["source_trace_id"], condition=HAS_SOURCE, name="version_case_source"),
        ]


class ReplacedDraft(Scored):
    """A draft that had unpublished edits when someone restored an earlier state over it. It can be restored in turn."""

    workspace_path = "dataset__workspace"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="replaced_drafts", db_index=False)
    revision = models.PositiveIntegerField(help_text="The dataset's, just before the draft was replaced.")
    digest = models.CharField(max_length=64)
    replaced_by = models.EmailField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "revision"], name="replaced_draft_revision")]

    def __str__(self) -> str:
        return f"{self.dataset}, the draft of revision {self.revision}"


class ReplacedCase(CaseContent):
    workspace_path = "draft__dataset__workspace"

    draft = models.ForeignKey(ReplacedDraft, models.CASCADE, related_name="cases")
