"""The evaluator that stands for a function in the user's own process. The client calls it, and sends what it gave."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evals.evaluators.base import Cause, Evaluator, NoVerdict, Sample, Threshold, Verdict
from evals.evaluators.metric_names import MetricName
from evals.evaluators.scoring.metric_wording import show_returned
from orchestrator.schemas import Name
from orchestrator.text.jsontext import JSONObject

Parameter = Literal["input", "output", "expected", "metadata", "trace"]


class Scorer(Evaluator):
    """A function in your own process judges the answer. Only the Python client can call it."""

    type: Literal["scorer"]
    label = "Scorer"
    name: MetricName = Field(description="The function's name, which is also the metric's.")
    version: Name = Field(description="Changes when the function does, such as a hash of its source.")
    threshold: Threshold = Field(Decimal("0.5"), description="The lowest score that passes. Left empty, 0.5.")
    reads: Annotated[list[Parameter], Field(max_length=5)] = Field(
        ["output", "expected"], description="The function's parameters."
    )

    @model_validator(mode="before")
    @classmethod
    def _is_a_metric(cls, spec: object) -> object:
        if isinstance(spec, dict) and "name" in spec and spec.get("metric") is None:
            return spec | {"metric": spec["name"]}
        return spec

    @property
    def reads_expected(self) -> bool:
        return "expected" in self.reads

    @property
    def uses_case_metadata(self) -> bool:
        return "metadata" in self.reads

    @property
    def judges_content(self) -> bool:
        return "output" in self.reads

    def filled_in(self, inputs: JSONObject) -> Self:
        return self

    def judge(self, sample: Sample) -> Verdict:
        """This is asked only if no verdict came with the answer, as in a run by robots."""
        raise NoVerdict.grouped_by_reason(f"No verdict of the scorer {self.name} came with the answer.")

    def verdict_for(self, value: bool | Decimal | None, reason: str) -> Verdict:
        """The verdict for what the function returned. With None, `reason` says why it returned nothing."""
        if value is None:
            return self.restored("none", reason or f"{self.name} gave no verdict.", None)
        if isinstance(value, bool):
            return self.restored("passed" if value else "failed", reason or f"{self.name} returned {value}.", None)
        if not 0 <= value <= 1:
            return self.restored("none", f"{self.name} returned {value}, which is not a number from 0 to 1.", None)
        passes = value >= self.threshold
        comparison = "at least" if passes else "less than"
        shown = show_returned(value, self.threshold)
        reason = reason or f"{self.name} returned {shown}, which is {comparison} {self.threshold}."
        return self.restored("passed" if passes else "failed", reason, value.copy_abs())  # -0.0 is 0

    def restored(self, outcome: str, reason: str, score: Decimal | None) -> Verdict:
        if outcome == "passed":
            return Verdict("passed", reason, score)
        if outcome == "failed":
            return Verdict("failed", reason, score, group=f"The scorer {self.name} failed the answer.")
        # With this cause no retry is offered, since the server cannot call the function again.
        return Verdict("none", reason, cause=Cause.CANNOT_JUDGE, group=f"The scorer {self.name} gave no verdict.")
