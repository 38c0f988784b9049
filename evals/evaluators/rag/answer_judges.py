"""The ready-made judges that give one verdict on a whole answer: its relevance, and its correctness."""

from typing import Literal

from pydantic import Field

from evals.evaluators.base import NoVerdict, Sample, Unfit
from evals.evaluators.judge import LlmJudge, Rubric, earlier_turns_of
from evals.evaluators.parts import expected_part
from evals.evaluators.rag import rubrics
from orchestrator.schemas import Name


class _AnswerJudge(LlmJudge):
    def answer_text(self, sample: Sample) -> str:
        subject = self.subject(sample)
        if not subject.text.strip() or subject.json is None:  # the second is JSON's null
            raise Unfit(f"{self.subject_name} is empty.")
        return subject.text


class AnswerRelevance(_AnswerJudge):
    """A model judges whether the answer responds to the question, and not whether it is true."""

    type: Literal["answer_relevance"]  # type: ignore[assignment]
    label = "Answer relevance"
    rubric: Rubric = Field(
        rubrics.ANSWER_RELEVANCE, description="What a relevant answer is.", json_schema_extra={"rows": 5}
    )

    @property
    def reads_expected(self) -> bool:
        return False

    @property
    def judges_content(self) -> bool:
        """A relevant answer can be wrong, so this check does not replace the comparison with the expected output."""
        return False

    def material(self, sample: Sample) -> dict[str, object]:
        if not sample.inputs:
            raise NoVerdict.grouped_by_reason("The case has no inputs, so there is no question.")
        return {
            "earlier_turns": earlier_turns_of(sample),
            "inputs": sample.inputs,
            "answer": self.answer_text(sample),
        }


class Correctness(_AnswerJudge):
    """A model judges whether the answer has the facts of the expected output."""

    type: Literal["correctness"]  # type: ignore[assignment]
    label = "Correctness"
    rubric: Rubric = Field(rubrics.CORRECTNESS, description="What a correct answer is.", json_schema_extra={"rows": 5})
    expected_field: Name | None = Field(None, description="The field of the expected output that has the right answer.")

    @property
    def needs_expected(self) -> bool:
        return True

    def material(self, sample: Sample) -> dict[str, object]:
        expected = expected_part(sample.expected, self.expected_field) if self.expected_field else self.expected(sample)
        if expected is None:
            raise NoVerdict.grouped_by_reason("The expected answer is null.")
        return {
            "earlier_turns": earlier_turns_of(sample),
            "inputs": sample.inputs,
            "expected_output": expected,
            "answer": self.answer_text(sample),
        }
