from typing import Literal

from django.http import StreamingHttpResponse
from pydantic import Field
from pydantic.alias_generators import to_camel

from evals.datasets.files.writing import WRITERS, write_dataset
from evals.datasets.imports.scoring import scoring_of
from evals.datasets.imports.zip_export import write_zip
from evals.datasets.models import Dataset, DatasetVersion
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Schema
from orchestrator.storage.chunks import read_each
from orchestrator.web.pages.downloads import download, download_bytes


class Export(Schema):
    format: Literal["dataset", "csv", "json", "jsonl", "zip"] = Field(
        "dataset", description="Beside the cases, `dataset` has their scoring, and `zip` their scoring and files."
    )
    version: int | None = None


def export_cases(actor: Member, dataset: Dataset, query: Export) -> StreamingHttpResponse:
    """A download of the dataset's draft or, if the query names one, of a published version."""
    source = dataset if query.version is None else actor.fetch(DatasetVersion, dataset=dataset, version=query.version)
    cases = (case.content() for case in read_each(source.cases.order_by("position")))
    # These are the dataset's scoring type, scoring config and evaluators.
    scoring = {to_camel(name): value for name, value in scoring_of(source).items()}
    if query.format == "zip":
        return download_bytes(write_zip(actor, scoring, cases), str(source), "zip", "application/zip")
    if query.format == "dataset":
        return download(write_dataset(scoring, cases), str(source), "dataset.json", "application/json")
    write, content_type = WRITERS[query.format]
    return download(write(cases), str(source), query.format, content_type)
