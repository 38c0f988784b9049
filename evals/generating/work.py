"""What robots do with a generation. It goes through the queue once for each call, which knows the earlier ones."""

import asyncio
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import chain

from django.db.models import QuerySet

from evals.evaluators.base import JudgeModel, NoVerdict
from evals.generating.duplicates import KnownInputs
from evals.generating.models import GeneratedCase, Generation
from evals.generating.questions import INSTRUCTIONS, Question, Written, calls_needed
from evals.judges.budget import Costs
from evals.judges.grading import JudgeModels
from evals.runs.models import Status
from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import Traffic
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only
from orchestrator.text.jsontext import JSONObject

MOST_CALLS_WITHOUT_A_CASE = 3  # in a row
SPARE_CALLS = 3  # on top of twice as many as would be needed if no case were dropped
MOST_CASES_COMPARED = 20_000  # the dataset's last
_MAY_GO_BETTER = (ErrorKind.CUT_OFF, ErrorKind.BAD_ANSWER, ErrorKind.REFUSAL)  # outages have already been retried


@dataclass
class Reply:
    """What came of one call."""

    costs: Costs = ()
    cases: list[Written] = field(default_factory=list)
    duplicates: int = 0
    unusable: int = 0
    problem: str = "Its replies had no new case that could be used."
    is_final: bool = False  # whether another call would meet the same problem


class Generations(Queue[Generation]):
    model = Generation
    lane_column = "workspace_id"
    network = Network()  # its own, so that a rate limit that it meets pauses no production run

    def waiting(self) -> QuerySet[Generation]:
        return Generation.objects.filter(status=Status.RUNNING, lease_id=None).order_by("id")

    def begin(self, row: Generation) -> Step:
        topics = list(row.cases.order_by("position").values_list("topic", flat=True))
        question = Question(row.brief, row.wanted, row.calls, topics)
        settings = JudgeModel(row.chosen_model, INSTRUCTIONS, question.reply_schema)
        try:
            writer = JudgeModels(row.workspace, row.default_judge, self.network).resolve(settings)
        except NoVerdict as problem:  # as when its connection was removed
            return store_only(partial(_store, row, Reply(problem=str(problem), is_final=True)))
        return _ask(row, question, writer.invoke, _inputs_not_to_repeat(row))

    def give_up(self, row: Generation) -> None:
        _store(row, Reply(_cost_of_lost_call(row), problem="Robots kept stopping while they worked on it."))

    def fail(self, row: Generation) -> None:
        _store(row, Reply(_cost_of_lost_call(row), problem=INTERNAL_ERROR, is_final=True))


def _inputs_not_to_repeat(generation: Generation) -> list[JSONObject]:
    in_dataset = generation.dataset.cases.order_by("-position")[:MOST_CASES_COMPARED]
    generated = GeneratedCase.objects.filter(generation__dataset=generation.dataset_id)
    return list(chain(in_dataset.values_list("inputs", flat=True), generated.values_list("inputs", flat=True)))


async def _ask(generation: Generation, question: Question, invoke: Invoke, known: list[JSONObject]) -> Store:
    call = Call({"question": question.text}, Traffic.EVALUATION.value)
    await invoke(call)
    reply = Reply(costs=[call.cost] if call.is_unpriced or call.cost is not None else [])
    if call.error_kind:
        reply.problem = f"The model gave no answer. {call.error}"
        reply.is_final = call.error_kind not in _MAY_GO_BETTER
    else:
        await asyncio.to_thread(_sort_out, generation, question.read(call.output or ""), known, reply)
    return partial(_store, generation, reply)


def _sort_out(generation: Generation, cases: list[Written | None], known: list[JSONObject], reply: Reply) -> None:
    known_inputs = KnownInputs(generation.brief["inputs"], known)
    for case in cases:
        if generation.written + len(reply.cases) == generation.wanted:
            break
        if case is None:
            reply.unusable += 1
        elif known_inputs.has_one_like(case.inputs):
            reply.duplicates += 1
        else:
            known_inputs.add(case.inputs)
            reply.cases.append(case)


def _cost_of_lost_call(generation: Generation) -> Costs:
    """A call whose reply was lost may have been paid for. It counts as much as the most expensive one so far."""
    return [Decimal(generation.dearest)] if generation.dearest else []


def _store(generation: Generation, reply: Reply) -> None:
    """The cases of a call that was in flight when someone cancelled are paid for, so they are kept."""
    generation.lock()
    generation.add_costs(reply.costs)
    GeneratedCase.objects.bulk_create(
        GeneratedCase(generation=generation, position=position, **vars(case))
        for position, case in enumerate(reply.cases, generation.written + 1)
    )
    generation.change(
        calls=generation.calls + 1,
        calls_without_a_case=0 if reply.cases else generation.calls_without_a_case + 1,
        written=generation.written + len(reply.cases),
        duplicates=generation.duplicates + reply.duplicates,
        unusable=generation.unusable + reply.unusable,
    )
    if not generation.is_running:
        return
    if generation.written == generation.wanted:
        generation.end(Status.COMPLETED)
    elif reply.is_final or generation.calls_without_a_case >= MOST_CALLS_WITHOUT_A_CASE:
        generation.end(Status.FAILED, reply.problem)
    elif generation.budget.exhausted:
        generation.end(Status.FAILED, generation.budget.exhausted)
    elif generation.calls >= 2 * calls_needed(generation.wanted) + SPARE_CALLS:
        generation.end(Status.FAILED, f"It stopped after {generation.calls} calls, since they gave few new cases.")


GENERATIONS = Generations()
