"""Prepares the cases of an evaluation for the server: from a list, from a file, or from a dataset that it has."""

import os
from base64 import b64encode
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from setpoint_sdk.case_files import FILE_KEY, FileUploads
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError
from setpoint_sdk.json_values import to_json
from setpoint_sdk.named_files import in_folder, sync_with_cases_file
from setpoint_sdk.values import Case, JSONObject

# A list of cases; a file's path; or {"file": path, "mapping": …}, as in a suite file.
Cases = Iterable[Case] | str | os.PathLike[str] | Mapping[str, Any]


def is_a_file(cases: Cases) -> bool:
    return isinstance(cases, str | os.PathLike | Mapping)


def for_the_server(cases: Any, connection: Connection) -> JSONObject | list[JSONObject]:
    """The value of a suite's key `cases`."""
    if isinstance(cases, str | os.PathLike):
        return _with_its_content({"file": cases})
    if isinstance(cases, Mapping):
        return _with_its_content(cases)
    files = FileUploads(connection)
    return [_as_json(case, index, files) for index, case in enumerate(cases)]


def sync(connection: Connection, suite: JSONObject, cases: Any) -> JSONObject:
    """Syncs the suite. A file of `cases` may name images and PDFs in its own folder, which are uploaded."""
    if not is_a_file(cases):
        return dict(connection.post("/evaluations/suites", suite))
    path = Path(cases["file"] if isinstance(cases, Mapping) else cases)
    return sync_with_cases_file(connection, suite, in_folder(path.parent))


def _with_its_content(source: Mapping[str, Any]) -> JSONObject:
    if "file" not in source:
        raise SetpointError('Give the cases as a list, as the path of a file, or as {"file": …, "mapping": …}.')
    if "content" in source:
        return dict(to_json(source))
    path = Path(source["file"])
    try:
        content = path.read_bytes()
    except OSError as error:
        advice = "A dataset on the server is given as `dataset=`."
        raise SetpointError(f"The file of cases {path} cannot be read: {error.strerror}. {advice}") from None
    return dict(to_json(source), file=path.name, content=b64encode(content).decode())


def _as_json(case: object, index: int, files: FileUploads) -> JSONObject:
    if not isinstance(case, Mapping):
        raise SetpointError(f'cases.{index}: A case is a dictionary, such as {{"input": …, "expectedOutput": …}}.')
    try:
        inputs = {key: files.with_references(case[key]) for key in ("input", "turns") if key in case}
        converted: JSONObject = to_json({**case, **inputs})
    except (TypeError, ValueError, RecursionError) as error:
        raise SetpointError(f"cases.{index}: {error}.") from None
    if "input" in converted:
        converted["input"] = _as_object(converted["input"])
    if isinstance(converted.get("turns"), list):
        converted["turns"] = [_as_object(turn) for turn in converted["turns"]]
    return converted


def _as_object(inputs: object) -> object:
    """The server keeps inputs as objects, so any other value is stored under the key `input`."""
    return inputs if isinstance(inputs, dict) and FILE_KEY not in inputs else {"input": inputs}


def published_cases(connection: Connection, dataset_id: str, version: int) -> list[JSONObject]:
    items = connection.all(f"/evaluations/datasets/{dataset_id}/versions/{version}/items")
    return list(to_json(items))  # the connection of `sp` reads fractions as Decimals, and tasks get floats


def read_dataset(connection: Connection, name: str, version: int | None) -> tuple[list[JSONObject], JSONObject]:
    """Returns the cases of a published version, by default the newest, and the keys that say how they are scored."""
    dataset = connection.dataset(name)
    versions = connection.all(f"/evaluations/datasets/{dataset['id']}/versions")
    if not versions:
        raise SetpointError(f"The dataset {name} has no published version. Publish it first.")
    by_number = {found["version"]: found for found in versions}
    chosen = by_number.get(version or max(by_number))
    if chosen is None:
        raise SetpointError(f"The newest version of the dataset {name} is {max(by_number)}.")
    scoring = {key: chosen[key] for key in ("scoringType", "scoringConfig", "evaluators")}
    return published_cases(connection, dataset["id"], chosen["version"]), scoring
