"""What robots do with a preference's cases. A case goes through the queue once for each order of its answers.

So a verdict that was paid for is stored before the next is asked. Every change of a case's state happens while its
preference is locked, which keeps the preference's counts right.
"""

from decimal import Decimal
from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from evals.analysis.preferences.models import ORDERS, Preference, PreferenceCase, in_state
from evals.analysis.preferences.pairs import answers_to_judge
from evals.evaluators.scoring.preferences import State, state_after
from evals.evaluators.verdicts import StoredVerdict
from evals.judges.budget import Costs
from evals.judges.grading import Grading, JudgeModels
from evals.judges.spending import wait_for_room
from evals.runs.models import Status
from orchestrator.outbound.client import Network
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only

MOST_DEATHS = 3
MOST_FAILURES_IN_A_ROW = 20


class Preferences(Queue[PreferenceCase]):
    model = PreferenceCase
    lane_column = "preference_id"
    network = Network()  # its own, so that a judge's rate limit pauses no production run

    def waiting(self) -> QuerySet[PreferenceCase]:
        return PreferenceCase.objects.filter(outcome="waiting", lease_id=None).order_by("id")

    def begin(self, row: PreferenceCase) -> Step:
        preference = row.preference
        jobs = {"baseline": row.baseline_job, "candidate": row.candidate_job}
        job_a, job_b = (jobs[run] for run in ORDERS[len(row.given_verdicts)])
        assert job_a is not None  # a case whose answer is missing never waits
        assert job_b is not None
        answers = answers_to_judge(row.case, job_a, job_b)
        if isinstance(answers, State):
            return store_only(partial(_store_state, row, answers))
        judge_models = JudgeModels(preference.workspace, preference.default_judge, self.network)
        grading = Grading([preference.judge], answers, judge_models)
        with transaction.atomic():
            preference.lock()
            if not preference.is_running or preference.budget.exhausted:
                return store_only(partial(_store_state, row, State.WAITING))
            # With the preference in the query, SQLite would read all of its cases, and not only those that are held.
            being_judged = self.held().filter(is_being_judged=True).values_list("preference", flat=True)
            in_flight = list(being_judged).count(preference.id)
            has_room = preference.has_room_for(grading, in_flight, preference.workspace, preference.default_judge)
            may_ask = has_room and self.held().filter(id=row.id).update(is_being_judged=True)
        return _ask(row, grading) if may_ask else _put_back(row)

    def give_up(self, row: PreferenceCase) -> None:
        deaths = row.deaths + 1
        PreferenceCase.objects.filter(id=row.id).update(deaths=deaths)
        if deaths < MOST_DEATHS:
            _store_state(row, State.WAITING, _cost_of_lost_call(row))
        else:
            _store_verdict(row, _no_verdict("Robots kept stopping while judging it."), _cost_of_lost_call(row))

    def fail(self, row: PreferenceCase) -> None:
        row.refresh_from_db()  # a store that was rolled back may have changed it in memory
        _store_verdict(row, _no_verdict(INTERNAL_ERROR), _cost_of_lost_call(row))


async def _ask(row: PreferenceCase, grading: Grading) -> Store:
    await grading.complete()
    (verdict,) = grading.grade().verdicts
    return partial(_store_verdict, row, verdict, grading.costs)


async def _put_back(row: PreferenceCase) -> Store:
    await wait_for_room()
    return partial(_store_state, row, State.WAITING)


def _no_verdict(reason: str) -> StoredVerdict:
    return StoredVerdict(type="preference", outcome="none", score=None, reason=reason)


def _cost_of_lost_call(row: PreferenceCase) -> Costs:
    """A call whose reply was lost may have been paid for. It counts as much as the most expensive one so far."""
    dearest = row.preference.dearest
    return [Decimal(dearest)] if row.is_being_judged and dearest else []


def _store_verdict(row: PreferenceCase, verdict: StoredVerdict, costs: Costs) -> None:
    row.refresh_from_db(fields=["verdicts"])  # this is called again after a rollback
    has_failed_before = row.given_verdicts != row.verdicts
    row.verdicts = [*row.given_verdicts, verdict]
    row.save(update_fields=["verdicts"])
    preference = row.preference
    preference.lock()
    if verdict["outcome"] != "none":
        preference.change(failures_in_a_row=0)
    elif not has_failed_before:  # or cases that the judge can never take would stop every resumption
        preference.change(failures_in_a_row=preference.failures_in_a_row + 1)
    _store_state(row, state_after([order.winner for order in row.orders]), costs)


def _store_state(row: PreferenceCase, state: State, costs: Costs = ()) -> None:
    """Ends a robot's turn at a case, and stops the preference if it cannot go on."""
    preference = row.preference
    preference.lock()
    if costs:
        preference.add_costs(costs)
    if state == State.WAITING and not preference.is_running:
        state = State.NOT_ASKED
    PreferenceCase.objects.filter(id=row.id).update(is_being_judged=False, **in_state(state))
    if state != State.WAITING:
        preference.recount({State.WAITING: -1, state: 1})
    if not preference.is_running:
        return
    if preference.failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
        stop_judging(preference, Status.FAILED, f"The judge gave no verdict {MOST_FAILURES_IN_A_ROW} times in a row.")
    elif state == State.WAITING and preference.budget.exhausted:
        stop_judging(preference, Status.FAILED, preference.budget.exhausted)


def stop_judging(preference: Preference, status: Status, error: str = "") -> None:
    """Takes a locked preference's cases out of the queue. Those that robots hold follow when their calls end."""
    preference.change(status=status, error=error)
    not_asked = PREFERENCES.waiting().filter(preference=preference).update(**in_state(State.NOT_ASKED))
    preference.recount({State.WAITING: -not_asked, State.NOT_ASKED: not_asked})


PREFERENCES = Preferences()
