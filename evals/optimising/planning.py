"""Decides what an optimisation does next: another batch of the search, the test on the held-out cases, or its end.

Whatever changes an optimisation here needs it locked.
"""

from decimal import Decimal

from agents.candidates.actions import add_candidate
from evals.datasets.fingerprints import digest_of_text
from evals.gates.tuning import digest_of_instructions
from evals.optimising.gain import Gain, Pair
from evals.optimising.models import Optimisation, OptimisationTask
from evals.optimising.records import CASES_IN_A_ROUND, Fate, History, Progress, ProposerQuestion, Trials, Tried
from evals.runs.models import Status
from orchestrator.access.audit.models import AuditEvent

Kind = OptimisationTask.Kind
State = OptimisationTask.State
COST_MARGIN = Decimal("1.25")  # longer instructions make later calls cost more than the average so far


def history_of(optimisation: Optimisation) -> History:
    done = optimisation.tasks.filter(state=State.DONE)
    trials = done.filter(kind=Kind.TRIAL).exclude(case__in=optimisation.held_out)
    rows = trials.values_list("key", "case", "points", "is_in_doubt", "result")
    return History(
        original=optimisation.original_instructions,
        prompt=optimisation.original.config.get("prompt"),
        learning=optimisation.learning,
        validation=optimisation.validation,
        most_rounds=optimisation.rounds,
        tried={(row[0], row[1]): Tried(*row[2:]) for row in rows},
        replies=dict(done.filter(kind=Kind.PROPOSAL).values_list("key", "result")),
    )


def fewest_calls(optimisation: Optimisation) -> int:
    """What the original's score, one round and the final test may take."""
    cases = 2 * (len(optimisation.validation) + CASES_IN_A_ROUND + len(optimisation.held_out))
    return cases * optimisation.calls_for_a_case + 1


def plan_if_idle(optimisation: Optimisation) -> None:
    if optimisation.is_running and not optimisation.tasks.filter(state=State.WAITING).exists():
        optimisation.tasks.create(kind=Kind.PLAN, batch=optimisation.batch)


def stop(optimisation: Optimisation, status: Status, error: str | None = None) -> None:
    """Takes the tasks out of the queue. Those that robots hold follow when their calls end."""
    if optimisation.is_running:
        optimisation.change(status=status, error=error)
        optimisation.tasks.filter(state=State.WAITING, lease_id=None).update(state=State.PAUSED)


def go_on(optimisation: Optimisation, progress: Progress) -> None:
    _store_proposals(optimisation, progress)
    best = progress.best
    needs = progress.needs
    if needs and (best is None or _can_afford(optimisation, needs)):
        _queue(optimisation, needs)
    elif best is None:
        reason = "The original got no verdict on any case that chooses between proposals. Run the dataset to see why."
        stop(optimisation, Status.FAILED, reason)
    elif needs and not best.round:
        reason = "It found nothing better, and what is left of its limits would not cover a round and the final test."
        stop(optimisation, Status.FAILED, reason)
    elif not best.round:
        optimisation.change(best_round=0, status=Status.COMPLETED)
    else:
        optimisation.change(best_round=best.round, ran_out=needs is not None)
        held_out = optimisation.held_out
        _queue(optimisation, Trials(optimisation.original_instructions, held_out), Trials(best.instructions, held_out))


def finish(optimisation: Optimisation) -> None:
    """Measures the gain. The new instructions become a candidate if they scored higher on the held-out cases."""
    instructions = optimisation.best_instructions
    assert instructions is not None
    before = _held_out_trials(optimisation, optimisation.original_instructions)
    after = _held_out_trials(optimisation, instructions)
    pairs = []
    for case in optimisation.held_out:
        lacks_before = before[case].outcome == "error" or before[case].is_in_doubt
        pairs.append(Pair(before[case].points, after[case].points, lacks_before))
    gain = Gain(pairs)
    # Mending the agent's own errors, such as answers that break its schema, is no measured gain, but is worth keeping.
    mended = sum(after[case].points for case, old in before.items() if old.outcome == "error" and not old.is_in_doubt)
    candidate = None
    if sum(pair.change for pair in gain.pairs) + mended > 0:
        original = optimisation.original
        config = original.config | {"instructions": instructions}
        candidate = add_candidate(original.agent, "optimisation", config, original.sealed_headers)
        AuditEvent.objects.create(
            workspace=optimisation.workspace,
            email=optimisation.started_by,
            action="candidate.created",
            subject=str(candidate),
        )
    optimisation.change(pairs=[list(pair) for pair in pairs], candidate=candidate, status=Status.COMPLETED)


def _held_out_trials(optimisation: Optimisation, instructions: str) -> dict[int | None, OptimisationTask]:
    trials = optimisation.tasks.filter(key=digest_of_text(instructions), case__in=optimisation.held_out)
    return {trial.case_id: trial for trial in trials.defer("text")}


def _store_proposals(optimisation: Optimisation, progress: Progress) -> None:
    optimisation.change(rounds_done=progress.rounds_done)
    stored = set(optimisation.proposals.values_list("round", "instructions", "fate", "score"))
    optimisation.proposals.exclude(round__in=[one.round for one in progress.proposals]).delete()
    for one in progress.proposals:
        if (one.round, one.instructions, one.fate, one.score) not in stored:
            columns = {"instructions": one.instructions, "fate": one.fate.value, "score": one.score}
            optimisation.proposals.update_or_create(round=one.round, defaults=columns)
    tuning = optimisation.tuning
    written = {digest_of_instructions(one.instructions) for one in progress.proposals if one.fate != Fate.UNUSABLE}
    written.discard(digest_of_instructions(optimisation.original_instructions))
    if not written.issubset(tuning.written):
        tuning.change(written=sorted(written.union(tuning.written)))


def _can_afford(optimisation: Optimisation, needs: Trials | ProposerQuestion) -> bool:
    """Whether the limits cover the rest of this round, and the final test after it."""
    cases = 2 * len(optimisation.held_out) + len(optimisation.validation)
    proposals = 0
    if isinstance(needs, ProposerQuestion):
        proposals = 1
        cases += CASES_IN_A_ROUND
    elif needs.cases[0] in optimisation.learning:
        cases += len(needs.cases)
    calls = cases * optimisation.calls_for_a_case + proposals
    if optimisation.calls + calls > optimisation.max_calls:
        return False
    if optimisation.max_cost is None:
        return True
    calls_so_far = optimisation.calls + optimisation.cached_calls
    cost_of_a_call = Decimal(optimisation.spent + optimisation.saved) / max(calls_so_far, 1)
    return bool(optimisation.spent + calls * cost_of_a_call * COST_MARGIN <= optimisation.max_cost)


def _queue(optimisation: Optimisation, *needs: Trials | ProposerQuestion) -> None:
    optimisation.change(batch=optimisation.batch + 1)
    shared = {"optimisation": optimisation, "batch": optimisation.batch}
    tasks = []
    for need in needs:
        if isinstance(need, ProposerQuestion):
            tasks.append(OptimisationTask(kind=Kind.PROPOSAL, text=need.text, key=need.key, **shared))
            continue
        key = digest_of_text(need.instructions)
        for case in need.cases:
            tasks.append(OptimisationTask(kind=Kind.TRIAL, text=need.instructions, key=key, case_id=case, **shared))
    # Each case's two trials are made together, so that a service's bad minute does not fall on one side.
    tasks.sort(key=lambda task: task.case_id or 0)
    OptimisationTask.objects.bulk_create(tasks)
