"""The API that gives clients a run or a comparison in words, ready to print."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any
from uuid import UUID

from pydantic import Field
from rest_framework import serializers

from evals.analysis.choice.runs import ChoiceQuery, RunChoice
from evals.analysis.choice.wording import summarise_choice
from evals.analysis.compare.comparison import CompareQuery, Comparison
from evals.analysis.reports.summary import Block, Line, acceptable_changes, summarise_candidates, summarise_run
from evals.api.reports import report_of
from evals.review.samples.correction import correction_of
from orchestrator.schemas import Schema
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class SummaryShape(serializers.Serializer[Any]):
    url = serializers.CharField()
    blocks = AnyJSON("objects", help_text="Each is a line, as {text, tone}, or a table, as {headings, rows}.")
    acceptable = serializers.ListField(
        child=serializers.CharField(), help_text="What fails the gate, and would not with this run as the baseline."
    )


class SummaryQuery(Schema):
    baseline: UUID | None = Field(None, description="The run to compare it with. By default, its own baseline.")


class RunSummaryAPI(WorkspaceAPI):
    @endpoint("evaluations.view", SummaryShape)
    def get(self, run_id: UUID, query: SummaryQuery) -> dict[str, object]:
        """What `sp evals runs show` prints. The wording may change between releases."""
        report = report_of(self.request, self.actor, run_id, query.baseline)
        blocks = list(summarise_run(report))
        correction = correction_of(report.run)
        if correction.corrected:
            blocks.insert(1, Line(correction.summary))  # under the line with the measured rate
        return _reply(report.run.get_absolute_url(), blocks, acceptable_changes(report.run))


class CompareSummaryAPI(WorkspaceAPI):
    @endpoint("evaluations.view", SummaryShape)
    def get(self, query: CompareQuery) -> dict[str, object]:
        """What `sp evals runs compare` prints. The wording may change between releases."""
        comparison = Comparison.of(self.actor, query)
        return _reply(comparison.url, summarise_candidates(comparison, query.limit), [])


class ChoiceSummaryAPI(WorkspaceAPI):
    @endpoint("evaluations.view", SummaryShape)
    def get(self, query: ChoiceQuery) -> dict[str, object]:
        """What `sp evals runs compare` prints of the choice. The wording may change between releases."""
        choice = RunChoice.of(self.actor, query)
        return _reply(choice.url, summarise_choice(choice), [])


def _reply(url: str, blocks: Iterable[Block], acceptable: list[str]) -> dict[str, object]:
    return {"url": url, "blocks": [asdict(block) for block in blocks], "acceptable": acceptable}
