"""The fields of a form that set a gate's limits on named metrics: a minimum and a largest drop for each."""

from collections.abc import Iterable, Mapping

from django import forms

from evals.evaluators.scoring.metric_wording import StoredGate
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form

_LABELS = {"min": "Minimum {}", "maxDrop": "Largest drop in {}"}


def _field_name(metric: str, limit: str) -> str:
    """The metric's name is written in hexadecimal digits, since it may hold characters that an id cannot."""
    return f"metric-{limit}-{metric.encode().hex()}"


def limit_values(gates: Mapping[str, StoredGate] | None, metrics: Iterable[str]) -> dict[str, object]:
    """The stored limits on these metrics, by the names of their fields."""
    stored = gates or {}
    return {_field_name(metric, limit): stored.get(metric, {}).get(limit) for metric in metrics for limit in _LABELS}


def minimum_values(gates: Mapping[str, StoredGate] | None) -> dict[str, object]:
    """The stored minimums, by the names of their fields."""
    return {_field_name(metric, "min"): limits["min"] for metric, limits in (gates or {}).items() if "min" in limits}


class MetricGatesForm(Form):
    """A form whose body has `metricGates`, once `offer_metrics` has added the fields for it."""

    metrics: tuple[str, ...] = ()

    def offer_metrics(self, metrics: Iterable[str]) -> None:
        self.metrics = tuple(dict.fromkeys(metrics))
        for metric in self.metrics:
            for limit, label in _LABELS.items():
                self.fields[_field_name(metric, limit)] = forms.DecimalField(
                    label=label.format(metric),
                    required=False,
                    min_value=0,
                    max_value=1,
                    widget=forms.NumberInput({"step": "any", "placeholder": "No gate"}),
                )

    def metric_rows(self) -> list[list[forms.BoundField]]:
        return [[self[_field_name(metric, limit)] for limit in _LABELS] for metric in self.metrics]

    def uses_metric_gates(self) -> bool:
        return any(field.value() not in (None, "") for row in self.metric_rows() for field in row)

    def body(self) -> JSONObject:
        gates: dict[str, JSONObject] = {}
        for metric in self.metrics:
            for limit in _LABELS:
                value = self.cleaned_data.pop(_field_name(metric, limit), None)
                if value is not None:
                    gates.setdefault(metric, {})[limit] = value
        body = super().body()
        return body | {"metricGates": gates} if gates else body
