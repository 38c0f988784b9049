"""Editing a JSON value without writing JSON: as named fields, as text, or as JSON for those who want it."""

from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from typing import Any

from django.http import QueryDict

from evals.evaluators.numbers import read_number
from orchestrator.text import jsontext
from orchestrator.text.file_references import IN_TEXT, is_id, reference_to, target_of
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Editor
from orchestrator.web.pages.fields import survives_a_browser

# A mode is a way to edit the whole value. In the mode "fields", each field has a kind, which says how to read its text.
MODES = {"none": "None", "text": "Text", "fields": "Fields", "json": "JSON"}
KINDS = {"text": "Text", "number": "Number", "boolean": "True or false", "json": "JSON"}
FILE = "file"  # a further kind, which is not chosen but added with a button. Its text is the file's id.
MOST_FIELDS = 40  # a larger object is shown as JSON


class Unreadable(Exception):
    """Something that was typed cannot be read. The editor shows the reason next to it."""


@dataclass
class Entry:
    """One named field of an object, as it is typed. `kind` says how to read its text."""

    name: str = ""
    kind: str = "text"
    text: str = ""
    error: str = ""

    @classmethod
    def showing(cls, name: str, value: Any) -> "Entry":
        # A text box would change some characters, such as carriage returns. Text that has them is shown as JSON.
        if isinstance(value, str) and survives_a_browser(value):
            return cls(name, "text", value)
        if isinstance(value, bool):
            kind = "boolean"
        elif isinstance(value, int | Decimal):
            kind = "number"
        else:
            kind = "json"
        return cls(name, kind, jsontext.dumps(value))

    @property
    def references(self) -> list[JSONObject]:
        if self.kind == FILE:
            return [reference_to(self.text)]
        return _references_in(self.text) if self.kind == "json" else []

    def value(self) -> Any:
        """The typed text as a value. Raises ValueError if it is not of the chosen kind."""
        word = self.text.strip().lower()
        if self.kind == FILE:
            if not is_id(self.text):
                raise ValueError("Choose a file, or remove this field")
            return reference_to(self.text)
        if self.kind == "boolean":
            if word not in ("true", "false", "yes", "no"):
                raise ValueError("Write true or false")
            return word in ("true", "yes")
        if self.kind == "number":
            number = read_number(word)
            if number is None:
                raise ValueError("Write a number, such as 1250.50")
            return jsontext.loads(str(number))
        return jsontext.loads(self.text) if self.kind == "json" else self.text


