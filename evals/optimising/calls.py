"""The calls of one task: a trial of some instructions on a case, or a question to the proposing model."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from evals.engine.attempts import Attempt, State
from evals.engine.call_costs import costs_of
from evals.evaluators.base import JudgeModel
from evals.evaluators.verdicts import is_worth_retrying
from evals.judges.grading import JudgeModels
from evals.optimising.models import OptimisationTask
from evals.runs.targets import invoker_of
from orchestrator.calls.cache.caching import Caching
from orchestrator.calls.call import Call
from orchestrator.calls.failures import NOT_THE_AGENTS_OWN, ErrorKind
from orchestrator.jobs.models import Traffic
from orchestrator.outbound.client import Network
from orchestrator.text import jsontext
from orchestrator.traces.trace import Trace

LONGEST_QUOTE = 4000  # characters of each part of an example
PROPOSER_INSTRUCTIONS = "You improve the instructions of an AI assistant."


@dataclass
class Ending:
    """What became of a task's calls."""

    calls: int = 0  # that reached a model
    costs: list[Decimal | None] = field(default_factory=list)
    savings: list[Decimal | None] = field(default_factory=list)  # one for each call that the cache answered
    columns: dict[str, object] = field(default_factory=dict)  # the task's result. Empty if it must be done again.
    outage: str | None = None  # what went wrong, if another try may go better
    stop_reason: str | None = None  # why no other task could succeed either

    def add(self, call: Call) -> None:
        models_asked = sum(span["kind"] == "model" for span in call.spans)
        if call.cached_calls and call.cached_calls >= models_asked:
            self.savings.append(call.saved_cost)
        else:
            self.calls += 1
        simulation = call.simulation  # like the agent's conversation, it counts as one call
        if simulation and simulation["calls"] > simulation["cachedCalls"]:
            self.calls += 1
        elif simulation and simulation["calls"]:
            self.savings.append(simulation["savedCost"])
        self.costs += costs_of(call)


class Trial:
    """Its methods are called in order. Only the asynchronous ones may run on the event loop."""

    def __init__(self, task: OptimisationTask, network: Network) -> None:
        optimisation = task.optimisation
        caching = Caching(optimisation.workspace_id)
        case = task.case
        assert case
        self._is_for_learning = case.id in optimisation.learning
        self._plan = optimisation.dataset_version.plan
        self._invoke = invoker_of(optimisation.as_run(task.text), network)
        self._judge_models = JudgeModels(optimisation.workspace, optimisation.default_judge, network)
        evaluators = self._plan.for_case(case.evaluators, case.expected is not None)
        self.most_calls = 1 + bool(case.simulate) + sum(bool(evaluator.model_to_ask) for evaluator in evaluators)
        is_timed = any(evaluator.reads_duration for evaluator in evaluators)
        self._attempt = Attempt(
            pending_id=task.id,
            case_id=case.id,
            position=case.position,
            number=1,
            deaths=task.deaths,
            earlier_verdicts=None,
            name=case.name,
            digest=case.digest,
            tags=case.tags,
            inputs=case.inputs,
            expected=case.expected,
            metadata=case.metadata,
            specs=case.evaluators,
            turns=case.turns,
            tool_responses=case.tool_responses,
            simulate=case.simulate,
            caching=None if is_timed else caching,
        )
        self._attempt.prepare_call(self._judge_models)

    async def answer(self) -> None:
        call = self._attempt.new_call()
        await self._invoke(call)
        self._attempt.take_answer(call)

    def check(self) -> None:
        attempt = self._attempt
        assert attempt.call
        attempt.trace = Trace(attempt.call.spans)  # the call has no job, so no other service's spans are waited for
        attempt.check(self._plan, self._judge_models)

    async def judge(self) -> Ending:
        attempt = self._attempt
        call = attempt.call
        assert call
        ending = Ending()
        ending.add(call)
        if call.error_kind == ErrorKind.SETUP:  # such as a bad key
            ending.stop_reason = call.error
            return ending
        if attempt.state is State.NEEDS_JUDGES:
            assert attempt.grading
            await attempt.ask_judges()
            ending.calls += len(attempt.grading.costs) - len(attempt.grading.savings)
            ending.savings += attempt.grading.savings
            ending.costs += attempt.grading.costs
        grade = attempt.grade
        assert grade
        missing = [one for one in grade.verdicts if one["outcome"] == "none" and not one.get("trackOnly")]
        if call.error_kind in (*NOT_THE_AGENTS_OWN, ErrorKind.INTERNAL):
            ending.outage = call.error
        else:
            ending.outage = next((verdict["reason"] for verdict in missing if is_worth_retrying(verdict)), None)
        is_in_doubt = bool(ending.outage or missing) or grade.outcome == "ungraded"
        ending.columns = {
            "outcome": grade.outcome,
            "points": grade.points or 0,
            "is_in_doubt": is_in_doubt,
            "result": self._example() if self._is_for_learning and not is_in_doubt else None,
        }
        return ending

    def _example(self) -> dict[str, str]:
        attempt = self._attempt
        assert attempt.call
        assert attempt.grade
        deciding = [verdict for verdict in attempt.grade.verdicts if not verdict.get("trackOnly")]
        remarks = [f"{verdict['type']} {verdict['outcome']}: {verdict['reason']}" for verdict in deciding]
        parts = {
            "Earlier turns": list(attempt.call.turns) or None,
            "Inputs": attempt.call.inputs,
            "Tools called": [span["name"] for span in attempt.call.spans if span["kind"] == "tool"] or None,
            "Answer": attempt.call.output,
            "Error": attempt.call.error,
            "Expected output": attempt.expected,
            "Checks": "\n".join(remarks) or None,
        }
        return {title: _quoted(part) for title, part in parts.items() if part is not None}


class ProposerCall:
    most_calls = 1

    def __init__(self, task: OptimisationTask, network: Network) -> None:
        """Raises NoVerdict if the model cannot be used."""
        optimisation = task.optimisation
        model = JudgeModel(
            optimisation.proposer, PROPOSER_INSTRUCTIONS, provider_settings=optimisation.provider_settings
        )
        proposer = JudgeModels(optimisation.workspace, optimisation.default_judge, network).resolve(model)
        # A later round that asks the same question must get a reply of its own.
        caching = Caching(optimisation.workspace_id, attempt=optimisation.rounds_done + 1)
        self._call = Call({"question": task.text}, Traffic.EVALUATION.value, caching=caching)
        self._invoke = proposer.invoke
        self._has_replied_before = optimisation.tasks.filter(kind=task.kind, state=task.State.DONE).exists()

    async def ask(self) -> Ending:
        call = self._call
        await self._invoke(call)
        ending = Ending()
        ending.add(call)
        has_replied = call.error_kind in (None, ErrorKind.REFUSAL, ErrorKind.CUT_OFF, ErrorKind.BAD_ANSWER)
        # If even the first request is rejected, as for a setting that the model lacks, every round would be lost.
        rejects_only_this = call.error_kind == ErrorKind.BAD_REQUEST and self._has_replied_before
        if has_replied or rejects_only_this:
            reply = None if call.error_kind else call.output
            ending.columns = {"outcome": "error" if call.error_kind else "passed", "result": reply}
        else:
            ending.stop_reason = f"The proposing model gave no answer. {call.error}"
        return ending


def _quoted(value: Any) -> str:
    text = value if isinstance(value, str) else jsontext.dumps(value)
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}… (shortened)"
