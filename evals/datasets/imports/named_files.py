"""Turns the paths by which imported cases name images and PDFs into references.

The server never opens its own disk. A path leads to a member of the imported ZIP, or to a file that the client has
uploaded beforehand and lists in the mapping's `uploaded`.
"""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any
from uuid import UUID

from evals.datasets.cases import NewCase
from evals.datasets.files.archives import Archive
from evals.datasets.files.mapping import Mapping
from orchestrator.errors import Invalid, Refusal
from orchestrator.files.accepted import SUFFIXES
from orchestrator.files.actions import store_file
from orchestrator.files.formats import format_of
from orchestrator.files.models import file_id_for
from orchestrator.text import jsontext
from orchestrator.text.file_references import (
    KEY,
    is_id,
    objects_with_the_key,
    reference_to,
    replace_references,
    target_of,
)
from orchestrator.text.jsontext import JSONObject

Cases = list[tuple[int, NewCase]]  # each with its row's number
_LONGEST_PATH = 1000


@dataclass
class NamedFiles:
    """The files that the cases of one import name. Nothing is stored until `store` is called."""

    workspace_id: UUID | None = None
    archive: Archive | None = None
    uploaded: dict[str, str] = field(default_factory=dict)
    path_inputs: list[str] = field(default_factory=list)  # the names of the inputs whose texts are paths
    needed: dict[str, None] = field(default_factory=dict)  # an ordered set of the paths that the client must upload
    _ids: dict[str, UUID] = field(default_factory=dict)  # of the archive's files, by path
    _faults: dict[str, str] = field(default_factory=dict)  # by path

    def resolve(self, cases: Cases, mapping: Mapping, *, has_cells: bool) -> list[tuple[int, str]]:
        """Puts references in the place of the cases' paths. Returns what is wrong, by row."""
        if has_cells:
            for _, case in cases:
                case.input.update(_references_written_as_text(case.input))
        self.path_inputs = self._find_path_inputs(cases) if mapping.files is None else mapping.files
        for name in self.path_inputs:
            if cases and not any(name in case.input for _, case in cases):
                raise Invalid.at("mapping.files", f"No case has an input named {name}.")
        faults: list[tuple[int, str]] = []
        skipped = set(mapping.skip_rows)
        for index, (row, case) in enumerate(cases):
            if row in skipped:
                continue
            inputs = case.input | {name: _as_paths(case.input[name]) for name in self.path_inputs if name in case.input}
            if any(objects_with_the_key([inputs, case.turns])):
                found: list[str] = []
                resolved = self._with_ids({"input": inputs, "turns": case.turns}, found)
                cases[index] = (row, case.model_copy(update=resolved))
                faults += [(row, fault) for fault in found]
        return faults

    def store(self, cases: list[NewCase]) -> None:
        """Stores those of the archive's files that these cases use. Call it outside a transaction."""
        if not self.archive or not self.workspace_id:
            return
        used = {target_of(one) for case in cases for one in objects_with_the_key([case.input, case.turns])}
        for path, file_id in self._ids.items():
            if str(file_id) in used:
                store_file(self.workspace_id, path, self.archive.read(path))

    @property
    def notes(self) -> list[str]:
        if not self.path_inputs:
            return []
        return [f"Read as the paths of files: {', '.join(self.path_inputs)[:500]}."]

    def _find_path_inputs(self, cases: Cases) -> list[str]:
        """An input holds paths if one of its texts names a file that is there, unless the cases use `$file` anyway."""
        if not self.archive and not self.uploaded:
            return []
        if any(any(objects_with_the_key([case.input, case.turns])) for _, case in cases):
            return []
        names = (name for _, case in cases for name, value in case.input.items() if self._names_a_file(value))
        return list(dict.fromkeys(names))

    def _names_a_file(self, value: object) -> bool:
        text = value[0] if isinstance(value, list) and value else value
        if not isinstance(text, str) or len(text) > _LONGEST_PATH or not text.strip().lower().endswith(SUFFIXES):
            return False
        return text.strip() in self.uploaded or bool(self.archive and self.archive.has(text.strip()))

    def _with_ids(self, value: JSONObject, faults: list[str]) -> JSONObject:
        def reference(path: str) -> JSONObject:
            try:
                return reference_to(self._id_of(path))
            except Refusal as refusal:
                faults.append(refusal.message)
                return {KEY: path}

        if not all(map(target_of, objects_with_the_key(value))):
            faults.append('A file is written as {"$file": path}, with no other key.')
        return dict(replace_references(value, reference))

    def _id_of(self, path: str) -> object:
        if is_id(path):
            return path
        if path in self.uploaded:
            return self.uploaded[path]
        if len(path) > _LONGEST_PATH:
            raise Invalid(f"A file's path may have up to {_LONGEST_PATH:,} characters.")
        if not self.archive or not self.workspace_id:
            self.needed[path] = None
            raise Invalid(f"The file {path} was not sent. Put the cases and their files into one ZIP, or use `sp`.")
        if path not in self._ids and path not in self._faults:
            try:
                data = self.archive.read(path)
                format_of(path, data)
                self._ids[path] = file_id_for(self.workspace_id, sha256(data).hexdigest())
            except Refusal as refusal:
                self._faults[path] = refusal.message
        if path in self._faults:
            raise Invalid(self._faults[path])
        return self._ids[path]


def _references_written_as_text(inputs: JSONObject) -> JSONObject:
    """Returns the inputs whose cells spell a reference, or a list of them."""
    texts = {name: value for name, value in inputs.items() if isinstance(value, str) and KEY in value}
    parsed = {name: jsontext.structure(text) for name, text in texts.items()}
    return {name: value for name, value in parsed.items() if any(objects_with_the_key(value))}


def _as_paths(value: Any) -> Any:
    """Makes references of a text, or of a list of texts. An empty cell stays as it is."""
    if isinstance(value, list):
        return [_as_paths(entry) for entry in value]
    return {KEY: value.strip()} if isinstance(value, str) and value.strip() else value
