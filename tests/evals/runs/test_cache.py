import json
import time
from decimal import Decimal

import pytest

from evals.judges.budget import Budget
from orchestrator.calls.cache.models import CachedReply
from tests.evals.deleting.searching import assert_gone, delete, new_marker, tables_with
from tests.support.api import agent_node, numbered
from tests.support.files import image
from tests.support.scripts import edit_case, follow_up, outcomes, rerun
from tests.support.servers import completion, provider_error
from tests.support.waiting import until

PRICES = {"input": 10, "output": 50}  # so a completion of 100 and 20 tokens costs ONE_CALL
ONE_CALL = 0.002
PASS = completion('{"reason": "Fine.", "pass": true}')


def priced_agent(api, server, **config):
    return api.prompt_agent(server, connection=api.connection(server, prices=PRICES), **config)


def judged_by(api, server):
    model = f"{api.connection(server, prices=PRICES)['name']}:any"
    return {"evaluators": [{"type": "llm_judge", "model": model, "rubric": "It is right."}]}


def publish_cases(api, run):
    api.post(f"/evaluations/datasets/{run['datasetId']}/versions")


def test_an_unchanged_cached_rerun_makes_no_call_and_one_changed_case_makes_one(api, serve):
    model = serve(lambda request: completion("no" if json.loads(request.prompt)["n"] == 3 else "OK"))
    first = api.evaluate(priced_agent(api, model), numbered(10), cache=True)
    assert (len(model.requests), first["cached"], first["totalCost"]) == (10, 0, pytest.approx(10 * ONE_CALL))

    again = rerun(api, first, cache=True)
    assert (len(model.requests), again["cached"], again["savedCalls"], again["totalCost"]) == (10, 10, 10, 0)
    assert again["savedCost"] == pytest.approx(10 * ONE_CALL)
    assert outcomes(api, again) == outcomes(api, first)

    edit_case(api, first["datasetId"], "case-4", input={"n": 44})
    publish_cases(api, first)
    changed = rerun(api, first, cache=True)
    assert (len(model.requests), changed["cached"], changed["totalCost"]) == (11, 9, pytest.approx(ONE_CALL))


def test_a_judges_verdicts_are_cached_too(api, serve):
    model, judge = serve(completion("OK")), serve(PASS)
    first = api.evaluate(priced_agent(api, model), numbered(3), judged_by(api, judge), cache=True)
    again = rerun(api, first, cache=True)
    assert (len(judge.requests), again["passed"], again["cachedVerdicts"], again["savedCalls"]) == (3, 3, 3, 6)
    assert (again["judgeCost"], again["savedCost"]) == (0, pytest.approx(6 * ONE_CALL))


def test_a_run_without_the_option_neither_reads_nor_fills_the_cache(api, serve):
    model = serve(completion("OK"))
    plain = api.evaluate(api.prompt_agent(model), numbered(2))
    runs = [plain, rerun(api, plain, cache=True), rerun(api, plain)]
    assert (len(model.requests), [run["cached"] for run in runs]) == (6, [0, 0, 0])


def test_each_attempt_has_its_own_reply(api, serve):
    model = serve(lambda request: completion("no" if len(model.requests) == 2 else "OK"))
    first = api.evaluate(api.prompt_agent(model), numbered(1), cache=True, repeats=2, concurrency=1)
    again = rerun(api, first, cache=True, repeats=3)
    assert (len(model.requests), again["cached"], again["avgScore"]) == (3, 2, pytest.approx(2 / 3))
    assert (first["flaky"], again["flaky"]) == (1, 0)


def test_tools_are_still_called_and_a_new_result_is_sent_to_the_model(api, serve):
    stock = {"left": 1}
    tool = serve(lambda request: stock)
    asks = {"id": "call-1", "type": "function", "function": {"name": "stock", "arguments": "{}"}}

    def answer(request):
        if request.json["messages"][-1]["role"] == "tool":
            return completion("OK")
        return completion(None, "tool_calls", tool_calls=[asks])

    model = serve(answer)
    tools = [{"type": "http", "name": "stock", "description": "Stock.", "url": tool.url, "safeInEvaluations": True}]
    first = api.evaluate(api.prompt_agent(model, tools=tools), numbered(1), cache=True)
    again = rerun(api, first, cache=True)
    assert (len(model.requests), len(tool.requests), again["savedCalls"], again["passed"]) == (2, 2, 2, 1)
    stock["left"] = 0
    changed = rerun(api, first, cache=True)
    assert (len(model.requests), changed["savedCalls"], changed["cached"]) == (3, 1, 1)


