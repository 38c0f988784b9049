"""Expands a config of promptfoo, another evaluation tool, into the tests that promptfoo would run.

It applies the config's defaults and scenarios, reads the files that it refers to, and makes a test for each combination
of its variables' values.

In promptfoo, a test has `vars`, which become a case's inputs, and assertions under `assert`, which are its checks. A
scenario runs each of its tests with each entry of its `config`. A sheet is a spreadsheet with one test in each row.

A `Table` is a file as it was read. Its `records` are the tests, each with its row number. For JSON and YAML, its
`document` is the object that holds them, under the key `records_key`. It also collects what the user is told: `notes`,
the `faults` of rows that cannot be read (`flag` adds one), and the `unsupported` parts that belong to no one row.
`Attachments` are the files that were uploaded with the config.
"""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any

from evals.datasets.files.attachments import Attachments
from evals.datasets.files.checks import as_list, as_object
from evals.datasets.files.documents import is_promptfoo_config
from evals.datasets.files.mapping import Mapping
from evals.datasets.files.promptfoo import sheets, templates
from evals.datasets.files.reading import decode, load_document, read_table
from evals.datasets.files.sizes import ContentSize
from evals.datasets.files.tables import BadCell, Table, TooManyCases, unreadable
from orchestrator.errors import Invalid
from orchestrator.text import jsontext
from orchestrator.text.jsonmatch import quote
from orchestrator.text.jsontext import JSONObject

Test = JSONObject

LONGEST_NAME = 180
_CONTAINERS_FOR_OPENING_A_FILE = 1000  # what it counts as, however little the file holds
_DOCUMENTS = (".json", ".yaml", ".yml")
_TABLES = (*_DOCUMENTS, ".csv", ".jsonl", ".xlsx")
_TEXTS = (".txt", ".md", ".html", ".xml", ".csv", ".json", ".sql")
_READ_KEYS = ("tests", "scenarios", "defaultTest", "$schema")


class NotAvailable(Exception):
    """A file or `$ref` that the config refers to cannot be read. The message says why."""


def expand_tests(table: Table, attachments: Attachments) -> Table:
    if sheets.is_a_sheet(table):
        _split_metadata_lists(table)
        _make_unique_names(table, "__description")
        return table
    expanded = _ConfigExpander(table, attachments).expand()
    _make_unique_names(expanded, "description")
    return expanded


