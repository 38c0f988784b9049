"""The fields of the Run dialog that put a gate on one slice."""

from django import forms

from evals.datasets.groupings.index import groupings_of
from evals.datasets.groupings.models import Grouping
from evals.datasets.models import DatasetVersion
from evals.evaluators.scoring.slice_names import METADATA, TAG
from evals.runs.slices.figures import offered
from orchestrator.errors import Invalid
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form

MOST_CHOICES = 300
_LIMITS = {"slice_minimum": "minPassScore", "slice_regressions": "maxRegressions"}


class SliceGateForm(Form):
    """A form whose body has `sliceGates`, if a slice is chosen among those that `offer_slices` has added."""

    slice_gates = forms.ChoiceField(label="Slice", required=False)
    slice_minimum = forms.DecimalField(
        label="Lowest average in the slice",
        required=False,
        min_value=0,
        max_value=1,
        widget=forms.NumberInput({"step": "any", "placeholder": "No gate"}),
    )
    slice_regressions = forms.IntegerField(
        label="Regressions allowed in the slice",
        required=False,
        min_value=0,
        widget=forms.NumberInput({"placeholder": "No gate"}),
    )
    has_slices = False

    def offer_slices(self, version: DatasetVersion | None) -> None:
        slicings = offered(groupings_of(version, Grouping.Kind.SLICES)) if version else []
        choices = []
        for slicing in slicings:
            values = [group for group in slicing.groups if group["isValue"]][: MOST_CHOICES // len(slicings)]
            key = TAG if slicing.by == TAG else slicing.by.removeprefix(METADATA)
            choices += [(group["name"], f"{key}: {group['label']}") for group in values]
        self.has_slices = bool(choices)
        self.offer("slice_gates", [("", "None"), *choices])

    def uses_slice_gate(self) -> bool:
        return any(self[name].value() not in (None, "") for name in ("slice_gates", *_LIMITS))

    def body(self) -> JSONObject:
        name = self.cleaned_data.pop("slice_gates", None)
        given = {limit: self.cleaned_data.pop(field, None) for field, limit in _LIMITS.items()}
        limits = {limit: value for limit, value in given.items() if value is not None}
        if bool(name) != bool(limits):
            raise Invalid.at("sliceGates", "Choose a slice and give it a limit, or do neither.")
        body = super().body()
        return body | {"sliceGates": {name: limits}} if name else body
