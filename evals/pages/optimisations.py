"""The pages on which a prompt agent's instructions are optimised."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from agents.candidates.models import Candidate
from agents.definitions.models import Agent
from evals.datasets.queries import datasets_of
from evals.optimising import actions, queries
from evals.optimising.parts import FEWEST_CASES
from evals.optimising.records import Fate
from orchestrator.access.workspaces.models import Member
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import go_back, leave_dialog, page, render

OPTIMISATIONS_SHOWN = 5
VERSIONS_OFFERED = 20
DRAFT = "draft"
FATES = {
    Fate.ORIGINAL: "The original",
    Fate.TRYING: "Not tried in full",
    Fate.UNUSABLE: "The model gave no usable instructions",
    Fate.REJECTED: "No better on the cases that it was written for",
    Fate.VALIDATED: "Better on the cases that it was written for",
}


class LimitsForm(Form):
    max_cost = forms.DecimalField(
        label="Spending cap ($)",
        required=False,
        widget=forms.NumberInput({"step": "any", "placeholder": "None"}),
        help_text="For the agent, the judges and the proposing model.",
    )
    max_calls = forms.IntegerField(label="Limit on calls", help_text="Each answer, verdict and proposal is one.")


class OptimisationForm(LimitsForm):
    dataset_id = forms.ChoiceField(label="Dataset", help_text="Its newest published version. It needs about 50 cases.")
    candidate_id = forms.ChoiceField(label="Start from")
    model = forms.CharField(
        label="Proposing model",
        required=False,
        help_text="As connection:model. Left empty, the default judge, or else the agent’s own model.",
    )
    rounds = forms.IntegerField(help_text="Each makes one proposal.")


@page(get="evaluations.create", post="evaluations.create")
def new(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    agent = actor.fetch(Agent, key=key)
    initial = {"rounds": actions.DEFAULT_ROUNDS, "max_calls": actions.DEFAULT_MAX_CALLS, "candidate_id": agent.live_id}
    form = OptimisationForm.of(request, initial=initial)
    datasets = datasets_of(actor).filter(agent=agent).exclude(newest=None)
    form.offer("dataset_id", [(dataset.id, dataset.name) for dataset in datasets])
    newest = list(agent.candidates.order_by("-version")[:VERSIONS_OFFERED])
    versions = dict.fromkeys([*newest, agent.live] if agent.live else newest)
    form.offer("candidate_id", [(DRAFT, "The draft"), *((one.id, f"{one.label} ({one.status})") for one in versions)])

    def start(body: JSONObject) -> str:
        if body["candidateId"] == DRAFT:
            body |= {"candidateId": None, "draft": True}
        return actions.start_optimisation(actor, actions.NewOptimisation.parse(body)).get_absolute_url()

    url = form.submit(start)
    if url:
        return leave_dialog(request, url)
    return render(request, "evals/optimising/new.html", {"agent": agent, "form": form, "has_datasets": bool(datasets)})


@page(get="evaluations.view")
def optimisation(request: HttpRequest, actor: Member, optimisation_id: UUID) -> HttpResponse:
    optimisation = queries.fetch_optimisation(actor, optimisation_id)
    proposals = list(optimisation.proposals.all())
    context = {
        "optimisation": optimisation,
        "agent": optimisation.original.agent,
        "gain": optimisation.gain,
        "instructions": optimisation.best_instructions,
        "proposals": [(proposal, FATES[Fate(proposal.fate)]) for proposal in proposals],
        "opened": next((one for one in proposals if str(one.round) == request.GET.get("round")), None),
    }
    return render(request, "evals/optimising/page.html", context)


@page(post="evaluations.create")
def cancel(request: HttpRequest, actor: Member, optimisation_id: UUID) -> HttpResponse:
    actions.cancel_optimisation(actor, queries.fetch_optimisation(actor, optimisation_id))
    return go_back(request)


@page(get="evaluations.create", post="evaluations.create")
def resume(request: HttpRequest, actor: Member, optimisation_id: UUID) -> HttpResponse:
    optimisation = queries.fetch_optimisation(actor, optimisation_id)
    form = LimitsForm.of(request)
    form.edits(
        [actor.workspace, optimisation],
        lambda: {"max_cost": optimisation.max_cost, "max_calls": optimisation.max_calls},
    )

    def go_on(body: JSONObject) -> object:
        limits = actions.OptimisationLimits.parse({"maxCost": None} | body)  # an emptied field removes the cap
        return actions.resume_optimisation(actor, optimisation, limits)

    if form.submit(go_on):
        return leave_dialog(request, optimisation.get_absolute_url())
    return render(request, "evals/optimising/resume.html", {"optimisation": optimisation, "form": form})


def optimisations_panel(request: HttpRequest, actor: Member, agent: Agent) -> str:
    """The panel on the page of a prompt agent that has a dataset to optimise on, or has been optimised."""
    optimisations = list(queries.optimisations_of(actor).filter(original__agent=agent)[:OPTIMISATIONS_SHOWN])
    large_enough = datasets_of(actor).filter(agent=agent, newest__case_count__gte=FEWEST_CASES)
    can_be_optimised = agent.kind == "prompt" and large_enough.exists()
    if not optimisations and not can_be_optimised:
        return ""
    context = {"actor": actor, "agent": agent, "optimisations": optimisations}
    return render_to_string("evals/optimising/panel.html", context, request)


def origin_panel(request: HttpRequest, actor: Member, candidate: Candidate) -> tuple[str, bool]:
    """The panel on the page of a version that an optimisation made. It never needs polling."""
    optimisation = queries.optimisations_of(actor).filter(candidate=candidate).first()
    if optimisation is None:
        return "", False
    context = {"actor": actor, "optimisation": optimisation}
    return render_to_string("evals/optimising/origin.html", context, request), False
