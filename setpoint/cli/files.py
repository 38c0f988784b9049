"""The `sp files` commands, and the ways in which other commands send images and PDFs."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import typer

from orchestrator.errors import Refusal, TooLarge
from orchestrator.files.accepted import SUFFIXES, refuse_too_large
from orchestrator.text.file_references import KEY, is_id, objects_with_the_key, replace_references, target_of
from orchestrator.text.jsontext import JSONObject
from setpoint.cli.client import Client, connect
from setpoint.cli.terminal import AsJson, group, show
from setpoint_sdk.named_files import in_folder, send_with_files, sync_with_cases_file, upload_paths

app = group("Images and PDFs, for inputs to refer to.")

MOST_BYTES_IN_ONE_UPLOAD = 64 * 2**20

# Sends a file of cases, given its name, its content, and the ids of the files that were uploaded for it, by path.
SendCases = Callable[[str, bytes, dict[str, str]], Any]


@app.command()
def upload(file: Path, as_json: AsJson = False) -> None:
    """Store an image or a PDF, and print its id."""
    refuse_too_large(str(file), file.stat().st_size)
    stored = connect().call("POST", "/files", files={"file": (file.name, file.read_bytes())})
    show(stored, as_json, stored["id"])


@app.command()
def download(
    file_id: Annotated[UUID, typer.Argument(metavar="ID")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default, stdout.")] = None,
) -> None:
    """Write a stored file."""
    connect().download(f"/files/{file_id}/content", output)


def sync_with_files(client: Client, suite: JSONObject, folder: Path) -> JSONObject:
    """Syncs a suite, after uploading the files that its cases name. They must be in the suite's folder."""
    cases = suite.get("cases")
    if isinstance(cases, dict) and isinstance(cases.get("file"), str):
        return sync_with_cases_file(client, suite, in_folder(folder, (folder / cases["file"]).parent))
    if isinstance(cases, list):
        suite = suite | {"cases": _with_uploaded_files(client, cases, folder)}
    return dict(client.post("/evaluations/suites", suite))


def _with_uploaded_files(client: Client, cases: list[Any], folder: Path) -> list[Any]:
    inputs = [_inputs_of(case) for case in cases]
    targets = map(target_of, objects_with_the_key(inputs))
    ids = upload_paths(client, dict.fromkeys(path for path in targets if path and not is_id(path)), in_folder(folder))
    if not ids:
        return cases
    with_ids = replace_references(inputs, lambda path: {KEY: ids.get(path, path)})
    return [case | parts if parts else case for case, parts in zip(cases, with_ids, strict=True)]


def _inputs_of(case: object) -> JSONObject:
    """The parts of a case that can have files."""
    return {key: case[key] for key in ("input", "turns") if key in case} if isinstance(case, dict) else {}


def import_with_files(client: Client, file: Path, send: SendCases) -> Any:
    """Sends a file of cases, with the files that those name. A ZIP that the server would not take is opened here."""
    from evals.datasets.files.archives import open_archive, open_uploaded_archive

    if file.stat().st_size <= MOST_BYTES_IN_ONE_UPLOAD:
        content = file.read_bytes()
        try:
            open_uploaded_archive(file.name, content)
        except TooLarge:
            pass
        else:
            return send_with_files(client, lambda ids: send(file.name, content, ids), in_folder(file.parent))
    with file.open("rb") as opened:
        archive = open_archive(opened)
        if archive is None:
            raise Refusal(f"A file of cases may have up to {MOST_BYTES_IN_ONE_UPLOAD // 2**20} MiB.")
        name = Path(archive.path_of_cases).name
        content = archive.read_cases()
        # With these at hand, the server can tell which columns hold paths.
        ids = upload_paths(client, [path for path in archive.paths() if path.lower().endswith(SUFFIXES)], archive.read)
        return send_with_files(client, lambda more_ids: send(name, content, ids | more_ids), archive.read)
