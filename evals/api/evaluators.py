"""The API routes that list the types of evaluator, and try evaluators on an answer. A shape describes a reply."""

from typing import Any

from pydantic import Field
from rest_framework import serializers

from evals.datasets.cases import Inputs, Metadata
from evals.evaluators.base import Sample, Subject
from evals.evaluators.registry import Specs, types
from evals.evaluators.scoring.outcomes import Grade
from evals.evaluators.scoring.plan import Plan, ScoringType
from evals.judges.trial import try_evaluators
from orchestrator.schemas import Schema
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.web.api.rendering import AnyJSON


class EvaluatorTrial(Schema):
    evaluators: Specs
    output: str
    input: Inputs = Field(default_factory=dict)
    expected_output: Any = None
    metadata: Metadata = Field(default_factory=dict)
    scoring_type: ScoringType = "binary"


class GradeShape(serializers.Serializer[Any]):
    outcome = serializers.CharField()
    verdicts = AnyJSON("objects")


class EvaluatorTypeShape(serializers.Serializer[Any]):
    type = serializers.CharField()
    name = serializers.CharField()
    schema = AnyJSON("object")


class EvaluatorTypesAPI(WorkspaceAPI):
    @endpoint("evaluations.view", EvaluatorTypeShape, many=True)
    def get(self) -> list[dict[str, object]]:
        """Every installed type, with the JSON Schema of its spec."""
        return [
            {"type": name, "name": kind.label, "schema": kind.model_json_schema()} for name, kind in types().items()
        ]


class EvaluatorTrialAPI(WorkspaceAPI):
    @endpoint("evaluations.create", GradeShape)
    def post(self, body: EvaluatorTrial) -> Grade:
        """Judges a sample answer and stores nothing. A judge is really called."""
        # The plan is empty, and only gives a judge without a scale the one that goes with the scoring type.
        evaluators = Plan(body.scoring_type, {}, []).read(body.evaluators)
        sample = Sample(body.input, body.expected_output, Subject(body.output), metadata=body.metadata)
        return try_evaluators(self.actor.workspace, evaluators, sample)
