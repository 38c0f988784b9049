"""The filters that narrow a run's results to a slice, a class, a classifier's confusion, or a field that is wrong."""

from django.db.models import Q
from pydantic import Field

from evals.datasets.groupings.index import members_of_slices
from evals.evaluators.fields.accuracy import EVERY_FIELD, marks_of
from evals.evaluators.scoring.classes import AnswerKind
from evals.evaluators.scoring.slice_names import SliceName
from evals.evaluators.scoring.slice_wording import WITHOUT_A_LABEL
from evals.runs.classes.figures import positions_in_cells
from evals.runs.models import Run
from orchestrator.schemas import Name, Schema
from orchestrator.storage.positions import at_positions

GROUP_FILTERS = ("slice", "expected", "got", "answer", "labelField", "wrongField")


class GroupFilter(Schema):
    slice: SliceName | None = Field(None, description="Such as tag=billing or metadata.language=de.")
    expected: Name | None = Field(None, description="Only cases that expect this label.")
    got: Name | None = Field(None, description="Only cases that were given this label.")
    answer: AnswerKind | None = Field(None, description="Only cases whose answer was a label, no label or an error.")
    label_field: Name | None = Field(None, description="The field that has the labels, if there are several.")
    wrong_field: str | None = Field(None, description="Only cases in which json_fields did not find this field right.")

    @property
    def is_by_class(self) -> bool:
        return bool(self.expected or self.got or self.answer)

    @property
    def group_in_words(self) -> str:
        """What the results are narrowed to. It is empty if they are not."""
        parts = [self.slice] if self.slice else []
        if self.is_by_class:
            parts.append(f"{self.expected or 'any'} → {self.got or WITHOUT_A_LABEL.get(self.answer or '', 'any')}")
        if self.wrong_field:
            parts.append(f"{self.wrong_field} is wrong")
        return ", ".join(parts)

    def of_group(self, run: Run) -> Q:
        """A filter for the run's results. Without `wrong_field`, it suits any rows that have a case's position."""
        condition = Q()
        if self.slice:
            members = members_of_slices(run.dataset_version, [self.slice])[self.slice]
            condition &= at_positions(members.known + members.erased if members.known else [])
        if self.is_by_class:
            condition &= at_positions(positions_in_cells(run, self.label_field, self.expected, self.got, self.answer))
        if self.wrong_field:
            condition &= Q(wrong_fields__contains=marks_of([self.wrong_field])) | Q(wrong_fields__contains=EVERY_FIELD)
        return condition
