"""The pages that list jobs, and show one with its spans as a timeline (a waterfall).

A job is nested in another if a process's node or a hand-off to another agent made its call.
"""

from typing import cast
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from pydantic.alias_generators import to_camel

from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, NotFound
from orchestrator.jobs.filter_form import JobFilterForm
from orchestrator.jobs.listing import COUNTED_AHEAD_WHEN_SLOW, read_page
from orchestrator.jobs.models import PROCESS, Job, Traffic
from orchestrator.jobs.queries import JobFilter, search_jobs
from orchestrator.jobs.search.indexing import count_unindexed
from orchestrator.processes.drawing import NodeState, draw_graph
from orchestrator.processes.models import ProcessVersion
from orchestrator.traces.summaries import with_latest_spans
from orchestrator.traces.trace import Trace
from orchestrator.traces.waterfall import span_with_details, waterfall
from orchestrator.web.pages.views import COUNTED_AHEAD, filters, page, paginate_unbounded, render

JOBS_FOR_SUGGESTIONS = 500  # the filter suggests the agents of so many of the latest jobs


@page(get="jobs.view")
def jobs(request: HttpRequest, actor: Member, of_processes: bool) -> HttpResponse:
    """Two pages: Jobs lists the jobs of processes, and Agent Runs lists all others."""
    traffic = request.GET.get("traffic", "").strip() or Traffic.PRODUCTION.value
    traffic_choices = Traffic.choices
    if of_processes:
        # A trial is a try of an agent's draft, so a process has none.
        traffic_choices = [(value, label) for value, label in traffic_choices if value != Traffic.TRIAL]
    form = JobFilterForm.showing(request)
    if of_processes:
        del form.fields["agent"]
    context = {
        "of_processes": of_processes,
        "traffic": traffic,
        "kinds": [*traffic_choices, ("all", "All")],
        "run_id": JobFilter.parse(_parameters(request, "traffic", "runId")).run_id,
        "form": form,
        "is_searchable": traffic in (Traffic.PRODUCTION, "all"),
        "is_filtered": form.is_used or bool(filters(request, "q")),
        "agent_names": _latest_agent_names(actor),
    }
    try:
        query = filter_of_page(request)
    except Invalid as refusal:  # shown under the form, which keeps what was typed
        problems = [f"{form.label_of(detail['field'])}: {detail['message']}" for detail in refusal.details]
        return render(request, "orchestrator/jobs/list.html", context | {"rows": [], "problems": problems})
    found = search_jobs(actor, query, of_processes=of_processes)
    counted_ahead = COUNTED_AHEAD_WHEN_SLOW if found.are_slow_to_count else COUNTED_AHEAD
    rows = paginate_unbounded(request, found.jobs, counted_ahead)
    rows.object_list = read_page(cast(QuerySet[Job], rows.object_list))
    unindexed = count_unindexed(actor.workspace_id) if query.needs_the_index else 0
    return render(request, "orchestrator/jobs/list.html", context | {"rows": rows, "unindexed": unindexed})


def filter_of_page(request: HttpRequest) -> JobFilter:
    """The filter that the URL of a list of jobs stands for. Raises Invalid."""
    fields = map(to_camel, JobFilterForm.base_fields)
    return JobFilter.parse(_parameters(request, "traffic", "runId", "q", *fields))


def _parameters(request: HttpRequest, *names: str) -> dict[str, str]:
    parameters = {"traffic": Traffic.PRODUCTION.value} | filters(request, *names)
    if parameters["traffic"] == "all":
        del parameters["traffic"]
    return parameters


def _latest_agent_names(actor: Member) -> list[str]:
    latest = actor.rows(Job).filter(traffic=Traffic.PRODUCTION).order_by("-id")[:JOBS_FOR_SUGGESTIONS]
    return sorted(
        {name for name, target_type in latest.values_list("target_name", "target_type") if target_type != PROCESS}
    )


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
