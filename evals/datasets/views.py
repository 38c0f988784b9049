from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.connections.models import Connection
from evals.datasets import versions
from evals.datasets.models import Dataset
from evals.datasets.queries import datasets_of, with_latest_runs
from evals.runs.queries import RunFilter, find_runs
from orchestrator.pages.views import page, paginate, render
from orchestrator.workspaces.models import Member


@page(get="evaluations.view")
def datasets(request: HttpRequest, actor: Member) -> HttpResponse:
    rows = paginate(request, datasets_of(actor))
    context = {"rows": rows, "datasets": with_latest_runs(rows), "has_model": actor.rows(Connection).exists()}
    return render(request, "datasets/list.html", context)


@page(get="evaluations.view")
def items(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    rows = paginate(request, dataset.cases.order_by("position"), dataset.case_count)
    return render(request, "datasets/items.html", {"dataset": dataset, "rows": rows})


@page(get="evaluations.view")
def runs(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    rows = paginate(request, find_runs(actor, RunFilter.parse({"datasetId": dataset.id})))
    return render(request, "datasets/runs.html", {"dataset": dataset, "rows": rows})


@page(get="evaluations.view", post="evaluations.create")
def history(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    if request.method == "POST":
        messages.success(request, f"Published {versions.publish_dataset(actor, dataset, versions.NewVersion())}.")
        return redirect(request.path)
    rows = paginate(request, dataset.versions.order_by("-version"))
    return render(request, "datasets/versions.html", {"dataset": dataset, "rows": rows})
