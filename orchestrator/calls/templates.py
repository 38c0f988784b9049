"""`{{ name }}` substitution. A value is inserted once and never read as a template itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from orchestrator import jsontext
from orchestrator.calls.failures import ErrorKind, Failure

# No quotes or colons, so that JSON written in a prompt is left alone.
PLACEHOLDER = re.compile(r"""\{\{([^{}"':\n]{1,200})\}\}""")


@dataclass(slots=True)
class Scope:
    """What templates can name. An input that has a reserved name is still there as `inputs.NAME`."""

    inputs: dict[str, Any]
    reserved: dict[str, Any] = field(default_factory=dict)

    def value(self, name: str) -> Any:
        name = name.strip()
        is_reserved = name.partition(".")[0] in self.reserved
        for values in [self.reserved] if is_reserved else [self.inputs, {"inputs": self.inputs}]:
            try:
                return jsontext.follow(values, name)
            except LookupError:
                continue
        named = f'"{name}"' if is_reserved else f'the input "{name}"'
        raise Failure(ErrorKind.BAD_REQUEST, f"The template names {named}, which is missing.")

    def text(self, template: str, spell: Callable[[Any], str] = jsontext.as_text) -> str:
        return PLACEHOLDER.sub(lambda match: spell(self.value(match[1])), template)

    def url(self, template: str) -> str:
        url = self.text(template, lambda value: quote(jsontext.as_text(value), safe="", errors="replace"))
        # Such a step would take the request, and its credentials, to another path.
        if any(_steps(url).count(step) > _steps(template).count(step) for step in ("", ".", "..")):
            raise Failure(ErrorKind.BAD_REQUEST, "A value in the URL's path is empty, or only dots.")
        return url

    def json(self, template: Any) -> Any:
        """A string that is one placeholder and nothing else becomes the value itself, of whatever type."""
        if isinstance(template, dict):
            return {key: self.json(value) for key, value in template.items()}
        if isinstance(template, list):
            return [self.json(value) for value in template]
        if not isinstance(template, str):
            return template
        whole = PLACEHOLDER.fullmatch(template)
        return self.value(whole[1]) if whole else self.text(template)


def input_names(template: Any) -> list[str]:
    """Those in a text, or in the texts of a JSON template."""
    return list(
        dict.fromkeys(name.strip() for text in jsontext.strings_in(template) for name in PLACEHOLDER.findall(text))
    )


def _steps(url: str) -> list[str]:
    return url.partition("?")[0].split("/")
