from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from evals.datasets.models import Dataset
from evals.judges.resolution import unresolved_judges
from evals.runs import actions
from evals.runs.forms import RunForm
from evals.runs.models import Run, Status
from evals.runs.queries import ResultFilter, RunFilter, find_results, find_runs, worst_first
from orchestrator.jobs.waterfall import waterfall
from orchestrator.pages.views import ROWS_PER_PAGE, filters, is_htmx, leave_dialog, page, paginate, render
from orchestrator.schemas import Schema
from orchestrator.workspaces.models import Member


class OpenCase(Schema):
    case: int | None = None


@page(get="evaluations.view")
def runs(request: HttpRequest, actor: Member) -> HttpResponse:
    query = RunFilter.parse(filters(request, "datasetId", "status"))
    context = {
        "rows": paginate(request, find_runs(actor, query)),
        "query": query,
        "datasets": actor.rows(Dataset).order_by("name").only("name"),
        "statuses": list(Status),
    }
    return render(request, "runs/list.html", context)


@page(get="evaluations.view")
def of_dataset(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    rows = paginate(request, find_runs(actor, RunFilter()).filter(dataset=dataset))
    opened = next((run for run in rows if str(run.number) == request.GET.get("open")), None)
    context = {
        "dataset": dataset,
        "rows": rows,
        "polling": any(run.is_active for run in rows),
        "opened": opened,
        "opened_results": opened and worst_first(opened, ROWS_PER_PAGE),
    }
    return render(request, "datasets/runs.html", context)


@page(get="evaluations.create", post="evaluations.create")
def start(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    form = RunForm.of(request, actor=actor, dataset=dataset)
    if is_htmx(request) and "action" not in request.POST:
        form.is_valid()
    elif started := form.submit(lambda body: actions.run_dataset(actor, dataset, actions.DatasetRun.parse(body))):
        return leave_dialog(request, started.get_absolute_url())
    version = (
        dataset.versions.filter(version=getattr(form, "cleaned_data", {}).get("dataset_version", 0)).first()
        or dataset.newest
    )
    warnings = unresolved_judges(version.judge_models, actor.workspace) if version else []
    return render(request, "runs/start.html", {"dataset": dataset, "form": form, "judge_warnings": warnings})


@page(get="evaluations.view")
def run(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    found = actor.fetch(Run, id=run_id)
    query = ResultFilter.parse(filters(request, "outcome", "search"))
    chips = [
        (None, "All", found.done),
        ("failed", "Failed", found.failed),
        ("error", "Errors", found.errors),
        ("noVerdict", "No verdict", found.no_verdict),
        ("passed", "Passed", found.passed),
    ]
    count = None if query.search else {outcome: count for outcome, _, count in chips}.get(query.outcome)
    context = {
        "run": found,
        "query": query,
        "chips": chips,
        "rows": paginate(request, find_results(found, query), count),
        "earlier_builds": _earlier_builds(found),
    }
    return render(request, "runs/detail.html", context | _open_case(request, found))


@page(post="evaluations.create")
def cancel(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    return redirect(actions.cancel_run(actor, actor.fetch(Run, id=run_id)))


@page(post="evaluations.create")
def resume(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    return redirect(actions.resume_run(actor, actor.fetch(Run, id=run_id)))


def _open_case(request: HttpRequest, run: Run) -> dict[str, Any]:
    position = OpenCase.parse(filters(request, "case")).case
    result = run.results.filter(position=position).select_related("case", "job").first() if position else None
    return {"result": result, "spans": waterfall(result.job)} if result else {}


def _earlier_builds(run: Run) -> list[str]:
    """What the service reported in this version's run before, if it reports something else now."""
    earlier = Run.objects.filter(candidate=run.candidate_id, number__lt=run.number, status=Status.COMPLETED)
    builds = earlier.order_by("number").values_list("builds", flat=True).last() if run.builds else None
    return builds if builds and set(builds) != set(run.builds) else []
