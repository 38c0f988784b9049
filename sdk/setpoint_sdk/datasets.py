"""A dataset on the server, as Python code sees it. Changes go to its draft, and runs use its published versions."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setpoint_sdk.cases import for_the_server
from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import NotFound, SetpointError
from setpoint_sdk.frames import dataframe
from setpoint_sdk.json_values import to_json
from setpoint_sdk.notebook import as_html
from setpoint_sdk.printing import warn
from setpoint_sdk.runs import Run
from setpoint_sdk.summaries import Line, Table, page_line
from setpoint_sdk.values import JSONObject

if TYPE_CHECKING:
    import pandas

CASES_SHOWN = 5
_CASE_KEYS = ["name", "input", "expectedOutput", "tags", "metadata", "evaluators", "turns", "toolResponses"]
_OPTIONAL_KEYS = ["simulate"]  # a case has these only if they are set


class Dataset:
    """A dataset as it was when it was last read or changed. `data` is the API's own object, with every field."""

    def __init__(self, connection: Connection, data: JSONObject) -> None:
        self.connection = connection
        self.data = data
        self._path = f"/evaluations/datasets/{data['id']}"

    @property
    def id(self) -> str:
        return str(self.data["id"])

    @property
    def name(self) -> str:
        return str(self.data["name"])

    @property
    def url(self) -> str:
        return self.connection.url + str(self.data["url"])

    @property
    def version(self) -> int | None:
        """The newest published version."""
        version: int | None = self.data["latestVersion"]
        return version

    def cases(self, version: int | None = None) -> list[JSONObject]:
        """The cases of the draft, or of a published version, in the form that `add` and `Eval` take."""
        source = self._path if version is None else f"{self._path}/versions/{version}"
        cases = []
        for item in self.connection.all(f"{source}/items"):
            keys = _CASE_KEYS + [key for key in _OPTIONAL_KEYS if item.get(key)]
            cases.append({key: item[key] for key in keys})
        return cases

    def to_dataframe(self, version: int | None = None) -> "pandas.DataFrame":
        cases = self.cases(version)
        in_use = [key for key in _OPTIONAL_KEYS if any(key in case for case in cases)]
        return dataframe(cases, _CASE_KEYS + in_use)

    def add(self, cases: Iterable[Mapping[str, Any]]) -> int:
        """Adds all of the cases to the draft, or none. Returns how many. A `Path` in an input becomes a file."""
        items = for_the_server(list(cases), self.connection)
        if not items:
            return 0
        created = self.connection.post(f"{self._path}/items", {"items": items})["created"]
        self._refresh()
        return int(created)

    def add_session(self, session_id: str, *, mask: bool = False, tags: Iterable[str] = ()) -> str:
        """Adds a conversation to the draft as one case, and returns its name. `mask` replaces personal data."""
        reply = self.connection.post(f"{self._path}/captures", {"sessionId": session_id, "mask": mask, "tags": [*tags]})
        for warning in reply["warnings"]:
            warn(warning)
        self._refresh()
        return str(reply["items"][0]["name"])

    def import_file(self, file: str | os.PathLike[str], **mapping: Any) -> int:
        """Adds all of a file's cases to the draft, or none. The keywords are those of an import's mapping."""
        path = Path(file)
        return self._import(path.name, path.read_bytes(), mapping)

    def import_dataframe(self, frame: "pandas.DataFrame", **mapping: Any) -> int:
        """Adds a case for each row, as `import_file` does, or as `add` does if the columns are a case's own keys."""
        if frame.columns.has_duplicates:
            raise SetpointError("Two columns of the DataFrame have the same name. Rename one.")
        rows = []
        for cells, is_empty in zip(frame.to_dict("records"), frame.isna().to_dict("records"), strict=True):
            rows.append({column: value for column, value in cells.items() if not is_empty[column]})
        if not mapping and {"input"} <= set(frame.columns) <= {*_CASE_KEYS, *_OPTIONAL_KEYS}:
            return self.add(rows)
        lines = [json.dumps(to_json(row)) for row in rows]
        return self._import("dataframe.jsonl", "\n".join(lines).encode(), mapping)

    def change_case(self, name: str, /, **fields: Any) -> None:
        """Replaces some fields of a case in the draft, such as `expectedOutput`."""
        (item,) = self._items_named([name])
        change = to_json(fields | {"revision": item["revision"]})
        self.connection.send("PATCH", f"{self._path}/items/{item['id']}", change)
        self._refresh()

    def remove(self, *names: str) -> None:
        """Removes all of these cases from the draft, or none."""
        ids = [item["id"] for item in self._items_named(names)]
        if ids:
            self.connection.post(f"{self._path}/items/delete", {"ids": ids})
            self._refresh()

    def update(self, **fields: Any) -> None:
        """Changes the dataset's own fields, such as `name` or `evaluators`."""
        self.data = self.connection.send("PATCH", self._path, to_json(fields))

    def publish(self, changelog: str = "") -> int:
        """Publishes the draft, if it has changed. Returns the newest version."""
        published = self.connection.post(f"{self._path}/versions", {"changelog": changelog})
        for warning in published["warnings"]:
            warn(warning)
        self._refresh()
        return int(published["version"])

    def start_run(self, **options: Any) -> Run:
        """Has robots run the dataset's agent on the newest published version. The keywords are run options."""
        return Run(self.connection, self.connection.post(f"{self._path}/runs", to_json(options)))

    def _import(self, file_name: str, content: bytes, mapping: JSONObject) -> int:
        form = {"mapping": json.dumps(mapping)}
        report = self.connection.call("POST", f"{self._path}/import", files={"file": (file_name, content)}, data=form)
        for note in report["notes"]:
            warn(note)
        self._refresh()
        return int(report["created"])

    def _items_named(self, names: Iterable[str]) -> list[JSONObject]:
        names = list(names)
        search = names[0] if len(names) == 1 else None
        items = {item["name"]: item for item in self.connection.all(f"{self._path}/items", search=search)}
        for name in names:
            if name not in items:
                raise NotFound(f"{self.name} has no case named {name}.")
        return [items[name] for name in names]

    def _refresh(self) -> None:
        self.data = self.connection.get(self._path)

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r}: {self._size}>"

    def _repr_html_(self) -> str:
        first = self.connection.get(f"{self._path}/items", limit=CASES_SHOWN)["items"]
        rows = [[item["name"], _as_text(item["input"]), _as_text(item["expectedOutput"])] for item in first]
        table = Table(["Case", "Input", "Expected output"], rows)
        return as_html([Line(f"{self.name}: {self._size}"), table, page_line(self.connection, self.data["url"])])

    @property
    def _size(self) -> str:
        cases = "1 case" if self.data["itemCount"] == 1 else f"{self.data['itemCount']:,} cases"
        if self.version is None:
            return f"{cases}, not published"
        return f"{cases}, v{self.version}{', edited' if self.data['draftChanged'] else ''}"


def _as_text(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
