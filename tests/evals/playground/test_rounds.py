import json

import pytest

from tests.support.api import agent_node, fields, numbered
from tests.support.models import in_steps, tool_call
from tests.support.playgrounds import (
    A_CENT,
    PATH,
    answers,
    ended,
    instructions_in,
    obedient,
    of_variants,
    opened,
    path_of,
    priced_agent,
    run_round,
)
from tests.support.scripts import OUTAGE
from tests.support.servers import completion, provider_error
from tests.support.spans import context_of, export, tool_span
from tests.support.waiting import until

CAREFUL = {"instructions": "Be careful."}


def test_variants_answer_the_same_cases_with_score_cost_and_latency(api, serve):
    model = serve(obedient)
    playground = opened(api, priced_agent(api, model), variants=[{}, CAREFUL | {"name": "Careful"}])
    estimate = api.get(f"{path_of(playground)}/estimate")
    assert (estimate["answers"], len(model.requests), playground["maxCost"]) == (8, 0, 1)
    assert 0.08 <= estimate["estimate"] < 0.3
    done = run_round(api, playground)
    assert of_variants(done, "avgScore") == [0.5, 1]
    assert of_variants(done, "costPerAnswer") == [0.01, 0.01]
    assert all(seconds > 0 for seconds in of_variants(done, "medianSeconds"))
    assert done["cost"] == 0.08
    failed = answers(api, done, "A")[1]
    assert (failed["name"], failed["output"], failed["verdicts"][0]["outcome"]) == ("case-1", "No idea", "failed")


def test_it_leaves_no_version_run_job_webhook_or_review_item_and_opens_no_gate(api, serve):
    hook = serve("")
    api.post("/webhooks", {"name": "Hook", "url": hook.url})
    agent = priced_agent(api, serve(obedient), **CAREFUL)
    playground = opened(api, agent)
    gate = {"datasetId": playground["datasetId"], "minScore": 0.5}
    api.put(f"/agents/{agent['key']}", {"revision": agent["revision"], "gate": gate})
    assert of_variants(run_round(api, playground), "avgScore") == [1, 1]
    for path in (f"/agents/{agent['key']}/candidates", "/evaluations/runs", "/jobs", "/review/items"):
        assert api.all(path) == [], path
    assert hook.requests == []
    candidate = api.candidate(agent)
    refusal = api.post(f"/agents/{agent['key']}/candidates/{candidate['id']}/publish", expect=409)
    assert (candidate["version"], refusal["code"]) == (1, "agent_publish_blocked")
    assert api.post(f"/evaluations/datasets/{playground['datasetId']}/runs")["number"] == 1


def test_an_edit_makes_answers_stale_and_only_those_are_asked_again(api, serve):
    model = serve(obedient)
    playground = run_round(api, opened(api, priced_agent(api, model), variants=[{}, {"instructions": "Hurry."}]))
    edited = api.patch(path_of(playground), {"variants": [{"name": "Renamed"}, CAREFUL]})
    assert (of_variants(edited, "stale"), of_variants(edited, "avgScore")) == ([False, True], [0.5, 0.5])
    done = run_round(api, playground)
    assert (of_variants(done, "stale"), of_variants(done, "avgScore")) == ([False, False], [0.5, 1])
    assert len(model.requests) == 12

    back = run_round(api, playground, variants=[{}, {"instructions": "Hurry."}])
    assert (len(model.requests), back["cost"], back["savedCost"]) == (12, 0, 0.04)
    cached = back["variants"][1]
    assert (cached["cached"], cached["costPerAnswer"], cached["medianSeconds"]) == (4, 0.01, None)


def test_a_change_to_the_drafts_tools_makes_answers_stale(api, serve):
    agent = priced_agent(api, serve(obedient))
    playground = run_round(api, opened(api, agent))
    api.put(f"/agents/{agent['key']}", {"revision": 1, "config": agent["config"] | {"tools": [{"type": "memory"}]}})
    assert of_variants(api.get(path_of(playground)), "stale") == [True, True]


def test_errors_count_as_0_and_an_outage_is_asked_again(api, serve):
    refused = {"Case 0"}

    def answer(request):
        if request.prompt in refused and instructions_in(request) == "Be careful.":
            return OUTAGE
        return completion("OK")

    model = serve(answer)
    done = run_round(api, opened(api, priced_agent(api, model), variants=[{}, CAREFUL]))
    assert (of_variants(done, "avgScore"), done["variants"][1]["outcomes"]["error"]) == ([1, 0.75], 1)
    refused.clear()
    assert (of_variants(run_round(api, done), "avgScore"), len(model.requests)) == ([1, 1], 9)