class _ConfigExpander:
    def __init__(self, source: Table, attachments: Attachments) -> None:
        self._source = source
        self._attachments = attachments
        self._document = source.document
        self._table = Table(source.most_rows, notes=source.notes, faults=source.faults)
        self._size = ContentSize()  # of the tests that are made
        self._size_read = ContentSize()  # of the files of tests, each of which counts as often as it is named
        self._contents: dict[tuple[str, bool], Any] = {}

    def expand(self) -> Table:
        table = self._table
        table.name_columns(["vars"])
        others = [key for key in self._document if key not in (*_READ_KEYS, self._source.records_key)]
        if others:
            table.note(f"Only the tests are imported, not: {', '.join(others)[:300]}.")
        if self._document.get("extensions"):  # hooks may rewrite any test
            table.unsupported.append(quote({"extensions": self._document["extensions"]}))
        defaults = self._defaults()
        tests = enumerate(self._tests(), 1) if is_promptfoo_config(self._document) else self._source.records
        for row, test in tests:
            try:
                self._add(row, _merged(defaults, self._with_references_resolved(test)))
            except NotAvailable as reason:
                table.flag(row, str(reason))
        if not table.records and table.unsupported:
            raise unreadable(f"The file has no cases that can be read. {' '.join(table.unsupported[:3])}")
        return table

    def _defaults(self) -> Test:
        try:
            return self._with_references_resolved(self._document_at(self._document.get("defaultTest") or {}))
        except NotAvailable as reason:
            self._table.unsupported.append(f"defaultTest: {reason}")
            return {}

    def _tests(self) -> Iterator[Any]:
        tests = self._document.get("tests")
        scenarios = self._document.get("scenarios")
        if not tests and not scenarios:
            yield {}  # promptfoo then runs its prompts once, with the defaults
        yield from self._entries_in(tests)
        combinations = 0
        for scenario in map(as_object, self._entries_in(scenarios)):
            settings = list(self._entries_in(scenario.get("config")))
            own_tests = list(self._entries_in(scenario.get("tests") or [{}]))
            if not settings:
                self._table.unsupported.append(f"A scenario without a config: {quote(scenario)}")
            combinations += len(settings) * len(own_tests)
            if combinations > self._table.most_rows:
                raise TooManyCases(self._table.most_rows)
            for setting, test in itertools.product(settings, own_tests):
                try:
                    yield _merged(
                        self._with_references_resolved(setting),
                        self._with_references_resolved(test),
                        inherits_checks=True,
                    )
                except NotAvailable as reason:
                    self._table.unsupported.append(f"scenarios: {reason}")

    def _entries_in(self, entries: Any) -> Iterator[Any]:
        """Yields the entries. One that names a file is replaced by the entries in that file."""
        for entry in as_list(entries):
            reference = entry.get("path") if isinstance(entry, dict) else entry
            try:
                if isinstance(reference, str):
                    yield from self._records_in(reference)
                else:
                    yield entry
            except NotAvailable as reason:
                self._table.unsupported.append(str(reason))

    def _records_in(self, reference: str) -> Iterator[Test]:
        path, _, sheet = reference.partition("#")
        for name, data in self._files(path, _TABLES).items():
            self._size_read.add(containers=_CONTAINERS_FOR_OPENING_A_FILE, characters=len(data))
            try:
                table = read_table(name, data, Mapping.parse({"sheet": sheet or None}), self._table.most_rows, ())
            except Invalid as refusal:
                raise unreadable(f"{name}: {refusal.message}") from None
            faults = list(table.faults)
            for row, record in table.records:
                self._size_read.add_value(record)
                faults += _cell_errors(row, record)
            if faults:
                raise unreadable(f"{name}, row {faults[0][0]}: {faults[0][1]}")
            if table.document:
                raise NotAvailable(f"{name} is not a plain list of tests.")
            for note in table.notes:
                self._table.note(f"{name}: {note}")
            is_a_sheet = sheets.is_a_sheet(table)
            for _, record in table.records:
                yield sheets.as_test(record) if is_a_sheet else _with_vars_relative_to(name, record)

    def _files(self, reference: str, suffixes: tuple[str, ...]) -> dict[str, bytes]:
        path = reference.removeprefix("file://")
        if "://" in path:
            raise NotAvailable(f"{reference[:200]} is on another server. Download it, and import that file.")
        if not path.lower().endswith((*suffixes, "*")):
            raise NotAvailable(f"{reference[:200]} is code, or a kind of file that cannot be read here.")
        files = self._attachments.find(path)
        if not files:
            raise NotAvailable(f"{reference[:200]} was not sent. Attach it, or use `sp evals datasets import`.")
        unfit = [name for name in files if not name.lower().endswith(suffixes)]
        if unfit:
            raise NotAvailable(f"{unfit[0]} is code, or a kind of file that cannot be read here.")
        return files

    def _content(self, name: str, data: bytes, *, parsed: bool) -> Any:
        if (name, parsed) not in self._contents:
            try:
                content = load_document(name, data) if parsed else decode(data, None, self._table).strip()
            except Invalid as refusal:
                raise unreadable(f"{name}: {refusal.message}") from None
            self._contents[name, parsed] = content
        return self._contents[name, parsed]

    def _document_at(self, value: Any) -> Any:
        """The value itself, or what the file or the `$ref` in its place holds."""
        if isinstance(value, str):
            files = self._files(value, _DOCUMENTS)
            if len(files) > 1:
                raise NotAvailable(f"{value[:200]} stands for several files, where one is needed.")
            return self._content(*files.popitem(), parsed=True)
        if isinstance(value, dict) and "$ref" in value:
            pointer = str(value["$ref"])
            path = pointer.removeprefix("#/").replace("/", ".")
            if not pointer.startswith("#/") or not jsontext.has(self._document, path):
                raise NotAvailable(f"The $ref {pointer[:200]} names no part of this file.")
            target = jsontext.follow(self._document, path)
            beside = {key: part for key, part in value.items() if key != "$ref"}
            return target | beside if isinstance(target, dict) else target
        return value

    def _with_references_resolved(self, stated: Any) -> Test:
        test = self._document_at(stated) if isinstance(stated, dict) else stated
        if not isinstance(test, dict):
            raise NotAvailable("A test must be an object.")
        parts = {key: self._document_at(test.get(key) or {}) for key in ("options", "metadata")}
        parts["vars"] = self._variables(test.get("vars") or {})
        for key, part in parts.items():
            if not isinstance(part, dict):
                raise NotAvailable(f"{key} must be an object.")
        assertions = test.get("assert")
        if isinstance(assertions, dict):
            assertions = self._document_at(assertions)
        return test | parts | {"assert": [self._assertion(assertion) for assertion in as_list(assertions)]}

    def _variables(self, stated: Any) -> Any:
        """A test's variables. They may be given as a list of files, of which the later ones win."""
        references = as_list(stated)
        if not all(isinstance(reference, str) for reference in references):
            return self._document_at(stated)
        variables: JSONObject = {}
        for reference in references:
            for name, data in self._files(reference, _DOCUMENTS).items():
                content = self._content(name, data, parsed=True)
                if not isinstance(content, dict):
                    raise NotAvailable(f"{name} must hold variables with their values.")
                variables |= content
        return variables

    def _assertion(self, assertion: Any) -> Any:
        """The assertion with its references resolved. One that cannot be is kept, and later reported as unsupported."""
        if not isinstance(assertion, dict):
            return assertion
        with suppress(NotAvailable):
            assertion = self._document_at(assertion)
            value = as_object(assertion).get("value")
            if isinstance(value, str) and value.startswith("file://") and "*" not in value:
                ((name, data),) = self._files(value, (*_DOCUMENTS, ".txt")).items()
                content = self._content(name, data, parsed=name.lower().endswith(_DOCUMENTS))
                if not any(map(templates.is_a_template, as_list(content))):  # promptfoo would not fill that in
                    return assertion | {"value": content}
        return assertion

    def _add(self, row: int, test: Test) -> None:
        """Adds a record for each combination of the values of the test's variables."""
        expands = not test["options"].get("disableVarExpansion")
        choices = {name: self._choices(value, expands) for name, value in test["vars"].items()}  # by variable
        if any(len(values) > 1 for values in choices.values()):
            self._table.note("A variable with several values gives a case for each, as in promptfoo.")
        for values in itertools.product(*choices.values()):
            record = test | {"vars": self._filled_in(dict(zip(choices, values, strict=True)))}
            self._size.add_value(record)
            self._table.add(row, {key: part for key, part in record.items() if key == "vars" or part not in ({}, [])})
        if not test["vars"]:
            self._table.note("A test without vars is a case without inputs: the agent's prompt must ask the question.")

    def _choices(self, value: Any, expands: bool) -> list[Any]:
        is_a_list_of_choices = expands and isinstance(value, list) and value and isinstance(value[0], str)
        choices = value if is_a_list_of_choices else [value]
        values = []
        for choice in choices:
            values += self._values_of(choice)
        return values

    def _values_of(self, value: Any) -> list[Any]:
        """The value itself or, for a file:// reference, the text of each file that it names.

        A reference that cannot be followed is kept, and later reported as unsupported.
        """
        if not isinstance(value, str) or not value.startswith("file://"):
            return [value]
        try:
            files = self._files(value, (*_TEXTS, *_DOCUMENTS))
        except NotAvailable as reason:
            self._table.note(str(reason))
            return [value]
        contents = (
            self._content(name, data, parsed=PurePosixPath(name).suffix in (".yaml", ".yml"))
            for name, data in files.items()
        )
        return [jsontext.as_text(content) for content in contents]

    def _filled_in(self, variables: JSONObject) -> JSONObject:
        """The variables, with the placeholders that name other variables filled in."""
        filled = dict(variables)
        size = ContentSize()
        for name, value in variables.items():
            if templates.is_a_template(value):
                with suppress(ValueError):  # the template is kept, and later reported as unsupported
                    filled[name] = templates.render(value, filled)
                    size.add_value(filled[name])
                    self._table.note(f"In the variable {name[:80]}, the names of other variables are filled in.")
        return filled


