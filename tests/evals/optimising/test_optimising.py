import json
import subprocess
import sys
import time

import pytest

from evals.datasets.fingerprints import fingerprint_of
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.optimising.gain import Gain, Pair
from evals.optimising.models import OptimisationTask
from tests.evals.deleting.searching import assert_gone, delete, new_marker, tables_with
from tests.support.api import agent_node, fields
from tests.support.cli import Terminal
from tests.support.optimisations import (
    ORIGINAL,
    PATH,
    RULE,
    Shop,
    ended,
    find_the_rule,
    instructions_of,
    listing,
    memorise,
    numbers_in,
    parcels,
    proposal,
    ship,
)
from tests.support.paths import ROOT
from tests.support.scripts import OUTAGE
from tests.support.servers import completion, provider_error
from tests.support.waiting import until

LEARNING, VALIDATION, HELD_OUT = (
    {n for n, case in enumerate(parcels()) if fingerprint_of(case["input"], []) % 3 == part} for part in range(3)
)
HELD_OUT_GLASS = {n for n in HELD_OUT if n % 3}


def versions(api, shop):
    return [(one["version"], one["status"]) for one in api.all(f"/agents/{shop.agent['key']}/candidates")]


def test_it_finds_a_planted_rule_and_measures_it_on_cases_that_it_never_saw(api, serve):
    shop = Shop(api, serve)
    api.publish(shop.agent)
    found = shop.optimise()
    gain = found["gain"]
    assert (found["status"], found["instructions"]) == ("completed", f"{ORIGINAL} {RULE}")
    assert (gain["cases"], gain["improved"], gain["regressed"]) == (len(HELD_OUT), len(HELD_OUT_GLASS), 0)
    assert (gain["finding"], gain["scoreAfter"]) == ("clearly better", 1)
    assert gain["change"] == pytest.approx(len(HELD_OUT_GLASS) / len(HELD_OUT))
    assert gain["pValue"] == pytest.approx(2 / 2 ** len(HELD_OUT_GLASS))
    assert numbers_in(" ".join(request.prompt for request in shop.proposer.requests)) <= LEARNING
    asked = [numbers_in(request.prompt).pop() for request in shop.model.requests]
    assert sorted(asked[-2 * len(HELD_OUT) :]) == sorted([*HELD_OUT, *HELD_OUT])
    assert not HELD_OUT.intersection(asked[: -2 * len(HELD_OUT)])
    assert (found["calls"], found["cost"]) == (shop.calls, shop.calls / 100)

    assert sorted(versions(api, shop)) == [(1, "live"), (2, "candidate")]
    assert api.get(f"/agents/{shop.agent['key']}")["config"]["instructions"] == ORIGINAL
    assert api.all("/evaluations/runs") == api.all("/jobs") == []
    assert "optimisation.started" in [event["action"] for event in api.all("/audit-events")]
    for page in (found["url"], f"/agents/{shop.agent['key']}", f"/agents/{shop.agent['key']}/versions/2"):
        assert "clearly better" in api.html(page)


def test_a_proposer_that_only_memorises_shows_no_gain_even_with_duplicates(api, serve):
    copies = [
        case | {"name": f"copy-{n}", "input": {"parcel": f" {case['input']['parcel']}  "}}
        for n, case in enumerate(parcels())
    ]
    shop = Shop(api, serve, propose=memorise, cases=parcels() + copies)
    found = shop.optimise(rounds=3)
    assert (found["status"], found["gain"], found["candidateId"]) == ("completed", None, None)
    assert found["summary"].startswith("No gain")
    assert found["parts"] == {"learning": len(LEARNING), "validation": len(VALIDATION), "heldOut": len(HELD_OUT)}
    proposals = api.all(f"{PATH}/{found['id']}/proposals")
    assert "validated" in [one["fate"] for one in proposals]
    assert len({one["score"] for one in proposals} - {None}) == 1


def test_a_perfect_score_on_the_cases_that_choose_is_no_gain(api, serve):
    shop = Shop(api, serve, propose=lambda request: proposal(listing(LEARNING | VALIDATION)))
    found = shop.optimise()
    assert api.all(f"{PATH}/{found['id']}/proposals")[-1]["score"] == 1
    assert (found["gain"]["change"], found["gain"]["finding"], found["candidateId"]) == (0, "no change", None)


