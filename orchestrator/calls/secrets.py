"""The secrets that a request's URL, body and headers name with placeholders, such as {{ secrets.key }}."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from orchestrator.text.placeholders import PLACEHOLDER, input_names
from orchestrator.text.redaction import QUERY_PARAMETER, is_key_in_a_body, is_key_in_a_query

SECRETS = "secrets"  # the name under which templates find them
MOST_SECRETS = 50  # of one request
LONGEST_SECRET = 10_000


def placeholder_for(name: str) -> str:
    return f"{{{{ {SECRETS}.{name} }}}}"


def is_a_secret(placeholder: str) -> bool:
    return placeholder.partition(".")[0] == SECRETS


def secrets_named_in(template: object) -> list[str]:
    return [placeholder.partition(".")[2] for placeholder in input_names(template) if is_a_secret(placeholder)]


def refuse_unknown_secrets(template: object, known: Collection[str]) -> None:
    """Raises ValueError if the template names a secret that the request does not have."""
    for name in secrets_named_in(template):
        if not name:
            raise ValueError(f"Name one secret, as in {placeholder_for('key')}")
        if name not in known:
            raise ValueError(f"There is no secret named {name}. Add it to this request's secrets")


def fill_header(value: str, secrets: Mapping[str, str]) -> str:
    """Fills in a header's secrets. A header is no template otherwise, so all other text stays as it is."""
    values = {f"{SECRETS}.{name}": secret for name, secret in secrets.items()}
    return PLACEHOLDER.sub(lambda match: values.get(match["name"].strip(), match[0]), value)


def places_of(secret: str, template: object, path: str = "") -> Iterator[str]:
    """Yields the path and the text of each string in a JSON template that names the secret."""
    if isinstance(template, dict):
        for key, value in template.items():
            yield from places_of(secret, value, f"{path}.{key!r}")
    elif isinstance(template, list):
        for index, value in enumerate(template):
            yield from places_of(secret, value, f"{path}.{index}")
    elif secret in secrets_named_in(template):
        yield f"{path} {template}"


class TypedKeys:
    """Turns the keys that were typed into a URL's query or a body into secrets, which it collects in `secrets`."""

    def __init__(self, templates: object) -> None:
        """`templates` are all those of the request. The names of the secrets in them are not given out again."""
        self.secrets: dict[str, str] = {}
        self._names_in_use = set(secrets_named_in(templates))

    def take_from_url(self, url: str) -> str:
        """Returns the URL with a placeholder for each key."""
        address, mark, query = url.partition("?")
        return address + QUERY_PARAMETER.sub(self._take_from_parameter, mark + query)

    def take_from_body(self, body: Any, field_name: str = "") -> Any:
        """Returns the body with a placeholder for each key."""
        if isinstance(body, dict):
            return {name: self.take_from_body(value, name) for name, value in body.items()}
        if isinstance(body, list):
            return [self.take_from_body(value) for value in body]
        is_fixed_text = isinstance(body, str) and "{" not in body and len(body) <= LONGEST_SECRET
        if is_fixed_text and is_key_in_a_body(field_name, body):
            return self._add(field_name, body)
        return body

    def _take_from_parameter(self, parameter: re.Match[str]) -> str:
        value = parameter["value"]
        if "{" in value or not is_key_in_a_query(parameter["name"], value):
            return parameter[0]
        return parameter["start"] + self._add(parameter["name"], unquote(value))

    def _add(self, wanted_name: str, value: str) -> str:
        stem = re.sub("[^A-Za-z0-9_-]", "_", wanted_name)[:50]
        name = stem
        number = 1
        while name in self._names_in_use:
            number += 1
            name = f"{stem}_{number}"
        self._names_in_use.add(name)
        if len(self._names_in_use) > MOST_SECRETS:
            raise ValueError(f"A request can have up to {MOST_SECRETS} secrets")
        self.secrets[name] = value
        return placeholder_for(name)
