"""The table of a playground's answers: a row for each case, and a column for each variant."""

from dataclasses import dataclass

from evals.datasets.models import VersionCase
from evals.playground.cases import cases_at
from evals.playground.figures import Column, Figures
from evals.playground.models import SOURCE_POSITION, WAITING, VariantAnswer


@dataclass(frozen=True)
class Cell:
    column: Column
    answer: VariantAnswer | None

    @property
    def is_stale(self) -> bool:
        return self.answer is not None and self.answer.outcome != WAITING and self.answer.setup != self.column.digest

    @property
    def key(self) -> str:
        """What names the cell in the page's address."""
        assert self.answer
        return f"{self.column.variant.letter}{self.answer.position}"


@dataclass(frozen=True)
class Row:
    case: VersionCase
    cells: list[Cell]
    is_first: bool  # the playground was opened from it


def table_rows(figures: Figures, positions: list[int], source: VersionCase | None) -> list[Row]:
    playground = figures.playground
    cases = {case.position: case for case in cases_at(playground, positions).only("name", "position", "inputs")}
    if source:
        cases[SOURCE_POSITION] = source
        positions = [SOURCE_POSITION, *positions]
    small = playground.answers.filter(position__in=positions).defer("output", "error", "verdicts", "spans")
    answers = {(answer.variant_id, answer.position): answer for answer in small}
    rows = []
    for position in positions:
        cells = [Cell(column, answers.get((column.variant.id, position))) for column in figures.columns]
        rows.append(Row(cases[position], cells, position in (SOURCE_POSITION, playground.first_position)))
    return rows


def opened_cell(rows: list[Row], key: str) -> tuple[Row, Cell] | tuple[None, None]:
    for row in rows:
        for cell in row.cells:
            if cell.answer and cell.key == key:
                return row, cell
    return None, None