def test_an_unchanged_optimisation_is_answered_by_the_cache(api, serve):
    shop = Shop(api, serve)
    first = shop.optimise()
    again = shop.optimise(candidateId=first["originalId"], maxCost=5)
    assert (again["calls"], again["cost"], shop.calls) == (0, 0, first["calls"])
    assert (again["cachedCalls"], again["savedCost"], again["gain"]) == (first["calls"], first["cost"], first["gain"])


def test_a_cases_part_never_changes():
    assert fingerprint_of({"b": 1, "a": " Two  words"}, []) == fingerprint_of({"a": "two words", "b": 1}, [])
    assert fingerprint_of({"a": "two words", "b": 1}, []) == 609753415


def test_the_originals_outages_are_neither_learnt_from_nor_a_gain(api, serve):
    down = {*sorted(HELD_OUT - HELD_OUT_GLASS)[:2], *sorted(VALIDATION)[:2], *sorted(LEARNING)[::4]}

    def answer(request):
        return OUTAGE if instructions_of(request) == ORIGINAL and numbers_in(request.prompt) <= down else ship(request)

    shop = Shop(api, serve, answer)
    gain = shop.optimise()["gain"]
    assert (gain["notCounted"], gain["improved"]) == (2, len(HELD_OUT_GLASS))
    assert gain["change"] == pytest.approx(len(HELD_OUT_GLASS) / len(HELD_OUT))
    assert not down & numbers_in(" ".join(request.prompt for request in shop.proposer.requests))


def test_a_rewording_does_not_win_on_the_originals_outages(api, serve):
    down = {n for n in sorted(VALIDATION | LEARNING) if n % 6 == 0}

    def answer(request):
        return OUTAGE if instructions_of(request) == ORIGINAL and numbers_in(request.prompt) <= down else ship(request)

    found = Shop(api, serve, answer, propose=lambda request: proposal("Ship it.")).optimise(rounds=5)
    assert {one["fate"] for one in api.all(f"{PATH}/{found['id']}/proposals")} == {"original", "rejected"}


@pytest.mark.parametrize("failure", [OUTAGE, provider_error(401)], ids=["outage", "bad key"])
def test_a_service_that_fails_stops_it_until_it_is_resumed(api, serve, failure):
    failures = [failure]
    shop = Shop(api, serve, lambda request: failures[0] if failures else ship(request))
    stopped = shop.optimise()
    assert (stopped["status"], stopped["gain"], shop.proposer.requests) == ("failed", None, [])
    in_flight = OptimisationTask.objects.filter(optimisation=stopped["id"], lease_id__isnull=False)
    until(lambda: not in_flight.exists())  # a failure that is still on its way would stop it again
    failures.clear()
    assert shop.resume(stopped)["gain"]["improved"] == len(HELD_OUT_GLASS)


def test_a_proposing_model_that_rejects_its_first_request_stops_it_with_the_reason(api, serve):
    failures = [provider_error(400, "Unsupported parameter: top_k")]
    shop = Shop(api, serve, propose=lambda request: failures[0] if failures else find_the_rule(request))
    stopped = shop.optimise()
    assert (stopped["status"], len(shop.proposer.requests)) == ("failed", 1)
    assert "Unsupported parameter: top_k" in stopped["summary"]
    failures.clear()
    assert shop.resume(stopped)["gain"]["finding"] == "clearly better"


def test_a_later_request_that_the_proposing_model_rejects_loses_only_its_round(api, serve):
    replies = [provider_error(400, "The prompt is too long."), proposal("Ship it.")]
    shop = Shop(api, serve, propose=lambda request: replies.pop() if replies else find_the_rule(request))
    assert shop.optimise()["gain"]["finding"] == "clearly better"


def test_it_keeps_to_the_workspaces_highest_concurrency(api, serve):
    api.patch("/settings", {"maxConcurrency": 2})
    shop = Shop(api, serve, lambda request: time.sleep(0.5) or ship(request))
    started = shop.start()
    until(lambda: len(shop.model.requests) >= 10)
    api.post(f"{PATH}/{started['id']}/cancel")
    assert shop.model.peak <= 2


