"""The types and sizes of file that are taken. `sp` imports this too, so it needs no Django."""

from orchestrator.errors import TooLarge

MOST_FILE_BYTES = 20 * 2**20
PDF = "application/pdf"
# The media types that are taken, each with its usual extension first.
EXTENSIONS = {
    "image/png": (".png",),
    "image/jpeg": (".jpg", ".jpeg"),
    "image/webp": (".webp",),
    "image/gif": (".gif",),
    PDF: (".pdf",),
}
SUFFIXES = tuple(suffix for suffixes in EXTENSIONS.values() for suffix in suffixes)


def refuse_too_large(name: str, size: int) -> None:
    if size > MOST_FILE_BYTES:
        message = f"{name} is too large. A file may have up to {MOST_FILE_BYTES // 2**20} MiB."
        raise TooLarge(message, code="file_too_large")
