"""Random runs under random gates, each made with and without failFast by the real engine."""

import asyncio
import random
from collections import Counter

import pytest
from django.db import transaction

from evals.datasets.models import Dataset
from evals.runs import actions
from evals.runs.options import Cap
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.failures import ErrorKind, Failure
from tests.evals.engine.simulation import Simulation

CASES = 10
TRACKED = {"type": "contains", "value": "+", "metric": "plus", "trackOnly": True}


def random_cases(rng, numbers):
    """Some have the metric, and a few no check at all, which leaves them ungraded."""
    cases = []
    for number in numbers:
        evaluators = [{"type": "contains", "value": "OK"}] if rng.random() < 0.95 else []
        if number < 2 or rng.random() < 0.6:
            evaluators.append(TRACKED)
        tags = ["a"] if number < 2 or rng.random() < 0.4 else ["b"]
        cases.append({"name": f"case-{number}", "input": {"n": number}, "tags": tags, "evaluators": evaluators})
    return cases


def random_answers(rng, repeats):
    """By a case's number, what its calls answer in turn. None is an error."""
    good = rng.choice([5, 12, 40])
    weights = {"OK+": good, "OK": 2, "no+": 1, "no": 1, None: 0.5}
    return {number: rng.choices([*weights], [*weights.values()], k=repeats) for number in range(CASES + 2)}


LIMITS = [
    lambda rng: {"minPassScore": rng.choice(["0.6", "0.8", "0.9"])},
    lambda rng: {"maxRegressions": rng.randrange(3)},
    lambda rng: {"metricGates": {"plus": {"min": rng.choice(["0.6", "0.8", "0.9"])}}},
    lambda rng: {"metricGates": {"plus": {"maxDrop": rng.choice(["0", "0.1", "0.2"])}}},
]


def random_gates(rng):
    """No gate, and each kind of limit on the whole run and on a slice."""
    return [{}, *(limit(rng) for limit in LIMITS), *({"sliceGates": {"tag=a": limit(rng)}} for limit in LIMITS)]


def drive(run, answers, calls):
    async def answer(call, inputs):
        await asyncio.sleep(0.02)
        calls[inputs["n"]] += 1
        said = answers[inputs["n"]][(calls[inputs["n"]] - 1) % run.repeats]
        if said is None:
            raise Failure(ErrorKind.REFUSAL, "No.")
        return said

    simulation = Simulation(run)
    simulation.agent = answer
    try:
        return simulation.drive()
    finally:
        simulation.clock.loop.close()


def results_of(run):
    return set(run.results.values_list("name", "outcome", "points", "change"))


def check_one_dataset(api, agent, rng, seen):
    dataset = api.dataset(random_cases(rng, range(CASES)), agent, scoringType="custom")
    api.post(f"{dataset['path']}/versions")
    if rng.random() < 0.5:  # the baseline then has a case that is gone, and lacks two
        api.call("DELETE", f"{dataset['path']}/items/{api.all(dataset['path'] + '/items')[-1]['id']}")
        api.post(f"{dataset['path']}/items", {"items": random_cases(rng, [CASES, CASES + 1])})
        api.post(f"{dataset['path']}/versions")
    repeats = rng.choice([1, 1, 3])
    shared = {"concurrency": 1, "repeats": repeats, "minPasses": rng.randint(1, repeats)}
    actor = Member.objects.get(workspace=api.id)

    def start(**options):
        return actions.run_dataset(actor, Dataset.objects.get(id=dataset["id"]), actions.DatasetRun.parse(options))

    earlier_answers, answers = random_answers(rng, repeats), random_answers(rng, repeats)
    for gate in random_gates(rng):
        with transaction.atomic():  # it is rolled back, which keeps real robots away
            baseline = drive(start(datasetVersion=1, **shared), earlier_answers, Counter())
            options = shared | gate | {"baselineRunId": str(baseline.id)}
            fast = drive(start(failFast=True, **options), answers, Counter())
            whole = drive(start(**options), answers, Counter())
            assert results_of(fast) <= results_of(whole)
            assert fast.succeeded == whole.succeeded
            if fast.gate.status != "inconclusive":
                assert fast.gate.status == whole.gate.status
            seen.update({"stopped": fast.failed_fast, "passed": whole.succeeded})
            if fast.failed_fast:
                assert (fast.done < fast.items, fast.succeeded) == (True, False)
                assert drive(actions.resume_run(actor, fast, Cap()), answers, Counter()).done == whole.items
            else:
                assert (results_of(fast), fast.gate) == (results_of(whole), whole.gate)
            transaction.set_rollback(True)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_failing_fast_never_changes_a_verdict_and_never_passes_a_run_early(api, serve, seed):
    rng = random.Random(seed)
    agent = api.http_agent(serve("Never called"))
    seen = Counter()
    check_one_dataset(api, agent, rng, seen)
    assert seen["stopped"] or seen["passed"] > 5
