import json

import pytest

from tests.support.api import numbered
from tests.support.scripts import edit_case, outcomes, rerun
from tests.support.servers import completion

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
