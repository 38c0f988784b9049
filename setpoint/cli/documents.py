"""Reads the YAML and JSON files that `sp` commands are given: suites, agents' configs and files to import."""

from pathlib import Path

from orchestrator.errors import Refusal, TooLarge
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client


def read_document(path: Path, most_cases: int | None = None) -> JSONObject:
    """Reads a YAML or JSON file as a dataset import does, so that `no`, `0042` and dates stay text.

    Raises TooManyCases for YAML that lists more than `most_cases`.
    """
    from evals.datasets.files.reading import load_document
    from evals.datasets.files.tables import TooManyCases

    try:
        document = load_document(path.name, path.read_bytes(), most_cases)
    except TooManyCases:
        raise
    except Refusal as refusal:
        reason = refusal.details[0]["message"] if refusal.details else refusal.message
        raise Refusal(f"{path}: {reason}") from None
    if not isinstance(document, dict):
        raise Refusal(f"{path} must hold keys with their values, such as `name: triage`.")
    return document


def referenced_files(path: Path, client: Client) -> dict[str, bytes]:
    """Returns, by path, the content of the files that a promptfoo config refers to in its own folder or below it."""
    if path.suffix.lower() not in (".yaml", ".yml", ".json", ".jsonl"):
        return {}
    data = path.read_bytes()
    if not any(word in data for word in (b"file://", b"tests", b"vars")):
        return {}

    from evals.datasets.files.attachments import MOST_FILES, Folder
    from evals.datasets.files.mapping import Mapping
    from evals.datasets.files.presets import preset_for
    from evals.datasets.files.reading import read_table

    folder = Folder(path.parent)
    most_cases = client.most_cases()
    try:
        table = read_table(path.name, data, Mapping(), most_cases, ())
        # The preset is the reader for the tool that wrote the file. Preparing the table opens the files that it refers
        # to, and `folder` records them.
        preset_for(table, None).prepare(table, folder)
    except TooLarge:
        raise  # the server would only take as long again to say the same
    except Refusal:
        pass  # the server says what is wrong
    if len(folder.opened) > MOST_FILES:
        raise Refusal(f"{path} refers to {len(folder.opened):,} files. An import takes up to {MOST_FILES}.")
    return folder.opened