def test_another_setting_address_or_workspace_is_another_request(api, new_workspace, serve):
    model, moved = serve(completion("OK")), serve(completion("OK"))
    connection = api.connection(model)

    def cached(workspace=api, **config):
        agent = workspace.prompt_agent(model, connection=connection, **config)
        return workspace.evaluate(agent, numbered(1), cache=True)["cached"]

    changes = [
        {},
        {"model": "other"},
        {"instructions": "Be brief."},
        {"temperature": 0.5},
        {"maxTokens": 99},
        {"providerSettings": {"seed": 1}},
        {"tools": [{"type": "memory"}]},
    ]
    assert [cached(**change) for change in changes] == [0] * len(changes)
    assert [cached(**change) for change in changes] == [1] * len(changes)
    other = new_workspace()
    other.post("/connections", {key: connection[key] for key in ("name", "provider", "baseUrl")})
    assert cached(other) == 0
    api.patch(f"/connections/{connection['id']}", {"baseUrl": f"{moved.url}/v1"})
    assert (cached(), len(moved.requests)) == (0, 1)


def test_a_file_is_part_of_the_request(api, serve):
    model = serve(completion("OK"))
    cases = [{"input": {"page": api.file(image(size=(side, side)))}, "expectedOutput": "OK"} for side in (8, 9)]
    first = api.evaluate(api.prompt_agent(model), cases, cache=True, concurrency=1)
    assert (first["cached"], rerun(api, first, cache=True)["cached"], len(model.requests)) == (0, 2, 2)


@pytest.mark.parametrize(
    "bad",
    [provider_error(400), completion('{"a"', "length"), completion("", refusal="No."), completion('{"b": 1}')],
    ids=["error", "cut off", "refused", "breaks the schema"],
)
def test_an_error_is_not_cached(api, serve, bad):
    replies = [bad, completion('{"a": 1}')]
    schema = {"type": "object", "required": ["a"]}
    agent = api.prompt_agent(serve(lambda request: replies[0]), outputSchema=schema)
    first = api.evaluate(agent, numbered(1, {"a": 1}), cache=True)
    replies.pop(0)
    again = rerun(api, first, cache=True)
    assert (first["errors"], again["passed"], again["cached"]) == (1, 1, 0)


def test_an_unusable_reply_of_a_judge_is_not_cached_and_its_next_one_is(api, serve):
    judge = serve(lambda request: completion("Hmm.") if len(judge.requests) <= 3 else PASS)
    first = api.evaluate(api.http_agent(serve("OK")), numbered(1), judged_by(api, judge), cache=True)
    assert (first["ungraded"], len(judge.requests)) == (1, 2)
    retry = follow_up(api, first, "retry")
    assert (retry["passed"], retry["cachedVerdicts"], len(judge.requests)) == (1, 0, 4)
    assert (rerun(api, first, cache=True)["cachedVerdicts"], len(judge.requests)) == (1, 4)


def test_production_and_trials_do_not_use_the_cache(api, serve):
    model = serve(completion("OK"))
    agent = api.prompt_agent(model)
    api.evaluate(agent, numbered(1), cache=True)
    api.publish(agent)
    api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": 0}}))
    api.trial(agent, {"n": 0})
    assert len({request.body for request in model.requests}) == 1
    assert len(model.requests) == 3


def test_a_process_is_cached_node_by_node(api, serve):
    model = serve(completion("OK"))
    agent = api.prompt_agent(model)
    api.publish(agent)
    body = {"datasetId": api.dataset(numbered(2))["id"], "automationId": api.process(agent_node(agent))["id"]}
    runs = [api.finish(api.post("/evaluations/run", body | {"cache": True})) for _ in range(2)]
    assert ([run["cached"] for run in runs], len(model.requests)) == ([0, 2], 2)


def test_limits_on_cost_and_tokens_judge_as_without_a_cache_and_one_on_time_cannot(api, serve):
    limits = [
        {"type": "max_cost", "dollars": ONE_CALL / 2},
        {"type": "max_tokens", "count": 119},
        {"type": "max_model_calls", "count": 0},
        {"type": "max_duration", "seconds": 60},
    ]
    first = api.evaluate(priced_agent(api, serve(completion("OK"))), numbered(1), {"evaluators": limits}, cache=True)
    again = rerun(api, first, cache=True)
    [result] = api.results(again)
    verdicts = {verdict["type"]: verdict for verdict in result["verdicts"]}
    assert [verdicts[limit["type"]]["outcome"] for limit in limits] == ["failed", "failed", "failed", "none"]
    assert "cached" in verdicts["max_duration"]["reason"]
    assert (result["cached"], result["cost"], result["durationSeconds"]) == (True, 0, None)
    assert again["latency"]["p95"] is None


