"""The pages on which a judge picks the better of two runs' answers."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse

from evals.analysis.compare.comparison import comparison_url
from evals.analysis.preferences import actions, queries
from evals.evaluators.base import ABOUT_MODEL
from evals.evaluators.preference import DEFAULT_RUBRIC
from evals.evaluators.scoring.preferences import State
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.schemas import Schema
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form, TextArea
from orchestrator.web.pages.views import filters, go_back, leave_dialog, page, paginate, render


class TwoRuns(Schema):
    baseline: UUID
    candidate: UUID


class CapForm(Form):
    max_cost = forms.DecimalField(
        label="Spending cap ($)",
        required=False,
        widget=forms.NumberInput({"step": "any", "placeholder": "None"}),
        help_text="The judging stops there, and can be resumed.",
    )


class PreferenceForm(CapForm):
    rubric = TextArea(
        rows=6, placeholder=DEFAULT_RUBRIC, help_text="What makes one answer better. Left empty, the standard rubric."
    )
    model = forms.CharField(label="Judge model", required=False, help_text=ABOUT_MODEL)
    sample = forms.IntegerField(
        label="Number of cases",
        required=False,
        widget=forms.NumberInput({"placeholder": "All"}),
        help_text="A random sample costs less.",
    )


@page(get="evaluations.create", post="evaluations.create")
def new(request: HttpRequest, actor: Member) -> HttpResponse:
    runs = TwoRuns.parse(filters(request, "baseline", "candidate"))
    baseline, candidate = actions.comparable_runs(actor, runs.baseline, runs.candidate)
    latest = queries.latest_spec(candidate)
    initial: JSONObject = {name: latest[name] for name in ("rubric", "model") if name in latest}
    form = PreferenceForm.of(request, initial=initial)

    def parse(body: JSONObject) -> actions.NewPreference:
        return actions.NewPreference.parse(body | {"baselineRunId": baseline.id, "candidateRunId": candidate.id})

    estimate = None
    problem = ""
    if form.is_bound and "estimate" not in request.POST:
        started = form.submit(lambda body: actions.start_preference(actor, parse(body)))
        if started:
            return leave_dialog(request, started.get_absolute_url())
    elif form.is_valid():  # the dialog asks for this once it is open, since it reads both runs
        try:
            estimate = actions.estimate_preference(actor, parse(form.body()))
        except (Invalid, Conflict) as refusal:
            problem = refusal.details[0]["message"] if refusal.details else refusal.message
    context = {
        "baseline": baseline,
        "candidate": candidate,
        "comparison_url": comparison_url([baseline, candidate]),
        "form": form,
        "estimate": estimate,
        "problem": problem,
    }
    return render(request, "evals/preferences/new.html", context)


@page(get="evaluations.view")
def preference(request: HttpRequest, actor: Member, preference_id: UUID) -> HttpResponse:
    preference = queries.fetch_preference(actor, preference_id)
    query = queries.CaseFilter.parse(filters(request, "outcome"))
    totals = preference.totals
    # The page's ids are found in an index first, which keeps deep pages quick.
    ids = queries.cases_of(preference, query.outcome).values_list("id", flat=True)
    rows = paginate(request, ids, totals.count(query.outcome) if query.outcome else totals.cases)
    cases = list(queries.cases_of(preference, None).filter(id__in=list(rows)).select_related("case"))
    opened = [case.id for case in cases if str(case.position) == request.GET.get("case")]
    context = {
        "preference": preference,
        "totals": totals,
        "comparison_url": comparison_url([preference.baseline, preference.candidate]),
        "states": [(state, totals.by_state[state]) for state in State if state in totals.by_state],
        "query": query,
        # The buttons that filter the cases: each one's outcome, label and count.
        "chips": [
            (None, "All", totals.cases),
            ("win", "Wins", totals.wins),
            ("loss", "Losses", totals.losses),
            ("tie", "Ties", totals.ties),
            ("none", "No verdict", totals.no_verdict),
        ],
        "rows": rows,
        "cases": cases,
        "opened": queries.with_answers(preference.cases.filter(id__in=opened)).first(),
        "others": queries.preferences_between(preference.baseline, preference.candidate).exclude(id=preference.id),
    }
    return render(request, "evals/preferences/page.html", context)


@page(post="evaluations.create")
def cancel(request: HttpRequest, actor: Member, preference_id: UUID) -> HttpResponse:
    actions.cancel_preference(actor, queries.fetch_preference(actor, preference_id))
    return go_back(request)


@page(get="evaluations.create", post="evaluations.create")
def resume(request: HttpRequest, actor: Member, preference_id: UUID) -> HttpResponse:
    preference = queries.fetch_preference(actor, preference_id)
    form = CapForm.of(request, initial={"max_cost": preference.max_cost})

    def go_on(body: JSONObject) -> object:
        cap = actions.PreferenceCap.parse({"maxCost": None} | body)  # an emptied field removes the cap
        return actions.resume_preference(actor, preference, cap)

    if form.submit(go_on):
        return leave_dialog(request, preference.get_absolute_url())
    context = {"preference": preference, "form": form, "estimate": actions.estimate_resuming(preference)}
    return render(request, "evals/preferences/resume.html", context)
