"""Runs against a service that is down, and against cases that fail by themselves, on a fake clock."""

import asyncio
import random
from collections import Counter
from decimal import Decimal
from unittest.mock import Mock

import pytest

from evals.runs import actions
from evals.runs.models import Run
from evals.runs.options import Cap
from orchestrator.calls.failures import ErrorKind, Failure
from tests.orchestrator.calls.simulation import http_failure, policy

UNREACHABLE = "unreachable"
SILENT = "silent"


class Agent:
    """An agent behind the real retry layer. `fault` gives the HTTP status for a case at a time, or None to answer."""

    def __init__(self, simulation, fault, seconds=0.2, retry_after=None):
        self.tries = Counter()  # by case
        self.failed = 0
        self.peak = 0
        self._active = 0
        self._clock = simulation.clock
        self._fault = fault
        self._seconds = seconds
        self._retry_after = retry_after
        self._retries = policy()
        simulation.agent = self._answer

    async def _answer(self, call, inputs):
        return await self._retries.run(call, lambda span: self._try(call, inputs["n"]))

    async def _try(self, call, number):
        self.tries[number] += 1
        fault = self._fault(number, self._clock.now)
        self._active += 1
        self.peak = max(self.peak, self._active)
        await asyncio.sleep(0.01 if fault else self._seconds)
        self._active -= 1
        if not fault:
            call.add_usage((1, 1), Decimal("0.1"))
            return "OK"
        self.failed += 1
        if fault == SILENT:
            await asyncio.sleep(1)
            raise TimeoutError
        if fault == UNREACHABLE:
            raise Failure(ErrorKind.OUTAGE, "Could not connect.", transient=True, delivered=False)
        raise http_failure(fault, self._retry_after)


def down(fault, start, end=float("inf")):
    return lambda number, now: fault if start <= now < end else None


def always_failing(numbers, fault):
    return lambda number, now: fault if number in numbers else None


def test_an_outage_of_two_minutes_costs_no_error_and_few_requests(simulate):
    simulation = simulate(600, concurrency=50)
    agent = Agent(simulation, down(503, 1, 121))
    seen = []
    simulation.clock.at(60, lambda: seen.append(Run.objects.get(id=simulation.run.id).waiting))
    run = simulation.drive()
    assert (run.status, run.passed, agent.peak, run.waiting) == ("completed", 600, 50, None)
    assert agent.failed < 50 + 40
    assert simulation.clock.now < 130
    message = "The model is unavailable, and the run goes on when it answers. Its last reply was HTTP 503."
    assert seen == [{"reason": "outage", "service": "The model", "message": message}]
    assert run.notices == ["The model was unavailable for a while, and the run waited for it."]
    assert run.latency["p100"] < 10


@pytest.mark.parametrize(
    ("cases", "concurrency", "fault", "start", "retry_after"),
    [
        (40, 1, 503, 1, None),
        (14, 1, 502, 1, None),  # it runs out of untried cases
        (40, 10, 529, 0.3, None),
        (60, 10, 500, 0.3, None),
        (60, 10, 503, 0, None),  # it has not answered yet
        (60, 10, 503, 0.3, 7),
        (60, 10, 503, 0.3, 3600),
        (2, 1, UNREACHABLE, 0.1, None),
    ],
)
def test_an_outage_is_waited_out(simulate, cases, concurrency, fault, start, retry_after):
    simulation = simulate(cases, concurrency=concurrency)
    agent = Agent(simulation, down(fault, start, 25), retry_after=retry_after)
    run = simulation.drive()
    assert (run.status, run.passed) == ("completed", cases)
    assert agent.peak <= concurrency
    assert agent.failed <= concurrency + 25


def test_a_service_that_falls_silent_costs_the_calls_in_flight_and_the_probes(simulate):
    simulation = simulate(400, concurrency=10)
    agent = Agent(simulation, down(SILENT, 1, 31))
    run = simulation.drive()
    assert (run.status, max(agent.tries.values())) == ("completed", 1)
    assert 10 <= run.errors <= 30  # where 300 would time out in that time


def test_a_long_outage_stops_the_run_which_can_be_resumed(simulate, settings):
    settings.OUTAGE_SECONDS = 15
    simulation = simulate(60, concurrency=10, min_pass_score=Decimal("0.9"))
    Agent(simulation, down(503, 0.3, 20))
    run = simulation.drive()
    assert (run.status, run.errors, run.gate.status) == ("failed", 0, "inconclusive")
    assert run.error.startswith("The model was unavailable for 1")
    assert run.error.endswith("Its last reply was HTTP 503.")
    actions.resume_run(simulation.actor, run, Cap())
    run = simulation.drive()
    assert (run.passed, run.gate.status) == (60, "passed")


@pytest.mark.parametrize("fault", [500, 503])
@pytest.mark.parametrize(
    ("cases", "concurrency", "failing"),
    [
        (30, 1, range(5)),
        (30, 1, range(25, 30)),
        (60, 10, range(10)),
        (60, 10, range(50, 60)),
        (200, 10, range(20, 80)),
        (1, 1, range(1)),
        (3, 10, range(3)),
    ],
)
def test_cases_that_always_fail_end_as_errors_after_three_tries(simulate, cases, concurrency, failing, fault):
    simulation = simulate(cases, concurrency=concurrency)
    agent = Agent(simulation, always_failing(failing, fault))
    run = simulation.drive()
    assert (run.status, run.errors, run.passed) == ("completed", len(failing), cases - len(failing))
    assert agent.tries == {number: 3 if number in failing else 1 for number in range(cases)}
    assert agent.peak <= concurrency
    assert simulation.clock.now < 20


