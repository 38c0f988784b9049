from decimal import Decimal

from django.db import models

from agents.definitions.models import Agent
from evals.datasets.models import Dataset, DatasetVersion
from evals.evaluators.scoring.metric_wording import describe_limits
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record


class PublishGate(Record):
    """A version of the agent goes live only if it averages at least this score on this dataset.

    Cases are approved by someone who may manage gates. The minimum must be met both on all cases and on the approved
    ones, so that cases which others add later cannot make the gate easier.
    """

    agent = models.OneToOneField(Agent, models.CASCADE, related_name="gate")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="gates")
    min_score = JSONTextField()  # from 0 to 1. It is stored as JSON text, so that it stays an exact decimal.
    metric_gates = JSONTextField(holds="object", null=True, help_text="A min, a maxDrop or both, by the metric's name.")
    approved = models.ForeignKey(
        DatasetVersion,
        models.PROTECT,
        null=True,
        related_name="+",
        help_text="The cases that someone who may manage gates last approved. Later versions only add cases.",
    )

    def __str__(self) -> str:
        metrics = f" ({', '.join(self.metric_limits)})" if self.metric_gates else ""
        return f"{self.minimum:f} on {self.dataset}{metrics}"

    @property
    def metric_limits(self) -> list[str]:
        return describe_limits(self.metric_gates or {})

    @property
    def minimum(self) -> Decimal:
        return Decimal(self.min_score)

    @property
    def approved_version(self) -> DatasetVersion | None:
        """The dataset version whose cases are approved.

        For a gate set on an empty dataset, that is its first version.
        """
        return self.approved or self.dataset.versions.filter(version=1).first()

    @property
    def unapproved_cases(self) -> int:
        approved = self.approved_version
        newest = self.dataset.newest  # its newest published version
        return newest.case_count - approved.case_count if approved and newest else 0


def gate_of(agent: Agent) -> PublishGate | None:
    """The agent's gate, or None. It is read afresh, since a gate may have been set after the agent was fetched."""
    return PublishGate.objects.filter(agent=agent).select_related("dataset__newest", "approved").first()


class Tuning(Record):
    """Which cases an optimisation saw, and which instructions it wrote, as hashes.

    It outlives the optimisation and its dataset. Otherwise, deleting those would make a publish gate easier.
    """

    workspace_path = "agent__workspace"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="tunings")
    seen = JSONTextField(help_text="The fingerprints of the cases.")
    written = JSONTextField(holds="texts", default=list, help_text="The digests of the proposed instructions.")

    def __str__(self) -> str:
        return f"Tuning of {self.agent}"