def test_pressing_run_again_gives_no_second_chance_to_an_answer_that_was_cut_off(api, serve):
    replies = [completion("O", finish="length")]
    model = serve(lambda request: replies.pop() if replies else completion("OK"))
    done = run_round(api, opened(api, priced_agent(api, model), variants=[{}, CAREFUL]))
    again = run_round(api, done)
    assert (sorted(of_variants(again, "avgScore")), len(model.requests)) == ([0.75, 1], 8)


@pytest.mark.parametrize(
    "check",
    [
        {"type": "max_duration", "seconds": 60},
        {"type": "python", "code": "def evaluate(trace):\n    return trace['seconds'] < 60"},
    ],
    ids=["max_duration", "python"],
)
def test_a_case_that_is_timed_takes_no_answer_from_the_cache(api, serve, check):
    agent = priced_agent(api, serve(completion("OK")))
    done = run_round(api, opened(api, agent, numbered(2), {"evaluators": [check]}, concurrency=1))
    assert (of_variants(done, "avgScore"), of_variants(done, "cached")) == ([1, 1], [0, 0])


def test_a_bad_key_ends_that_variant_alone(api, serve):
    locked = serve(provider_error(401, "Bad key", "invalid_api_key"))
    other = {"model": f"{api.connection(locked, prices=A_CENT)['name']}:any"}
    agent = priced_agent(api, serve(completion("OK")))
    done = run_round(api, opened(api, agent, numbered(10), variants=[{}, other], concurrency=1))
    assert (of_variants(done, "avgScore"), len(locked.requests)) == ([1, 0], 1)
    assert done["variants"][1]["outcomes"]["not asked"] == 9


def test_judges_grade_and_come_under_the_cap(api, serve):
    judge = serve(lambda request: completion(json.dumps({"reason": "So.", "pass": "No idea" not in request.prompt})))
    spec = {"type": "llm_judge", "rubric": "Helps.", "model": f"{api.connection(judge, prices=A_CENT)['name']}:any"}
    cases = [{"name": f"case-{n}", "input": {"n": n}} for n in range(2)]
    scoring = {"scoringType": "custom", "evaluators": [spec]}
    done = run_round(api, opened(api, priced_agent(api, serve(obedient)), cases, scoring, variants=[{}, CAREFUL]))
    assert (of_variants(done, "avgScore"), of_variants(done, "costPerAnswer")) == ([0.5, 1], [0.01, 0.01])
    assert done["cost"] == pytest.approx(0.04 + 0.01 * len(judge.requests))


def test_the_cap_stops_a_round_and_the_next_one_asks_for_the_rest(api, serve):
    model = serve(completion("OK"))
    playground = opened(api, priced_agent(api, model), numbered(10), variants=[{}, CAREFUL], maxCost=0.05)
    stopped = run_round(api, playground)
    assert (len(model.requests), stopped["stopReason"]) == (5, "It reached its spending cap.")
    assert sum(of_variants(stopped, "avgScore")) == pytest.approx(0.5)
    done = run_round(api, playground, maxCost=None)
    assert (len(model.requests), done["stopReason"], of_variants(done, "avgScore")) == (20, "", [1, 1])


def test_calls_in_flight_count_for_the_round_when_their_variant_is_edited(api, serve, release):
    model = serve(lambda request: (instructions_in(request) == "Answer." or release.wait()) and completion("OK"))
    playground = opened(api, priced_agent(api, model), numbered(2), variants=[{}, CAREFUL])
    api.post(f"{path_of(playground)}/run")
    until(lambda: len(model.requests) == 4 and api.get(path_of(playground))["waiting"] == 2)
    assert api.patch(path_of(playground), {"variants": [{}, {"instructions": "Edited."}]})["cost"] == 0.04


def test_a_cap_needs_prices(api, serve):
    playground = opened(api, api.prompt_agent(serve(completion("OK"))))
    assert (playground["maxCost"], api.get(f"{path_of(playground)}/estimate")["estimate"]) == (None, None)
    api.patch(path_of(playground), {"maxCost": 1})
    assert fields(api.post(f"{path_of(playground)}/run", expect=400)) == ["maxCost"]


def test_stop_keeps_the_calls_in_flight_and_starts_no_more(api, serve, release):
    model = serve(lambda request: release.wait() and completion("OK"))
    agent = priced_agent(api, model)
    playground = opened(api, agent, numbered(10), variants=[{}, CAREFUL], concurrency=2, maxCost=None)
    api.post(f"{path_of(playground)}/run")
    until(lambda: len(model.requests) == 2)
    assert api.post(f"{path_of(playground)}/stop")["waiting"] == 2
    release.set()
    done = ended(api, playground)
    assert (len(model.requests), len(answers(api, done)), done["stopReason"]) == (2, 2, "It was stopped.")


