"""The dialog that sets an agent's publish gate, and the panels that show it on the pages of an agent and a version.

A gate names a dataset, and the average score that a version needs on it to be published. Saving a gate also approves
the cases of the dataset's newest version. The minimum must be met on the approved cases too, so that easy cases added
later cannot make up for them.
"""

from collections.abc import Iterable

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from agents.candidates.models import Candidate
from agents.definitions.actions import AgentChange, change_agent
from agents.definitions.models import Agent
from evals.datasets.models import Dataset
from evals.datasets.queries import datasets_of
from evals.gates.models import gate_of
from evals.pages.runs.metric_fields import MetricGatesForm, limit_values
from evals.runs.queries import listed
from orchestrator.access.workspaces.models import Member
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Values
from orchestrator.web.pages.views import leave_dialog, page, render

RUNS_SHOWN = 10
DATASETS_OFFERED = 5


class GateForm(MetricGatesForm):
    dataset_id = forms.ChoiceField(label="Dataset")
    min_score = forms.DecimalField(
        label="Minimum average score", help_text="From 0 to 1. Errors and ungraded cases count as 0."
    )


@page(get="gates.manage", post="gates.manage")
def gate(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    agent = actor.fetch(Agent, key=key)
    form = GateForm.of(request, initial={"min_score": "0.9"})
    datasets = sorted(datasets_of(actor), key=lambda dataset: dataset.agent_id != agent.id)
    form.offer("dataset_id", [(dataset.id, dataset.name) for dataset in datasets])
    form.offer_metrics(_metrics_to_offer(agent))
    form.edits([actor.workspace, agent], lambda: _stored_values(agent, form.metrics))
    removing = request.POST.get("action") == "remove"
    form.fields["min_score"].required = not removing

    def save(body: JSONObject) -> Agent:
        change = AgentChange.parse({"revision": agent.revision, "gate": None if removing else body})
        return change_agent(actor, agent, change)

    if form.submit(save):
        messages.success(request, "The publish gate is removed." if removing else "The publish gate is set.")
        return leave_dialog(request, agent.get_absolute_url())
    context = {"agent": agent, "form": form, "gate": gate_of(agent), "has_datasets": bool(datasets)}
    return render(request, "evals/gates/form.html", context)


def _metrics_to_offer(agent: Agent) -> list[str]:
    """The metrics of the agent's datasets and of its gate's dataset, and any others that the gate limits."""
    current = gate_of(agent)
    datasets = Dataset.objects.filter(Q(agent=agent, archived=False) | Q(gates__agent=agent)).exclude(newest=None)
    by_dataset = datasets.order_by("name").values_list("newest__metrics", flat=True)
    limited = current.metric_gates if current else None
    return [*(limited or ()), *(name for metrics in by_dataset for name in metrics)]


def _stored_values(agent: Agent, metrics: Iterable[str]) -> Values:
    current = gate_of(agent)
    if current is None:
        return {"Gate": "Not set", **limit_values(None, metrics)}
    newest = current.dataset.newest
    return {
        "Gate": "Set",
        "dataset_id": current.dataset_id,
        "min_score": current.minimum,
        **limit_values(current.metric_gates, metrics),
        "Version that saving approves": f"v{newest.version}" if newest else None,
    }


def gate_panel(request: HttpRequest, actor: Member, agent: Agent) -> str:
    context = {"actor": actor, "agent": agent, "gate": gate_of(agent)}
    return render_to_string("evals/gates/panel.html", context, request)


def evaluations_panel(request: HttpRequest, actor: Member, candidate: Candidate) -> tuple[str, bool]:
    """The panel's HTML, and whether the page should keep polling because a run is active."""
    current = gate_of(candidate.agent)
    published_datasets = datasets_of(actor).filter(agent=candidate.agent).exclude(newest=None)[:DATASETS_OFFERED]
    # `listed` puts the newest first. `breakdown` is a large column of subtotals, which the list does not show.
    runs = list(listed(candidate.runs.defer("breakdown"))[:RUNS_SHOWN])
    context = {
        "actor": actor,
        "candidate": candidate,
        "gate": current,
        "rows": runs,
        "offered": [current.dataset] if current else published_datasets,
    }
    html = render_to_string("evals/gates/evaluations.html", context, request)
    return html, any(run.is_active for run in runs)
