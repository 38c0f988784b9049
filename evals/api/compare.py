"""The API that compares runs with a baseline.

A candidate here is a run that is compared with the baseline, and a side is that comparison for one candidate. A line is
one case with its results in all of the runs. A group says how a case changed, such as "regressed" or "same". A `Shape`
is the serializer of a reply.
"""

from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from django.http.response import HttpResponseBase
from rest_framework import serializers

from evals.analysis.compare.comparison import CompareQuery, Comparison, Line, Side, side_by_side_url
from evals.api.preferences import PreferenceShape
from evals.api.results import AttemptShape
from evals.api.runs import RunShape
from evals.datasets.models import Dataset
from evals.runs import actions
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint, next_page
from orchestrator.web.api.lists import list_reply
from orchestrator.web.api.rendering import AnyJSON


class NoticeShape(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class MetricChangeShape(serializers.Serializer[Any]):
    baseline = serializers.FloatField(source="before.mean", allow_null=True, help_text="The baseline's mean.")
    mean = serializers.FloatField(source="now.mean", allow_null=True)
    change = serializers.FloatField(source="change.mean", allow_null=True, help_text="Over the paired cases.")
    changeInterval = serializers.ListField(source="change.interval", child=serializers.FloatField(), help_text="95%.")
    pValue = serializers.FloatField(source="change.p_value", help_text="Paired t-test, two-sided.")
    pairedCases = serializers.IntegerField(source="change.paired.count")
    fell = serializers.IntegerField(source="change.fell")
    rose = serializers.IntegerField(source="change.rose")
    finding = serializers.CharField(source="change.finding")


class SideShape(serializers.Serializer[Any]):
    run = RunShape()
    regressions = serializers.IntegerField()
    improvements = serializers.IntegerField()
    added = serializers.IntegerField()
    removed = serializers.IntegerField()
    ungraded = serializers.IntegerField(help_text="In either run.")
    pValue = serializers.FloatField(help_text="Exact McNemar, two-sided.")
    pairedCases = serializers.IntegerField(help_text="In both runs, and graded in the baseline.")
    passRateChange = serializers.FloatField(allow_null=True, help_text="Over the paired cases.")
    changeInterval = serializers.ListField(child=serializers.FloatField(), help_text="95%, over the paired cases.")
    summary = serializers.CharField()
    metrics = serializers.DictField(child=MetricChangeShape(), help_text="By name, once both runs have completed.")
    preference = PreferenceShape(allow_null=True, help_text="The newest, if a judge has compared the answers.")
    costChange = serializers.FloatField(allow_null=True, help_text="For one answer, as a share of the baseline's.")
    latencyChange = serializers.FloatField(allow_null=True, help_text="Of p95, in seconds.")
    agentChanges = AnyJSON("objects", help_text="Each setting that differs, as {field, before, after}.")
    warnings = NoticeShape(many=True)


class LineShape(serializers.Serializer[Any]):
    name = serializers.CharField()
    change = serializers.CharField(help_text="The worst of the candidates' groups.")
    baseline = AttemptShape(allow_null=True)
    candidates = serializers.ListField(child=AttemptShape(allow_null=True))


class FiguresShape(SideShape):
    url = serializers.CharField()
    baseline = RunShape()
    candidates = SideShape(many=True)
    total = serializers.IntegerField()
    next = serializers.URLField(allow_null=True)


class ComparisonShape(FiguresShape):
    """The figures at the top are those of the first candidate."""

    items = LineShape(many=True)


@dataclass
class Lines:
    """A comparison's cases, whose results are read a slice at a time."""

    comparison: Comparison
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, part: slice) -> list[dict[str, object]]:
        return [_item(line) for line in self.comparison.lines(self.names[part])]


class StartedShape(serializers.Serializer[Any]):
    url = serializers.CharField()
    runs = RunShape(many=True)


class CompareAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ComparisonShape)
    def get(self, query: CompareQuery) -> HttpResponseBase:
        """Cases are lined up by name, regressions first."""
        comparison = Comparison.of(self.actor, query)
        names = comparison.names(query.group)
        candidates = [_figures(side) for side in comparison.sides]
        figures = candidates[0] | {
            "url": comparison.url,
            "baseline": comparison.baseline,
            "candidates": candidates,
            "total": len(names),
            "next": next_page(self.request, query, len(names)),
        }
        wanted = range(query.offset, query.offset + query.limit)
        return list_reply(Lines(comparison, names), wanted, LineShape, dict(FiguresShape(figures).data))


class ComparisonsAPI(WorkspaceAPI):
    @endpoint("evaluations.create", StartedShape, status=201)
    def post(self, dataset_id: UUID, body: actions.SeveralRuns) -> dict[str, object]:
        """Starts a run for each version. Unless a baseline is named, the first run is the baseline of the others."""
        runs = actions.run_several(self.actor, self.actor.fetch(Dataset, id=dataset_id), body)
        return {"url": side_by_side_url(runs, body.baseline_run_id is not None), "runs": runs}


def _figures(side: Side) -> dict[str, object]:
    """The fields of a `SideShape`.

    The pairing matches the cases of the two runs by name, and its `members` lists those names by group. Its `test`
    tells whether the changes could be noise, and its `change` measures the change in the pass rate.
    """
    pairing = side.pairing
    return {
        "run": side.run,
        "regressions": pairing.test.regressions,
        "improvements": pairing.test.improvements,
        "added": pairing.added,
        "removed": pairing.removed,
        "ungraded": len(pairing.members["noVerdict"]),
        "pValue": 1.0 if side.has_failed_fast else pairing.test.p_value,
        "passRateChange": side.pass_rate_change,
        "pairedCases": pairing.change.cases,
        "changeInterval": (-1.0, 1.0) if side.has_failed_fast else pairing.change.interval,
        "summary": side.summary,
        "metrics": {metric.name: metric for metric in side.metrics},
        "preference": side.preference,
        "costChange": side.cost_change,
        "latencyChange": side.latency_change,
        "agentChanges": [asdict(change) for change in side.agent_changes],
        "warnings": side.warnings,
    }


def _item(line: Line) -> dict[str, object]:
    candidates = [result for _, result in line.candidates]
    return {"name": line.name, "change": line.group, "baseline": line.baseline, "candidates": candidates}
