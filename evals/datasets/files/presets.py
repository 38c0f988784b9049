"""Recognises which tool wrote a dataset file, and proposes a mapping for it, which the user can correct.

A mapping says which column has which role: the case's name, its inputs, its expected output and so on. Column names
here are plain: in snake case, however the file spells them. "Own" means Setpoint's own file format.

Every file is first read into a `Table`, whose `records` are pairs of a row number and a row. `has_cells` is true for a
sheet (CSV or a workbook), in which every value is text, and a column without a header is named like column_3. In a JSON
or YAML file, `document` is the object that holds the list of records.

The role `inputs` lists columns that are one input each, while `inputsFrom` is one column that holds them all as an
object. `Attachments` are the other files that the imported one refers to.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evals.datasets.files.attachments import Attachments
from evals.datasets.files.checks import Checks, langfuse_checks, pydantic_evals_checks
from evals.datasets.files.documents import is_promptfoo_config
from evals.datasets.files.promptfoo import assertions, sheets
from evals.datasets.files.promptfoo.config import expand_tests
from evals.datasets.files.tables import Table, plain
from evals.datasets.files.writing import DATASET_MARK
from orchestrator.errors import Invalid
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

NAMES = ("name", "case", "case_name", "id")
INPUTS = ("input", "inputs", "question", "user_input", "prompt", "query", "text", "message")
SURE_EXPECTED = (
    "expected_output",
    "expected",
    "expected_answer",
    "expected_result",
    "expected_response",
    "correct_answer",
    "right_answer",
    "reference_answer",
    "ground_truth",
    "answer",
    "target",
    "ideal",
)
# These hold the expected output if the table also has one of the INPUTS. Otherwise they could hold anything.
UNSURE_EXPECTED = ("label", "category", "output")
EXPECTED = (*SURE_EXPECTED, *UNSURE_EXPECTED)
OWN_EXPECTED = ("expected_output", "expected_text", "expected_json")
REMARKS = re.compile(
    r"(?:.*_)?(?:notes?|remarks?|comments?|author|reviewer|reviewed_by|owner|bemerkung(?:en)?|kommentare?|remarques?"
    r"|commentaires?|notas?|comentarios?|примечани[ея]|комментари[йи]|备注|備考)"
)
KNOWN_HEADERS = {*NAMES, *INPUTS, *EXPECTED, *OWN_EXPECTED, "tags", "__expected", "__expected1", "__description"}


@dataclass(frozen=True)
class Preset:
    """How to recognise and read the files of one tool."""

    key: str
    label: str
    fits: Callable[[Table], object]  # true if the table looks like this tool's
    roles: Callable[[Table], JSONObject]  # the mapping: which column holds the name, the inputs and so on
    checks: Callable[[JSONObject, Table], Checks] | None = None  # the evaluators that a record asks for
    json_cells: bool = True  # in a sheet, a cell that spells an object or a list is one
    lists_are_choices: bool = False  # an expected output that is a list means "any one of these"
    # The tool's optional columns. If a preset lists some, the user must confirm the mapping of a table that has an
    # unused column which is neither one of these nor remarks.
    extras: tuple[str, ...] = ()
    prepare: Callable[[Table, Attachments], Table] = lambda table, attachments: table  # before any column is mapped
    reads: Callable[[str], object] = lambda column: False  # columns that it reads, whatever the mapping says
    document_keys: tuple[str, ...] = ()  # the keys beside the list of records that it reads

    def is_certain(self, table: Table) -> bool:
        """Whether the columns can mean only one thing. If not, the user is asked to confirm the mapping."""
        if self is not OTHER and not self.extras:
            return True
        roles = self.roles(table)
        used = {column for column in roles.values() if isinstance(column, str)}
        used.update(roles.get("inputs", []))
        unused = [column for column in table.columns if column not in used and plain(column) not in self.extras]
        if not all(_holds_remarks(table, column) for column in unused):
            return False
        if "expected" not in roles:
            return False
        return bool(table.column(*INPUTS)) or plain(roles["expected"]) not in UNSURE_EXPECTED


def _holds_remarks(table: Table, column: str) -> bool:
    """Whether the column holds people's notes: its header says so, or it is the last one and has no header."""
    is_unnamed = re.fullmatch(r"column_\d+", column) and column == list(table.columns)[-1]
    return bool(REMARKS.fullmatch(plain(column)) or is_unnamed)


