"""The sample answer on which evaluators can be tried in the editor: pasted, or taken from the dataset's latest run.

The editor is the form in which a dataset's or a case's evaluators are edited. The picker is the part of it that offers
recent results to choose from, and has text boxes for the answer and the expected output.
"""

from dataclasses import dataclass, replace

from django.http import QueryDict

from evals.datasets.models import Case, Dataset
from evals.evaluators.base import Sample, Subject
from evals.evaluators.scoring.outcomes import Grade
from evals.judges.samples import sample_of
from evals.runs.results.models import Result
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.fields import read_answer

MOST_ANSWERS_OFFERED = 20


@dataclass
class SamplePicker:
    recent: list[Result]
    chosen: Result | None = None
    answer: str = ""
    expected: str = ""
    is_open: bool = False
    grade: Grade | None = None  # set once the evaluators have been tried on the sample
    draft_case: Case | None = None  # the chosen result's case as it is in the draft, unless it was deleted or renamed

    @classmethod
    def of(cls, dataset: Dataset, posted: QueryDict, case_name: str | None = None) -> "SamplePicker":
        recent = _recent_answers(dataset, case_name)
        # The button "Try on a sample answer" posts "open-trial". Once the picker is open, its text box is posted too.
        is_open = "sample-answer" in posted or posted.get("action") == "open-trial"
        chosen_id = posted.get("sample", str(recent[0].id) if recent else "")
        chosen = next((result for result in recent if str(result.id) == chosen_id), None)
        picker = cls(recent, chosen, is_open=is_open)
        if chosen and is_open:
            picker.draft_case = dataset.cases.filter(name=chosen.name).first()
        previous_id = posted.get("sample-was")  # the result that was chosen when the form was last drawn
        is_newly_chosen = chosen_id != previous_id
        if chosen and is_newly_chosen:
            picker.answer = _in_a_text_box(picker._stored_answer)
            picker.expected = _in_a_text_box(picker._stored_expected)
        else:
            picker.answer = posted.get("sample-answer", "").replace("\r\n", "\n")
            picker.expected = posted.get("sample-expected", "").replace("\r\n", "\n")
        return picker

    @property
    def case_evaluators(self) -> list[JSONObject]:
        """The chosen case's evaluators in the draft, which the next run would use beside the dataset's."""
        return self.draft_case.evaluators if self.draft_case else []

    @property
    def is_as_filled_in(self) -> bool:
        """True while nobody has typed in the picker's text boxes."""
        is_stored_answer = self.answer == _in_a_text_box(self._stored_answer)
        return is_stored_answer and self.expected in ("", _in_a_text_box(self._stored_expected))

    def sample(self) -> Sample:
        """The answer, with the chosen result's inputs and metadata, and the expected output shown in the picker."""
        inputs = self.chosen.case.inputs if self.chosen else {}
        if self.expected == _in_a_text_box(self._stored_expected):
            expected = self._stored_expected  # its text would not tell 42 from "42"
        else:
            # `read_answer` reads the typed text as JSON if it can, and otherwise keeps it as text.
            expected = read_answer(self.expected) if self.expected else None
        return self.sample_for_case(inputs, expected, self._stored_metadata)

    def sample_for_case(self, inputs: JSONObject, expected: object, metadata: JSONObject) -> Sample:
        if self.chosen is None or self.chosen.job is None:
            return Sample(inputs, expected, Subject(self.answer), metadata=metadata)
        stored = replace(sample_of(self.chosen.job, expected, metadata), inputs=inputs)
        if self.answer == _in_a_text_box(self._stored_answer):
            return stored
        return replace(stored, answer=Subject(self.answer))

    @property
    def _stored_answer(self) -> str | None:
        return self.chosen.job.output if self.chosen and self.chosen.job else None

    @property
    def _stored_expected(self) -> object:
        if self.draft_case:
            return self.draft_case.expected
        return self.chosen.case.expected if self.chosen else None

    @property
    def _stored_metadata(self) -> JSONObject:
        case = self.draft_case or (self.chosen.case if self.chosen else None)
        return case.metadata if case else {}


def _in_a_text_box(value: object) -> str:
    """The text that a browser sends back for this value, if nobody edits it."""
    if value is None:
        return ""
    text = jsontext.displayable(jsontext.as_text(value))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _recent_answers(dataset: Dataset, case_name: str | None) -> list[Result]:
    run = dataset.runs.order_by("number").last()
    if run is None:
        return []
    results = run.results.exclude(outcome="error").exclude(job=None)
    if case_name:
        results = results.filter(name=case_name)
    # In the order of the alphabet, the outcome "failed" comes first.
    return list(results.select_related("case", "job").order_by("outcome", "position")[:MOST_ANSWERS_OFFERED])
