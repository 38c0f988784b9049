"""The settings of a request to a user's service, for an HTTP agent, a tool or a node.

Header values and `secrets` are stored apart from the other settings, sealed (that is, encrypted).

The URL and the body are templates: placeholders in them, such as {{ question }}, are filled in for each call.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Self, TypedDict

from pydantic import AfterValidator, Field, StringConstraints

from orchestrator.calls.secrets import (
    LONGEST_SECRET,
    MOST_SECRETS,
    TypedKeys,
    fill_header,
    is_a_secret,
    places_of,
    refuse_unknown_secrets,
    secrets_named_in,
)
from orchestrator.errors import Conflict, Invalid
from orchestrator.outbound.guard import outbound_url
from orchestrator.schemas import Identifier, Name, Number, Schema, as_invalid, check_setting
from orchestrator.storage.fields import seal, unseal
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import PLACEHOLDER, check_template, refuse_placeholders

HIDDEN = "********"  # is shown in place of a stored header value or secret. Saving it keeps that value.
LONGEST_URL = 2000
_SET_BY_SETPOINT = {"host", "content-length", "transfer-encoding", "connection", "traceparent"}


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
            raise ValueError("A header's name holds only letters, digits and hyphens")
        if name.lower() in _SET_BY_SETPOINT or name.lower().startswith("x-setpoint-"):
            raise ValueError(f"Setpoint sets the header {name} itself")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"The value of {name} may hold only visible ASCII characters and spaces")
    return headers


def _refuse_placeholders_in_headers(headers: dict[str, str]) -> None:
    for name, value in headers.items():
        # The value may be a secret, so the message does not quote it.
        if not all(is_a_secret(match["name"].strip()) for match in PLACEHOLDER.finditer(value)):
            raise ValueError(f"A placeholder would not be filled in the header {name}. Put it in the URL or the body")


def _check_url_template(url: str) -> str:
    if re.match(r"[^/]*//[^/?#]*[{}]", url):
        raise ValueError("A placeholder can stand in the path or the query, not in the host")
    outbound_url(PLACEHOLDER.sub("x", url))
    return url


class Timed(Schema):
    timeout_seconds: Annotated[Number, Field(gt=0, le=3600)] | None = None

    @property
    def seconds_allowed(self) -> float:
        return float(self.timeout_seconds or 120)


class HttpRequest(Timed):
    url: Annotated[
        str, StringConstraints(strip_whitespace=True, max_length=LONGEST_URL), AfterValidator(_check_url_template)
    ]
    method: Literal["POST", "GET", "PUT", "PATCH", "DELETE"] = "POST"
    headers: Annotated[dict[str, str], AfterValidator(_check_headers)] = {}
    secrets: dict[Identifier, Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_SECRET)]] = Field(
        {},
        max_length=MOST_SECRETS,
        description="Stored encrypted. The URL, body and headers name one as {{ secrets.NAME }}.",
    )
    body: JSONObject | list[Any] | None = None
    output_path: Name | None = None  # the dotted path to the answer in a JSON reply, such as choices.0.text
    stream_event: Name | None = Field(None, description="In a streamed reply, the events that hold the answer.")
    stream_pieces: Literal["all", "last"] | None = Field(
        None, description="Whether the answer is all of a stream's pieces joined (the default), or only the last."
    )

    @property
    def has_body(self) -> bool:
        return self.body is not None or self.method not in ("GET", "DELETE")

    def without_secrets(self, placeholders: list[str]) -> list[str]:
        """Returns the placeholders that a call must fill. In a request without secrets, an input may have that name."""
        return [name for name in placeholders if not (self.secrets and is_a_secret(name))]

    def with_keys_as_secrets(self) -> Self:
        """Returns the request as it is saved: a key that was typed into its URL's query or its body is a secret."""
        keys = TypedKeys([self.url, self.body, self.headers])
        changed = {"url": keys.take_from_url(self.url)}
        if self.body:
            changed["body"] = keys.take_from_body(self.body)
        return self.model_copy(update={**changed, "secrets": self.secrets | keys.secrets}) if keys.secrets else self

    def check_placeholders(self, *path: str | int) -> None:
        """Raises ValueError for a placeholder that would not be filled. `path` leads to this request in its config."""
        check_setting(check_template, self.url, *path, "url")
        check_setting(check_template, self.body, *path, "body")
        check_setting(_refuse_placeholders_in_headers, self.headers, *path, "headers")
        check_setting(refuse_placeholders, self.output_path, *path, "outputPath")
        for key, template in {"url": self.url, "body": self.body, "headers": self.headers}.items():
            check_setting(partial(refuse_unknown_secrets, known=self.secrets), template, *path, key)
        check_setting(_check_with_keys_as_secrets, self, *path)

    def as_json(self) -> JSONObject:
        """Returns the request with its header values and secrets hidden, so that it may be stored and shown."""
        saved = self.with_keys_as_secrets()
        shown = Schema.as_json(saved)
        if saved.headers:
            shown["headers"] = dict.fromkeys(saved.headers, HIDDEN)
        if saved.secrets:
            shown["secrets"] = dict.fromkeys(saved.secrets, HIDDEN)
        return shown


