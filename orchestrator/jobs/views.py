from uuid import UUID

from django.http import HttpRequest, HttpResponse

from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import JobFilter, find_jobs
from orchestrator.jobs.waterfall import waterfall
from orchestrator.pages.views import filters, page, paginate, render
from orchestrator.workspaces.models import Member


@page(get="jobs.view")
def jobs(request: HttpRequest, actor: Member) -> HttpResponse:
    chosen = {"traffic": Traffic.PRODUCTION.value} | filters(request, "traffic", "runId")
    query = JobFilter.parse({name: value for name, value in chosen.items() if value != "all"})
    context = {
        "rows": paginate(request, find_jobs(actor, query)),
        "traffic": chosen["traffic"],
        "kinds": [*Traffic.choices, ("all", "All")],
        "run_id": query.run_id,
    }
    return render(request, "jobs/list.html", context)


@page(get="jobs.view")
def job(request: HttpRequest, actor: Member, job_id: UUID) -> HttpResponse:
    found = actor.fetch(Job, id=job_id)
    return render(request, "jobs/detail.html", {"job": found, "spans": waterfall(found)})