def _roles_by_header(**roles: str) -> Callable[[Table], JSONObject]:
    """Makes a function that finds each role's column. With name="id example_id", the first that the table has."""

    def find_columns(table: Table) -> JSONObject:
        columns = {role: table.column(*names.split()) for role, names in roles.items()}
        return {role: column for role, column in columns.items() if column}

    return find_columns


def _present_columns(table: Table, *names: str) -> list[str]:
    """The columns with these names that the table has, as it spells them."""
    columns = [table.column(name) for name in names]
    return [column for column in columns if column]


def _has_columns(*names: str) -> Callable[[Table], bool]:
    return lambda table: all(map(table.column, names))


def _is_promptfoo(table: Table) -> object:
    if table.has_cells:
        # The special columns are those that promptfoo reserves, such as __expected and __description.
        return any(map(sheets.is_special, table.columns))
    return table.column("vars", "assert") or sheets.is_a_sheet(table) or is_promptfoo_config(table.document)


def _promptfoo_roles(table: Table) -> JSONObject:
    if sheets.is_a_sheet(table):
        inputs = [column for column in table.columns if not sheets.is_special(column)]
        return _roles_by_header(name="__description")(table) | {"inputs": inputs}
    return _roles_by_header(name="description")(table) | {"inputsFrom": "vars"}


def _promptfoo_reads(column: str) -> bool:
    if sheets.is_special(column):
        return not column.startswith(sheets.METADATA)
    # The two lists hold keys of a promptfoo test that an import reports as unsupported, or leaves out on purpose.
    return column in ("assert", "options", *assertions.CHANGING_KEYS, *assertions.LEFT_OUT_KEYS)


def _columns_with_prefix(table: Table, prefix: str) -> dict[str, str]:
    """The columns that start with this pattern, by the rest of their names."""
    matches = [re.fullmatch(f"{prefix}(.+)", column) for column in table.columns]
    return {match[1]: match[0] for match in matches if match}


def _phoenix_sheet_roles(table: Table) -> JSONObject:
    parts = {
        "inputs": _columns_with_prefix(table, r"input\."),
        "expected": _columns_with_prefix(table, r"output\.") or None,
    }
    return _roles_by_header(name="id example_id", tags="splits")(table) | parts


def _is_a_langsmith_sheet(table: Table) -> object:
    """Whether the table has input_… and output_… columns, and no ordinary column for a question or an answer.

    Beside one of those, `input_tokens` and `output_tokens` are something else.
    """
    return (
        _columns_with_prefix(table, "inputs?_")
        and _columns_with_prefix(table, "outputs?_")
        and not table.column(*INPUTS, *EXPECTED)
    )


def _langsmith_sheet_roles(table: Table) -> JSONObject:
    outputs = _columns_with_prefix(table, "outputs?_")
    expected = outputs if len(outputs) > 1 else next(iter(outputs.values()), None)
    return _roles_by_header(name="id example_id name")(table) | {
        "inputs": _columns_with_prefix(table, "inputs?_"),
        "expected": expected,
    }


def _is_own(table: Table) -> bool:
    """Whether the table is in Setpoint's own format.

    A header `Inputs` is not enough: people use it for plain questions.
    """
    column = table.column("inputs")
    if column is None or not table.has_cells:
        return column is not None
    has_own_headers = column == "inputs" and (table.column(*OWN_EXPECTED) or not table.column(*EXPECTED))
    return bool(has_own_headers) or any(record[column].lstrip().startswith("{") for _, record in table.records)


def _split_contexts(table: Table, attachments: Attachments) -> Table:
    def as_list(text: str) -> list[Any]:
        structured = jsontext.structure(text)
        return structured if isinstance(structured, list) else text.split("|")

    for column in _present_columns(table, "context", "retrieval_context"):
        if table.rewrite_texts(column, as_list):
            table.note(f"{column} is read as a list, with | between its entries, as DeepEval saves it.")
    return table


