"""Form fields for JSON values that people can type without writing JSON.

Each field's `to_text` is the reverse of its `to_python`: it gives the text that a person would type for a value.
`JSONArea` is a text box for strict JSON. `jsontext.loosely` returns the value that a text spells as JSON, or else the
very same text.
"""

import re
from typing import Any

from django import forms

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import JSONArea, TextArea, json_text

# A line of a `SchemaArea`: `name (type): description`, in which the type and the description are optional.
_PROPERTY = re.compile(r"([\w-]+)\s*+(?:\(([^()]+)\))?\s*+(?::\s*+(.*))?")
_STARTS_LIKE_AN_OBJECT = re.compile(r'\s*\{\s*"')
_STARTS_LIKE_JSON = re.compile(r'\{(?!\{)|\[|"')  # two braces start a placeholder
_TYPES = {"text": "string", "number": "number", "whole number": "integer", "true or false": "boolean"}


def survives_a_browser(text: str) -> bool:
    """False if a text box would change the text, as it does carriage returns, NULs and half surrogate pairs."""
    return "\r" not in text and "\x00" not in text and jsontext.encodable(text) == text


def loose_text(value: Any) -> str:
    """Returns a text as it is, if it would be read back as that same text. Anything else is written as JSON."""
    is_plain = isinstance(value, str) and value.strip() and survives_a_browser(value)
    if is_plain and jsontext.loosely(value) is value:
        return str(value)
    return jsontext.dumps(value)


class SecretInput(forms.TextInput):
    """Shows what is typed, but keeps it out of the browser's storage, as a password field does."""

    def __init__(self) -> None:
        super().__init__({"data-secret": True})


class LooseValue(JSONArea):
    """A field whose value is JSON if the text reads as JSON, and else the text.

    One that starts with {" must be JSON.
    """

    takes_null = True  # a stored None is shown as `null`, and not as an empty box

    def to_python(self, value: Any) -> Any:
        text = TextArea.to_python(self, value)
        if _STARTS_LIKE_AN_OBJECT.match(text):
            return super().to_python(text)
        return jsontext.loosely(text)

    def to_text(self, value: Any) -> str:
        if isinstance(value, str) and (_STARTS_LIKE_AN_OBJECT.match(value) or value != value.strip("\n")):
            return jsontext.dumps(value)
        return jsontext.dumps(value, indent=2) if isinstance(value, dict) else loose_text(value)


def read_answer(text: str) -> object:
    """An answer as an agent would write it: JSON if it reads as JSON, but `null` and text in quotes stay as typed."""
    value = jsontext.loosely(text)
    return text if value is None or isinstance(value, str) else value


class AnswerArea(LooseValue):
    """A typed answer (see `read_answer`). While the text of the `stored` value is not edited, it gives that value."""

    stored: object = None

    def to_python(self, value: Any) -> Any:
        text = TextArea.to_python(self, value)
        if self.stored is not None and text == TextArea.to_python(self, self.to_text(self.stored)):
            return self.stored
        return super().to_python(text) if _STARTS_LIKE_AN_OBJECT.match(text) else read_answer(text)

    def to_text(self, value: Any) -> str:
        return value if isinstance(value, str) else json_text(value)


class LinesOrJSON(JSONArea):
    """Takes JSON, or a simpler form in lines that a subclass reads and writes."""

    def to_python(self, value: Any) -> Any:
        text = TextArea.to_python(self, value).strip()
        if not text or _STARTS_LIKE_JSON.match(text):
            return super().to_python(text)
        return self.read([line.strip() for line in text.split("\n") if line.strip()])

    def to_text(self, value: Any) -> str:
        """Returns the value as lines, if they read back as the very same value. Otherwise it is written as JSON."""
        try:
            lines = "\n".join(self.write(value))
            if survives_a_browser(lines) and jsontext.dumps(self.to_python(lines)) == jsontext.dumps(value):
                return lines
        except (forms.ValidationError, AttributeError, KeyError, TypeError):
            pass
        return json_text(value)

    def read(self, lines: list[str]) -> Any:
        raise NotImplementedError

    def write(self, value: Any) -> list[str]:
        raise NotImplementedError