@pytest.mark.parametrize("concurrency", [1, 10])
def test_an_agent_that_often_fails_gets_no_more_tries_than_three(simulate, concurrency):
    simulation = simulate(60, concurrency=concurrency)
    dice = random.Random(1)
    agent = Agent(simulation, lambda number, now: 500 if dice.random() < 0.6 else None, seconds=0.05)
    run = simulation.drive()
    assert (run.status, max(agent.tries.values())) == ("completed", 3)
    assert 5 < run.errors < 25


def test_an_agent_that_only_ever_answers_500_is_not_waited_for(simulate):
    simulation = simulate(40, concurrency=10)
    Agent(simulation, down(500, 0))
    assert (simulation.drive().errors, simulation.clock.now < 8) == (40, True)


def test_an_address_that_was_never_reached_stops_the_run_within_seconds(simulate):
    simulation = simulate(200, concurrency=10)
    Agent(simulation, down(UNREACHABLE, 0))
    run = simulation.drive()
    assert (run.status, run.done, simulation.clock.now < 16) == ("failed", 0, True)
    assert run.error.endswith("Could not connect.")


def test_cases_that_look_like_an_outage_stop_a_run_only_once(simulate, settings):
    settings.OUTAGE_SECONDS = 10
    simulation = simulate(20, concurrency=2)
    Agent(simulation, always_failing(range(12, 20), 503))
    run = simulation.drive()
    assert (run.status, run.passed) == ("failed", 12)
    actions.resume_run(simulation.actor, run, Cap())
    run = simulation.drive()
    assert (run.status, run.errors) == ("completed", 8)


def test_a_case_that_is_always_refused_ends_as_an_error(simulate):
    simulation = simulate(5, concurrency=1)
    Agent(simulation, always_failing([1], 429))
    simulation.drive()
    assert simulation.outcomes() == ["passed", "error", "passed", "passed", "passed"]


def test_a_robot_that_leaves_during_an_outage_does_so_at_once_and_stores_no_error(simulate):
    simulation = simulate(60, concurrency=10)
    Agent(simulation, down(503, 0.3, 11))
    simulation.clock.at(10, lambda: setattr(simulation, "should_leave", True))
    run = simulation.drive()
    assert (run.status, run.errors, simulation.clock.now < 10.5) == ("running", 0, True)
    simulation.should_leave = False
    assert simulation.drive().passed == 60


def test_an_outages_time_adds_up_over_a_runs_turns_on_a_robot(simulate, settings):
    settings.OUTAGE_SECONDS = 15
    simulation = simulate(60, concurrency=10)
    agent = Agent(simulation, down(503, 0.3))
    simulation.clock.at(10, lambda: setattr(simulation, "should_leave", True))
    simulation.drive()
    simulation.should_leave = False
    failed_in_its_first_turn = agent.failed
    assert (simulation.drive().status, simulation.clock.now < 20) == ("failed", True)
    assert agent.failed - failed_in_its_first_turn <= 3


def test_calls_that_waited_out_an_outage_keep_to_the_spending_cap(simulate):
    simulation = simulate(60, concurrency=10, max_cost=Decimal("0.55"))
    Agent(simulation, down(503, 0.1, 20))
    run = simulation.drive()
    assert (run.error, run.passed, run.errors) == ("It reached its spending cap.", 6, 0)


class AgentWithATool(Agent):
    """It pays a model $0.10 for each case, and then calls the service that may be down."""

    def __init__(self, simulation, fault):
        super().__init__(simulation, fault)
        self.paid = Decimal(0)
        self._model = policy(key="its model")

    async def _answer(self, call, inputs):
        await self._model.run(call, lambda span: self._pay(call))
        return await self._retries.run(call, lambda span: self._try(Mock(), inputs["n"]))

    async def _pay(self, call):
        await asyncio.sleep(0.05)
        self.paid += Decimal("0.1")
        call.add_usage((1, 1), Decimal("0.1"))


def test_calls_that_have_cost_money_and_wait_for_a_tool_keep_to_the_spending_cap(simulate):
    simulation = simulate(100, concurrency=2, max_cost=Decimal("0.95"))
    agent = AgentWithATool(simulation, down(503, 0.2, 100))
    run = simulation.drive()
    assert run.error == "It reached its spending cap."
    assert run.spent == agent.paid <= Decimal("1.1")


def test_what_dropped_calls_have_cost_counts_after_a_robot_leaves_during_an_outage(simulate):
    simulation = simulate(30, concurrency=5)
    agent = AgentWithATool(simulation, down(503, 0.2, 6))
    simulation.clock.at(5, lambda: setattr(simulation, "should_leave", True))
    simulation.drive()
    simulation.should_leave = False
    run = simulation.drive()
    assert (run.passed, run.spent) == (30, agent.paid)


def test_a_service_that_goes_out_of_reach_after_the_last_cases_failed_is_waited_for(simulate):
    """A service that restarts first answers 503, and then takes no connection."""
    simulation = simulate(3, concurrency=1)

    def restart(number, now):
        if number < 2 or now > 40:
            return None
        return 503 if agent.tries[number] <= 2 else UNREACHABLE

    agent = Agent(simulation, restart)
    assert simulation.drive().passed == 3
    assert agent.failed < 25
