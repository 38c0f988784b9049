from typing import Any

from django import forms

from agents.candidates.models import Candidate
from evals.datasets.models import Dataset
from evals.runs.actions import default_concurrency
from orchestrator.pages.forms import Form
from orchestrator.workspaces.models import Member

DRAFT = "draft"
MOST_CHOICES = 100


class RunForm(Form):
    dataset_version = forms.TypedChoiceField(coerce=int, widget=forms.Select({"data-redraw": True}))
    candidate_id = forms.ChoiceField(label="Agent version")
    concurrency = forms.IntegerField()
    min_pass_score = forms.DecimalField(
        label="Minimum average score",
        required=False,
        widget=forms.NumberInput({"step": "any", "placeholder": "No gate"}),
        help_text="From 0 to 1. Below it, the run's gate fails.",
    )

    def __init__(self, *arguments: Any, actor: Member, dataset: Dataset, **options: Any) -> None:
        super().__init__(*arguments, **options)
        fields: dict[str, Any] = self.fields
        fields["dataset_version"].choices = [
            (version.version, f"v{version.version} · {version.case_count:,} cases")
            for version in dataset.versions.order_by("-version")[:MOST_CHOICES]
        ]
        fields["candidate_id"].choices = _agent_versions(actor, dataset)
        fields["concurrency"].help_text = f"How many cases run at once, from 1 to {actor.workspace.max_concurrency}."
        last = dataset.runs.order_by("number").last()
        self.initial = {
            "candidate_id": dataset.agent.live_id if dataset.agent and dataset.agent.draft_is_live else DRAFT,
            "concurrency": min(last.concurrency, actor.workspace.max_concurrency)
            if last
            else default_concurrency(actor),
            "min_pass_score": last and last.min_pass_score,
        }

    def body(self) -> dict[str, Any]:
        body = super().body()
        return body | {"candidateId": None, "draft": True} if body["candidateId"] == DRAFT else body


def _agent_versions(actor: Member, dataset: Dataset) -> list[tuple[Any, str]]:
    candidates = actor.rows(Candidate).filter(agent__archived=False).select_related("agent").order_by("-id")
    agent = dataset.agent
    if agent is None:
        return [(candidate.id, f"{candidate} · {candidate.status}") for candidate in candidates[:MOST_CHOICES]]
    recent = dict.fromkeys(filter(None, [*candidates.filter(agent=agent)[:MOST_CHOICES], agent.live]))
    same = next((f" · same as v{candidate.version}" for candidate in recent if candidate.same_config_as(agent)), "")
    return [(DRAFT, f"Draft{same}"), *((one.id, f"v{one.version} · {one.status}") for one in recent)]
