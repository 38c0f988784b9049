"""One page of a list, as the API's reply. A large one is streamed, so that it is never in memory whole."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.http.response import HttpResponseBase
from rest_framework import serializers
from rest_framework.response import Response

from orchestrator.storage.chunks import loads_content, plan_chunks, read_chunk
from orchestrator.text import jsontext

Serializer = type[serializers.BaseSerializer[Any]]
ITEMS_PER_CHUNK = 100  # where their sizes are not known before they are read


def list_reply(rows: Any, wanted: range, shape: Serializer, rest: dict[str, object]) -> HttpResponseBase:
    """Replies with the wanted rows as `items`, followed by the fields in `rest`. `rows` is anything with slices."""
    count, chunks = _chunks(rows, wanted)
    if count > 1:
        return StreamingHttpResponse(_streamed(chunks, shape, rest), content_type="application/json")
    return Response({"items": shape(next(chunks, []), many=True).data, **rest})


def _chunks(rows: Any, wanted: range) -> tuple[int, Iterator[Sequence[object]]]:
    """Returns the number of chunks, and an iterator that reads them."""
    is_a_query = isinstance(rows[:0], QuerySet)
    if not is_a_query:
        starts = range(wanted.start, min(wanted.stop, len(rows)), ITEMS_PER_CHUNK)
        return len(starts), (rows[start : min(start + ITEMS_PER_CHUNK, wanted.stop)] for start in starts)
    page = rows[wanted.start : wanted.stop]
    if not loads_content(page):
        return 1, iter([page])
    planned = plan_chunks(page)
    return len(planned), (read_chunk(page, ids) for ids in planned)


def _streamed(chunks: Iterable[Sequence[object]], shape: Serializer, rest: dict[str, object]) -> Iterator[str]:
    yield '{"items": ['
    separator = ""
    for chunk in chunks:
        items = shape(chunk, many=True).data
        if items:
            yield separator + jsontext.dumps(items)[1:-1]
            separator = ", "
    yield f"], {jsontext.dumps(rest)[1:]}"