def _merged(base: Test, test: Test, *, inherits_checks: bool = False) -> Test:
    """The test laid over `base`, which is the defaults or, with `inherits_checks`, a scenario's config."""
    merged = base | test
    for key in ("vars", "options", "metadata"):
        merged[key] = base.get(key, {}) | test[key]
    if not inherits_checks and not test.get("description"):
        merged.pop("description", None)
    inherits = inherits_checks or merged["options"].get("disableDefaultAsserts") is not True
    inherited = base.get("assert", []) if inherits else []
    merged["assert"] = [*inherited, *test["assert"]]
    return merged


def _with_vars_relative_to(path: str, test: Test) -> Test:
    """The test, with its files of variables looked for in the folder of `path`, the file that holds the test."""
    references = as_list(test.get("vars"))
    if not references or not all(isinstance(name, str) and "://" not in name for name in references):
        return test
    return test | {"vars": [posixpath.join(posixpath.dirname(path), name) for name in references]}


def _cell_errors(row: int, record: JSONObject) -> list[tuple[int, str]]:
    return [(row, cell.fault) for cell in record.values() if isinstance(cell, BadCell)]


def _split_metadata_lists(table: Table) -> None:
    # A metadata column whose name ends in [] holds a list, separated by commas.
    for column in table.columns:
        if column.startswith(sheets.METADATA) and column.endswith("[]"):
            table.rewrite_texts(column, sheets.split_list)


def _make_unique_names(table: Table, column: str) -> None:
    """Rewrites the descriptions in this column as case names: one short line each, and no two alike."""
    described = [record for _, record in table.records if str(record.get(column) or "").strip()]
    described = [record for record in described if not isinstance(record[column], BadCell)]
    lines = [re.sub(r"\s+", " ", jsontext.as_text(record[column])).strip() for record in described]
    uses = Counter(lines)
    copies: Counter[str] = Counter()
    for record, line in zip(described, lines, strict=True):
        name = line
        if uses[line] > 1 or len(line) > LONGEST_NAME:
            inputs = sheets.as_test(record)["vars"] if column == "__description" else record["vars"]
            name = f"{line[:LONGEST_NAME]} {sha256(jsontext.dumps(inputs).encode()).hexdigest()[:8]}"
            copies[name] += 1
            if copies[name] > 1:
                name += f"-{copies[name]}"
        if name != jsontext.as_text(record[column]).strip():
            table.note("Descriptions that are long or shared are made into one-line names, each of one case.")
        record[column] = name
