"""Trying evaluators on a sample answer, before they are saved."""

from collections.abc import Sequence

from evals.evaluators.base import Evaluator, Sample
from evals.evaluators.scoring.outcomes import Grade
from evals.evaluators.scoring.plan import Plan
from evals.judges.grading import Grading, JudgeModels
from evals.judges.resolution import current_default
from orchestrator.access.workspaces.models import Workspace
from orchestrator.outbound.client import Network
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.waiting import wait_for


def try_as_a_case(workspace: Workspace, plan: Plan, own_specs: list[JSONObject], sample: Sample) -> Grade:
    """Grades the sample with the evaluators that a run would choose for a case that has these specs of its own."""
    return try_evaluators(workspace, plan.for_case(own_specs, sample.expected is not None), sample)


def try_evaluators(workspace: Workspace, evaluators: Sequence[Evaluator], sample: Sample) -> Grade:
    """Grades the sample. If an evaluator needs a judge model, that model is really called."""
    network = Network()
    grading = Grading(evaluators, sample, JudgeModels(workspace, current_default(workspace), network))

    async def ask() -> None:
        try:
            await grading.complete()
        finally:
            await network.close()

    if not grading.is_complete:
        wait_for(ask, only_once=True)
    return grading.grade()
