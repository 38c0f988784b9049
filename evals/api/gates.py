"""The JSON of an agent's publish gate, which is part of the API's reply for the agent."""

from typing import Any

from rest_framework import serializers

from orchestrator.text.jsontext import JSONObject
from orchestrator.web.api.rendering import AnyJSON


class PublishGateShape(serializers.Serializer[Any]):
    datasetId = serializers.UUIDField(source="dataset_id")
    minScore = serializers.FloatField(source="min_score")
    metricGates = AnyJSON("object", source="metric_gates", required=False, help_text="Left out if it has none.")

    def to_representation(self, instance: Any) -> JSONObject:
        return {key: value for key, value in super().to_representation(instance).items() if value is not None}
