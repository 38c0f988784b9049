"""Finds the evaluations in a file or a folder that pytest skipped as a whole. It never sees their marks."""

import re
from pathlib import Path

USES_THE_PLUGIN = re.compile(rb"mark\.setpoint\b|\bsetpoint\.(record|score)\(")


def files_with_evaluations(skipped: Path) -> list[str]:
    files = sorted(skipped.rglob("*.py")) if skipped.is_dir() else [skipped]
    return [str(file) for file in files if file.is_file() and USES_THE_PLUGIN.search(file.read_bytes())]
