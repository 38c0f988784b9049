from collections.abc import Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

CHUNK_CHARACTERS = 2**17


def download(pieces: Iterator[str], name: str, extension: str, content_type: str) -> StreamingHttpResponse:
    """Streams the pieces of text as a file to save, whose name is made from `name`."""
    return download_bytes(map(str.encode, _in_chunks(pieces)), name, extension, content_type)


def download_bytes(chunks: Iterator[bytes], name: str, extension: str, content_type: str) -> StreamingHttpResponse:
    stem = slugify(name, allow_unicode=True) or "export"
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=f"{stem}.{extension}")}
    return StreamingHttpResponse(chunks, content_type=content_type, headers=headers)


def _in_chunks(pieces: Iterator[str]) -> Iterator[str]:
    chunk = []
    characters = 0
    for piece in pieces:
        chunk.append(piece)
        characters += len(piece)
        if characters >= CHUNK_CHARACTERS:
            yield "".join(chunk)
            chunk = []
            characters = 0
    yield "".join(chunk)
