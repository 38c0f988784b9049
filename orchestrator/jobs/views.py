"""The pages that list jobs, and show one with its spans as a timeline (a waterfall).

A job is nested in another if a process's node or a hand-off to another agent made its call.
"""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.jobs.models import Job, Traffic
from orchestrator.jobs.queries import JobFilter, find_jobs
from orchestrator.processes.drawing import NodeState, draw_graph
from orchestrator.processes.models import ProcessVersion
from orchestrator.traces.summaries import with_latest_spans
from orchestrator.traces.trace import Trace
from orchestrator.traces.waterfall import span_with_details, waterfall
from orchestrator.web.pages.views import filters, page, paginate_unbounded, render


@page(get="jobs.view")
def jobs(request: HttpRequest, actor: Member, of_processes: bool) -> HttpResponse:
    """Two pages: Jobs lists the jobs of processes, and Agent Runs lists all others."""
    chosen = {"traffic": Traffic.PRODUCTION.value} | filters(request, "traffic", "runId")
    query = JobFilter.parse({name: value for name, value in chosen.items() if value != "all"})
    traffic_choices = Traffic.choices
    if of_processes:
        # A trial is a try of an agent's draft, so a process has none.
        traffic_choices = [(value, label) for value, label in traffic_choices if value != Traffic.TRIAL]
    context = {
        "rows": paginate_unbounded(request, find_jobs(actor, query, of_processes=of_processes)),
        "of_processes": of_processes,
        "traffic": chosen["traffic"],
        "kinds": [*traffic_choices, ("all", "All")],
        "run_id": query.run_id,
    }
    return render(request, "orchestrator/jobs/list.html", context)


@page(get="jobs.view")
def job(request: HttpRequest, actor: Member, job_id: UUID) -> HttpResponse:
    job = actor.fetch(Job, id=job_id)
    if "details" in request.GET:
        return _span_details(request, job, request.GET["details"])
    job = with_latest_spans(job)
    drawing = None
    if job.is_of_process:
        version = actor.fetch(ProcessVersion, process=job.target_id, version=job.target_version)
        drawing = draw_graph(version.graph, _node_states(job))
    nested = actor.rows(Job).filter(parent_job_id=job.id).defer("spans")
    context = {
        "job": job,
        "spans": waterfall(job, request.GET.get("spans"), request.GET.get("span")),
        "drawing": drawing,
        "parent": actor.rows(Job).filter(id=job.parent_job_id).defer("spans").first() if job.parent_job_id else None,
        "nested": sorted(nested, key=lambda nested_job: nested_job.created_at),
    }
    return render(request, "orchestrator/jobs/detail.html", context)


def _span_details(request: HttpRequest, job: Job, span_id: str) -> HttpResponse:
    """One span's details, which a timeline loads when that span is opened."""
    found = span_with_details(job, span_id)
    if found is None:
        raise NotFound("The trace has no such span.")
    return render(request, "orchestrator/jobs/span.html", {"job": job, "span": found})


def _node_states(job: Job) -> dict[str, NodeState]:
    """The nodes that the job began, in order. In a conversation, they are those of its last turn."""
    trace = Trace(job.spans)
    passes = trace.of_kind("process")  # one for each time through the process, which is once for each turn
    nodes = [span for span in trace.of_kind("node") if span["parentId"] == passes[-1]["id"]]
    states: dict[str, NodeState] = {span["name"]: "ran" for span in nodes}
    if nodes and job.is_active:
        states[nodes[-1]["name"]] = "running"
    elif nodes and job.status == Job.Status.FAILED:
        # A span is unfinished if it was still open when the job's robot died.
        states[nodes[-1]["name"]] = "unfinished" if "unfinished" in nodes[-1] else "failed"
    return states
