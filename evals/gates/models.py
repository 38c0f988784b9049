from decimal import Decimal

from django.db import models

from agents.definitions.models import Agent
from evals.datasets.models import Dataset
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record


class PublishGate(Record):
    """A version of the agent goes live only if it averages at least this score on this dataset."""

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="gate")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="gates")
    min_score = JSONTextField()

    def __str__(self) -> str:
        return f"{self.minimum:f} on {self.dataset}"

    @property
    def minimum(self) -> Decimal:
        return Decimal(self.min_score)


def gate_of(agent: Agent) -> PublishGate | None:
    """Read afresh: a gate may have been set since the agent was fetched."""
    return PublishGate.objects.filter(agent=agent).select_related("dataset__newest").first()