def test_the_cap_covers_judges_and_the_proposer_and_it_can_be_raised(api, serve):
    judge = serve(lambda request: completion(json.dumps({"reason": "Fine.", "pass": True})))
    model = f"{api.connection(judge, prices={'input': 80, 'output': 100})['name']}:judge"
    evaluators = [{"type": "equals_expected"}, {"type": "llm_judge", "model": model, "rubric": "It is short."}]
    shop = Shop(api, serve, evaluators=evaluators)
    stopped = shop.optimise(maxCost=0.1)
    assert (stopped["status"], stopped["error"], stopped["cost"]) == ("failed", "It reached its spending cap.", 0.1)
    assert shop.calls + len(judge.requests) == 10
    assert api.post(f"{PATH}/{stopped['id']}/resume", expect=409)["code"] == "cap_reached"
    assert "would not cover" in shop.resume(stopped, maxCost=0.8)["error"]
    whole = shop.resume(stopped, maxCost=5)
    assert whole["gain"]["finding"] == "clearly better"
    assert whole["cost"] == (shop.calls + len(judge.requests)) / 100


def test_the_search_ends_in_time_for_the_final_test(api, serve):
    def answer(request):  # one case can never pass, so the search does not end by itself
        return completion("?") if numbers_in(request.prompt) == {min(VALIDATION)} else ship(request)

    shop = Shop(api, serve, answer)
    fewest = 2 * (len(VALIDATION) + 4 + len(HELD_OUT)) + 1
    assert fields(shop.start(maxCalls=fewest - 1, expect=400)) == ["maxCalls"]
    found = shop.optimise(maxCalls=fewest)
    assert (found["gain"]["finding"], found["summary"].endswith("at its limit.")) == ("clearly better", True)
    assert shop.calls <= fewest


def test_cancel_stops_the_calls_and_resume_repeats_none(api, serve, release):
    shop = Shop(api, serve, propose=lambda request: release.wait() and find_the_rule(request))
    started = shop.start()
    until(lambda: shop.proposer.requests)
    assert "Searching" in api.html(started["url"])
    erasing = {"datasetId": shop.dataset["id"], "caseName": "parcel-1"}
    assert api.post("/deletions", erasing, expect=409)["code"] == "optimisation_active"
    api.submit(f"{started['url']}/cancel")
    calls = shop.calls
    release.set()
    until(lambda: api.get(f"{PATH}/{started['id']}")["cost"] == calls / 100)
    assert (api.get(f"{PATH}/{started['id']}")["status"], shop.calls) == ("cancelled", calls)
    api.submit(f"{started['url']}/resume", {"max_calls": 500})
    assert ended(api, started)["gain"]["finding"] == "clearly better"
    assert len({request.body for request in shop.model.requests}) == len(shop.model.requests)
    assert len(shop.proposer.requests) == 1


@pytest.mark.slow
def test_a_killed_robots_work_goes_on_and_only_its_calls_in_flight_are_repeated(installation, serve, release):
    installation.environment["SETPOINT_LEASE_SECONDS"] = "3"
    installation.serve("--no-robot")
    api = installation.workspace()
    robot = installation.robot()

    def answer(request):
        if RULE in instructions_of(request) and numbers_in(request.prompt) <= VALIDATION:
            release.wait()
        return ship(request)

    shop = Shop(api, serve, answer)
    started = shop.start(maxCost=5)
    until(lambda: shop.proposer.requests and shop.model.active == 10, seconds=90)
    robot.kill()
    robot.wait()
    release.set()
    installation.robot()
    whole = ended(api, started)
    assert (whole["gain"]["improved"], len(shop.proposer.requests)) == (len(HELD_OUT_GLASS), 1)
    assert len(shop.model.requests) - len({request.body for request in shop.model.requests}) == 10
    assert (whole["calls"], whole["cost"]) == (shop.calls, shop.calls / 100)


def test_it_uses_the_datasets_binding_and_calls_no_unsafe_tool(api, serve):
    tool = serve("Shipped")
    call = {"id": "1", "type": "function", "function": {"name": "send", "arguments": "{}"}}
    shop = Shop(api, serve, lambda request: completion(None, "tool_calls", tool_calls=[call]))
    tools = [{"type": "http", "name": "send", "description": "Sends it.", "url": tool.url}]
    change = {"revision": shop.agent["revision"], "config": shop.agent["config"] | {"tools": tools}}
    api.put(f"/agents/{shop.agent['key']}", change)
    process = api.process(agent_node(shop.agent, temperature=0.25))
    shop.dataset = shop.published(parcels(), processId=process["id"], nodeId="ask")
    found = shop.optimise(rounds=1)
    assert (found["status"], tool.requests) == ("completed", [])
    assert {request.json["temperature"] for request in shop.model.requests} == {0.25}
    assert "not safe in evaluations" in shop.proposer.requests[0].prompt


