"""Builds the form for each type of evaluator from its Pydantic fields."""

from decimal import Decimal
from functools import cache
from typing import Any, Literal, TypedDict, get_args, get_origin

from django import forms
from pydantic.alias_generators import to_snake
from pydantic.fields import FieldInfo

from evals.evaluators.base import REPORTING_SETTINGS, Evaluator, OutputCheck
from orchestrator.schemas import bare_type
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.fields import LooseValue, Pairs, SchemaArea, loose_text, text_for_field
from orchestrator.web.pages.forms import Form, JSONArea, TextArea

_CHOICE_LABELS = {
    "pass_fail": "Pass or fail",
    "score": "Score from 0 to 1",
    "likert": "Likert, 1 to 5",
    "recall": "Recall",
    "precision": "Precision",
    "mrr": "Reciprocal rank (MRR)",
    "ndcg": "nDCG",
    "map": "Average precision (MAP)",
}
_RARE_SETTINGS = ("in_json", "reasoning_effort", "provider_settings", "id_field", "expected_field")


class _FieldOptions(TypedDict):
    label: str
    required: bool
    help_text: str


class Lines(JSONArea):
    """A list with one value on each line. With `loose`, a line that reads as JSON becomes that value."""

    def __init__(self, *, loose: bool, **options: Any) -> None:
        super().__init__(rows=3, placeholder="One a line", **options)
        self.loose = loose

    def to_python(self, value: Any) -> Any:
        lines = [line.strip() for line in str(value or "").splitlines() if line.strip()]
        return [jsontext.loosely(line) if self.loose else line for line in lines] or None


class CodeArea(TextArea):
    """A box for Python code, which `static/code-box.js` helps to indent. A new one holds the `example`."""

    def __init__(self, *, example: str, **options: Any) -> None:
        super().__init__(rows=8, **options)
        self.example = example
        self.widget.attrs |= {"data-code": True, "wrap": "off", "autocapitalize": "off", "autocorrect": "off"}


class SpecForm(Form):
    """The base of these forms. Common and rarely used settings are its options, which are shown apart from its own."""

    kind: type[Evaluator]

    def body(self) -> JSONObject:
        """The settings that were filled in, under the keys that a spec uses."""
        body = {}
        for name, value in self.cleaned_data.items():
            is_unticked = isinstance(self.fields[name], forms.BooleanField) and not value
            if value not in (None, "") and not is_unticked:
                key = self.kind.model_fields[name].alias or name
                body[key] = value
        return body

    def own_fields(self) -> list[forms.BoundField]:
        return [field for field in self if not self._is_an_option(field.name)]

    def options(self) -> list[forms.BoundField]:
        return [field for field in self if self._is_an_option(field.name)]

    def uses_options(self) -> bool:
        return any(field.data or field.errors for field in self.options())

    def _is_an_option(self, name: str) -> bool:
        # OutputCheck is the base of the checks of an answer's text. It has `field`, `extract` and `not`, and
        # like every evaluator `metric` and `trackOnly`.
        is_common = name in OutputCheck.model_fields or name in _RARE_SETTINGS
        return is_common and not self.kind.model_fields[name].is_required()


@cache
def form_for(kind: type[Evaluator]) -> type[SpecForm]:
    own_names = [name for name in kind.model_fields if name not in Evaluator.model_fields]
    settings = {name: kind.model_fields[name] for name in [*own_names, *REPORTING_SETTINGS]}
    fields = {name: _field(name, info) for name, info in settings.items()}
    aliases = {info.alias or name: name for name, info in settings.items()}  # from a spec's key to its form field
    return type(f"{kind.__name__}Form", (SpecForm,), {"kind": kind, "aliases": aliases, **fields})


def typed_text(form_class: type[SpecForm], spec: JSONObject) -> dict[str, str]:
    """What a person would have typed to get this spec. A ready-made rubric is written out, to be read and changed."""
    typed = {}
    rubric = form_class.kind.model_fields.get("rubric")
    if rubric and isinstance(rubric.default, str):
        typed["rubric"] = rubric.default
    for name, box in form_class.base_fields.items():
        if isinstance(box, CodeArea):
            typed[name] = box.example
    for alias, value in spec.items():
        name = form_class.aliases.get(alias, "")
        field = form_class.base_fields.get(name)
        if field is None or value is None or (value is False and isinstance(field, forms.BooleanField)):
            continue
        if isinstance(field, Lines):
            typed[name] = "\n".join(map(loose_text if field.loose else str, value))
        else:
            typed[name] = text_for_field(field, value)
    return typed


def _field(name: str, info: FieldInfo) -> forms.Field:
    label = info.title or to_snake(name).replace("_", " ").capitalize()
    options: _FieldOptions = {"label": label, "required": False, "help_text": info.description or ""}
    kind = bare_type(info.annotation)  # without `Annotated` and `| None`
    if kind is bool:
        return forms.BooleanField(**options)
    if kind is int:
        return forms.IntegerField(**options)
    if kind in (float, Decimal):
        return forms.DecimalField(**options)
    if get_origin(kind) is Literal:
        choices = [(value, _CHOICE_LABELS.get(value, value)) for value in get_args(kind)]
        return forms.ChoiceField(choices=[("", ""), *choices], **options)
    if get_origin(kind) is list:
        return Lines(loose=get_args(kind)[0] is not str, **options)
    if get_origin(kind) is dict:
        # Both take one entry on each line: SchemaArea a property of a JSON Schema, and Pairs a `name: value`.
        field_class = SchemaArea if info.alias == "schema" else Pairs
        return field_class(rows=2, **options)
    # "answer-fields" and "tool-names" are <datalist>s of suggestions, in templates/evals/editor/suggestions.html.
    if name == "field":
        return forms.CharField(strip=False, widget=forms.TextInput({"list": "answer-fields"}), **options)
    if isinstance(info.json_schema_extra, dict) and info.json_schema_extra.get("contentMediaType") == "text/x-python":
        return CodeArea(example=info.examples[0] if info.examples else "", **options)
    if name == "reported_metric":
        return forms.CharField(**options)
    if name == "name":
        return forms.CharField(widget=forms.TextInput({"list": "tool-names"}), **options)
    if kind is not str:
        return LooseValue(rows=1, **options)  # JSON if the text reads as JSON, and else the text
    rows = info.json_schema_extra.get("rows", 1) if isinstance(info.json_schema_extra, dict) else 1
    return TextArea(rows=int(str(rows)), **options)
