"""Setpoint's settings, URLs and `sp` command."""

import os
import sys
from pathlib import Path


def _search_the_users_project_last() -> None:
    """It may have a package named `evals` or `agents` of its own, in the current folder or on PYTHONPATH."""
    entries = [".", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    folders = {Path(entry).resolve() for entry in entries}
    folders.discard(Path(__file__).resolve().parents[1])
    sys.path.sort(key=lambda folder: Path(folder).resolve() in folders)


_search_the_users_project_last()
