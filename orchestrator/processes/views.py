"""The pages on which processes are listed, shown, designed, run and archived."""

from collections.abc import Callable
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from orchestrator.access.workspaces.models import Member
from orchestrator.calls.secrets import SECRETS
from orchestrator.jobs.models import Job
from orchestrator.jobs.queries import JobFilter, find_jobs
from orchestrator.outbound.actions import destination
from orchestrator.processes import actions
from orchestrator.processes.drawing import draw, draw_graph
from orchestrator.processes.forms import ProcessForm
from orchestrator.processes.models import Process, ProcessVersion
from orchestrator.processes.nodes import HttpNode
from orchestrator.schemas import Schema
from orchestrator.text.placeholders import input_names
from orchestrator.web.pages.fields import Pairs
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import filters, leave_dialog, page, paginate, render

JOBS_SHOWN = 10

# Each function returns the HTML of one more section of a process's page. Apps that this one may not import, such as
# `evals`, add theirs here.
process_panels: list[Callable[[HttpRequest, Member, ProcessVersion], str]] = []


class ShownVersion(Schema):
    version: int | None = None


class JobForm(Form):
    inputs = Pairs(rows=6, placeholder="amount: 1250\nvendor: Acme", help_text="One name: value a line, or JSON.")

    def body(self) -> dict[str, object]:
        return {"inputs": {}} | super().body()


@page(get="processes.view")
def processes(request: HttpRequest, actor: Member) -> HttpResponse:
    archived = "archived" in request.GET
    rows = actor.rows(Process).filter(archived=archived).select_related("newest").order_by("name", "id")
    any_archived = actor.rows(Process).filter(archived=True).exists()
    context = {"rows": paginate(request, rows), "archived": archived, "any_archived": any_archived}
    return render(request, "orchestrator/processes/list.html", context)


@page(get="processes.view")
def process(request: HttpRequest, actor: Member, process_id: UUID) -> HttpResponse:
    process = actor.fetch(Process, id=process_id)
    version = _shown_version(request, process)
    urls = [node.url for node in version.graph.nodes if isinstance(node, HttpNode)]
    jobs = find_jobs(actor, JobFilter.parse({"traffic": "production"}), of_processes=True).filter(target_id=process.id)
    context = {
        "process": process,
        "version": version,
        "drawing": draw_graph(version.graph),
        # The host and port of each HTTP node, with whether it is approved, and its URL up to any placeholder.
        "destinations": {destination(actor.workspace_id, url): url.partition("{")[0] for url in urls},
        "rows": list(jobs[:JOBS_SHOWN]),
        "panels": [panel(request, actor, version) for panel in process_panels],
    }
    return render(request, "orchestrator/processes/detail.html", context)


@page(get="processes.edit", post="processes.edit")
def design(request: HttpRequest, actor: Member, process_id: UUID | None = None) -> HttpResponse:
    process = actor.fetch(Process, id=process_id) if process_id else None
    form = ProcessForm.of(request)
    form.prepare(request, actor, process)

    def save(body: dict[str, object]) -> Process:
        if process:
            return actions.change_process(actor, process, actions.ProcessChange.parse(body))
        return actions.create_process(actor, actions.NewProcess.parse(body))

    version_before = process.newest if process else None
    saved = form.submit(save) if form.is_saving else None
    if saved:
        messages.success(request, _saved_message(saved, version_before))
        return leave_dialog(request, saved.get_absolute_url())
    return render(
        request,
        "orchestrator/processes/designer.html",
        {"process": process, "form": form, "drawing": draw(form.boxes())},
    )


def _saved_message(process: Process, version_before: ProcessVersion | None) -> str:
    if process.current == version_before:
        return f"Saved as {process.current}. The nodes did not change, so there is no new version."
    if process.archived:
        return f"Saved as {process.current}. It is archived, and takes no jobs until it is restored."
    return f"Saved as {process.current}. New jobs use it."


@page(get="processes.run", post="processes.run")
def run(request: HttpRequest, actor: Member, process_id: UUID) -> HttpResponse:
    process = actor.fetch(Process, id=process_id)
    version = _shown_version(request, process)
    form = JobForm.of(request, initial={"inputs": _example_inputs(actor, version)})

    def start(body: dict[str, object]) -> Job:
        return actions.start_job(process, actions.NewProcessJob.parse(body | {"version": version.version}))

    job = form.submit(start)
    if job:
        return leave_dialog(request, job.get_absolute_url())
    return render(request, "orchestrator/processes/run.html", {"process": process, "version": version, "form": form})


def _shown_version(request: HttpRequest, process: Process) -> ProcessVersion:
    return actions.find_version(process, ShownVersion.parse(filters(request, "version")).version)


def _example_inputs(actor: Member, version: ProcessVersion) -> str:
    """Returns the last job's inputs or, before the first job, an empty line for each input that the nodes name."""
    jobs = actor.rows(Job).filter(target_type="process", target_id=version.process_id)
    last_job = jobs.order_by("id").only("inputs").last()
    if last_job:
        return Pairs().to_text(last_job.inputs)
    placeholders = input_names([node.templates for node in version.graph.nodes])
    # Placeholders that start with `nodes` or `previous` name the outputs of earlier nodes.
    of_inputs = [name for name in placeholders if name.partition(".")[0] not in ("nodes", "previous", SECRETS)]
    names = [name.removeprefix("inputs.") for name in of_inputs]
    return "\n".join(f"{name}: " for name in names if name != "inputs")


@page(post="processes.edit")
def archive(request: HttpRequest, actor: Member, process_id: UUID) -> HttpResponse:
    change = actions.ProcessChange(archived=request.POST.get("archived") == "true")
    return redirect(actions.change_process(actor, actor.fetch(Process, id=process_id), change))