def _read_python_lists(table: Table, attachments: Attachments) -> Table:
    """Parses the cells of the contexts columns, into which pandas writes a list as Python does: ['a', 'b']."""

    def as_list(text: str) -> Any:
        if not text.startswith("[") or len(text) >= 1_000_000:
            return text
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return text
        return value if isinstance(value, list) and all(isinstance(entry, str) for entry in value) else text

    for column in table.columns:
        if table.has_cells and column.endswith("contexts") and table.rewrite_texts(column, as_list):
            table.note(f"{column} is read as a list.")
    return table


def _split_choices(table: Table, attachments: Attachments) -> Table:
    def as_list(text: str) -> list[Any]:
        structured = jsontext.structure(text)
        if isinstance(structured, list):
            return structured
        choices = text.split(",") if "," in text else text.split()
        return [choice.strip() for choice in choices if choice.strip()]

    if table.rewrite_texts("choices", as_list):
        table.note("choices is read as a list, split at commas or else at spaces, as Inspect reads it.")
    return table


def _ragas_roles(table: Table) -> JSONObject:
    roles = _roles_by_header(name="id", expected="reference ground_truth")(table)
    question = table.column("user_input", "question")
    return roles | {"inputs": [question] if question else []}


def _deepeval_roles(table: Table) -> JSONObject:
    inputs = _present_columns(table, "input", "context", "retrieval_context")
    used = [column for column in inputs if any(record.get(column) for _, record in table.records)]
    return _roles_by_header(name="name", expected="expected_output")(table) | {"inputs": used}


def _without_remarks(table: Table, columns: list[str], roles: JSONObject) -> list[str]:
    """The columns, without the remarks that follow the expected output's column, since they may give the answer away.

    A column before it is kept, since a `comment` there may be the input.
    """
    order = list(table.columns)
    answer = order.index(roles["expected"]) if "expected" in roles else len(order)
    before = [column for column in columns if order.index(column) < answer]
    after = [column for column in columns if order.index(column) > answer]
    if before and all(_holds_remarks(table, column) for column in after):
        return before
    return columns


def _guess_roles(table: Table) -> JSONObject:
    """The mapping of a table that no tool wrote, by its headers."""
    find_columns = _roles_by_header(
        name=" ".join(NAMES),
        expected=" ".join(EXPECTED),
        tags="tags tag",
        sourceTraceId="source_trace_id",
        simulate="simulate",
    )
    roles = find_columns(table)
    without_a_role = [column for column in table.columns if column not in roles.values()]
    possible = [column for column in without_a_role if plain(column) not in (*EXPECTED, "metadata")]
    with_a_header = [column for column in possible if not re.fullmatch(r"column_\d+", column)]
    if with_a_header:
        possible = with_a_header  # the others hold such things as row numbers
    inputs = [column for column in possible if plain(column) in INPUTS]
    if not inputs:
        inputs = _without_remarks(table, possible, roles)
    holds_objects = len(inputs) == 1 and plain(inputs[0]) in ("input", "inputs") and not table.has_cells
    if holds_objects:
        return roles | {"inputsFrom": inputs[0]}
    return roles | {"inputs": inputs}


OWN = Preset(
    "setpoint",
    "Setpoint",
    _is_own,
    _roles_by_header(
        name="name",
        inputsFrom="inputs",
        expected=" ".join((*OWN_EXPECTED, *SURE_EXPECTED)),
        tags="tags",
        evaluators="evaluators",
        sourceTraceId="source_trace_id",
        turns="turns",
        toolResponses="tool_responses",
        simulate="simulate",
    ),
    reads=lambda column: plain(column) in ("expected_text", "expected_json"),
    # DATASET_MARK is the key that marks Setpoint's export of a whole dataset.
    document_keys=(DATASET_MARK, "scoringType", "scoringConfig", "evaluators"),
)
OTHER = Preset("other", "Any other table", lambda table: True, _guess_roles, json_cells=False, extras=("metadata",))

