"""The pages on which a model groups the failures of a run, or of a set of traces, by their causes."""

from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from evals.evaluators.base import ABOUT_MODEL
from evals.review.diagnoses import actions, queries
from evals.review.diagnoses.models import CountedCause, Diagnosis
from evals.runs.models import Run
from orchestrator.access.workspaces.models import Member
from orchestrator.jobs.views import filter_of_page
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import filters, go_back, leave_dialog, page, paginate, render

EARLIER_ONES_SHOWN = 5


class CapForm(Form):
    max_cost = forms.DecimalField(
        label="Spending cap ($)",
        required=False,
        widget=forms.NumberInput({"step": "any", "placeholder": "None"}),
        help_text="The grouping stops before a call that would go over it.",
    )


class DiagnosisForm(Form):
    model = forms.CharField(required=False, help_text=ABOUT_MODEL)
    max_cost = forms.DecimalField(
        label="Spending cap ($)",
        required=False,
        widget=forms.NumberInput({"step": "any"}),
        help_text=f"Left empty, ${actions.DEFAULT_CAP}. For a model without a known price, leave it empty.",
    )
    size = forms.IntegerField(label="Most failures", initial=actions.DEFAULT_SIZE, help_text="Up to 1,000.")
    batch_size = forms.IntegerField(
        label="Failures in one call", initial=actions.DEFAULT_BATCH_SIZE, help_text="Lower it for a small model."
    )


@page(get="evaluations.create", post="evaluations.create")
def new_of_run(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    run = actor.fetch(Run, id=run_id)
    return _new(request, actor, run, {"runId": run.id}, run.get_absolute_url())


@page(get="evaluations.create", post="evaluations.create")
def new_of_traces(request: HttpRequest, actor: Member) -> HttpResponse:
    """The address has the filters of Agent Runs."""
    back_url = f"{reverse('agent-runs', args=[actor.workspace_id])}?{request.GET.urlencode()}"
    return _new(request, actor, None, {"traces": filter_of_page(request)}, back_url)


def _new(request: HttpRequest, actor: Member, run: Run | None, subject: JSONObject, back_url: str) -> HttpResponse:
    form = DiagnosisForm.of(request)
    started = form.submit(lambda body: actions.start_diagnosis(actor, actions.NewDiagnosis.parse(body | subject)))
    if started:
        return leave_dialog(request, started.get_absolute_url())
    earlier = queries.find_diagnoses(actor, queries.DiagnosisFilter()).filter(run=run)[:EARLIER_ONES_SHOWN]
    context = {"run": run, "form": form, "back_url": back_url, "earlier": earlier}
    return render(request, "evals/diagnoses/new.html", context)


@page(get="evaluations.view")
def diagnosis(request: HttpRequest, actor: Member, diagnosis_id: UUID) -> HttpResponse:
    diagnosis = queries.fetch_diagnosis(actor, diagnosis_id)
    query = queries.FailureFilter.parse(filters(request, "cause"))
    causes = [*diagnosis.counted_causes, *_not_grouped(diagnosis)]
    filters_query = urlencode({"traffic": "all"} | (diagnosis.filters or {}))
    if diagnosis.run_id:
        again_url = reverse("run-diagnose", args=[actor.workspace_id, diagnosis.run_id])
    else:
        again_url = f"{reverse('diagnosis-new', args=[actor.workspace_id])}?{filters_query}"
    context = {
        "diagnosis": diagnosis,
        "query": query,
        "causes": causes,
        "chosen": next((cause for cause in causes if cause.number == query.cause), None),
        "rows": paginate(request, queries.FailureList(diagnosis, query.cause)),
        "filters_query": filters_query,
        "again_url": again_url,
    }
    return render(request, "evals/diagnoses/page.html", context)


def _not_grouped(diagnosis: Diagnosis) -> list[CountedCause]:
    """The last row of the table of causes, which makes the counts add up."""
    if not diagnosis.not_grouped:
        return []
    reasons = []
    if diagnosis.not_grouped > diagnosis.not_read:
        reasons.append(f"The model gave no clear cause for {diagnosis.not_grouped - diagnosis.not_read:,}.")
    if diagnosis.not_read:
        reasons.append(f"It has yet to read {diagnosis.not_read:,}.")
    return [CountedCause(queries.NOT_GROUPED, "Not grouped", " ".join(reasons), diagnosis.not_grouped)]


@page(post="evaluations.create")
def cancel(request: HttpRequest, actor: Member, diagnosis_id: UUID) -> HttpResponse:
    actions.cancel_diagnosis(actor, queries.fetch_diagnosis(actor, diagnosis_id))
    return go_back(request)


@page(get="evaluations.create", post="evaluations.create")
def resume(request: HttpRequest, actor: Member, diagnosis_id: UUID) -> HttpResponse:
    diagnosis = queries.fetch_diagnosis(actor, diagnosis_id)
    form = CapForm.of(request, initial={"max_cost": diagnosis.max_cost})

    def go_on(body: JSONObject) -> Diagnosis:
        cap = actions.DiagnosisCap.parse({"maxCost": None} | body)  # an emptied field removes the cap
        return actions.resume_diagnosis(actor, diagnosis, cap)

    if form.submit(go_on):
        return leave_dialog(request, diagnosis.get_absolute_url())
    return render(request, "evals/diagnoses/resume.html", {"diagnosis": diagnosis, "form": form})
