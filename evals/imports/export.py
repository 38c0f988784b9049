from typing import Literal

from django.http import StreamingHttpResponse

from evals.datasets.models import CONTENT, Dataset, DatasetVersion
from evals.files.writing import WRITERS
from orchestrator.pages.downloads import download
from orchestrator.schemas import Schema
from orchestrator.workspaces.models import Member


class Export(Schema):
    format: Literal["csv", "json", "jsonl"] = "json"
    version: int | None = None


def export_cases(actor: Member, dataset: Dataset, query: Export) -> StreamingHttpResponse:
    """The draft, or a published version."""
    source = dataset if query.version is None else actor.fetch(DatasetVersion, dataset=dataset, version=query.version)
    write, content_type = WRITERS[query.format]
    cases = source.cases.order_by("position").values(*CONTENT).iterator(chunk_size=500)
    return download(write(map(dict, cases)), str(source), query.format, content_type)