def test_a_proposal_that_repeats_the_original_is_not_called_better(api, serve):
    found = Shop(api, serve, propose=lambda request: proposal(ORIGINAL)).optimise(rounds=1)
    assert [one["fate"] for one in api.all(f"{PATH}/{found['id']}/proposals")] == ["original", "rejected"]


def test_a_proposal_that_cannot_be_instructions_is_not_tried(api, serve):
    shop = Shop(api, serve, propose=lambda request: proposal("Look at {{ parcel }}."))
    found = shop.optimise(rounds=1)
    assert [one["fate"] for one in api.all(f"{PATH}/{found['id']}/proposals")] == ["original", "unusable"]
    assert found["summary"] == "No gain: no round gave usable instructions."
    assert {instructions_of(request) for request in shop.model.requests} == {ORIGINAL}


def test_what_cannot_be_optimised_is_refused_before_any_call(api, serve):
    shop = Shop(api, serve)
    repeated = [case | {"name": f"{case['name']}-{n}"} for case in parcels(12) for n in range(10)]
    assert shop.start(datasetId=shop.published(repeated)["id"], expect=409)["code"] == "dataset_too_small"
    assert shop.start(candidateId=api.candidate(api.http_agent(shop.model))["id"], expect=409)["code"] == "not_a_prompt"
    assert fields(shop.start(model="none:such", expect=400)) == ["model"]
    unpriced = f"{api.connection(shop.proposer)['name']}:any"
    assert fields(shop.start(model=unpriced, maxCost=1, expect=400)) == ["maxCost"]
    assert (shop.calls, api.all(PATH), versions(api, shop)) == (0, [], [])


def test_the_page_and_sp_start_one(api, serve, tmp_path):
    shop = Shop(api, serve)
    form = {"dataset_id": shop.dataset["id"], "candidate_id": "draft", "model": shop.proposer_name, "rounds": 2}
    api.submit(f"/agents/{shop.agent['key']}/optimise", form | {"max_calls": 500, "max_cost": "0.02"})
    (stopped,) = api.all(PATH)
    sp = Terminal(tmp_path, api)
    assert "spending cap" in sp("evals", "optimisations", "show", stopped["id"], "--wait", status=2).stdout
    start = ("evals", "optimisations", "start", shop.dataset["name"], "--model", shop.proposer_name)
    printed = sp(*start, "--version", 1, "--wait").stdout
    assert "clearly better" in printed
    assert f"+{ORIGINAL} {RULE}" in printed


@pytest.mark.parametrize("target", [{"caseName": "parcel-1"}, {}], ids=["case", "dataset"])
def test_deleting_reaches_proposals_and_the_candidate(api, serve, shared, tmp_path, target):
    marker = new_marker()
    cases = parcels()
    cases[1]["metadata"] = {"note": marker}
    shop = Shop(api, serve, propose=lambda request: proposal(f"{RULE} As for {marker}."), cases=cases)
    found = shop.optimise()
    assert tables_with(marker) >= {"Candidate.config", "Proposal.instructions", "OptimisationTask.text"}
    other = shop.published(parcels(note=" again"))
    assert shop.optimise(datasetId=other["id"], candidateId=found["candidateId"])["status"] == "completed"
    delete(api, datasetId=shop.dataset["id"], **target)
    assert_gone(shared, marker, tmp_path)
    assert api.all(PATH) == []


def test_many_small_rises_do_not_outweigh_a_large_fall():
    gain = Gain([Pair(0, FULL_POINTS // 100, False)] * 20 + [Pair(FULL_POINTS, 0, False)])
    assert (gain.mean < 0, gain.finding) == (True, "cannot be told")


def test_starting_up_does_not_import_gepa():
    code = "import sys, setpoint.urls; sys.exit('gepa' in sys.modules)"
    subprocess.run(
        [sys.executable, "manage.py", "shell", "--settings", "tests.settings", "-c", code], check=True, cwd=ROOT
    )
