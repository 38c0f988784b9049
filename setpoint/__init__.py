"""Setpoint's settings, URLs and `sp` command."""

import os
import sys
from pathlib import Path


def _search_pythonpath_last() -> None:
    """A user's project often sets PYTHONPATH, and may have a package named `evals` or `agents` of its own."""
    entries = os.environ.get("PYTHONPATH")
    if entries:
        folders = {Path(entry).resolve() for entry in entries.split(os.pathsep)}
        folders.discard(Path(__file__).resolve().parents[1])
        sys.path.sort(key=lambda folder: Path(folder).resolve() in folders)


_search_pythonpath_last()
