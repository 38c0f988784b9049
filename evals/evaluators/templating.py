"""Fills in the `{{ name }}` placeholders in an evaluator's settings from a case's inputs."""

from dataclasses import dataclass, field
from typing import Any

import regex

from orchestrator.text import jsontext, placeholders
from orchestrator.text.jsontext import JSONObject

PATTERNS = ("pattern", "extract")  # settings that are regular expressions, in which an input's value is escaped


class UnusableInput(Exception):
    """A placeholder names an input that is missing, empty or of the wrong kind."""


@dataclass(frozen=True)
class Filler:
    inputs: JSONObject
    inserted: placeholders.InsertedSize = field(default_factory=placeholders.InsertedSize)

    def setting(self, name: str, kind: object, template: Any) -> Any:
        """Fills in one setting, in the way that suits its name and its type."""
        if name == "rubric":
            return self.prose(template)
        if name in PATTERNS:
            return self.pattern(template)
        if kind is str:
            return self.text(template)
        if kind == list[str]:
            return self.texts(template)
        return self.value(template)

    def prose(self, template: str) -> str:
        """Fills in a rubric, the criteria for a judge model. There, an input of any type can be written out."""
        return placeholders.fill(template, lambda name: jsontext.as_text(self._value(name)))

    def text(self, template: str) -> str:
        return placeholders.fill(template, lambda name: _as_search_text(name, self._value(name)))

    def pattern(self, template: str) -> str:
        def escaped(name: str) -> str:
            return regex.escape(_as_search_text(name, self._value(name)))

        return placeholders.fill(template, escaped, regex.escape)

    def texts(self, templates: list[str]) -> list[str]:
        """Fills in a list of texts. An entry that is only the placeholder of a list becomes that list's entries."""
        filled = []
        for template in templates:
            listed = self._list_named_by(template)
            if listed is None:
                filled.append(self.text(template))
            else:
                filled.extend(_as_search_text(template.strip("{ }"), value) for value in listed)
        return filled

    def values(self, templates: list[Any]) -> list[Any]:
        filled = []
        for template in templates:
            listed = self._list_named_by(template)
            filled.extend([self.value(template)] if listed is None else listed)
        return filled

    def value(self, template: Any, key: str = "") -> Any:
        """Fills in any JSON.

        A text that is one placeholder and nothing else becomes the input itself, of whatever type.
        """
        if isinstance(template, dict):
            return {name: self.value(part, name) for name, part in template.items()}
        if isinstance(template, list):
            return self.values(template)
        if not isinstance(template, str):
            return template
        if key in PATTERNS:
            return self.pattern(template)
        name = placeholders.only_name(template)
        return self.text(template) if name is None else self._value(name)

    def _list_named_by(self, template: Any) -> list[Any] | None:
        name = placeholders.only_name(template)
        if name is None:
            return None
        value = self._value(name)
        if isinstance(value, str):
            value = jsontext.structure(value)  # a spreadsheet's cell holds a list as text
        return value if isinstance(value, list) else None

    def _value(self, name: str) -> Any:
        try:
            return self.inserted.counted(placeholders.find_input(self.inputs, name))
        except LookupError:
            raise UnusableInput(f'The check names the input "{name}", which the case does not have.') from None


def _as_search_text(name: str, value: Any) -> str:
    """The input's value as a text to search for.

    Raises UnusableInput for an empty text, a list or an object, which would decide the check whatever the answer says.
    """
    if value is None or (isinstance(value, str) and not value.strip()):
        raise UnusableInput(f'The check names the input "{name}", which is empty.')
    if isinstance(value, dict | list):
        raise UnusableInput(f'The check needs one text, and the input "{name}" is a list or an object.')
    return jsontext.as_text(value)
