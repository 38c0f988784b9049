"""Draws a PDF's pages as images, so that a page can show them without handing the PDF to the browser."""

import subprocess
import sys
import threading
from pathlib import Path

from orchestrator.errors import Conflict, NotFound
from orchestrator.files.models import StoredFile
from orchestrator.web.waiting import waiting

SECONDS_FOR_A_PAGE = 15
_PROGRAM = Path(__file__).with_name("drawing.py")
_processes = threading.BoundedSemaphore(2)


def draw_page(file: StoredFile, number: int) -> bytes:
    """Returns a PNG. A process of its own draws it, since a page can take any amount of time to draw."""
    if not 1 <= number <= (file.pages or 0):
        raise NotFound("No such page.")
    command = [sys.executable, "-P", str(_PROGRAM), str(number)]  # -P keeps its folder off the import path
    with waiting(), _processes:
        try:
            ended = subprocess.run(
                command, input=file.read(), capture_output=True, timeout=SECONDS_FOR_A_PAGE, check=True
            )
        except subprocess.SubprocessError:
            raise Conflict("This page cannot be drawn. Download the file.") from None
    return ended.stdout
