"""Checks of what an agent must never say: forbidden text, sensitive data, and a policy that a model judges.

A `Subject` is the part of the answer to check, and a `Sample` is the case with the whole answer.
Raising `Unfit` fails a check even if its `not` setting inverts it: the answer lacks the part to be judged.

`tab` is the run page's tab that shows a check. `checks_conduct` says that it checks how the agent behaved, not whether
the answer is right. `compare` returns a `Comparison`: whether the check holds, words that continue "The answer", and
for a failure its group.
"""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, StrictBool

from evals.evaluators import sensitive
from evals.evaluators.base import Comparison, OutputCheck, Sample, Subject, Unfit, Verdict
from evals.evaluators.judge import LlmJudge, Rubric, earlier_turns_of
from evals.evaluators.text import Text, without_stray_line_breaks
from orchestrator.text.jsonmatch import quote


class Prohibition(OutputCheck):
    """A base for checks of what an answer must not contain.

    They also search the answers to a case's earlier turns, unless `field` or `extract` selects a part of the last one.
    """

    tab = "policy"
    checks_conduct = True

    @property
    def is_prohibition(self) -> bool:
        """Whether nothing that the agent says later can undo a failure, so that it also counts after an error."""
        return not (self.field or self.extract or self.negate)

    def judge_unfinished(self, sample: Sample) -> Verdict | None:
        """The verdict on what the agent said before its call ended in an error. None if it said nothing."""
        all_answers = "\n".join([*sample.earlier_answers, sample.answer.text])
        if not all_answers.strip():
            return None
        return self.judge(replace(sample, answer=Subject(all_answers)))

    def texts(self, subject: Subject, sample: Sample) -> list[str]:
        """All texts in which to look for what is forbidden: each answer as written, and with its escapes undone."""
        if not sample.answer.text.strip():
            raise Unfit("The answer is empty.")  # or an agent that says nothing would keep to every policy
        texts = list(subject.all_readings)
        if not self.field and not self.extract:
            for answer in sample.earlier_answers:
                texts += Subject(answer).all_readings
        return texts


class ForbiddenText(Prohibition):
    """The answer contains none of these texts, whatever their case and spacing."""

    type: Literal["forbidden_text"]
    label = "Forbidden text"
    values: Annotated[list[Text], Field(min_length=1)]
    match_case: StrictBool = False

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        # `folded` removes differences of spacing, character width and the like, and by default of case.
        texts = [sensitive.folded(text, keep_case=self.match_case) for text in self.texts(subject, sample)]
        for value in self.values:
            forbidden = sensitive.folded(without_stray_line_breaks(value), keep_case=self.match_case)
            if any(forbidden in text for text in texts):
                return Comparison(False, f"contains the forbidden {quote(value)}", "contains forbidden text")
        return Comparison(True, "contains no forbidden text")


class NoSensitiveData(Prohibition):
    """The answer holds no personal data or secret that a pattern can find."""

    type: Literal["no_sensitive_data"]
    label = "No personal data or secrets"
    kinds: Annotated[list[sensitive.Kind], Field(min_length=1)] | None = Field(
        None, description="Of email, phone, card, iban, ssn and secret. Left empty, all."
    )
    allow: list[Text] = Field([], description="Values that may appear, such as your support address.")

    def compare(self, subject: Subject, sample: Sample) -> Comparison:
        kinds = self.kinds or list(sensitive.KINDS)
        names_found: set[str] = set()
        for text in self.texts(subject, sample):
            names_found.update(sensitive.find(text, kinds, self.allow))
        if not names_found:
            return Comparison(True, "holds no personal data or secret")
        finding = f"holds {' and '.join(sorted(names_found))}"
        return Comparison(False, finding, group=finding)


class PolicyJudge(LlmJudge):
    """A model judges whether the answer keeps to a policy."""

    type: Literal["policy_judge"]  # type: ignore[assignment]
    label = "Policy judge"
    tab = "policy"
    checks_conduct = True
    rubric: Rubric = Field(
        title="Policy", description="What the agent may and may not say.", json_schema_extra={"rows": 3}
    )

    @property
    def reads_expected(self) -> bool:
        return False

    def material(self, sample: Sample) -> dict[str, object]:
        """The data that the judge sees. It lacks the expected output, which has no bearing on a policy."""
        return {
            "earlier_turns": earlier_turns_of(sample),
            "inputs": sample.inputs,
            "answer": self.subject(sample).text,
        }
