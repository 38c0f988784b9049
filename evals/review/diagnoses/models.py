"""A diagnosis, in which a model groups failures into a few named causes. It changes no result, score or gate."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models.deletion import Collector
from django.urls import reverse

from evals.evaluators.base import DEFAULT_MODEL
from evals.judges.spending import JudgeSpending
from evals.runs.models import Run, Status
from orchestrator.access.workspaces.models import Workspace
from orchestrator.jobs.models import Job
from orchestrator.storage.fields import JSONTextField
from orchestrator.text.figures import count


@dataclass(frozen=True)
class CountedCause:
    number: int
    name: str
    description: str
    count: int


class Diagnosis(JudgeSpending):
    """The failures of one run, or of a set of traces. A robot takes the row once for each batch of them."""

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="diagnoses")
    filters = JSONTextField(holds="object", null=True, help_text="Those of Agent Runs that chose the traces.")
    model = models.CharField(max_length=400, help_text="The full name of the model that groups.")
    default_judge = JSONTextField(null=True, help_text="The default judge at the start, if that is the model.")
    batch_size = models.PositiveSmallIntegerField(help_text="The most failures in one call.")
    has_more = models.BooleanField(help_text="There were more failures than it took.")
    started_by = models.EmailField()

    causes = JSONTextField(holds="objects", default=list, help_text="Names and descriptions, as the model wrote them.")
    status = models.CharField(max_length=20, choices=Status, default=Status.RUNNING)
    error = JSONTextField(holds="text", null=True, help_text="Why it stopped by itself.")
    lease_id = models.UUIDField(null=True)

    class Meta:
        verbose_name_plural = "diagnoses"
        indexes = [
            models.Index(fields=["lease_id"], condition=models.Q(lease_id__isnull=False), name="diagnosis_held"),
            models.Index(fields=["workspace", "id"], condition=models.Q(status="running"), name="diagnosis_running"),
        ]

    def __str__(self) -> str:
        return f"Diagnosis of {self.run or 'traces'}"

    def get_absolute_url(self) -> str:
        return reverse("diagnosis", args=[self.workspace_id, self.id])

    @property
    def model_to_ask(self) -> str:
        """The default judge's connection may be another workspace's, so it cannot be found by its full name."""
        return DEFAULT_MODEL if self.default_judge else self.model

    @property
    def is_running(self) -> bool:
        return self.status == Status.RUNNING

    @property
    def is_active(self) -> bool:
        """Whether it may still change. After a cancel, the reply to a call in flight is still stored."""
        return self.is_running or self.lease_id is not None

    @property
    def can_resume(self) -> bool:
        return self.status in (Status.FAILED, Status.CANCELLED)

    @cached_property
    def _failures_by_cause(self) -> Counter[int | None]:
        return Counter(self.failures.values_list("cause", flat=True))

    @property
    def failure_count(self) -> int:
        return self._failures_by_cause.total()

    @property
    def counted_causes(self) -> list[CountedCause]:
        """The most frequent comes first. The counts are of rows, and never figures that the model gave."""
        counted = [
            CountedCause(number, cause["name"], cause["description"], self._failures_by_cause[number])
            for number, cause in enumerate(self.causes, start=1)
        ]
        return sorted(counted, key=lambda cause: -cause.count)

    @property
    def not_grouped(self) -> int:
        return self.failure_count - sum(cause.count for cause in self.counted_causes)

    @cached_property
    def read(self) -> int:
        return self.failures.filter(was_read=True).count()

    @property
    def not_read(self) -> int:
        return self.failure_count - self.read

    @property
    def subject(self) -> str:
        """Which failures it is about."""
        failures = count(self.failure_count, "failure")
        if self.run is None:
            return f"{failures} in Agent Runs{', the newest of more' if self.has_more else ''}"
        in_run = self.run.failed + self.run.errors
        if self.failure_count == in_run:
            return f"{failures} of {self.run}"
        how = "drawn at random" if self.has_more else "those that had a call on record"
        return f"{self.failure_count:,} of the {in_run:,} failures of {self.run}, {how}"


def delete_whole_diagnosis(collector: Collector, field: Any, failures: Any, using: str) -> None:
    """An `on_delete` rule. A cause's name may quote any of the failures, so it cannot outlast one of their jobs."""
    diagnoses = Diagnosis.objects.using(using).filter(id__in=failures.values("diagnosis"))
    collector.collect(diagnoses, fail_on_restricted=False)


class DiagnosedFailure(models.Model):
    """One failure, and the cause that the model gave it. Ids follow the order in which they are sent."""

    workspace_path = "diagnosis__workspace"

    diagnosis = models.ForeignKey(Diagnosis, models.CASCADE, related_name="failures")
    job = models.ForeignKey(Job, delete_whole_diagnosis, related_name="+")
    position = models.PositiveIntegerField(null=True, help_text="Of its case in the run. Empty for a trace.")
    was_read = models.BooleanField(default=False, help_text="The model has replied about it.")
    cause = models.PositiveSmallIntegerField(null=True, help_text="Counts from 1. Empty if it is not grouped.")

    def __str__(self) -> str:
        return f"Failure {self.id}"
