"""Works out what importing a file would add to a dataset, and what prevents the import. It stores nothing.

The mapping says which column has which role, such as name or inputs. A preset recognises the files of one tool, and
proposes a mapping for them. A mapping `names_inputs` once it says which columns hold the inputs. Scoring is a dataset's
scoring mode, that mode's settings and its evaluators, and `UNSET` is that of a new dataset.
"""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from evals.datasets.cases import NewCase
from evals.datasets.files.archives import open_uploaded_archive
from evals.datasets.files.attachments import Attachments, SentFiles
from evals.datasets.files.mapping import ROLES, Mapping
from evals.datasets.files.presets import KNOWN_HEADERS, Preset, preset_for
from evals.datasets.files.reading import read_table
from evals.datasets.files.rows import RowReader
from evals.datasets.files.spare_columns import is_partly_used, proposed_metadata, unused_columns
from evals.datasets.files.tables import Table, list_rows, plain
from evals.datasets.imports.doubts import doubtful_rows
from evals.datasets.imports.named_files import NamedFiles
from evals.datasets.imports.scoring import UNSET, Scoring, is_same, scoring_in
from evals.datasets.names import name_faults
from orchestrator.errors import Invalid
from orchestrator.text import jsontext


@dataclass
class Preview:
    table: Table
    preset: Preset
    mapping: Mapping
    is_a_guess: bool  # the columns could mean other things, so the user must confirm them
    cases: list[tuple[int, NewCase]] = field(default_factory=list)  # each with its row's number
    faults: list[tuple[int, str]] = field(default_factory=list)  # each bad row's number, and what is wrong
    # Another tool's checks that cannot be translated into evaluators, each with its row. The row is None for a part of
    # the file as a whole.
    unsupported: list[tuple[int | None, str]] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)  # by row: why it is probably no case, such as a row of totals
    skipped: list[int] = field(default_factory=list)  # the rows that the user chose to leave out
    left_out: dict[str, None] = field(default_factory=dict)  # an ordered set of checks' settings that are ignored
    check_notes: dict[str, None] = field(default_factory=dict)  # an ordered set of notes on translated checks
    scoring_differs: bool = False  # the file has other scoring than the dataset, which has cases or its own scoring
    new_scoring: Scoring | None = None  # what the import gives the dataset
    files: NamedFiles = field(default_factory=NamedFiles)  # the images and PDFs that the cases name

    @property
    def needs_scoring_choice(self) -> bool:
        return self.scoring_differs and self.mapping.scoring is None

    @property
    def is_ready(self) -> bool:
        return bool(self.cases) and not (self.faults or self.is_a_guess or self.needs_scoring_choice or self.obstacle)

    @property
    def obstacle(self) -> str | None:
        """What prevents the import, apart from faults in single rows, or None."""
        if self.table.unsupported and not self.mapping.skip_unsupported:
            return f"Unsupported: {' '.join(self.table.unsupported[:3])}"
        if self.skipped and not self.cases and not self.faults:
            return "Every row is left out, so there is nothing to import."
        return None

    @property
    def rows(self) -> int:
        return len(self.table.records) + len(self.table.faults)

    @property
    def lacks_expected(self) -> list[int]:
        """The rows that bring nothing to judge an answer by."""
        return [row for row, case in self.cases if case.expected_output is None and not case.evaluators]

    @property
    def changes(self) -> list[str]:
        """Notes for the user on all that the import changes or leaves out."""
        notes = [*self.table.notes, *self._column_notes(), *self.files.notes, *self.check_notes]
        if self.left_out:
            notes.append(f"Settings that are not imported: {', '.join(self.left_out)[:500]}.")
        if self.mapping.skip_unsupported and self.unsupported:
            checks = list(dict.fromkeys(check for _, check in self.unsupported))
            more = f", and {len(checks) - 5:,} more" if len(checks) > 5 else ""
            notes.append(f"Left out as unsupported: {'; '.join(checks[:5])}{more}")
        if self.skipped:
            notes.append(f"Left out: {list_rows(self.skipped)}.")
        return notes

    @property
    def notes(self) -> list[str]:
        notes = self.changes
        if self.new_scoring:
            notes.append("The dataset gets the file's scoring mode and evaluators.")
        rows = self.lacks_expected
        if rows and len(rows) == len(self.cases):
            notes.append("No case has an expected output, so only the dataset's evaluators can grade them.")
        elif rows:
            notes.append(f"No expected output in {list_rows(rows)}.")
        return notes

    def _column_notes(self) -> list[str]:
        if not self.mapping.names_inputs:
            return []
        table = self.table
        unused = unused_columns(table, self.mapping, self.preset)
        partly = [column for column in unused if is_partly_used(column, self.mapping)]
        read = (table.records_key, "$schema", *self.preset.document_keys)
        metadata = self.mapping.columns("metadata")
        if self.preset.key == "setpoint" and metadata == ["metadata"]:
            metadata = []  # Setpoint's own export needs no note
        lists = {
            "Kept as metadata, which is neither sent to the agent nor checked": metadata,
            "Not imported": [column for column in unused if column not in partly],
            "Only the chosen fields are imported of": partly,
            "Not imported, from outside the list of cases": [key for key in table.document if key not in read],
        }
        return [f"{title}: {', '.join(names)[:500]}." for title, names in lists.items() if names]


def open_file(name: str, data: bytes, chosen: Mapping, most_rows: int, attachments: Attachments | None = None) -> Table:
    """Reads the file into a table, and lets its preset prepare it. `chosen` is the mapping that the user gave.

    `attachments` are the other files that this one may refer to.
    """
    # `plain` puts a column's name in snake case, so that its spelling does not matter.
    named = {plain(column) for role in ROLES for column in chosen.columns(role) if isinstance(column, str)}
    archive = open_uploaded_archive(name, data)
    if archive:
        name, data = archive.path_of_cases, archive.read_cases()
    table = read_table(name, data, chosen, most_rows, named if chosen.names_inputs else named | KNOWN_HEADERS)
    table = preset_for(table, chosen.preset).prepare(table, attachments or SentFiles())
    table.archive = archive
    return table


