"""Reads the files that a request is about to send. Only the request holds their bytes: calls and spans refer to them.

A call can send only its own files, which are those in its inputs and its earlier turns. So a reference that a model or
a service makes up stays text.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar
from uuid import UUID

from django.db import Error, connection

from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.errors import Refusal
from orchestrator.files.models import StoredFile
from orchestrator.text.file_references import IN_TEXT, file_ids_in

MOST_FILES_IN_A_REQUEST = 100
MOST_BYTES_IN_A_REQUEST = 50 * 2**20
TOKENS_PER_PAGE = 2000  # a rough guess for an image, or for a page of a PDF

Result = TypeVar("Result")


async def find_files(workspace_id: UUID | None, file_ids: Collection[str]) -> dict[str, StoredFile]:
    """Returns the files by their ids. Raises Failure if the workspace lacks one."""

    def query() -> dict[str, StoredFile]:
        return {str(file.id): file for file in StoredFile.objects.filter(workspace=workspace_id, id__in=file_ids)}

    found = await _in_a_thread(query)
    for file_id in file_ids:
        if file_id not in found:
            raise Failure(ErrorKind.BAD_REQUEST, f"This workspace has no file {file_id}.")
    return found


async def read_files(files: Sequence[StoredFile]) -> dict[str, bytes]:
    """Returns the bytes by id. `files` has a file once for each place where the request will hold it."""
    size = sum(file.size for file in files)
    if len(files) > MOST_FILES_IN_A_REQUEST or size > MOST_BYTES_IN_A_REQUEST:
        raise Failure(
            ErrorKind.BAD_REQUEST,
            f"One request may hold {MOST_FILES_IN_A_REQUEST} files and {MOST_BYTES_IN_A_REQUEST // 2**20} MiB of them. "
            f"This one would hold {len(files):,}, with {size / 2**20:,.1f} MiB.",
        )
    return await _in_a_thread(lambda: {str(file.id): file.read() for file in set(files)})


def ids_in_texts(texts: Iterable[str], own_ids: Collection[str]) -> list[str]:
    """Returns the id of each reference that is written into the texts, if it is one of `own_ids`."""
    if not own_ids:
        return []
    return [file_id for text in texts for file_id in IN_TEXT.findall(text) if file_id in own_ids]


def split_at_files(text: str, files: dict[str, StoredFile]) -> list[str | StoredFile]:
    """Returns the text's parts, with each of these files in the place of its reference."""
    parts: list[str | StoredFile] = []
    start = 0
    for match in IN_TEXT.finditer(text):
        if match[1] in files:
            parts += [text[start : match.start()], files[match[1]]]
            start = match.end()
    parts.append(text[start:])
    # Providers refuse a part that is only white space.
    return [part for part in parts if isinstance(part, StoredFile) or part.strip()]


def note_unsent_files(call: Call, inputs: object, sent_ids: Collection[str]) -> None:
    """Tells the run's page if an agent is asked without one of the files in its inputs."""
    if any(file_id not in sent_ids for file_id in file_ids_in(inputs)):
        call.notices.add("A file was not sent, because the agent's template does not name the input that has it.")


async def _in_a_thread(function: Callable[[], Result]) -> Result:
    def call_and_close() -> Result:
        try:
            return function()
        finally:
            connection.close()  # Django would not close that of a pool's thread by itself

    # These failures are outages, since they say nothing about the agent, and a retry should ask again.
    try:
        return await asyncio.to_thread(call_and_close)
    except Refusal as refusal:
        raise Failure(ErrorKind.OUTAGE, refusal.message) from None
    except Error:
        raise Failure(ErrorKind.OUTAGE, "The database could not be asked for the files.") from None
