from pathlib import Path
from typing import Any

from orchestrator.errors import Refusal


def read_document(path: Path) -> dict[str, Any]:
    """YAML or JSON, read as an import reads it: `no`, `0042` and dates stay text."""
    from evals.files.reading import load_document

    try:
        document = load_document(path.name, path.read_bytes())
    except Refusal as refusal:
        reason = refusal.details[0]["message"] if refusal.details else refusal.message
        raise Refusal(f"{path}: {reason}") from None
    if not isinstance(document, dict):
        raise Refusal(f"{path} must hold keys with their values, such as `name: triage`.")
    return document
