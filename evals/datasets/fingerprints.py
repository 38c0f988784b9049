"""Recognises a case by what it asks, whatever its name and whichever dataset it is in."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from evals.datasets.models import QUESTION, DatasetVersion
from orchestrator.jobs.erased import is_erased
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import find_input, input_names

CASES_AT_ONCE = 100


class KnownCase(NamedTuple):
    id: int
    name: str
    fingerprint: int  # shared by cases that ask the same. It is short, so that it cannot give an erased case away.
    request: str  # a digest of all that the agent is given, which includes canned tool responses


def known_cases(version: DatasetVersion, prompt: str | None = None) -> Iterator[KnownCase]:
    """Yields the version's cases in their order, without the erased ones.

    With the agent's `prompt`, a case's request leaves out the inputs that the model is never sent, such as an id.
    """
    names = input_names(prompt) if prompt else None
    rows = version.cases.order_by("position").values_list("id", "name", *QUESTION)
    for case_id, name, inputs, turns, tool_responses, simulate in rows.iterator(CASES_AT_ONCE):
        if not is_erased(inputs):
            # A simulated user may be told any of the inputs, and pass them on.
            sent = [_named_inputs(turn, None if simulate else names) for turn in [*turns, inputs]]
            request = digest_of_text(jsontext.dumps(_plain([sent, tool_responses, *_goal_in(simulate)])))
            yield KnownCase(case_id, name, fingerprint_of(inputs, turns, simulate), request)


def _named_inputs(inputs: JSONObject, names: list[str] | None) -> JSONObject:
    """The inputs that these placeholders name. All of them if there is no prompt, or if it cannot be filled in."""
    if names is None:
        return inputs
    try:
        return {name: find_input(inputs, name) for name in names}
    except LookupError:
        return inputs


def fingerprint_of(inputs: JSONObject, turns: list[JSONObject], simulate: JSONObject | None = None) -> int:
    """A number of 32 bits. It is stored, and decides which cases are held out, so its recipe must never change."""
    return int(digest_of_text(jsontext.dumps(_plain([inputs, turns, *_goal_in(simulate)])))[:8], 16)


def _goal_in(simulate: JSONObject | None) -> list[str]:
    """A case asks the same whichever model plays its user, and for however many turns."""
    return [simulate["goal"]] if simulate else []


def question_digest(inputs: JSONObject, turns: list[JSONObject]) -> str:
    """Shared by cases with the same turns and input, and long enough that no others share it."""
    return digest_of_text(jsontext.dumps(_plain([inputs, turns])))


def digest_of_text(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def plain_text(text: str) -> str:
    """The text without differences of letter case and white space."""
    return " ".join(text.casefold().split())


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return plain_text(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(value[key]) for key in sorted(value)}
    return value
