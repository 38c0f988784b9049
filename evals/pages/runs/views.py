"""The pages that list, start, cancel, resume, retry and re-score runs.

Lists do not load a run's `breakdown`, which holds its subtotals by tag, by evaluator and by cause of failure. In
requests, an "automation" is a process.
"""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.definitions.shown import draft_values
from evals.analysis.compare.comparison import side_by_side_url
from evals.datasets.bindings.profiles import drift_of
from evals.datasets.models import Dataset
from evals.judges.resolution import unresolved_judges
from evals.pages.runs.forms import CapForm, RescoreForm, RunForm
from evals.pages.runs.preselection import VersionInLink, preselected
from evals.production.schedules.models import Schedule
from evals.runs import actions, linked
from evals.runs.models import Run, Status
from evals.runs.options import Cap
from evals.runs.queries import RunFilter, find_runs, recent_branches, run_choices
from evals.runs.results.queries import worst_first
from orchestrator.access.workspaces.models import Member
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.views import ROWS_PER_PAGE, filters, leave_dialog, page, paginate, render


@page(get="evaluations.view")
def runs(request: HttpRequest, actor: Member) -> HttpResponse:
    query = RunFilter.parse(filters(request, "datasetId", "status", "branch", "commit", "pullRequest"))
    context = {
        "rows": paginate(request, find_runs(actor, query).defer("breakdown")),
        "query": query,
        "datasets": actor.rows(Dataset).order_by("name").only("name"),
        "statuses": list(Status),
        "branches": recent_branches(actor.rows(Run), query.branch),
    }
    return render(request, "evals/runs/list.html", context)


@page(get="evaluations.view")
def of_dataset(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    rows = paginate(request, find_runs(actor, RunFilter()).filter(dataset=dataset).defer("breakdown"))
    schedule: Schedule | None = getattr(dataset, "schedule", None)
    expects_a_run = schedule is not None and schedule.is_about_to_start
    context = {"dataset": dataset, "rows": rows, "polling": expects_a_run or any(run.is_active for run in rows)}
    opened = next((run for run in rows if str(run.number) == request.GET.get("open")), None)
    if opened:
        others = run_choices(dataset.runs.exclude(id=opened.id))
        context |= {"opened": opened, "opened_results": worst_first(opened, ROWS_PER_PAGE), "others": others}
    return render(request, "evals/datasets/runs.html", context)


@page(get="evaluations.create", post="evaluations.create")
def start(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    # The link that opened this dialog may name the version of an agent or a process to select at first.
    link = VersionInLink.parse(filters(request, "candidateId", "automationId", "processVersion"))
    form = RunForm.of(request, actor=actor, dataset=dataset, evaluated=preselected(actor, dataset, link))
    agent = dataset.agent
    if agent:
        # If the draft is to be run, the form refuses when someone has changed the draft since the dialog opened.
        form.edits([actor.workspace, agent], lambda: draft_values(agent) if form.may_run_draft() else {})

    def start_runs(body: JSONObject) -> str:
        if "automationId" in body:
            return actions.evaluate_process(actor, actions.ProcessRun.parse(body)).get_absolute_url()
        if "candidateIds" in body:
            started = actions.run_several(actor, dataset, actions.SeveralRuns.parse(body))
            return side_by_side_url(started, "baselineRunId" in body)
        return actions.run_dataset(actor, dataset, actions.DatasetRun.parse(body)).get_absolute_url()

    # The dialog posts "estimate" when it only wants to update the expected time and cost.
    if "estimate" not in request.POST:
        url = form.submit(start_runs)
        if url:
            return leave_dialog(request, url)
    version = form.version()
    warnings = unresolved_judges(version.judge_models, actor.workspace) if version else []
    # The drift is a sentence on how a process's node now differs from the dataset's pinned profile.
    context = {"dataset": dataset, "form": form, "judge_warnings": warnings, "drift": drift_of(dataset)}
    return render(request, "evals/runs/start.html", context)


@page(post="evaluations.create")
def cancel(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    return redirect(actions.cancel_run(actor, actor.fetch(Run, id=run_id)))


@page(get="evaluations.create", post="evaluations.create")
def resume(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    """Resumes a stopped run. For one with a spending cap, a dialog first asks for the new cap."""
    run = actor.fetch(Run, id=run_id)
    form = CapForm.of(request, initial={"max_cost": run.max_cost})
    # A field that was posted empty removes the cap.
    no_cap = {"maxCost": None} if "max_cost" in request.POST else {}
    if form.submit(lambda body: actions.resume_run(actor, run, Cap.parse(no_cap | body))):
        return leave_dialog(request, run.get_absolute_url())
    return render(request, "evals/runs/resume.html", {"run": run, "form": form})


@page(post="evaluations.create")
def retry(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    return redirect(linked.retry_run(actor, actor.fetch(Run, id=run_id)))


@page(post="evaluations.create")
def rescore(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    """Re-scores on the version that the button named, even if a newer one has been published since."""
    run = actor.fetch(Run, id=run_id)
    form = RescoreForm(request.POST)
    data = linked.Rescore.parse({"datasetVersion": form.cleaned_data["version"]} if form.is_valid() else {})
    return redirect(linked.rescore_run(actor, run, data))
