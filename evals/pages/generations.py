"""The pages on which a model is asked for cases, and its cases are accepted."""

from base64 import b64encode
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from evals.datasets.models import Dataset
from evals.generating import actions, queries
from evals.generating.documents import refuse_too_much
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, TooLarge
from orchestrator.text.figures import count
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form, TextArea
from orchestrator.web.pages.views import go_back, leave_dialog, page, render

EARLIER_SHOWN = 10


class GenerationForm(Form):
    guidance = TextArea(label="What to test", rows=3, placeholder="Refunds, and angry customers")
    count = forms.IntegerField(label="Cases", help_text=f"Up to {actions.MOST_CASES}.")
    input_names = forms.CharField(
        label="Inputs",
        required=False,
        help_text="Their names, with commas between. Left empty, those of the cases or the agent.",
    )
    model = forms.CharField(
        required=False, help_text="As connection:model. Left empty, the default judge, or else the agent’s own model."
    )
    max_cost = forms.DecimalField(
        label="Spending cap ($)", required=False, widget=forms.NumberInput({"step": "any", "placeholder": "None"})
    )

    def clean_input_names(self) -> list[str] | None:
        return [name.strip() for name in self.cleaned_data["input_names"].split(",") if name.strip()] or None


@page(get="evaluations.create", post="evaluations.create")
def new(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    form = GenerationForm.of(request, initial={"count": actions.DEFAULT_COUNT})

    def start(body: JSONObject) -> str:
        body |= {"datasetId": dataset.id, "documents": _uploaded_documents(request)}
        return actions.start_generation(actor, actions.NewGeneration.parse(body)).get_absolute_url()

    url = form.submit(start)
    if url:
        return leave_dialog(request, url)
    earlier = queries.generations_of(actor, dataset.id)[:EARLIER_SHOWN]
    return render(request, "evals/generating/new.html", {"dataset": dataset, "form": form, "earlier": earlier})


def _uploaded_documents(request: HttpRequest) -> list[JSONObject]:
    uploads = request.FILES.getlist("documents")
    try:
        refuse_too_much(sum(upload.size or 0 for upload in uploads))
    except TooLarge as refusal:  # shown in the form, which keeps what was typed
        raise Invalid.at("documents", refusal.message) from None
    return [{"name": upload.name, "base64": b64encode(upload.read()).decode()} for upload in uploads]


@page(get="evaluations.view", post="evaluations.create")
def generation(request: HttpRequest, actor: Member, generation_id: UUID) -> HttpResponse:
    generation = queries.fetch_generation(actor, generation_id)
    if request.method == "POST":
        ids = request.POST.getlist("ids")
        if not ids:
            messages.error(request, "Tick the cases to add.")
            return go_back(request)
        data = actions.Acceptance.parse({"ids": ids, "useExpectedOutputs": "use_expected_outputs" in request.POST})
        added = actions.accept_cases(actor, generation, data)
        messages.success(request, f"Added {count(added, 'case')} to the draft.")
        return leave_dialog(request, generation.dataset.get_absolute_url())
    cases = list(generation.cases.order_by("position"))
    context = {
        "generation": generation,
        "dataset": generation.dataset,
        "cases": cases,
        "may_accept": actor.can("evaluations.create") and not all(case.is_accepted for case in cases),
    }
    return render(request, "evals/generating/page.html", context)


@page(post="evaluations.create")
def cancel(request: HttpRequest, actor: Member, generation_id: UUID) -> HttpResponse:
    actions.cancel_generation(actor, queries.fetch_generation(actor, generation_id))
    return go_back(request)


@page(post="evaluations.create")
def discard(request: HttpRequest, actor: Member, generation_id: UUID) -> HttpResponse:
    generation = queries.fetch_generation(actor, generation_id)
    actions.discard_generation(actor, generation)
    return leave_dialog(request, generation.dataset.get_absolute_url())
