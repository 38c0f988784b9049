from typing import Literal

from django.http import StreamingHttpResponse
from pydantic import Field
from pydantic.alias_generators import to_camel

from evals.datasets.files.writing import WRITERS, write_dataset
from evals.datasets.imports.scoring import scoring_of
from evals.datasets.models import Dataset, DatasetVersion
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Schema
from orchestrator.storage.chunks import read_each
from orchestrator.web.pages.downloads import download


class Export(Schema):
    format: Literal["dataset", "csv", "json", "jsonl"] = Field(
        "dataset", description="`dataset` has the scoring mode and the evaluators too. The others have only the cases."
    )
    version: int | None = None


def export_cases(actor: Member, dataset: Dataset, query: Export) -> StreamingHttpResponse:
    """A download of the dataset's draft or, if the query names one, of a published version."""
    source = dataset if query.version is None else actor.fetch(DatasetVersion, dataset=dataset, version=query.version)
    cases = (case.content() for case in read_each(source.cases.order_by("position")))
    if query.format == "dataset":
        # These are the dataset's scoring type, scoring config and evaluators.
        scoring = {to_camel(name): value for name, value in scoring_of(source).items()}
        return download(write_dataset(scoring, cases), str(source), "dataset.json", "application/json")
    write, content_type = WRITERS[query.format]
    return download(write(cases), str(source), query.format, content_type)
