"""A list inside a form, such as an agent's tools.

Each row has a small form of its own, and a row's kind is the class of that form. The buttons that add and remove rows
post the whole form, which is then drawn again. A row's body is its values as JSON, the way that the API takes them. A
form's `aliases` map keys of the body to the names of fields, where the two differ.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, cast

from django import forms
from django.http import QueryDict
from pydantic.alias_generators import to_camel

from orchestrator.access.workspaces.models import Member
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Editor, field_text
from orchestrator.web.pages.fields import Headers, Pairs, Secrets, text_for_field
from orchestrator.web.pages.forms import Form

MOST_ROWS = 100


class RowForm(Form):
    """The form of one row. No field is required: a new row is empty, and the action's schema says what is missing."""

    label: ClassVar[str]
    about: ClassVar[str] = ""  # a sentence for users on what this kind of row does
    type: ClassVar[str | None] = None  # the body's "type". A list with one kind needs none, and calls that kind "row".
    rare: ClassVar[tuple[str, ...]] = ()  # the fields under "More options"

    def __init__(self, typed: Mapping[str, str], prefix: str, actor: Member) -> None:
        super().__init__({f"{prefix}-{name}": text for name, text in typed.items()}, prefix=prefix)
        self.actor = actor
        for field in self.fields.values():
            field.required = False

    @classmethod
    def key_of(cls, name: str) -> str:
        """Returns the key in the body for the field of this name."""
        for key, field_name in cls.aliases.items():
            if field_name == name:
                return key
        return to_camel(name)

    @classmethod
    def typed(cls, value: JSONObject) -> dict[str, str]:
        """Returns the text that a person would have typed into each field to get this stored row."""
        texts = {}
        for name, field in cls.base_fields.items():
            key = cls.key_of(name)
            if key not in value:
                continue
            # A field has `takes_null` if null is a value that can be typed into it. Other fields show None as empty.
            if value[key] is not None or getattr(field, "takes_null", False):
                texts[name] = text_for_field(field, value[key])
        return texts

    def text(self, name: str) -> str:
        return str(self.data.get(self.add_prefix(name), ""))

    def retype(self, name: str, text: str) -> None:
        """Replaces the text in one of the row's fields."""
        self.data = {**self.data, self.add_prefix(name): text}

    def body(self) -> JSONObject:
        typed = {self.key_of(name): value for name, value in self.cleaned_data.items() if self.text(name).strip()}
        return ({"type": self.type} if self.type else {}) | typed

    def usual_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.rare]

    def rare_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in self.rare]

    def uses_rare_fields(self) -> bool:
        return any(field.data or field.errors for field in self.rare_fields())


def stream_event_field() -> forms.Field:
    help_text = "If the reply is a stream with text in several kinds of event, the kind that holds the answer."
    return forms.CharField(label="Stream event", required=False, help_text=help_text)


def stream_pieces_field() -> forms.Field:
    choices = [("", "Joined, unless the last repeats them"), ("all", "Always joined"), ("last", "Only the last counts")]
    return forms.ChoiceField(label="Pieces of a stream", required=False, choices=choices)


class RequestRow(RowForm):
    """The fields of an HTTP request, as a tool or a process's node makes it."""

    url = forms.CharField(label="URL", widget=forms.TextInput({"placeholder": "https://example.com/orders/{{ id }}"}))
    method = forms.ChoiceField(choices=[(method, method) for method in ("POST", "GET", "PUT", "PATCH", "DELETE")])
    safe_in_evaluations = forms.BooleanField(
        help_text="It changes nothing, so an evaluation may really call it when a case has no response for it."
    )
    headers = Headers()
    body_template = Pairs(rows=2, label="Body", placeholder="name: {{ value }}")
    secrets = Secrets()
    output_path = forms.CharField(help_text="The part of a JSON reply to take, such as result.text.")
    stream_event = stream_event_field()
    stream_pieces = stream_pieces_field()
    timeout_seconds = forms.DecimalField(label="Time limit (seconds)", widget=forms.NumberInput({"placeholder": "120"}))

    type = "http"
    aliases = {"body": "body_template"}
    rare = ("headers", "body_template", "secrets", "output_path", "stream_event", "stream_pieces", "timeout_seconds")


