"""`{{ name }}` substitution. A value is inserted once and never read as a template itself."""

import re
from typing import Any

from agents.invocation.failures import Failure
from orchestrator import jsontext
from orchestrator.jobs.calls import ErrorKind

# No quotes or colons, so that JSON written in a prompt is left alone.
PLACEHOLDER = re.compile(r"""\{\{([^{}"':\n]{1,200})\}\}""")


def fill_text(template: str, inputs: dict[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda match: jsontext.as_text(_value(match[1], inputs)), template)


def fill_json(template: Any, inputs: dict[str, Any]) -> Any:
    """A string that is one placeholder and nothing else becomes the value itself, of whatever type."""
    if isinstance(template, dict):
        return {key: fill_json(value, inputs) for key, value in template.items()}
    if isinstance(template, list):
        return [fill_json(value, inputs) for value in template]
    if not isinstance(template, str):
        return template
    whole = PLACEHOLDER.fullmatch(template)
    return _value(whole[1], inputs) if whole else fill_text(template, inputs)


def input_names(template: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in PLACEHOLDER.findall(template)))


def _value(name: str, inputs: dict[str, Any]) -> Any:
    name = name.strip()
    for scope in (inputs, {"inputs": inputs}):
        try:
            return jsontext.follow(scope, name)
        except LookupError:
            continue
    raise Failure(ErrorKind.BAD_REQUEST, f'The template names the input "{name}", which is missing.')
