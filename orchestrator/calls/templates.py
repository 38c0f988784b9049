"""Fills in the templates of prompts, requests and nodes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.secrets import SECRETS, placeholder_for
from orchestrator.text import jsontext, placeholders
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import FilledTooLong, InsertedSize


@dataclass(slots=True)
class Scope:
    """The values that a template's placeholders can name.

    Names in `reserved` are Setpoint's own, and come first. An input with such a name is still there as `inputs.NAME`.
    """

    inputs: JSONObject
    reserved: JSONObject = field(default_factory=dict)

    def with_secrets(self, secrets: Mapping[str, str]) -> "Scope":
        """Returns a scope that also has these secrets, for filling in what is sent."""
        return Scope(self.inputs, {**self.reserved, SECRETS: dict(secrets)}) if secrets else self

    def with_secrets_unfilled(self, names: Iterable[str]) -> "Scope":
        """Returns a scope in which these secrets stay placeholders, for filling in what is stored."""
        return self.with_secrets({name: placeholder_for(name) for name in names})

    def value(self, name: str) -> Any:
        is_reserved = name.partition(".")[0] in self.reserved
        try:
            return jsontext.follow(self.reserved, name) if is_reserved else placeholders.find_input(self.inputs, name)
        except LookupError:
            named = f'"{name}"' if is_reserved else f'the input "{name}"'
            raise Failure(ErrorKind.BAD_REQUEST, f"The template names {named}, which is missing.") from None

    def text(self, template: str, to_text: Callable[[Any], str] = jsontext.as_text) -> str:
        return self._text(template, to_text, InsertedSize())

    def url(self, template: str) -> str:
        url = self.text(template, lambda value: quote(jsontext.as_text(value), safe="", errors="replace"))
        # A value that is empty, "." or ".." would take the request, and its credentials, to another path.
        for segment in ("", ".", ".."):
            if _path_segments(url).count(segment) > _path_segments(template).count(segment):
                raise Failure(ErrorKind.BAD_REQUEST, "A value in the URL's path is empty, or only dots.")
        return url

    def json(self, template: Any) -> Any:
        """Fills in a JSON template.

        A string that is just one placeholder becomes the value itself, of whatever type.
        """
        return self._json(template, InsertedSize())

    def _json(self, template: Any, inserted: InsertedSize) -> Any:
        if isinstance(template, dict):
            return {key: self._json(value, inserted) for key, value in template.items()}
        if isinstance(template, list):
            return [self._json(value, inserted) for value in template]
        if not isinstance(template, str):
            return template
        name = placeholders.only_name(template)
        if name is None:
            return self._text(template, jsontext.as_text, inserted)
        return _counted(self.value(name), inserted)

    def _text(self, template: str, to_text: Callable[[Any], str], inserted: InsertedSize) -> str:
        return placeholders.fill(template, lambda name: _counted(to_text(self.value(name)), inserted))


def _counted(value: Any, inserted: InsertedSize) -> Any:
    try:
        return inserted.counted(value)
    except FilledTooLong as error:
        raise Failure(ErrorKind.BAD_REQUEST, str(error)) from None


def _path_segments(url: str) -> list[str]:
    return url.partition("?")[0].split("/")
