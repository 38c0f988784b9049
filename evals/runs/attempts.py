from dataclasses import dataclass
from typing import Any

from evals.evaluators.base import Sample, Subject
from evals.judges.grading import Bench, Grading
from evals.scoring.outcomes import ERROR, Grade
from evals.scoring.plan import Plan
from orchestrator.jobs.calls import Call

RETRIED_ALONE_AT = 2  # robot deaths; one more makes the case an error


@dataclass(slots=True, eq=False)
class Attempt:
    """A case on its way through a robot: claimed, answered, checked, judged, stored."""

    pending_id: int
    case_id: int
    position: int
    deaths: int
    inputs: dict[str, Any]
    expected: Any
    specs: list[dict[str, Any]]
    call: Call | None = None
    call_is_stored: bool = False
    grading: Grading | None = None
    grade: Grade | None = None

    def check(self, plan: Plan, bench: Bench) -> None:
        """Set the grade, unless judges have yet to be asked."""
        call = self.call
        if call is None or call.error_kind or call.output is None:
            self.grade = ERROR
            return
        if self.grading is None:
            sample = Sample(self.inputs, self.expected, Subject(call.output), call.seconds, call.spans, call.cost)
            self.grading = Grading(plan.for_case(self.specs, self.expected is not None), sample, bench)
        if not self.grading.waits_for_judges:
            self.grade = self.grading.grade()