def preview_table(
    table: Table, chosen: Mapping, existing_names: set[str], scoring: Scoring = UNSET, workspace_id: UUID | None = None
) -> Preview:
    """Reads the table's cases, by the user's mapping and the preset's.

    `existing_names`, `scoring` and `workspace_id` are those of the dataset that the file would go into.
    """
    preset = preset_for(table, chosen.preset)
    # A mapping that names the inputs replaces the preset's. Any other is laid over it.
    roles = chosen.roles() if chosen.names_inputs else preset.roles(table) | chosen.roles()
    columns_by_role = {role: _spelled(table, role, value) for role, value in roles.items()}
    mapping = Mapping.parse(chosen.as_json() | columns_by_role)
    if "metadata" not in roles:
        spare_columns = proposed_metadata(table, mapping, preset)
        if spare_columns:
            mapping = mapping.model_copy(update={"metadata": spare_columns})
    is_a_guess = not chosen.names_inputs and not preset.is_certain(table)
    preview = Preview(table, preset, mapping, is_a_guess or not mapping.names_inputs, faults=list(table.faults))
    preview.unsupported = [(None, part) for part in table.unsupported]
    if mapping.names_inputs:
        _read_cases(preview)
        preview.files = NamedFiles(workspace_id, table.archive, mapping.uploaded)
        preview.faults += preview.files.resolve(preview.cases, mapping, has_cells=table.has_cells)
        preview.doubts = doubtful_rows(table, preview.cases, existing_names)
    _leave_out_rows(preview)
    clashes = name_faults([case.name for _, case in preview.cases], existing_names)
    preview.faults += [(preview.cases[index][0], message) for index, message in clashes.items()]
    preview.faults = sorted(set(preview.faults))
    _compare_scoring(preview, scoring, has_cases=bool(existing_names))
    return preview


def _leave_out_rows(preview: Preview) -> None:
    mapping = preview.mapping
    table = preview.table
    if mapping.doubtful_rows is None:
        advice = 'To leave such rows out, set the mapping\'s `doubtfulRows` to "skip"; to import them, to "keep".'
        preview.faults += [(row, f"{reason} {advice}") for row, reason in preview.doubts.items()]
    skipped = set(mapping.skip_rows)
    if mapping.doubtful_rows == "skip":
        skipped.update(preview.doubts)
    preview.skipped = sorted(skipped & {row for row, _ in (*table.records, *table.faults)})
    preview.cases = [(row, case) for row, case in preview.cases if row not in skipped]
    preview.faults = [(row, reason) for row, reason in preview.faults if row not in skipped]
    preview.unsupported = [(row, check) for row, check in preview.unsupported if row not in skipped]


def _compare_scoring(preview: Preview, current: Scoring, *, has_cases: bool) -> None:
    """Decides whether the dataset takes the file's scoring mode and evaluators.

    A blank dataset takes them. For any other the user must choose, since they would change how its own cases are
    judged.
    """
    in_file = scoring_in(preview.table)
    choice = preview.mapping.scoring
    if in_file is None or is_same(in_file, current):
        return
    preview.scoring_differs = has_cases or not is_same(current, UNSET)
    if choice == "file" or (choice is None and not preview.scoring_differs):
        preview.new_scoring = in_file


def _read_cases(preview: Preview) -> None:
    reader = RowReader(preview.table, preview.mapping, preview.preset)
    translate = preview.preset.checks
    for row, record in preview.table.records:
        checks = translate(record, preview.table) if translate else None
        if checks:
            preview.left_out |= dict.fromkeys(checks.left_out)
            preview.check_notes |= dict.fromkeys(checks.notes)
        if checks and checks.unsupported:
            preview.unsupported += [(row, check) for check in checks.unsupported]
            if not preview.mapping.skip_unsupported:
                preview.faults.append((row, f"Unsupported: {'; '.join(checks.unsupported[:3])}"))
        try:
            body = reader.read(record)
            body["evaluators"] += checks.specs if checks else []
            preview.cases.append((row, NewCase.parse(body)))
        except (ValueError, Invalid) as error:
            preview.faults.append((row, str(error)))


def _spelled(table: Table, role: str, value: Any) -> Any:
    """A role's columns as the file spells them."""
    if value is None or role == "expectedExtract":  # that one is a regular expression, and no column
        return value
    if isinstance(value, dict):
        return {name: _column(table, role, column) for name, column in value.items()}
    if isinstance(value, list):
        # An input is named as the user spelled it, so that a file's other spelling gives the same case.
        columns = {str(given): _column(table, role, given) for given in value}
        by_name = {column if given.isdecimal() else given: column for given, column in columns.items()}
        if role == "tags" or all(name == column for name, column in by_name.items()):
            return list(columns.values())
        return by_name
    return _column(table, role, value)


def _column(table: Table, role: str, given: str | int) -> str:
    """The column that the user means by a name, a position or a dotted path."""
    columns = list(table.columns)
    name = str(given)
    if isinstance(given, str):
        column = name if name in table.columns else table.column(plain(name))
        if column:
            return column
    if name.isdecimal() and len(name) < 5 and int(name) < len(columns):
        return columns[int(name)]
    if any(jsontext.has(record, name) for _, record in table.records):
        return name
    raise Invalid.at(f"mapping.{role}", f"The file has no column {name}. Its columns are {', '.join(columns)[:500]}.")