# The first that fits is taken, so those with the more distinctive columns come first.
PRESETS = [
    Preset(
        "pydantic-evals",
        "pydantic-evals",
        lambda table: "cases" in table.document and DATASET_MARK not in table.document and table.column("inputs"),
        _roles_by_header(name="name", inputsFrom="inputs", expected="expected_output"),
        pydantic_evals_checks,
        reads=lambda column: column == "evaluators",
        document_keys=("name", "evaluators", "report_evaluators"),
    ),
    Preset(
        "promptfoo",
        "promptfoo",
        _is_promptfoo,
        _promptfoo_roles,
        assertions.promptfoo_checks,
        json_cells=False,
        prepare=expand_tests,
        reads=_promptfoo_reads,
    ),
    Preset(
        "langfuse",
        "Langfuse",
        _has_columns("input", "dataset_id", "expected_output"),
        _roles_by_header(name="id", inputsFrom="input", expected="expected_output", sourceTraceId="source_trace_id"),
        langfuse_checks,
        reads=lambda column: column == "status",
    ),
    Preset(
        "setpoint-items",
        "Setpoint items API",
        lambda table: "items" in table.document and table.column("input"),
        _roles_by_header(
            name="name",
            inputsFrom="input",
            expected="expected_output",
            tags="tags",
            evaluators="evaluators",
            sourceTraceId="source_trace_id",
            turns="turns",
            toolResponses="tool_responses",
            simulate="simulate",
        ),
        document_keys=("total", "next"),
    ),
    Preset(
        "mlflow",
        "MLflow",
        _has_columns("inputs", "expectations"),
        _roles_by_header(name="dataset_record_id", inputsFrom="inputs", expected="expectations", tags="tags"),
    ),
    Preset(
        "langsmith",
        "LangSmith",
        _has_columns("inputs", "outputs"),
        _roles_by_header(name="id name", inputsFrom="inputs", expected="outputs"),
    ),
    OWN,
    Preset(
        "phoenix-csv",
        "Phoenix CSV",
        lambda table: any(c.startswith("input.") for c in table.columns),
        _phoenix_sheet_roles,
    ),
    Preset("langsmith-csv", "LangSmith CSV", _is_a_langsmith_sheet, _langsmith_sheet_roles),
    Preset(
        "ragas",
        "Ragas",
        lambda table: (
            _has_columns("user_input", "reference")(table)
            or _has_columns("question", "contexts", "ground_truth")(table)
        ),
        _ragas_roles,
        json_cells=False,
        prepare=_read_python_lists,
    ),
    Preset(
        "phoenix",
        "Phoenix",
        _has_columns("input", "node_id"),
        _roles_by_header(name="id", inputsFrom="input", expected="output", tags="splits"),
    ),
    Preset(
        "openai-evals",
        "OpenAI evals",
        _has_columns("input", "ideal"),
        _roles_by_header(inputsFrom="input", expected="ideal"),
        lists_are_choices=True,
        extras=("metadata",),
    ),
    Preset(
        "inspect",
        "Inspect",
        _has_columns("input", "target"),
        lambda table: (
            _roles_by_header(name="id", expected="target")(table)
            | {"inputs": _present_columns(table, "input", "choices")}
        ),
        lists_are_choices=True,
        prepare=_split_choices,
        extras=("choices", "metadata", "sandbox", "files", "setup"),
    ),
    Preset(
        "deepeval",
        "DeepEval",
        lambda table: (
            table.column("input")
            and table.column("retrieval_context", "additional_metadata", "expected_tools", "actual_output")
        ),
        _deepeval_roles,
        prepare=_split_contexts,
        extras=(
            "context",
            "retrieval_context",
            "expected_tools",
            "additional_metadata",
            "actual_output",
            "tools_called",
            "comments",
            "source_file",
            "custom_column_key_values",
        ),
    ),
    Preset(
        "braintrust",
        "Braintrust",
        lambda table: _has_columns("input", "expected")(table) and (not table.has_cells or table.column("metadata")),
        _roles_by_header(name="name id", inputsFrom="input", expected="expected", tags="tags"),
    ),
    OTHER,
]


def preset_for(table: Table, key: str | None) -> Preset:
    """The preset with this key or, without a key, the first that fits the table."""
    if not key:
        return next(preset for preset in PRESETS if preset.fits(table))
    for preset in PRESETS:
        if preset.key == key:
            return preset
    raise Invalid.at("mapping.preset", f"The presets are {', '.join(preset.key for preset in PRESETS)}.")
