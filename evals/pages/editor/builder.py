"""The evaluator builder: a list of rows, each with its type's own form or with raw JSON.

`types()` gives the evaluator classes by the names of their types. `posted` builds a row or a builder from what a
browser sent, and `showing` from stored specs.
"""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.forms import BoundField
from django.http import QueryDict

from agents.definitions.models import Agent
from evals.datasets.bindings.profiles import answer_fields
from evals.datasets.models import Dataset
from evals.evaluators.registry import TABS, read_spec, stored_spec, types
from evals.pages.editor.spec_forms import SpecForm, form_for, typed_text
from evals.pages.editor.values import Unreadable
from orchestrator.schemas import as_invalid
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Editor
from orchestrator.web.pages.fields import survives_a_browser
from orchestrator.web.pages.forms import Form, JSONArea, json_text

RAW = "raw"
MOST_ROWS = 100
FIELD_TYPES = ("field_equals", "field_contains", "has_field_names", "json_fields")  # checks of a JSON answer's fields
RAG_TYPES = ("retrieval", "faithfulness", "answer_relevance", "context_relevance", "correctness")


class RawForm(Form):
    spec = JSONArea(label="Spec", placeholder='{"type": "contains", "value": "APPROVE"}')

    def body(self) -> Any:
        return self.cleaned_data["spec"]

    def show_error(self, path: str, message: str) -> None:
        super().show_error(f"spec.{path}", message)

    def own_fields(self) -> list[BoundField]:
        return list(self)


@dataclass
class Row:
    """The form of one evaluator. `prefix` starts the names of its inputs, such as e0-value."""

    prefix: str
    type: str
    form: SpecForm | RawForm

    @classmethod
    def posted(cls, prefix: str, name: str, data: Mapping[str, object]) -> "Row":
        """A row with what a browser sent. `name` is the evaluator's type; an unknown one gets the raw JSON form."""
        if name not in types():
            return cls(prefix, RAW, RawForm(data, prefix=prefix))
        return cls(prefix, name, form_for(types()[name])(data, prefix=prefix))

    @classmethod
    def new(cls, prefix: str, name: str) -> "Row":
        """A row that was just added, with any text that its type starts with."""
        texts = typed_text(form_for(types()[name]), {}) if name in types() else {}
        return cls.posted(prefix, name, {f"{prefix}-{setting}": text for setting, text in texts.items()})

    @classmethod
    def showing(cls, prefix: str, spec: JSONObject) -> "Row":
        """A row in the type's own form, or in raw JSON if saving that form would change what the spec means."""
        if spec["type"] in types():
            texts = typed_text(form_for(types()[spec["type"]]), spec)
            row = cls.posted(prefix, spec["type"], {f"{prefix}-{name}": text for name, text in texts.items()})
            # A browser's text box changes some characters, such as carriage returns.
            texts_survive = all(survives_a_browser(text) for text in texts.values())
            with suppress(Unreadable, ValueError):
                if texts_survive and _meaning(row.spec()) == _meaning(spec):
                    return row
        return cls.posted(prefix, RAW, {f"{prefix}-spec": json_text(spec)})

    @property
    def label(self) -> str:
        return "Raw JSON" if self.type == RAW else types()[self.type].label

    @property
    def about(self) -> str:
        return "Any spec, written out." if self.type == RAW else inspect.getdoc(types()[self.type]) or ""

    @property
    def judges_content(self) -> bool:
        """Whether the evaluator can fail a case for a wrong answer, going by what is typed so far.

        If no evaluator can, the answer is automatically compared with the expected output.
        """
        typed = self.form.data
        if self.type != RAW:
            if typed.get(f"{self.prefix}-is_tracked_only"):
                return False
            if self.type == "python":  # it depends on the parameters that the code takes
                return stored_spec({"type": self.type, "code": typed.get(f"{self.prefix}-code")}).judges_content
            settings: JSONObject = {"not": bool(typed.get(f"{self.prefix}-negate"))}
            return types()[self.type].model_construct(None, **settings).judges_content
        spec = jsontext.structure(typed.get(f"{self.prefix}-spec", ""))
        if not isinstance(spec, dict) or not isinstance(spec.get("type"), str):
            return False
        return stored_spec(spec).replaces_automatic_comparison

    def spec(self) -> JSONObject:
        """The spec that was typed. Raises Unreadable if the form has errors."""

        def read(body: Any) -> JSONObject:
            try:
                return read_spec(body if self.type == RAW else {"type": self.type, **body}).as_json()
            except ValueError as error:
                raise as_invalid(error) from None

        spec = self.form.submit(read)
        if spec is None:
            raise Unreadable
        return spec