def test_a_python_check_is_given_no_duration_for_a_cached_step(api, serve):
    code = "def evaluate(trace):\n    return all(span['seconds'] < 60 for span in trace['spans'] if span['kind'] == %r)"
    checks = [{"type": "python", "code": code % kind} for kind in ("model", "agent")]
    first = api.evaluate(api.prompt_agent(serve(completion("OK"))), numbered(1), {"evaluators": checks}, cache=True)
    [result] = api.results(rerun(api, first, cache=True))
    assert first["passed"] == 1
    assert [verdict["outcome"] for verdict in result["verdicts"] if verdict["type"] == "python"] == ["none", "none"]


def test_a_reply_that_took_longer_than_the_timeout_now_allows_is_not_reused(api, serve):
    model = serve(lambda request: time.sleep(1.2) or completion("OK"))
    connection = api.connection(model)
    agents = [api.prompt_agent(model, connection=connection, timeoutSeconds=seconds) for seconds in (60, 1, 30)]
    runs = [api.evaluate(agent, numbered(1), cache=True) for agent in agents]
    assert [(run["passed"], run["cached"]) for run in runs] == [(1, 0), (0, 0), (1, 1)]


def test_a_cached_run_looks_no_cheaper_and_no_faster_and_says_what_it_saved(api, serve):
    first = api.evaluate(priced_agent(api, serve(completion("OK"))), numbered(4), cache=True)
    edit_case(api, first["datasetId"], "case-0", input={"n": 10})
    publish_cases(api, first)
    again = rerun(api, first, cache=True)
    compared = api.get(f"/evaluations/compare?baseline={first['id']}&candidate={again['id']}")
    assert (compared["costChange"], compared["latencyChange"]) == (0, None)
    saying = "3 answers came from the cache. That saved 3 model calls and $0.006"
    path = f"/evaluations/runs/{again['id']}"
    exports = [api.http.get(f"{path}/export", params={"format": kind}).text for kind in ("markdown", "junit")]
    for text in (api.html(again["url"]), str(api.get(f"{path}/summary")), *exports):
        assert saying in text


def test_a_cached_answer_is_no_flip_on_either_side(api, serve):
    model = serve(lambda request: completion("OK" if len(model.requests) == 1 else "no"))
    first = api.evaluate(api.prompt_agent(model), numbered(1), cache=True)
    assert [rerun(api, first, cache=cache)["flaky"] for cache in (False, True)] == [1, 0]


def gate(api, run):
    api.put(f"/agents/{run['agentKey']}", {"revision": 1, "gate": {"datasetId": run["datasetId"], "minScore": 0.9}})


def test_cached_answers_open_no_publish_gate_nor_does_their_retry(api, serve):
    replies = {1: provider_error(503, Retry_After=86400)}
    model = serve(lambda request: replies.get(json.loads(request.prompt)["n"], completion("OK")))
    connection = api.connection(model)
    api.evaluate(api.prompt_agent(model, connection=connection), numbered(1), cache=True)
    run = api.evaluate(api.prompt_agent(model, connection=connection), numbered(2), cache=True)
    gate(api, run)
    replies.clear()
    retry = follow_up(api, run, "retry")
    assert (retry["passed"], retry["cached"], retry["savedCalls"]) == (2, 1, 0)
    assert not retry["publishing"]["passed"]
    assert "took 1 of its answers from the cache" in retry["publishing"]["message"]
    assert rerun(api, run)["publishing"]["passed"]


def test_cached_verdicts_open_no_publish_gate(api, serve):
    scoring = judged_by(api, serve(PASS))
    runs = [api.evaluate(api.http_agent(serve("OK")), numbered(1), scoring, cache=True) for _ in range(2)]
    for run in runs:
        gate(api, run)
    fresh, cached = (api.run(run)["publishing"] for run in runs)
    assert (fresh["passed"], cached["passed"]) == (True, False)
    assert "took 1 of its verdicts from the cache" in cached["message"]


def live_agent_with_a_limit_on_drops(api, model, cases, evaluator):
    """Returns the gate's dataset, and the id of a newer version. The cache has the live version's answer to case-0."""
    agent = api.prompt_agent(model)
    api.publish(agent)
    api.evaluate(agent, numbered(1), cache=True)
    dataset = api.dataset(cases, agent, evaluators=[evaluator | {"metric": "good"}])
    api.post(f"{dataset['path']}/versions")
    limits = {"datasetId": dataset["id"], "minScore": 0, "metricGates": {"good": {"maxDrop": 0}}}
    path = f"/agents/{agent['key']}"
    changed = agent["config"] | {"instructions": "Changed."}
    api.put(path, {"revision": api.get(path)["revision"], "gate": limits, "config": changed})
    return {"datasetId": dataset["id"]}, api.candidate(agent)["id"]


