"""A classifier's figures on a run, and the cases behind each of them. Each repeat of a case is one answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evals.datasets.groupings.index import groupings_of, groups_with_members
from evals.datasets.groupings.models import Grouping
from evals.evaluators.scoring.classes import AnswerKind, Cell, Classification, classify
from evals.evaluators.scoring.labels import LabelReader
from evals.runs.actions import cases_of
from evals.runs.models import Run
from evals.runs.results.models import attempts_of
from evals.runs.slices.keeping import keep, kept_figures
from evals.runs.slices.models import GroupedFigures
from orchestrator.errors import Conflict, Invalid
from orchestrator.storage.chunks import read_values

CasesByCell = list[tuple[str, str | None, AnswerKind, list[int]]]  # each cell, with its cases' positions


def labellings_of(run: Run) -> list[Grouping]:
    """Where the expected outputs have labels: as a whole, or in some fields. The most likely comes first."""
    return groupings_of(run.dataset_version, Grouping.Kind.CLASSES)


def find_labelling(labellings: Sequence[Grouping], field: str | None) -> Grouping:
    if not labellings:
        raise Conflict("The expected outputs of this run are not labels, and have no field with any.", code="no_labels")
    for labelling in labellings:
        if field in (None, labelling.by):
            return labelling
    fields = ", ".join(labelling.by for labelling in labellings if labelling.by)
    advice = f"Choose from {fields}." if fields else "They are labels as a whole, so name no field."
    raise Invalid.at("field", f"The expected outputs have no labels at {field}. {advice}")


def class_figures(run: Run, labellings: Sequence[Grouping]) -> dict[str, Classification]:
    """The figures by field. A field that none of the run's cases has is left out."""
    by_id = dict(kept_figures(run).filter(grouping__in=labellings).values_list("grouping", "figures"))
    missing = [labelling for labelling in labellings if labelling.id not in by_id]
    if missing:
        by_id |= {row.grouping_id: row.figures for row in _work_out(run, missing)}
    return {labelling.by: by_id[labelling.id] for labelling in labellings if by_id[labelling.id]}


def positions_in_cells(
    run: Run, field: str | None, expected: str | None, got: str | None, kind: AnswerKind | None
) -> list[int]:
    """The cases with an answer that matches each of `expected`, `got` and `kind` that is given."""
    labelling = find_labelling(labellings_of(run), field)
    cells: CasesByCell | None = kept_figures(run).filter(grouping=labelling).values_list("members", flat=True).first()
    if cells is None:
        cells = _work_out(run, [labelling])[0].members
    return [
        position
        for its_expected, its_got, its_kind, positions in cells
        if expected in (None, its_expected) and got in (None, its_got) and kind in (None, its_kind)
        for position in positions
    ]


class _Matrix:
    """The confusion matrix of one labelling, while it is being filled."""

    def __init__(self, run: Run, labelling: Grouping, planned: set[int]) -> None:
        groups = groups_with_members(labelling)
        self._expected = {position: group["label"] for group, members in groups for position in members.known}
        self._erased_cases = len(planned.intersection(groups[0][1].erased)) if groups else 0
        labels = [group["label"] for group, _ in groups]
        self._reader = LabelReader(labels, labelling.by, run.dataset_version.plan.shared)
        self._run = run
        self._labelling = labelling
        self._positions: defaultdict[Cell, list[int]] = defaultdict(list)

    def add(self, position: int, output: str | None, has_passed: bool) -> None:
        if position in self._expected:
            self._positions[self._reader.cell(self._expected[position], output, has_passed)].append(position)

    def as_row(self) -> GroupedFigures:
        counts = {cell: len(positions) for cell, positions in self._positions.items()}
        figures = classify(counts, self._erased_cases, self._run.repeats) if counts else None
        members = [[*cell, sorted(set(positions))] for cell, positions in self._positions.items()]
        return GroupedFigures.of(self._run, self._labelling, figures, members=members)


def _work_out(run: Run, labellings: Sequence[Grouping]) -> list[GroupedFigures]:
    planned = set(cases_of(run).values_list("position", flat=True))
    matrices = [_Matrix(run, labelling, planned) for labelling in labellings]
    for position, output, has_passed in _answers(run, planned):
        for matrix in matrices:
            matrix.add(position, output, has_passed)
    rows = [matrix.as_row() for matrix in matrices]
    keep(run, rows)
    return rows


def _answers(run: Run, planned: set[int]) -> Iterator[tuple[int, str | None, bool]]:
    """Each attempt's position, its answer and whether it passed. One that failed or was not made has no answer."""
    made: Counter[int] = Counter()
    for position, outcome, output in read_values(attempts_of(run), "position", "outcome", "job__output"):
        made[position] += 1
        yield position, None if outcome == "error" else output, outcome == "passed"
    for position in planned:
        for _ in range(run.repeats - made[position]):
            yield position, None, False