def test_a_large_dataset_starts_on_ten_cases_and_more_keep_those(api, serve):
    model = serve(completion("OK"))
    few = run_round(api, opened(api, priced_agent(api, model), numbered(60), variants=[{}, CAREFUL]))
    names = {answer["name"] for answer in answers(api, few)}
    assert (few["cases"], len(names)) == (10, 10)
    assert names != {f"case-{n}" for n in range(10)}
    more = run_round(api, few, cases=15)
    assert names < {answer["name"] for answer in answers(api, more)}
    assert len(model.requests) == 30


def test_the_binding_overrides_a_variants_setting_and_says_so(api, serve):
    model = serve(completion("OK"))
    agent = priced_agent(api, model)
    api.publish(agent)
    binding = {"processId": api.process(agent_node(agent, temperature=0.1))["id"], "nodeId": "ask"}
    done = run_round(api, opened(api, agent, numbered(1), binding, variants=[{}, CAREFUL | {"temperature": 0.9}]))
    assert [request.json["temperature"] for request in model.requests] == [0.1, 0.1]
    assert of_variants(done, "overridden") == [[], ["temperature"]]
    assert "The binding overrides its" in api.html(path_of(done))


def test_no_unsafe_tool_is_called_not_even_through_a_handoff(api, serve):
    bank = serve("Paid")
    payer_model = serve(in_steps(tool_call("pay"), completion("OK")))
    payer = api.prompt_agent(payer_model, tools=[{"type": "http", "name": "pay", "url": bank.url}])
    api.publish(payer)
    handoff = {"type": "agent", "name": "payer", "agentKey": payer["key"]}
    agent = api.prompt_agent(serve(in_steps(tool_call("payer", request="Pay"), completion("OK"))), tools=[handoff])
    cases = numbered(2)
    cases[1]["toolResponses"] = [{"tool": "pay", "response": "Pretended"}]
    done = run_round(api, opened(api, agent, cases))
    assert ([answer["outcome"] for answer in answers(api, done, "A")], bank.requests) == (["error", "passed"], [])
    refusal = api.patch(path_of(done), {"variants": [{}, {"tools": []}]}, expect=400)
    assert fields(refusal) == ["variants.1.tools"]


def test_a_handoff_to_a_service_that_would_miss_tool_responses_is_refused(api, serve):
    service = serve("OK")
    other = api.http_agent(service, body={"question": "{{ request }}"})
    api.publish(other)
    agent = api.prompt_agent(serve("Unused"), tools=[{"type": "agent", "name": "other", "agentKey": other["key"]}])
    cases = [numbered(1)[0] | {"toolResponses": [{"tool": "pay", "response": "Pretended"}]}]
    refusal = api.post(f"{path_of(opened(api, agent, cases))}/run", expect=409)
    assert (refusal["code"], service.requests) == ("tool_responses_not_sent", [])


def test_checks_of_the_trace_wait_for_the_spans_of_a_service_that_was_handed_off_to(api, serve):
    def traced(request):
        export(api, tool_span(*context_of(request), "search"))
        return "Found"

    other = api.http_agent(serve(traced))
    api.publish(other)
    handoff = {"type": "agent", "name": "other", "agentKey": other["key"]}
    agent = api.prompt_agent(serve(in_steps(tool_call("other", request="Find"), completion("OK"))), tools=[handoff])
    scoring = {"evaluators": [{"type": "tool_called", "name": "search"}]}
    assert of_variants(run_round(api, opened(api, agent, numbered(1), scoring)), "avgScore") == [1, 1]
    assert api.all("/jobs") == []


@pytest.mark.parametrize(
    ("variants", "field"),
    [
        ([{}], "variants"),
        ([{}] * 7, "variants"),
        ([{"letter": "B"}, {"letter": "B"}], "variants"),
        ([{}, {"model": "nowhere:any"}], "variants.1.model"),
        ([{}, {"model": None}], "variants.1.model"),
        ([{"prompt": "{{ n | upper }}"}, {}], "variants.0.prompt"),
        ([{}, {"temperature": 3}], "variants.1.temperature"),
    ],
)
def test_a_bad_variant_is_refused_at_its_field_and_changes_nothing(api, serve, variants, field):
    playground = opened(api, priced_agent(api, serve("Unused")))
    assert fields(api.patch(path_of(playground), {"variants": variants}, expect=400)) == [field]
    assert api.get(path_of(playground))["variants"] == playground["variants"]


def test_only_a_prompt_agent_has_variants(api, serve):
    agent = api.http_agent(serve("OK"))
    run = api.evaluate(agent, numbered(1))
    assert api.post(PATH, {"runId": run["id"]}, expect=409)["code"] == "not_a_prompt"
