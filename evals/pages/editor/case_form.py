"""The form in which a case is added or edited.

A `ValueEditor` edits one JSON value in a mode that the user chooses: as named fields (its `entries`), as text, as raw
JSON, or as none. Its `load` takes what was posted, and its `show` a stored value. `Rows` is a list of small forms to
which the user can add.
"""

from collections.abc import Callable
from typing import Any, cast

from django import forms
from django.http import HttpRequest, QueryDict

from evals.datasets.models import Case, Dataset
from evals.judges.trial import try_as_a_case
from evals.pages.editor.builder import Builder
from evals.pages.editor.case_rows import ResponseRow, SimulatedUserRow, TurnRow
from evals.pages.editor.samples import SamplePicker
from evals.pages.editor.values import Entry, Unreadable, ValueEditor
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.canned import ToolResponse
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names
from orchestrator.web.pages.conflicts import Values
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.rows import Rows
from orchestrator.web.pages.untouched import keep_untouched

SOURCE_TRACE = "Source trace"  # the key, in `_stored_values`, of the trace that the case was made from


class TagsField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, help_text="Separated by commas.", **options)

    def to_python(self, value: Any) -> Any:
        text = super().to_python(value) or ""
        listed = jsontext.structure(text)
        return listed if isinstance(listed, list) else [tag.strip() for tag in text.split(",") if tag.strip()]

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        needs_json = any("," in tag or tag.startswith("[") for tag in value)
        return jsontext.dumps(value) if needs_json else ", ".join(value)


