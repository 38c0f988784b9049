"""One attempt at one case, and the states that it goes through while a robot works on it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from evals.engine.simulated_user import ModelUser, find_simulator
from evals.evaluators.base import Evaluator, Sample, Subject
from evals.evaluators.scoring.groups import fit_for_storage
from evals.evaluators.scoring.outcomes import UNGRADED, Grade, grade, grade_error
from evals.evaluators.scoring.plan import Plan
from evals.evaluators.verdicts import StoredVerdict, crashed
from evals.judges.grading import Grading, JudgeModels
from evals.judges.questions import ResolvedJudge
from orchestrator.calls.cache.caching import Caching
from orchestrator.calls.call import Call
from orchestrator.calls.failure_groups import group_of_error
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import Traffic
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.trace import Trace, remote_calls

log = logging.getLogger(__name__)

NO_STORED_ANSWER = "There is no stored answer to these inputs: the case is new, or its inputs changed."
BROKE_A_RULE = "The agent did something forbidden before the simulated user failed."


class State(Enum):
    NEEDS_ANSWER = "needs an answer"  # in the call pool
    NEEDS_CHECKS = "needs its checks"  # in the driver's queue
    NEEDS_SPANS = "needs the agent's spans"  # among the span waits
    NEEDS_JUDGES = "needs its judges"  # in the call pool, for judge models and checks in worker processes
    GRADED = "is graded"  # its result goes into the next transaction
    STORED = "is stored"


TRANSITIONS = {
    State.NEEDS_ANSWER: {State.NEEDS_CHECKS, State.GRADED},
    State.NEEDS_CHECKS: {State.NEEDS_SPANS, State.NEEDS_JUDGES, State.GRADED},
    State.NEEDS_SPANS: {State.NEEDS_CHECKS},
    State.NEEDS_JUDGES: {State.GRADED},
    State.GRADED: {State.STORED},
    State.STORED: set(),
}


@dataclass(slots=True, eq=False, kw_only=True)
class Attempt:
    pending_id: int  # its row in the queue, a PendingCase
    case_id: int
    position: int  # of the case in its version of the dataset
    number: int  # which of the case's repeats it is
    deaths: int  # how many robots died holding it
    earlier_verdicts: list[StoredVerdict | None] | None  # of the run that is retried or re-scored

    # The case.
    name: str
    digest: str  # a hash of its content
    tags: list[str]
    inputs: JSONObject
    expected: Any
    metadata: JSONObject  # for evaluators, and never for the agent
    specs: list[JSONObject]  # its own evaluators, besides the dataset's
    turns: list[JSONObject]  # the inputs of the earlier turns, if it is a conversation
    tool_responses: list[JSONObject]  # its canned responses
    simulate: JSONObject | None  # the goal and settings of its simulated user

    simulator: ResolvedJudge | None = None  # the model that plays that user
    caching: Caching | None = None  # for the agent's and the judges' model calls
    state: State = State.NEEDS_ANSWER
    call: Call | None = None
    call_is_stored: bool = False
    no_answer: str | None = None  # why there is no call
    trace: Trace | None = None
    evaluators: Sequence[Evaluator] = ()
    grading: Grading | None = None  # the verdicts so far, and the judges that are still to be asked
    grade: Grade | None = None

    @property
    def has_unstored_call(self) -> bool:
        return self.call is not None and not self.call_is_stored

    @property
    def has_cached_answer(self) -> bool:
        """Whether the cache answered any of the agent's model calls, or wrote what a simulated user asked it."""
        if self.call is None:
            return False
        simulation = self.call.simulation
        return self.call.cached_calls > 0 or bool(simulation and simulation["cachedCalls"])

    @property
    def cached_verdicts(self) -> int:
        """How many of its verdicts came from the cache, here or in the run that they were carried over from."""
        assert self.grade
        return sum("cached" in verdict.get("judge", ()) for verdict in self.grade.verdicts)

    @property
    def leaves_expected_unused(self) -> bool:
        return self.expected is not None and not any(evaluator.reads_expected for evaluator in self.evaluators)

    @property
    def failure_group(self) -> str:
        """Why the attempt did not pass, in words that similar failures share. Empty if it passed."""
        assert self.grade
        if self.call and self.call.error_kind == ErrorKind.SIMULATOR and self.grade.verdicts:
            return BROKE_A_RULE
        if self.call and self.call.error_kind:
            return fit_for_storage(group_of_error(self.call.error_kind, self.call.error or "", self.call.spans))
        return self.no_answer or self.grade.group

    def prepare_call(self, judge_models: JudgeModels) -> None:
        """Finds the simulated user's model. It reads the database, so it must not run on the event loop."""
        if self.simulate:
            self.simulator = find_simulator(self.simulate, judge_models)

    def new_call(self, is_cap_reached: Callable[[], bool] | None = None) -> Call:
        """A simulated user asks `is_cap_reached` between turns, and gives up if it is."""
        user = None
        if self.simulate:
            user = ModelUser(self.simulate, self.inputs, self.simulator, self.caching, is_cap_reached)
        return Call(
            self.inputs,
            Traffic.EVALUATION.value,
            turns=self.turns,
            tool_responses=self.tool_responses,
            caching=self.caching,
            user=user,
        )

    def take_answer(self, call: Call, *, is_stored: bool = False) -> None:
        """Takes the agent's call, whether it succeeded or failed. The attempt then needs its checks."""
        self.call = call
        self.call_is_stored = is_stored
        self._move_to(State.NEEDS_CHECKS)

    def fail_without_a_call(self, kind: ErrorKind, message: str) -> None:
        """Gives the attempt a failed call without calling the agent. That replaces any answer that it has."""
        self.call = self.new_call()
        self.call.fail(kind, message)
        self.call_is_stored = False
        if self.state is State.NEEDS_ANSWER:
            self._move_to(State.NEEDS_CHECKS)

    def leave_unanswered(self, plan: Plan) -> None:
        """Ends the attempt as ungraded, when a re-score has no stored answer for it. A re-score calls no agent."""
        self.no_answer = NO_STORED_ANSWER
        self.evaluators = plan.for_case(self.specs, self.expected is not None)
        self._finish(UNGRADED)

    def check(self, plan: Plan, judge_models: JudgeModels) -> None:
        """Runs the checks that need neither a model nor a worker process, and Python checks that end at once.

        Afterwards the attempt is graded, or needs the agent's spans, or needs its judges.
        """
        try:
            self.evaluators = plan.for_case(self.specs, self.expected is not None)
            self._check(judge_models)
        except Exception as error:  # one case's fault must not cost the run its other results
            log.exception("The case %s could not be checked.", self.name)
            self._finish(grade([(evaluator, crashed(error)) for evaluator in self.evaluators]))

    def take_trace(self, trace: Trace) -> None:
        self.trace = trace
        self._move_to(State.NEEDS_CHECKS)

    async def ask_judges(self) -> None:
        assert self.grading
        await self.grading.complete(self.caching)
        self._finish(self.grading.grade())

    def mark_stored(self) -> None:
        self._move_to(State.STORED)

    def _check(self, judge_models: JudgeModels) -> None:
        call = self.call
        assert call
        if self.trace is None and self._needs_spans(call):
            self._move_to(State.NEEDS_SPANS)
            return
        self.trace = self.trace or Trace(call.spans)
        inputs = call.inputs if self.simulate else self.inputs  # those of the last turn
        sample = Sample(inputs, self.expected, Subject(call.output or ""), call.seconds, self.trace, self.metadata)
        if call.error_kind == ErrorKind.SIMULATOR:
            self._finish(_grade_unfinished_conversation(self.evaluators, sample))
            return
        if call.error_kind or call.output is None:
            self._finish(grade_error(self.evaluators, sample))
            return
        self.grading = Grading(self.evaluators, sample, judge_models, self.earlier_verdicts)
        self.grading.try_python_checks()
        if self.grading.is_complete:
            self._finish(self.grading.grade())
        else:
            self._move_to(State.NEEDS_JUDGES)

    def _needs_spans(self, call: Call) -> bool:
        """Whether a check reads the trace, and the call went to an HTTP agent, which has to send its spans."""
        trace_checks = [evaluator for evaluator in self.evaluators if evaluator.needs_trace]
        if call.error_kind:  # only a check of something forbidden, done before the call failed, can still count
            trace_checks = [evaluator for evaluator in trace_checks if evaluator.is_prohibition]
        return bool(trace_checks) and bool(remote_calls(call.spans))

    def _finish(self, result: Grade) -> None:
        self.grade = result
        self._move_to(State.GRADED)

    def _move_to(self, state: State) -> None:
        if state not in TRANSITIONS[self.state]:
            raise RuntimeError(f"An attempt that {self.state.value} cannot become one that {state.value}.")
        self.state = state


def _grade_unfinished_conversation(evaluators: Sequence[Evaluator], sample: Sample) -> Grade:
    """The simulated user's failure is no verdict. But it excuses nothing forbidden that the agent had done by then."""
    broken = grade_error(evaluators, sample).verdicts
    return Grade("failed", 0, broken) if broken else UNGRADED
