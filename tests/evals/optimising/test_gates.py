"""A version that was tuned on its gate's cases must pass on the others too, by whichever way it comes."""

import pytest

from tests.evals.deleting.searching import delete
from tests.evals.optimising.test_optimising import HELD_OUT, HELD_OUT_GLASS, LEARNING, VALIDATION
from tests.support.optimisations import ORIGINAL, RULE, Shop, listing, parcels, proposal

# This passes all that the optimiser saw, and one more case, so that it becomes a candidate.
OVERFITTED = listing(LEARNING | VALIDATION | {min(HELD_OUT_GLASS)})
NOT_SEEN = "that the optimiser did not see"


def change(api, agent, **values):
    path = f"/agents/{agent['key']}"
    api.put(path, {"revision": api.get(path)["revision"], **values})


def version_with(api, agent, instructions):
    change(api, agent, config=agent["config"] | {"instructions": instructions})
    return api.candidate(agent)["id"]


def refusal(api, agent, dataset, candidate_id):
    api.finish(api.post(f"{dataset['path']}/runs", {"candidateId": candidate_id}))
    return api.post(f"/agents/{agent['key']}/candidates/{candidate_id}/publish", expect=(200, 409)).get("message")


@pytest.fixture
def shop(api, serve):
    evaluators = [{"type": "equals_expected", "metric": "right"}]
    return Shop(api, serve, propose=lambda request: proposal(OVERFITTED), evaluators=evaluators)


def test_every_way_round_meets_the_unseen_cases(api, shop):
    agent, dataset = shop.agent, shop.dataset
    gate = {"datasetId": dataset["id"], "minScore": 0.7}
    change(api, agent, gate=gate)
    earlier = version_with(api, agent, OVERFITTED + " Written before.")
    original = version_with(api, agent, ORIGINAL)
    copy = shop.published([case | {"name": f"other-{n}"} for n, case in enumerate(parcels())])
    tuned = shop.optimise(datasetId=copy["id"], candidateId=original)["candidateId"]
    assert f"{NOT_SEEN} ({len(HELD_OUT)})" in refusal(api, agent, dataset, tuned)

    edited = version_with(api, agent, OVERFITTED + " Thanks.")
    delete(api, datasetId=copy["id"])
    assert NOT_SEEN in refusal(api, agent, dataset, edited)

    twin = api.agent(agent["config"])
    change(api, twin, gate=gate)
    assert NOT_SEEN in refusal(api, twin, dataset, version_with(api, twin, OVERFITTED.replace(" ", "  ")))

    assert refusal(api, agent, dataset, earlier) is None
    assert refusal(api, agent, dataset, version_with(api, agent, RULE)) is None


def test_cases_that_differ_only_in_an_input_that_the_prompt_leaves_out_are_duplicates(api, shop):
    copies = [case | {"name": f"copy-{n}", "input": case["input"] | {"ticket": n}} for n, case in enumerate(parcels())]
    dataset = shop.published(parcels() + copies)
    change(api, shop.agent, gate={"datasetId": dataset["id"], "minScore": 0.7})
    found = shop.optimise(datasetId=dataset["id"])
    assert found["parts"] == {"learning": len(LEARNING), "validation": len(VALIDATION), "heldOut": len(HELD_OUT)}
    assert found["gain"]["improved"] == 1
    assert f"{NOT_SEEN} ({2 * len(HELD_OUT)})" in refusal(api, shop.agent, dataset, found["candidateId"])


def test_limits_on_metrics_and_approved_cases_hold_on_the_unseen_ones(api, shop):
    agent, dataset = shop.agent, shop.dataset
    assert refusal(api, agent, dataset, version_with(api, agent, listing(HELD_OUT))) is None
    tuned = shop.optimise(candidateId=version_with(api, agent, ORIGINAL))["candidateId"]
    for limit in ({"min": 0.7}, {"maxDrop": 0.1}):
        change(api, agent, gate={"datasetId": dataset["id"], "minScore": 0, "metricGates": {"right": limit}})
        assert NOT_SEEN in refusal(api, agent, dataset, tuned)

    seen_only = shop.published([case for n, case in enumerate(parcels()) if n in LEARNING])
    change(api, agent, gate={"datasetId": seen_only["id"], "minScore": 0.7})
    easy = {"name": "easy", "input": {"parcel": "#99# with books"}, "expectedOutput": "POST"}
    api.post(f"{seen_only['path']}/items", {"items": [easy]})
    api.finish(api.post(f"/agents/{agent['key']}/candidates/{tuned}/evaluations", {"datasetId": seen_only["id"]}))
    assert "saw every case" in refusal(api, agent, seen_only, tuned)
