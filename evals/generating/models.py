"""A request for a model to write cases, which is also the robots' queue, and the cases that it wrote."""

from typing import TypedDict

from django.db import models
from django.urls import reverse

from evals.datasets.models import Dataset
from evals.generating.documents import Passage
from evals.judges.spending import JudgeSpending
from evals.runs.models import Status
from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.text.figures import count
from orchestrator.text.jsontext import JSONObject

TAG = "model-generated"


class Brief(TypedDict):
    """What the model is told."""

    agent: str  # its description, instructions and tools
    guidance: str
    inputs: JSONObject  # an example of each input, which gives its type
    examples: list[JSONObject]
    passages: list[Passage]


class Generation(JudgeSpending):
    workspace = models.ForeignKey(Workspace, models.PROTECT)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="generations")
    brief = ContentField(holds="object", help_text="What the model is told. Emptied at the end.")
    wanted = models.PositiveIntegerField()
    chosen_model = models.CharField(max_length=400, help_text="As connection:model, or judge:default.")
    model = models.CharField(max_length=400, help_text="The full name of the model that writes.")
    default_judge = JSONTextField(null=True, help_text="What judge:default stood for when it started.")
    started_by = models.EmailField()

    status = models.CharField(max_length=20, choices=Status, default=Status.RUNNING)
    error = models.TextField(default="", help_text="Why it stopped by itself.")
    written = models.PositiveIntegerField(default=0)
    duplicates = models.PositiveIntegerField(default=0, help_text="Dropped as too like another case.")
    unusable = models.PositiveIntegerField(default=0, help_text="Dropped for lacking the agent's inputs.")
    calls = models.PositiveIntegerField(default=0)
    calls_without_a_case = models.PositiveIntegerField(default=0, help_text="The latest, in a row.")
    lease_id = models.UUIDField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["workspace", "id"], condition=models.Q(status="running"), name="generation_running"),
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="generation_held"),
        ]

    def __str__(self) -> str:
        return f"Generation of cases for {self.dataset}"

    def get_absolute_url(self) -> str:
        return reverse("generation", args=[self.workspace_id, self.id])

    @property
    def is_running(self) -> bool:
        return self.status == Status.RUNNING

    @property
    def summary(self) -> str:
        verb = "has written" if self.is_running else "wrote"
        sentences = [f"{self.model} {verb} {self.written:,} of {count(self.wanted, 'case')}."]
        if self.duplicates:
            sentences.append(f"Dropped as too like another case: {self.duplicates:,}.")
        if self.unusable:
            sentences.append(f"Dropped for lacking the agent’s inputs: {self.unusable:,}.")
        if self.error:
            sentences.append(self.error)
        return " ".join(sentences)

    def end(self, status: Status, error: str = "") -> None:
        """The documents are not kept. The row must be locked."""
        self.change(status=status, error=error, brief={})


class GeneratedCase(Record):
    """It is no part of the dataset until someone accepts it."""

    workspace_path = "generation__workspace"

    generation = models.ForeignKey(Generation, models.CASCADE, related_name="cases")
    position = models.PositiveIntegerField()
    topic = ContentField(help_text="What it tests, in the model's words.")
    inputs = ContentField(holds="object")
    expected = ContentField(null=True)
    passage = ContentField(holds="object", null=True, help_text="The one that the model says it used.")
    is_accepted = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Generated case {self.position}"

    @property
    def named_inputs(self) -> list[tuple[str, object]]:
        """For templates, in which `inputs.items` would mean an input of that name."""
        return list(self.inputs.items())
