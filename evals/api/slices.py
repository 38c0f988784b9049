"""The API for a run's figures by slice, and for those of a classifier by class.

The figures are stored as they are sent, so the shapes here only describe them in the OpenAPI document.
"""

from typing import Any
from uuid import UUID

from django.urls import reverse
from pydantic import Field
from rest_framework import serializers
from rest_framework.response import Response

from evals.analysis.slices.sliced import SlicedRun
from evals.api.runs import MetricShape
from evals.evaluators.scoring.slice_names import SliceName
from evals.runs.classes.figures import class_figures, find_labelling, labellings_of
from evals.runs.models import Run
from evals.runs.queries import baseline_to_show
from evals.runs.slices.figures import offered
from orchestrator.errors import Conflict
from orchestrator.schemas import Schema
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint


def _interval() -> serializers.ListField:
    return serializers.ListField(child=serializers.FloatField(), help_text="95%.")


class MeasureChangeShape(serializers.Serializer[Any]):
    metric = serializers.CharField(allow_null=True, help_text="Null for the pass rate.")
    baseline = serializers.FloatField(allow_null=True)
    change = serializers.FloatField(allow_null=True, help_text="Over the paired cases.")
    changeInterval = _interval()
    pairedCases = serializers.IntegerField()
    fell = serializers.IntegerField()
    rose = serializers.IntegerField()
    pValue = serializers.FloatField()
    adjustedPValue = serializers.FloatField(help_text="By Holm's method, over all slices and measures.")
    finding = serializers.CharField()


class SliceChangeShape(serializers.Serializer[Any]):
    name = serializers.CharField()
    finding = serializers.CharField(help_text="The worst of its measures'.")
    moved = serializers.IntegerField(help_text="Cases of both runs that are in the slice in only one of them.")
    baselineAvgScore = serializers.FloatField(allow_null=True)
    passRate = MeasureChangeShape()
    metrics = serializers.DictField(child=MeasureChangeShape())


class SliceShape(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="As `slice` of the results or of a comparison, it gives the cases.")
    label = serializers.CharField()  # type: ignore[assignment]
    cases = serializers.IntegerField()
    passed = serializers.IntegerField()
    failed = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    ungraded = serializers.IntegerField()
    noVerdict = serializers.IntegerField()
    passRate = serializers.FloatField()
    passRateInterval = _interval()
    avgScore = serializers.FloatField()
    avgScoreInterval = _interval()
    metrics = serializers.DictField(child=MetricShape())
    change = SliceChangeShape(allow_null=True, help_text="Null without a baseline, and until both have completed.")


class WorseSliceShape(serializers.Serializer[Any]):
    by = serializers.CharField()
    name = serializers.CharField()
    measure = MeasureChangeShape()


class SlicesShape(serializers.Serializer[Any]):
    url = serializers.CharField()
    by = serializers.CharField()
    choices = serializers.ListField(child=serializers.CharField(), help_text="Each `by` that has slices.")
    note = serializers.CharField(allow_blank=True, help_text="Why there are no slices, or how they were made.")
    baselineRunId = serializers.UUIDField(allow_null=True)
    summary = serializers.CharField(allow_null=True)
    worst = WorseSliceShape(allow_null=True, help_text="Among the slices of every choice, if one is clearly worse.")
    slices = SliceShape(many=True)


class SlicesQuery(Schema):
    by: SliceName | None = Field(None, description="tag, or metadata.KEY. By default, where a slice got worse.")
    baseline: UUID | None = Field(None, description="The run to compare it with. By default, its own baseline.")


class SlicesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", SlicesShape)
    def get(self, run_id: UUID, query: SlicesQuery) -> Response:
        """The run by tag or by a metadata key: first the slices that got worse, and then the lowest score first."""
        run = self.actor.fetch(Run, id=run_id)
        sliced = SlicedRun(run, baseline_to_show(self.actor, run, query.baseline))
        slicing = sliced.slicing(query.by)
        reply = {
            "url": reverse("run-slices", args=[run.workspace_id, run.id]),
            "by": slicing.by,
            "choices": [choice.by for choice in offered(sliced.slicings)],
            "note": slicing.note,
            "baselineRunId": str(sliced.baseline.id) if sliced.baseline else None,
            "summary": sliced.news.sentence if sliced.news else None,
            "worst": sliced.news.worst if sliced.news else None,
            "slices": sliced.rows([slicing])[slicing.by],
        }
        return Response(reply)


class ClassShape(serializers.Serializer[Any]):
    label = serializers.CharField()  # type: ignore[assignment]
    precision = serializers.FloatField(help_text="Each error in another class counts against it.")
    recall = serializers.FloatField()
    f1 = serializers.FloatField()
    support = serializers.IntegerField()


class ConfusionShape(serializers.Serializer[Any]):
    expected = serializers.CharField()
    got = serializers.CharField(allow_null=True, help_text="Null for an error, and for an answer that is no label.")
    kind = serializers.ChoiceField(["label", "noLabel", "error"])
    count = serializers.IntegerField()


class ClassesShape(serializers.Serializer[Any]):
    url = serializers.CharField()
    field = serializers.CharField(allow_null=True, help_text="Null if the whole expected output is the label.")
    choices = serializers.ListField(child=serializers.CharField(), help_text="Each field that has labels.")
    answers = serializers.IntegerField()
    errors = serializers.IntegerField(help_text="With the cases that were not run.")  # type: ignore[assignment]
    noLabel = serializers.IntegerField()
    erased = serializers.IntegerField(help_text="Answers to erased cases. Each is a miss in every class.")
    accuracy = serializers.FloatField()
    macroF1 = serializers.FloatField(help_text="With each error as the wrong label that costs the most.")
    classes = ClassShape(many=True, help_text="The lowest F1 first.")
    confusions = ConfusionShape(many=True, help_text="The most frequent first.")


class ClassesQuery(Schema):
    field: SliceName | None = Field(None, description="Of structured outputs. By default, the first that has labels.")


class ClassesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", ClassesShape)
    def get(self, run_id: UUID, query: ClassesQuery) -> Response:
        """Precision, recall and F1 by class, and the confusions. 409 `no_labels` if the expected outputs are none."""
        run = self.actor.fetch(Run, id=run_id)
        labellings = labellings_of(run)
        labelling = find_labelling(labellings, query.field)
        figures = class_figures(run, [labelling]).get(labelling.by)
        if figures is None:
            raise Conflict(f"None of the cases of {run} expects a label there.", code="no_labels")
        reply = {
            "url": reverse("run-classes", args=[run.workspace_id, run.id]),
            "field": labelling.by or None,
            "choices": [choice.by for choice in labellings if choice.by],
        }
        return Response({**reply, **figures})
