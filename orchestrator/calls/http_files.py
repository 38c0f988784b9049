"""Puts a call's files into the body of an HTTP request.

It takes two steps. `describe` replaces each reference with an object whose `data` is a short stand-in. Templates are
filled in from that, and spans store the result. `with_contents` then replaces the stand-ins in what is sent.
"""

import re
from base64 import b64encode
from typing import Any

from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.files import read_files
from orchestrator.files.models import StoredFile
from orchestrator.text import jsontext
from orchestrator.text.file_references import ID, KEY, replace_references

_STAND_IN = re.compile(f"<the content of the file ({ID})>")


def stand_in_for(file: StoredFile) -> str:
    return f"<the content of the file {file.id}>"


def describe(value: Any, files: dict[str, StoredFile]) -> Any:
    def description(file_id: str) -> dict[str, object]:
        if file_id not in files:
            return {KEY: file_id}
        file = files[file_id]
        facts = {"name": file.name_on_disk, "mediaType": file.media_type, "size": file.size}
        return {KEY: file_id, **facts, "data": stand_in_for(file)}

    return replace_references(value, description) if files else value


def files_held_by(value: Any, files: dict[str, StoredFile]) -> list[StoredFile]:
    """Returns a file for each of the stand-ins in the value."""
    ids = [file_id for text in jsontext.strings_in(value) for file_id in _STAND_IN.findall(text)]
    return [files[file_id] for file_id in ids if file_id in files]


async def with_contents(body: Any, files: dict[str, StoredFile]) -> Any:
    """Returns the body with each file's bytes, in base64, in the place of its stand-in."""
    held = files_held_by(body, files)
    if not held:
        return body
    encoded = {file_id: b64encode(data).decode() for file_id, data in (await read_files(held)).items()}

    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(part) for key, part in value.items()}
        if isinstance(value, list):
            return [fill(part) for part in value]
        if isinstance(value, str):
            return _STAND_IN.sub(lambda match: encoded.get(match[1], match[0]), value)
        return value

    return fill(body)


def refuse_files_in_url(decoded_url: str, files: dict[str, StoredFile]) -> None:
    if files_held_by(decoded_url, files):
        raise Failure(ErrorKind.BAD_REQUEST, "A file cannot be sent in a URL. Send it in the body of a POST.")
