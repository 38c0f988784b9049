from dataclasses import dataclass
from typing import Any

from evals.evaluators.base import Sample, Subject
from evals.scoring.outcomes import ERROR, Grade, grade
from evals.scoring.plan import Plan
from orchestrator.jobs.calls import Call

RETRIED_ALONE_AT = 2  # robot deaths; one more makes the case an error


@dataclass(slots=True, eq=False)
class Attempt:
    """A case on its way through a robot: claimed, answered, graded, stored."""

    pending_id: int
    case_id: int
    position: int
    deaths: int
    inputs: dict[str, Any]
    expected: Any
    specs: list[dict[str, Any]]
    call: Call | None = None
    grade: Grade | None = None

    def judge(self, plan: Plan) -> None:
        if self.call is None or self.call.error_kind or self.call.output is None:
            self.grade = ERROR
            return
        sample = Sample(self.inputs, self.expected, Subject(self.call.output))
        evaluators = plan.for_case(self.specs, self.expected is not None)
        self.grade = grade([(evaluator, evaluator.verdict(sample)) for evaluator in evaluators])
