"""What happens to a run's attempts when things go wrong at a chosen moment."""

import json
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from evals.engine.attempts import TRANSITIONS, Attempt, State
from evals.engine.store import free_abandoned_cases
from evals.evaluators.scoring.plan import Plan
from evals.runs import actions
from evals.runs.options import Cap
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.jobs.models import Job
from orchestrator.traces import otlp
from orchestrator.traces.ingest import ingest
from orchestrator.traces.models import ReceivedTrace
from tests.support.spans import export_body, span, tool_span

NO_REFUNDS = {"evaluators": [{"type": "forbidden_tools", "names": ["refund"]}]}


def called(simulation):
    return [number for number, _ in simulation.started]


def send_spans(simulation, number, tool):
    """They have had their quiet moment by the time they are looked at."""
    call = simulation.calls[number]
    root = span(call.id.hex, call.spans[0]["id"])
    body = json.dumps(export_body(root, tool_span(call.id.hex, root, tool))).encode()
    ingest(simulation.run.workspace_id, otlp.spans_in(otlp.decode(body, "", is_json=True)))
    ReceivedTrace.objects.filter(trace_id=call.id).update(received_at=timezone.now() - timedelta(minutes=1))


def test_each_case_is_called_once_within_the_concurrency(simulate):
    simulation = simulate(6)
    run = simulation.drive()
    assert (run.status, run.passed, called(simulation)) == ("completed", 6, [0, 1, 2, 3, 4, 5])
    assert [int(moment) for _, moment in simulation.started] == [0, 0, 1, 1, 2, 2]


def test_cancel_ends_the_calls_in_flight_and_resume_asks_only_for_what_is_missing(simulate):
    simulation = simulate(6)
    simulation.clock.at(1.5, lambda: actions.cancel_run(simulation.actor, simulation.run))
    run = simulation.drive()
    assert (run.status, run.done, sorted(simulation.cancelled)) == ("cancelled", 2, [2, 3])

    actions.resume_run(simulation.actor, run, Cap())
    assert (simulation.drive().passed, called(simulation)) == (6, [0, 1, 2, 3, 2, 3, 4, 5])


def test_an_answer_that_ends_with_the_cancel_is_not_stored(simulate):
    simulation = simulate(2)
    simulation.clock.at(1.0, lambda: actions.cancel_run(simulation.actor, simulation.run))
    run = simulation.drive()
    assert (run.status, run.done, Job.objects.filter(source_id=run.id).count()) == ("cancelled", 0, 0)


def test_a_robot_whose_cases_were_given_away_stores_nothing_more(simulate):
    simulation = simulate(4)
    simulation.clock.at(1.5, free_abandoned_cases)  # the simulation's lease is in no table, so it counts as run out
    run = simulation.drive()
    assert (run.status, run.done) == ("running", 2)
    assert list(run.pending.values_list("lease_id", "deaths")) == [(None, 1), (None, 1)]

    run = simulation.drive()
    assert (run.status, run.passed, Job.objects.filter(source_id=run.id).count()) == ("completed", 4, 4)


def test_no_call_starts_while_the_lease_is_stale(simulate):
    simulation = simulate(4)

    def freeze():
        simulation.is_frozen = True
        simulation.lease.renewed = float("-inf")

    simulation.clock.at(0.5, freeze)
    simulation.clock.at(5, lambda: setattr(simulation, "is_frozen", False))
    assert simulation.drive().passed == 4
    assert [int(moment) for _, moment in simulation.started] == [0, 0, 5, 5]


def test_a_case_that_robots_keep_dying_on_is_tried_alone_and_then_fails(simulate):
    simulation = simulate(4)
    simulation.run.pending.filter(position=1).update(deaths=2)
    simulation.run.pending.filter(position=2).update(deaths=3)
    simulation.drive()
    assert [(number, int(moment)) for number, moment in simulation.started] == [(2, 0), (3, 0), (0, 1)]
    assert simulation.outcomes() == ["passed", "error", "passed", "passed"]


def test_a_robot_that_leaves_stores_its_calls_in_flight_and_frees_the_rest(simulate):
    simulation = simulate(6)
    simulation.clock.at(0.5, lambda: setattr(simulation, "should_leave", True))
    run = simulation.drive()
    assert (run.status, run.done, simulation.cancelled, run.shares.count()) == ("running", 2, [], 0)
    assert set(run.pending.values_list("lease_id", "deaths")) == {(None, 0)}


def test_a_cap_lets_one_call_go_first_and_is_passed_by_less_than_one(simulate):
    simulation = simulate(10, concurrency=5, max_cost=Decimal("0.25"))
    run = simulation.drive()
    assert (run.status, run.error, run.spent) == ("failed", "It reached its spending cap.", Decimal("0.3"))
    assert [int(moment) for _, moment in simulation.started] == [0, 1, 1]


def test_a_cap_that_cannot_be_counted_stops_the_run_after_one_call(simulate):
    simulation = simulate(10, max_cost=Decimal(1))
    simulation.cost = None
    run = simulation.drive()
    assert (run.status, run.done, "cannot be kept" in run.error) == ("failed", 1, True)


def test_an_error_that_would_hit_every_case_stops_the_run_and_leaves_its_case_pending(simulate):
    simulation = simulate(6)
    simulation.answers[0] = Failure(ErrorKind.SETUP, "The key is wrong.")
    run = simulation.drive()
    assert (run.status, run.error, simulation.outcomes()) == ("failed", "The key is wrong.", ["passed"])
    assert run.pending.count() == 5


def test_an_exception_in_a_call_or_in_checking_costs_one_case(simulate, monkeypatch):
    simulation = simulate(3)
    simulation.answers[0] = ZeroDivisionError()
    plans = iter([Plan.for_case, None, Plan.for_case])
    monkeypatch.setattr(Plan, "for_case", lambda *arguments: next(plans)(*arguments))
    assert simulation.drive().status == "completed"
    assert simulation.outcomes() == ["error", "ungraded", "passed"]


def test_answers_wait_for_their_spans_without_holding_a_slot(simulate):
    simulation = simulate(3, NO_REFUNDS, concurrency=1)
    simulation.span_wait = 10
    simulation.clock.at(5, lambda: send_spans(simulation, 0, "refund"))
    simulation.clock.at(11.5, lambda: send_spans(simulation, 1, "look_up"))
    simulation.drive()
    assert [int(moment) for _, moment in simulation.started] == [0, 1, 2]
    assert (simulation.outcomes(), round(simulation.clock.now)) == (["failed", "passed", "ungraded"], 13)


def test_an_answer_that_waits_for_spans_outlives_its_robot(simulate):
    simulation = simulate(1, NO_REFUNDS)
    simulation.span_wait = 10
    simulation.clock.at(2, free_abandoned_cases)
    assert simulation.drive().done == 0
    send_spans(simulation, 0, "refund")
    simulation.drive()
    assert (simulation.outcomes(), called(simulation)) == (["failed"], [0])


def test_every_state_leads_to_a_stored_result_and_no_other_move_is_allowed():
    reaching = {State.STORED}
    for _ in State:
        reaching |= {state for state, following in TRANSITIONS.items() if following & reaching}
    assert reaching == set(State)

    attempt = Attempt.__new__(Attempt)
    attempt.state = State.NEEDS_SPANS
    with pytest.raises(RuntimeError, match="needs the agent's spans cannot become one that is stored"):
        attempt.mark_stored()