@dataclass
class ValueEditor:
    """The editor of one JSON value. `offered` are the modes that the user can choose, the simplest first."""

    prefix: str  # starts the names of its inputs in the form
    label: str
    offered: tuple[str, ...]
    mode: str = "fields"
    entries: list[Entry] = field(default_factory=list)
    text: str = ""
    error: str = ""
    mode_before_none: str = ""  # while None is chosen, `text` and `entries` still hold what was typed in this mode
    takes_files: bool = False
    kinds = KINDS

    @property
    def modes(self) -> list[tuple[str, str]]:
        return [(mode, MODES[mode]) for mode in self.offered]

    @property
    def editor(self) -> Editor:
        """Lets the form merge in someone else's change: it can ask whether a value is what is typed, and show one."""
        return Editor(lambda value: jsontext.dumps(self.value()) == jsontext.dumps(value), self.show)

    @property
    def references(self) -> list[JSONObject]:
        return _references_in(self.text)

    @property
    def is_empty(self) -> bool:
        return not self.text.strip() and not any(entry.text for entry in self.entries)

    def show(self, value: Any, mode: str | None = None) -> None:
        """Shows the value in the given mode if it fits that, or else in the simplest mode that loses nothing."""
        is_text = isinstance(value, str) and survives_a_browser(value)
        fitting = {
            "none": value is None,
            "text": is_text and (value != "" or mode == "text"),  # an empty box cannot be saved
            "fields": isinstance(value, dict) and len(value) <= MOST_FIELDS and all(map(_is_a_plain_name, value)),
            "json": True,
        }
        preferred = (mode, *self.offered) if mode else self.offered
        self.mode = next(candidate for candidate in preferred if fitting[candidate])
        self.entries = []
        self.text = ""
        if self.mode == "fields":
            self.entries = [self._entry_for(name, field_value) for name, field_value in value.items()]
        elif self.mode == "text":
            self.text = value
        elif self.mode == "json":
            self.text = jsontext.dumps(value, indent=2)

    def load(self, posted: QueryDict) -> None:
        """Read what was typed, and carry out a button or a change of mode.

        The input `-was` has the mode that the editor was drawn in, and `-mode` has the one that is chosen now.
        """
        self.mode = self._valid_mode(posted.get(f"{self.prefix}-was"))
        self.text = _with_plain_newlines(posted.get(f"{self.prefix}-text", ""))
        names = posted.getlist(f"{self.prefix}-name")
        kinds = posted.getlist(f"{self.prefix}-kind")
        texts = posted.getlist(f"{self.prefix}-value")
        self.entries = [
            Entry(name, kind, _with_plain_newlines(text)) for name, kind, text in zip(names, kinds, texts, strict=False)
        ]
        action = posted.get("action", "")
        self.entries = [entry for index, entry in enumerate(self.entries) if action != f"remove-{self.prefix}-{index}"]
        if action == f"add-{self.prefix}":
            self.entries.append(Entry())
        if action == f"add-{self.prefix}-file" and self.takes_files:
            self._add_file_entry()
        wanted = self._valid_mode(posted.get(f"{self.prefix}-mode"))
        if self.mode == "none" and posted.get(f"{self.prefix}-before-none"):
            self.mode = self._valid_mode(posted.get(f"{self.prefix}-before-none"))
        if wanted != self.mode:
            self._switch_mode(wanted)

    def value(self) -> Any:
        """The value that was typed. Raises Unreadable if it has errors."""
        if self.mode == "fields":
            return self._object()
        if self.mode == "text":
            return self.text
        if self.mode == "none":
            return None
        try:
            return jsontext.loads(self.text)
        except ValueError as error:
            self.error = f"This is not valid JSON. {error}."
            raise Unreadable from None

    def _entry_for(self, name: str, value: Any) -> Entry:
        file_id = target_of(value)
        if self.takes_files and file_id and is_id(file_id):
            return Entry(name, FILE, file_id)
        return Entry.showing(name, value)

    def _add_file_entry(self) -> None:
        """It takes the place of a blank field, such as the one with which a new case starts."""
        self.entries = [entry for entry in self.entries if entry.name or entry.text]
        taken = {entry.name for entry in self.entries}
        names = (FILE if number == 1 else f"{FILE}_{number}" for number in count(1))
        self.entries.append(Entry(next(name for name in names if name not in taken), FILE))

    def _object(self) -> JSONObject:
        values: JSONObject = {}
        for entry in self.entries:
            name = entry.name.strip()
            try:
                if name in values or (entry.text and not name):
                    raise ValueError("Give this field a name of its own")
                if name:
                    values[name] = entry.value()
            except ValueError as error:
                entry.error = f"{error}."
        if any(entry.error for entry in self.entries):
            raise Unreadable
        return values

    def _switch_mode(self, wanted: str) -> None:
        if wanted == "none":
            self.mode_before_none = self.mode
            self.mode = wanted
            return
        if self.is_empty and wanted != "json":
            self.mode = wanted
            self.text = ""
            self.entries = [Entry()] if wanted == "fields" else []
            return
        try:
            value = self.value()
        except Unreadable:
            return
        if wanted == "text":
            value = jsontext.as_text(value)
        elif wanted == "fields" and isinstance(value, str):
            value = jsontext.structure(value) or {"answer": value}
        self.show(value, wanted)
        if self.mode != wanted:
            self.error = f"This value cannot be shown as {MODES[wanted].lower()}."

    def _valid_mode(self, mode: str | None) -> str:
        return mode if mode is not None and mode in self.offered else self.offered[0]


def _references_in(json_text: str) -> list[JSONObject]:
    """Finds them also in JSON that is not valid yet."""
    return [reference_to(file_id) for file_id in IN_TEXT.findall(json_text)]


def _is_a_plain_name(name: str) -> bool:
    return bool(name) and name == name.strip() and name.isprintable()


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n")
