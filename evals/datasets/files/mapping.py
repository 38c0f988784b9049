"""Which column of a file is which part of a case. Such a part (the name, the inputs and so on) is called a role."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StrictInt, StringConstraints

from evals.evaluators.patterns import Pattern
from orchestrator.schemas import Count, Name, Schema
from orchestrator.text.jsontext import JSONObject

# A column is given by its name, by a dotted path into a JSON record, or by its position counted from 0.
Column = StrictInt | Annotated[str, StringConstraints(min_length=1)]


class Mapping(Schema):
    name: Column | None = None
    inputs: list[Column] | dict[str, Column] | None = Field(None, description="Columns, or input names to columns.")
    inputs_from: Column | None = Field(None, description="One column that holds all the inputs as an object.")
    expected: Column | list[Column] | dict[str, Column] | None = Field(None, description="Several make an object.")
    expected_extract: Pattern | None = Field(None, description="Keep the first group of the last match.")
    tags: Column | list[Column] | None = None
    evaluators: Column | None = None
    source_trace_id: Column | None = None  # the id of the production trace that the case was made from
    turns: Column | None = None  # the earlier turns, if the case is a conversation
    tool_responses: Column | None = None  # the canned responses
    simulate: Column | None = None  # the goal of a simulated user, as text or with its settings as JSON
    metadata: Column | list[Column] | dict[str, Column] | None = Field(
        None, description="Columns, or keys to columns. By default the spare ones; [] for none."
    )
    files: list[Name] | None = Field(
        None, description="The inputs that hold paths of images or PDFs. In a ZIP they are recognised; [] for none."
    )
    uploaded: dict[str, str] = Field({}, description="By path, the ids of files that were uploaded. `sp` adds them.")

    header: StrictBool | list[Name] = Field(True, description="False if there is no header row, or the names for one.")
    header_row: Count | None = Field(None, description="Counted from 1. By default it is looked for.")
    separator: Literal["comma", "semicolon", "tab", "bar"] | None = None
    sheet: Name | None = None
    encoding: Name | None = None
    preset: Name | None = Field(None, description="The tool that wrote the file. By default it is recognised.")
    skip_unsupported: StrictBool = Field(
        False, description="Import cases without the checks that cannot be translated."
    )
    skip_rows: list[Count] = Field([], max_length=100_000, description="The numbers of rows to leave out.")
    doubtful_rows: Literal["skip", "keep"] | None = Field(
        None, description="For rows of totals or units, with empty inputs, or imported before. By default, flagged."
    )
    scoring: Literal["file", "dataset"] | None = Field(
        None, description="Whose scoring mode and evaluators hold, if the file has others than the dataset."
    )

    @property
    def names_inputs(self) -> bool:
        """Whether the mapping says where the inputs are."""
        return bool(self.inputs) or self.inputs_from is not None

    def roles(self) -> JSONObject:
        """The roles that were set, with their columns, by their names in the API (such as inputsFrom)."""
        return self.model_dump(by_alias=True, exclude_unset=True, include=set(ROLES) | {"expected_extract"})

    def columns(self, role: str) -> list[Any]:
        """The columns that are mapped to this role, always as a list."""
        chosen = getattr(self, role)
        if chosen is None:
            return []
        if isinstance(chosen, dict):
            return list(chosen.values())
        return chosen if isinstance(chosen, list) else [chosen]


ROLES = (
    "name",
    "inputs",
    "inputs_from",
    "expected",
    "tags",
    "evaluators",
    "source_trace_id",
    "turns",
    "tool_responses",
    "simulate",
    "metadata",
)
