"""Draws a PDF's pages as images, so that a page need not hand the PDF to the browser, and reads a PDF's text.

A process of its own does either, since a page can take any amount of time.
"""

import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from orchestrator.errors import Conflict, NotFound
from orchestrator.files.models import StoredFile
from orchestrator.web.waiting import waiting

SECONDS_FOR_A_PROGRAM = 15
_processes = threading.BoundedSemaphore(2)


def draw_page(file: StoredFile, number: int) -> bytes:
    """Returns a PNG."""
    if not 1 <= number <= (file.pages or 0):
        raise NotFound("No such page.")
    picture = _output_of("drawing.py", [str(number)], file.read)
    if picture is None:
        raise Conflict("This page cannot be drawn. Download the file.")
    return picture


def text_of_pdf(data: bytes) -> str | None:
    """Returns None if the PDF is damaged, needs a password or takes too long."""
    text = _output_of("pdf_text.py", [], lambda: data)
    return None if text is None else text.decode()


def _output_of(program: str, arguments: list[str], read_pdf: Callable[[], bytes]) -> bytes | None:
    """The PDF is read only when its turn has come, so that waiting requests hold none in memory."""
    path = Path(__file__).with_name(program)
    command = [sys.executable, "-P", str(path), *arguments]  # -P keeps its folder off the import path
    try:
        with waiting(), _processes:
            pdf = read_pdf()
            ended = subprocess.run(command, input=pdf, capture_output=True, timeout=SECONDS_FOR_A_PROGRAM, check=True)
    except subprocess.SubprocessError:
        return None
    return ended.stdout