class CaseForm(Form):
    """A case's name and tags, with the editors of its other parts. Any button but Save only redraws the form."""

    name = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Made from the inputs if empty"}))
    tags = TagsField()

    row_lists: dict[str, Rows] = {}  # the earlier turns, the simulated user and the tool responses, by their API keys
    metadata: ValueEditor | None = None
    stored_responses: list[JSONObject] = []

    def prepare(self, request: HttpRequest, inputs: JSONObject, expected: Any, specs: list[JSONObject]) -> None:
        self.action = request.POST.get("action", "")
        self.specs_before = specs
        self.inputs = ValueEditor("inputs", "Inputs", ("fields", "json"), takes_files=True)
        self.expected = ValueEditor("expected", "Expected output", ("none", "text", "fields", "json"))
        if self.is_bound:
            self.inputs.load(request.POST)
            self.expected.load(request.POST)
        else:
            self.inputs.show(inputs)
            self.expected.show(expected)
        self.builder = Builder.posted(request.POST) if self.is_bound else Builder.showing(specs)

    def prepare_optional_parts(self, actor: Member, case: Case | None) -> None:
        """Adds the editors for metadata, earlier turns, a simulated user and tool responses."""
        self.metadata = ValueEditor("metadata", "Metadata", ("fields", "json"))
        if "metadata-was" in self.data:  # the editor posts the mode that it was drawn in, so it was on the page
            self.metadata.load(cast(QueryDict, self.data))
        else:
            self.metadata.show(case.metadata if case else {})
        self.row_lists = {
            "turns": Rows("turn", [TurnRow], actor),
            "simulate": Rows("user", [SimulatedUserRow], actor),
            "toolResponses": Rows("response", [ResponseRow], actor),
        }
        self.row_lists["turns"].fill(self, case.turns if case else [])
        self.row_lists["simulate"].fill(self, _simulated_users(case))
        del self.row_lists["simulate"].rows[1:]  # a case has at most one
        self.stored_responses = case.tool_responses if case else []
        self.row_lists["toolResponses"].fill(self, self.stored_responses)

    def edits_case(self, case: Case) -> None:
        """Makes saving refuse if someone has changed the case since the form was drawn.

        Through each part's `editor`, the form then shows their values wherever this person changed nothing.
        """
        assert self.metadata, "The optional parts are prepared first."
        editors = {
            "Inputs": self.inputs.editor,
            "Expected output": self.expected.editor,
            "Earlier turns": self.row_lists["turns"].editor,
            "Simulated user": self.row_lists["simulate"].editor,
            "Tool responses": self.row_lists["toolResponses"].editor,
            "Evaluators": self.builder.editor,
            "Metadata": self.metadata.editor,
        }
        self.edits([case.dataset, case], lambda: _stored_values(case), editors)

    def show_error(self, path: str, message: str) -> None:
        if path.partition(".")[0] == "simulate":
            path = path.replace("simulate", "simulate.0", 1)
        if not any(rows.show_error(path, place, message) for place, rows in self.row_lists.items()):
            super().show_error(path, message)

    def suggest_from(self, dataset: Dataset) -> None:
        """Starts a new case with empty fields, named like the last case's or like the inputs of the agent's prompt."""
        last = dataset.cases.order_by("position").last()
        config = dataset.agent.config if dataset.agent else {}
        prompt = config.get("prompt") or ""
        self.inputs.show(last.inputs if last else dict.fromkeys(input_names(prompt), ""))
        self.expected.show(last.expected if last else None)
        for editor in (self.inputs, self.expected):
            editor.text = ""
            editor.entries = [Entry(entry.name, entry.kind) for entry in editor.entries]
            if editor.mode == "json":
                editor.mode = "fields" if editor is self.inputs else "none"
        if not self.inputs.entries:
            self.inputs.entries = [Entry()]

    def parts(self) -> JSONObject | None:
        """What the editors hold, by its key in the API. None if something cannot be read: that editor shows why."""
        readers: dict[str, Callable[[], Any]] = {
            "input": self.inputs.value,
            "expectedOutput": self.expected.value,
            "evaluators": lambda: self.builder.specs(self.specs_before),
        }
        if self.metadata:
            readers["metadata"] = self.metadata.value
        parts = {}
        for name, read in readers.items():
            try:
                parts[name] = read()
            except Unreadable:
                continue
        row_values = {place: rows.bodies() for place, rows in self.row_lists.items()}
        responses = row_values.get("toolResponses") or []
        # A setting that means the same as before keeps its stored spelling, so an untouched form changes nothing.
        for index, stored in enumerate(self.stored_responses[: len(responses)]):
            responses[index] = keep_untouched(responses[index], stored, ToolResponse.model_validate)
        if not isinstance(parts.get("input", {}), dict):
            self.inputs.error = 'The inputs must be a JSON object, such as {"amount": 500}.'
        elif self.metadata and not isinstance(parts.get("metadata", {}), dict):
            self.metadata.error = 'The metadata must be a JSON object, such as {"team": "billing"}.'
        elif self.expected.mode == "text" and not self.expected.text:
            self.expected.error = (
                'Type the expected text, or choose None. To expect empty text, choose JSON and write "".'
            )
        elif len(parts) == len(readers) and None not in row_values.values():
            if "simulate" in row_values:
                parts["simulate"] = next(iter(row_values.pop("simulate") or []), None)
            return parts | row_values
        return None

    def refuse_if_blank(self) -> bool:
        """True for a new case in which nothing was typed. The editor of the inputs then says so."""
        has_expected = self.expected.mode != "none" and not self.expected.is_empty
        has_rows = any(rows.rows for rows in self.row_lists.values())
        if self.data.get("name", "").strip() or not self.inputs.is_empty or has_expected or has_rows:
            return False
        self.inputs.error = "Type the inputs. If they are meant to be empty, give the case a name."
        return True

    def try_on_sample(self, dataset: Dataset, picker: SamplePicker) -> None:
        """If the user asked to try the case, grades the answer chosen or typed in `picker`, which shows the grade."""
        if self.action != "try":
            return
        parts = self.parts()
        if parts is None:
            return
        sample = picker.sample_for_case(parts["input"], parts["expectedOutput"], parts.get("metadata", {}))
        picker.grade = try_as_a_case(dataset.workspace, dataset.plan, parts["evaluators"], sample)


def _simulated_users(case: Case | None) -> list[JSONObject]:
    """The case's simulated user as a list of rows."""
    return [case.simulate] if case and case.simulate else []


def _stored_values(case: Case) -> Values:
    return {
        "name": case.name,
        "tags": case.tags,
        "Inputs": case.inputs,
        "Expected output": case.expected,
        "Earlier turns": case.turns,
        "Simulated user": _simulated_users(case),
        "Tool responses": case.tool_responses,
        "Evaluators": case.evaluators,
        "Metadata": case.metadata,
        SOURCE_TRACE: case.source_trace_id,
    }