class Rows:
    """The rows of one list. `added` and `removed` are the row that a button has just added or removed."""

    def __init__(self, name: str, kinds: Sequence[type[RowForm]], actor: Member) -> None:
        self.name = name
        self.kinds = {kind.type or "row": kind for kind in kinds}
        self.rows: list[RowForm] = []
        self.added: RowForm | None = None
        self.removed: RowForm | None = None
        self._actor = actor

    def __iter__(self) -> Iterator[RowForm]:
        return iter(self.rows)

    @property
    def buttons(self) -> list[tuple[str, str]]:
        return [(name, kind.label) for name, kind in self.kinds.items()]

    def fill(self, form: Form, stored: Sequence[JSONObject]) -> None:
        """Takes the rows from what was posted to the form that holds them, or else from what is stored."""
        if form.is_bound:
            self.load(cast(QueryDict, form.data))
        else:
            self.show(stored)

    def show(self, values: Sequence[JSONObject]) -> None:
        self.rows = []
        for value in values:
            kind = self.kinds.get("row") or self.kinds[value["type"]]
            self._append(kind, kind.typed(value))

    @property
    def editor(self) -> Editor:
        """Lets the form compare the typed rows with a stored list, and replace them, when two people's edits meet."""

        def holds(values: Sequence[JSONObject] | None) -> bool:
            other = Rows(self.name, list(self.kinds.values()), self._actor)
            other.show(values or [])
            return other.texts() == self.texts()

        return Editor(holds, self.show)

    def texts(self) -> list[object]:
        """Everything that is typed in the rows."""
        return [(row.type, [field_text(field.field, field.data) for field in row]) for row in self.rows]

    def load(self, posted: QueryDict) -> None:
        """Reads the rows that were posted, and adds or removes one if that button was pressed."""
        action = posted.get("action", "")
        entries = posted.getlist(self.name)[:MOST_ROWS]  # each is "prefix:kind"
        for entry in dict.fromkeys(entries):
            prefix, _, kind_name = entry.partition(":")
            if kind_name not in self.kinds:
                continue
            kind = self.kinds[kind_name]
            typed = {field: posted.get(f"{prefix}-{field}", "") for field in kind.base_fields}
            row = kind(typed, prefix, self._actor)
            if self.removed is None and action == f"remove-{prefix}":
                self.removed = row
            else:
                self.rows.append(row)
        for kind_name, kind in self.kinds.items():
            if action == f"add-{self.name}-{kind_name}":
                self.added = self._append(kind, {})

    def bodies(self) -> list[JSONObject] | None:
        """Returns each row's body, or None if a row is not valid.

        Every row is validated, so that each shows its errors.
        """
        invalid_rows = [row for row in self.rows if not row.is_valid()]
        if invalid_rows:
            return None
        return [row.body() for row in self.rows]

    def show_error(self, path: str, place: str, message: str) -> bool:
        """Shows the message in the row that the path leads to, and says whether there is one.

        `place` is where the rows are in the body: with "tools", the path "tools.2.url" leads to the third row.
        """
        index, _, rest = path.removeprefix(f"{place}.").partition(".")
        if not path.startswith(f"{place}.") or not index.isdecimal():
            return False
        self.rows[int(index)].show_error(rest, message)
        return True

    def _append(self, kind: type[RowForm], typed: dict[str, str]) -> RowForm:
        taken = {row.prefix for row in self.rows}
        number = 0
        while f"{self.name}{number}" in taken:
            number += 1
        row = kind(typed, f"{self.name}{number}", self._actor)
        self.rows.append(row)
        return row