def test_a_cached_run_of_the_live_version_neither_opens_nor_shuts_a_publish_gate(api, serve):
    quick = {"type": "max_duration", "seconds": 60}
    dataset, candidate_id = live_agent_with_a_limit_on_drops(api, serve(completion("OK")), numbered(1), quick)
    assert rerun(api, dataset, cache=True)["cached"] == 1
    new = rerun(api, dataset, candidateId=candidate_id)
    assert not new["publishing"]["passed"]
    assert "evaluate the live version" in new["publishing"]["message"]
    rerun(api, dataset)
    assert api.run(new)["publishing"]["passed"]


def test_a_cached_retry_does_not_take_away_the_live_versions_bar(api, serve):
    replies = {}
    model = serve(lambda request: replies.get(json.loads(request.prompt)["n"], completion("OK")))
    dataset, candidate_id = live_agent_with_a_limit_on_drops(api, model, numbered(3)[1:], {"type": "equals_expected"})
    replies[1] = provider_error(503, Retry_After=86400)
    best = rerun(api, dataset, cache=True)
    replies.clear()
    rerun(api, dataset, cache=True)
    assert follow_up(api, best, "retry")["cached"] == 1
    replies[2] = completion("no")
    rerun(api, dataset)
    publishing = rerun(api, dataset, candidateId=candidate_id)["publishing"]
    assert not publishing["passed"]
    assert f"Run {best['number']}" in publishing["message"]


def test_a_rescore_keeps_its_answers_cached(api, serve):
    first = api.evaluate(priced_agent(api, serve(completion("OK"))), numbered(2), cache=True)
    again = rerun(api, first, cache=True)
    api.patch(f"/evaluations/datasets/{first['datasetId']}", {"evaluators": [{"type": "max_duration", "seconds": 9}]})
    publish_cases(api, first)
    rescore = follow_up(api, again, "rescore")
    assert (rescore["cached"], rescore["ungraded"]) == (2, 2)
    assert api.get(f"/evaluations/compare?baseline={first['id']}&candidate={rescore['id']}")["costChange"] == 0


def test_free_answers_do_not_let_a_run_pass_its_spending_cap():
    budget = Budget(allowance=Decimal(1))
    budget.reserve()
    budget.settle([Decimal(0)], saved=[Decimal(1)])
    budget.reserve()
    assert (budget.spent, budget.allows_a_call()) == (0, False)


def test_clearing_it_is_audited_and_makes_the_next_run_call_again(api, serve):
    model = serve(completion("OK"))
    first = api.evaluate(api.prompt_agent(model), numbered(2), cache=True)
    assert api.get("/cache")["replies"] == 2
    assert "The cache is empty." in api.submit("/settings/cache").text
    assert (api.get("/cache")["replies"], rerun(api, first, cache=True)["cached"], len(model.requests)) == (0, 0, 4)
    assert "cache.cleared" in [event["action"] for event in api.all("/audit-events")]


def test_a_call_in_flight_stores_nothing_after_the_cache_was_cleared(api, serve, release):
    model = serve(lambda request: release.wait(30) and completion("OK"))
    run = api.start(api.prompt_agent(model), numbered(1), cache=True)
    until(lambda: model.requests)
    api.call("DELETE", "/cache")
    release.set()
    assert api.finish(run)["passed"] == 1
    assert not CachedReply.objects.filter(workspace=api.id).exists()


@pytest.mark.parametrize("target", ["case", "run", "dataset"])
def test_erasing_and_deleting_leave_no_cached_reply_in_the_files(api, shared, serve, tmp_path, target):
    marker = new_marker()
    model = serve(lambda request: completion(f"You said {request.prompt}"))
    judge = serve(lambda request: completion(json.dumps({"reason": request.prompt, "pass": True})))
    case = {"name": "secret", "input": {"q": "Hello" if target == "run" else marker}}
    if target == "run":  # a run's deletion keeps its cases, so here only the model knows the marker
        model.answer = lambda request: completion(marker)
    run = api.evaluate(api.prompt_agent(model), [case], judged_by(api, judge), cache=True)
    assert "CachedReply.text" in tables_with(marker)
    targets = {
        "case": {"datasetId": run["datasetId"], "caseName": "secret"},
        "run": {"runId": run["id"]},
        "dataset": {"datasetId": run["datasetId"]},
    }
    delete(api, **targets[target])
    assert_gone(shared, marker, tmp_path)
