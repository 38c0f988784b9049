from dataclasses import dataclass
from typing import Any

from evals.evaluators.base import Sample, Subject
from evals.judges.grading import Bench, Grading
from evals.scoring.outcomes import ERROR, UNGRADED, Grade
from evals.scoring.plan import Plan
from orchestrator.jobs.calls import Call

RETRIED_ALONE_AT = 2  # robot deaths; one more makes the case an error
# Where the first fields of an Attempt come from, in their order.
PENDING_COLUMNS = [
    *("id", "case_id", "position", "attempt", "deaths", "verdicts"),
    *(f"case__{name}" for name in ("name", "digest", "tags", "inputs", "expected", "evaluators")),
]


@dataclass(slots=True, eq=False)
class Attempt:
    """A case on its way through a robot: claimed, answered, checked, judged, stored."""

    pending_id: int
    case_id: int
    position: int
    number: int
    deaths: int
    earlier_verdicts: list[dict[str, Any] | None] | None
    name: str
    digest: str
    tags: list[str]
    inputs: dict[str, Any]
    expected: Any
    specs: list[dict[str, Any]]
    call: Call | None = None
    call_is_stored: bool = False
    no_answer: str | None = None  # why the agent is not to be called
    grading: Grading | None = None
    grade: Grade | None = None

    @property
    def needs_the_agent(self) -> bool:
        return self.call is None and self.no_answer is None

    def check(self, plan: Plan, bench: Bench) -> None:
        """Set the grade, unless judges have yet to be asked."""
        call = self.call
        if call is None or call.error_kind or call.output is None:
            self.grade = ERROR if call else UNGRADED
            return
        if self.grading is None:
            sample = Sample(self.inputs, self.expected, Subject(call.output), call.seconds, call.spans, call.cost)
            evaluators = plan.for_case(self.specs, self.expected is not None)
            self.grading = Grading(evaluators, sample, bench, self.earlier_verdicts)
        if not self.grading.waits_for_judges:
            self.grade = self.grading.grade()