class Pairs(LinesOrJSON):
    """A field for an object, typed as one `name: value` a line."""

    def read(self, lines: list[str]) -> Any:
        # A lone placeholder, such as {{ inputs }}, stands for the whole object.
        if len(lines) == 1 and re.fullmatch(r"\{\{[^{}]*\}\}", lines[0]):
            return lines[0]
        pairs = [line.partition(":") for line in lines]
        if not all(name and colon for name, colon, _ in pairs):
            raise forms.ValidationError("Write each line as name: value.")
        if len({name.strip() for name, _, _ in pairs}) < len(pairs):
            raise forms.ValidationError("Two lines have the same name.")
        return {name.strip(): self.value_of(value.strip()) for name, _, value in pairs}

    def write(self, value: Any) -> list[str]:
        if isinstance(value, str):
            return [value]
        return [f"{name}: {self.text_of(item)}" for name, item in value.items()]

    def value_of(self, text: str) -> object:
        return jsontext.loosely(text)

    def text_of(self, value: object) -> str:
        return loose_text(value)


class SealedPairs(Pairs):
    """A field for named values that are stored encrypted. They are always text."""

    def __init__(self, *, placeholder: str, help_text: str) -> None:
        help_text += " Values are stored encrypted and never shown again; leave the stars to keep one."
        super().__init__(rows=2, placeholder=placeholder, help_text=help_text)
        self.widget.attrs["data-secret"] = "headers"  # the browser's storage gets only their names

    def value_of(self, text: str) -> str:
        return text

    def text_of(self, value: object) -> str:
        return str(value)


class Headers(SealedPairs):
    def __init__(self) -> None:
        super().__init__(placeholder="Authorization: Bearer …", help_text="One a line.")


class Secrets(SealedPairs):
    def __init__(self) -> None:
        help_text = "One a line. Write {{ secrets.key }} in the URL, the body or a header."
        super().__init__(placeholder="key: …", help_text=help_text)


class SchemaArea(LinesOrJSON):
    """A field for a JSON Schema, or for an object's required fields as one `name (type): description` a line."""

    def __init__(self, *, help_text: str = "", **options: Any) -> None:
        syntax = (
            "One field a line, as name (number): what it is. Types: text, number, whole number, true or false, "
            "or choices such as YES | NO. Or a JSON Schema."
        )
        super().__init__(help_text=f"{help_text} {syntax}".strip(), **options)

    def read(self, lines: list[str]) -> Any:
        properties: JSONObject = {}
        for line in lines:
            problem = f"“{line[:80]}” is not a new field, written as name (type): what it is."
            match = _PROPERTY.fullmatch(line)
            if match is None:
                raise forms.ValidationError(problem)
            name, type_text, description = match.groups()
            type_text = (type_text or "text").strip()
            lists_choices = "|" in type_text
            if name in properties or not (type_text in _TYPES or lists_choices):
                raise forms.ValidationError(problem)
            properties[name] = {"type": _TYPES.get(type_text, "string")}
            if lists_choices:
                properties[name]["enum"] = [choice.strip() for choice in type_text.split("|")]
            if description:
                properties[name]["description"] = description
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    def write(self, value: Any) -> list[str]:
        type_texts = {json_type: text for text, json_type in _TYPES.items()}
        lines = []
        for name, field in value["properties"].items():
            choices = " | ".join(field.get("enum", []))
            line = f"{name} ({choices or type_texts[field['type']]})"
            if "description" in field:
                line += f": {field['description']}"
            lines.append(line)
        return lines


def text_for_field(field: forms.Field, value: Any) -> str:
    """Returns the text that a person would have typed into the field to get this value."""
    return field.to_text(value) if hasattr(field, "to_text") else str(value)
