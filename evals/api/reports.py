"""Exports a run as CSV, JSON, JUnit XML or Markdown, for the API and the run page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, StreamingHttpResponse
from pydantic import Field

from evals.analysis.reports import junit, markdown, tables
from evals.analysis.reports.groups import classes_of, slices_of
from evals.analysis.reports.report import Report
from evals.api.preferences import PreferenceShape
from evals.api.results import ResultShape
from evals.api.runs import RunShape
from evals.runs.choosing import run_of_branch
from evals.runs.git.checkout import Branch
from evals.runs.models import Run
from evals.runs.queries import baseline_to_show
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Schema
from orchestrator.text import jsontext
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.pages.downloads import download


def write_json(report: Report) -> Iterator[str]:
    """Streams one JSON object, so that a large run is never held in memory."""
    run = RunShape(report.run).data
    baseline = RunShape(report.baseline).data if report.baseline else None
    # The names of the cases without a result. One that gets its result while this is written is removed below.
    not_run = dict.fromkeys(report.unanswered())
    shape = ResultShape()
    yield f'{{"run": {jsontext.dumps(run)}, "baseline": {jsontext.dumps(baseline)}, "results": ['
    separator = ""
    for result in report.results():
        not_run.pop(result.name, None)
        fields = shape.to_representation(result) | {"change": report.change_of(result)}
        if report.preference:
            fields["preference"] = report.preference_outcomes.get(result.position)
        yield f"{separator}\n{jsontext.dumps(fields)}"
        separator = ","
    preference = PreferenceShape(report.preference).data if report.preference else None
    yield f'\n], "slices": {jsontext.dumps(slices_of(report))}, "classes": {jsontext.dumps(classes_of(report))}, '
    yield f'"notRun": {jsontext.dumps(list(not_run))}, "preference": {jsontext.dumps(preference)}}}\n'


@dataclass(frozen=True)
class Format:
    write: Callable[[Report], Iterator[str]]
    extension: str
    content_type: str


FORMATS = {
    "csv": Format(tables.write_csv, "csv", "text/csv; charset=utf-8"),
    "slices-csv": Format(tables.write_slices_csv, "slices.csv", "text/csv; charset=utf-8"),
    "classes-csv": Format(tables.write_classes_csv, "classes.csv", "text/csv; charset=utf-8"),
    "json": Format(write_json, "json", "application/json"),
    "junit": Format(junit.write_junit, "xml", "application/xml"),
    "markdown": Format(markdown.write_markdown, "md", "text/markdown; charset=utf-8"),
}


class RunExport(Schema):
    format: Literal["csv", "json", "junit", "markdown", "slices-csv", "classes-csv"] = "json"
    baseline: UUID | None = Field(None, description="The run to compare it with. By default, its own baseline.")
    baseline_branch: Branch | None = Field(None, description="In place of `baseline`: this branch's newest run.")


def report_of(request: HttpRequest, actor: Member, run_id: UUID, baseline_id: UUID | None) -> Report:
    run = actor.fetch(Run, id=run_id)
    baseline = baseline_to_show(actor, run, baseline_id)
    site = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    return Report(run, baseline, site)


def export_run(request: HttpRequest, actor: Member, run_id: UUID, query: RunExport) -> StreamingHttpResponse:
    baseline_id = query.baseline
    if query.baseline_branch and not baseline_id:
        run = actor.fetch(Run, id=run_id)
        baseline_id = run_of_branch(run.dataset, query.baseline_branch, run.from_suite, must_succeed=False).id
    report = report_of(request, actor, run_id, baseline_id)
    file_format = FORMATS[query.format]
    name = f"{report.run.dataset} {report.run}"
    return download(file_format.write(report), name, file_format.extension, file_format.content_type)


class RunExportAPI(WorkspaceAPI):
    @endpoint("evaluations.view", None, files=[file_format.content_type for file_format in FORMATS.values()])
    def get(self, run_id: UUID, query: RunExport) -> StreamingHttpResponse:
        """Every case, also those that have no result. Markdown is a summary, with the regressions first."""
        return export_run(self.request, self.actor, run_id, query)