class Builder:
    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows

    @classmethod
    def showing(cls, specs: list[JSONObject]) -> "Builder":
        return cls([Row.showing(f"e{number}", spec) for number, spec in enumerate(specs)])

    @classmethod
    def posted(cls, data: QueryDict) -> "Builder":
        """The rows that a browser sent, with one added or removed if that button was pressed."""
        prefixes = [prefix for prefix in data.getlist("evaluator")[:MOST_ROWS] if prefix.isalnum()]
        kept = [prefix for prefix in prefixes if data.get("action") != f"remove-{prefix}"]
        rows = [Row.posted(prefix, data.get(f"{prefix}-type", ""), data) for prefix in kept]
        if data.get("action") == "add-evaluator":
            prefix = next(f"e{number}" for number in range(MOST_ROWS + 1) if f"e{number}" not in prefixes)
            rows.append(Row.new(prefix, data.get("add-evaluator", "")))
        return cls(rows)

    @property
    def judges_content(self) -> bool:
        return any(row.judges_content for row in self.rows)

    @property
    def editor(self) -> Editor:
        """The two functions with which a form merges in what someone else has saved in the meantime.

        `holds` says whether the rows mean these specs, and `show` replaces the rows with them.
        """

        def holds(specs: list[JSONObject] | None) -> bool:
            return jsontext.dumps(self.specs(specs or [])) == jsontext.dumps(specs)

        def show(specs: list[JSONObject]) -> None:
            self.rows = self.showing(specs).rows

        return Editor(holds, show)

    def specs(self, before: list[JSONObject]) -> list[JSONObject]:
        """The rows' specs. One that means the same as a spec in `before` is kept as it was written.

        Raises Unreadable if any row is invalid, but reads all of them first, so that each shows its errors.
        """
        specs = []
        readable = True
        for row in self.rows:
            try:
                specs.append(reuse_equal_spec(row.spec(), before))
            except Unreadable:
                readable = False
        if not readable:
            raise Unreadable
        return specs


@dataclass(frozen=True)
class Suggestions:
    """What the builder offers for a dataset."""

    fields: list[str]  # the known fields of the agent's answer
    tools: list[str]  # the names of the agent's tools
    is_bound: bool  # the dataset is bound to a process's node

    @classmethod
    def of(cls, dataset: Dataset) -> "Suggestions":
        tools = tool_names(dataset.agent) if dataset.agent else []
        return cls(answer_fields(dataset), tools, is_bound=bool(dataset.process_id))

    @property
    def groups(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """The evaluator types to offer, under their headings.

        Checks of fields come first if the answer has known fields, or the dataset is bound to a process's node, whose
        output is mostly structured.
        """
        field_types = FIELD_TYPES if self.is_bound or self.fields else ()
        groups = [("Fields", [(name, types()[name].label) for name in field_types])]
        set_apart = (*field_types, *RAG_TYPES, "scorer")  # only the Python client adds scorers
        other_types = {name: kind for name, kind in types().items() if name not in set_apart}
        for tab, title in TABS.items():  # the tabs of a run's page, such as Policy; each type belongs to one
            groups.append((title, [(name, kind.label) for name, kind in other_types.items() if kind.tab == tab]))
        groups.append(("RAG", [(name, types()[name].label) for name in RAG_TYPES]))
        groups.append(("Other", [(RAW, "Raw JSON")]))
        return [(title, choices) for title, choices in groups if choices]


def tool_names(agent: Agent) -> list[str]:
    return [tool["name"] for tool in agent.config.get("tools", []) if "name" in tool]


def reuse_equal_spec(spec: JSONObject, before: list[JSONObject]) -> JSONObject:
    """The earlier spec that means the same, if there is one. Saving an untouched form then changes nothing."""
    for earlier in before:
        try:
            if earlier["type"] == spec["type"] and _meaning(earlier) == _meaning(spec):
                return earlier
        except ValueError:
            continue
    return spec


def _meaning(spec: JSONObject) -> str:
    """A text that is equal for two specs that have the same settings once the defaults are filled in."""
    return repr(read_spec(spec).model_dump())