def _check_with_keys_as_secrets(request: HttpRequest) -> None:
    saved = request.with_keys_as_secrets()
    if len(saved.secrets) > MOST_SECRETS:
        raise ValueError(f"A request can have up to {MOST_SECRETS} secrets")
    if len(saved.url) > LONGEST_URL:
        raise ValueError(f"With placeholders for its keys, the URL has more than {LONGEST_URL:,} characters")


class PlacedRequest(NamedTuple):
    """A request, and its dotted path in the JSON that is being saved. Errors about its headers name that path."""

    path: str
    request: HttpRequest


def content_type_in(headers: Mapping[str, str]) -> str | None:
    return next((value for name, value in headers.items() if name.lower() == "content-type"), None)


class SealedValues(TypedDict):
    """What is stored encrypted of one request."""

    url: str  # for which the values were entered
    headers: dict[str, str]
    secrets: NotRequired[dict[str, str]]
    places: NotRequired[dict[str, list[str]]]  # by a secret's name, where the body and the headers named it


def seal_headers(requests: Mapping[str, PlacedRequest], sealed_before: str) -> str:
    """Encrypts the requests' header values and secrets, by each request's name. HIDDEN keeps a stored value.

    `sealed_before` is what this function returned when the same config was last saved.
    """
    before: dict[str, SealedValues]
    try:
        before = unseal(sealed_before) or {}
    except Conflict:  # the encryption key was lost, so the values have to be entered again
        before = {}
    after: dict[str, SealedValues] = {}
    for name, placed in requests.items():
        request = placed.request.with_keys_as_secrets()
        if not request.headers and not request.secrets:
            continue
        if name in before:
            earlier = [before[name]]
        else:  # it may have been renamed from one of those that are gone
            earlier = [stored for old_name, stored in before.items() if old_name not in requests]
        for_this_url = [stored for stored in earlier if _is_for_the_url_of(request, stored)]
        kept = for_this_url[0] if len(for_this_url) == 1 else SealedValues(url=request.url, headers={})
        after[name] = _values_to_seal(PlacedRequest(placed.path, request), kept)
    if before and after == before:
        return sealed_before  # encrypting again would give another text, and the config would seem changed
    return seal(after)


def _is_for_the_url_of(request: HttpRequest, stored: SealedValues) -> bool:
    """A stored value is kept only for the very URL that it was entered for, with the same secrets in it.

    The same host is not enough, because its other paths may belong to other people.
    """
    # An earlier release may have stored the URL with a key in it.
    keys = TypedKeys(stored["url"])
    url = keys.take_from_url(stored["url"])
    stored_secrets = stored.get("secrets", {}) | keys.secrets
    if url != request.url:
        return False
    return all(request.secrets.get(name) in (HIDDEN, stored_secrets.get(name)) for name in secrets_named_in(url))


def _values_to_seal(placed: PlacedRequest, kept: SealedValues) -> SealedValues:
    request = placed.request
    headers = _with_stored_values(request.headers, kept["headers"], f"{placed.path}.headers")
    secrets = _with_stored_values(request.secrets, kept.get("secrets", {}), f"{placed.path}.secrets")
    try:
        refuse_unknown_secrets(headers, secrets)
        _check_headers({name: fill_header(value, secrets) for name, value in headers.items()})
    except ValueError as error:
        raise as_invalid(error, placed.path, "headers") from None
    values = SealedValues(url=request.url, headers=headers)
    if not secrets:
        return values
    places = {name: sorted(places_of(name, {"body": request.body, "headers": headers})) for name in secrets}
    for name, typed in request.secrets.items():
        # Otherwise anyone who may edit could put a secret into the agent's question, and ask the agent to spell it.
        if typed == HIDDEN and not set(places[name]) <= set(kept["places"][name]):
            message = f"Enter the value of {name} again: it is now used in another place."
            raise Invalid.at(f"{placed.path}.secrets", message)
    return values | {"secrets": secrets, "places": places}


def _with_stored_values(typed: Mapping[str, str], stored: Mapping[str, str], field: str) -> dict[str, str]:
    values = {}
    for name, value in typed.items():
        if value != HIDDEN:
            values[name] = value
        elif name in stored:
            values[name] = stored[name]
        else:
            raise Invalid.at(field, f"Enter the value of {name} again: none is stored for this URL.")
    return values


def unseal_values(sealed: str, name: str) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the headers of the request with this name, with their secrets filled in, and all its secrets."""
    stored: dict[str, SealedValues] = unseal(sealed) or {}
    if name not in stored:
        return {}, {}
    secrets = stored[name].get("secrets", {})
    return {header: fill_header(value, secrets) for header, value in stored[name]["headers"].items()}, secrets
