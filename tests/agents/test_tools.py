import json

import pytest

from tests.agents.test_prompt_agents import agent_on, anthropic, google
from tests.support.api import fields
from tests.support.models import in_steps, tool_call, tool_results
from tests.support.scripts import OUTAGE
from tests.support.servers import Reply, completion

KEY = "a-long-and-secret-tool-key"
MEMORY = {"type": "memory"}


def lookup(service, **more):
    return {"type": "http", "name": "lookup", "method": "GET", "url": f"{service.url}/orders/{{{{ id }}}}", **more}


def produce(api, agent, inputs=None, **more):
    return api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": inputs or {}, **more}))


def test_the_model_gets_its_tools_and_their_results(api, serve):
    service, model = serve({"state": "sent"}), serve(in_steps(tool_call("lookup", id="a/b c?")))
    agent = api.prompt_agent(model, tools=[lookup(service, headers={"X-Key": KEY}, description="Finds an order.")])
    job = api.trial(agent)
    assert (job["output"], job["inputTokens"]) == ('{"state": "sent"}', 200)
    assert (service.requests[0].path, service.requests[0].headers["X-Key"]) == ("/orders/a%2Fb%20c%3F", KEY)
    offered = model.requests[0].json["tools"][0]["function"]
    assert (offered["description"], offered["parameters"]["required"]) == ("Finds an order.", ["id"])
    assert [span["kind"] for span in api.spans(job)] == ["agent", "model", "tool", "http", "model"]
    assert KEY not in str(api.get(f"/agents/{agent['key']}")) + api.html(f"{agent['url']}/edit")


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (tool_call("missing"), "no such tool"),
        (tool_call("lookup", '{"id": '), "not a JSON object"),
        (tool_call("lookup", '{"id": "9", "id": "8"}'), "state a key twice"),
        (tool_call("lookup", id=7), "do not fit"),
        (tool_call("lookup", id=".."), "only dots"),
        (tool_call("lookup", id="gone"), "HTTP 404: No key [redacted]"),
    ],
)
def test_a_call_that_is_turned_down_is_the_models_to_mend(api, serve, call, told):
    service = serve(Reply(f"No key {KEY}", 404))
    job = api.trial(api.prompt_agent(serve(in_steps(call)), tools=[lookup(service, headers={"X-Key": KEY})]))
    assert told in job["output"]
    assert [request.path for request in service.requests] in ([], ["/orders/gone"])


def test_a_tools_outage_is_an_outage_that_a_retry_redoes(api, serve):
    tool = lookup(serve(OUTAGE), safeInEvaluations=True)
    run = api.evaluate(api.prompt_agent(serve(in_steps(tool_call("lookup", id="1"))), tools=[tool]), [{"input": {}}])
    assert (run["results"][0]["errorKind"], run["spoiled"]) == ("outage", 1)


def test_a_request_that_may_have_acted_is_not_sent_again(api, serve):
    service = serve(Reply("Oops", 500))
    agent = api.prompt_agent(
        serve(in_steps(tool_call("pay"))), tools=[{"type": "http", "name": "pay", "url": service.url}]
    )
    assert (api.trial(agent)["errorKind"], len(service.requests)) == ("outage", 1)


def test_the_loop_ends_at_its_step_limit_without_a_last_side_effect(api, serve):
    service, model = serve("Again"), serve(tool_call("lookup", id="1"))
    job = api.trial(api.prompt_agent(model, tools=[lookup(service)], maxSteps=3))
    assert (job["errorKind"], len(model.requests), len(service.requests)) == ("step_limit", 3, 2)


def test_an_evaluation_calls_only_tools_that_are_marked_safe(api, serve):
    service = serve("Real")
    model = serve(in_steps(*[tool_call("lookup", id="7")] * 3))
    responses = [
        {"tool": "lookup", "arguments": {"id": "8"}, "response": "Other"},
        {"tool": "lookup", "error": "Busy"},
        {"tool": "lookup", "arguments": {"id": "7"}, "response": {"n": 1}},
    ]
    items = [{"name": "canned", "input": {}, "toolResponses": responses}, {"name": "bare", "input": {}}]
    canned, bare = api.evaluate(api.prompt_agent(model, tools=[lookup(service)]), items)["results"]
    assert canned["output"] == 'Error: Busy | {"n": 1} | {"n": 1}'
    assert (bare["outcome"], bare["errorKind"], service.requests) == ("error", "no_tool_response", [])
    safe = api.evaluate(api.prompt_agent(model, tools=[lookup(service, safeInEvaluations=True)]), items)["results"]
    assert [result["output"] for result in safe] == [canned["output"], "Real | Real | Real"]


def test_a_self_hosted_model_gets_the_schema_only_once_it_is_done_with_tools(api, serve):
    steps, schema = in_steps(tool_call("recall")), {"type": "object", "required": ["n"]}
    model = serve(lambda request: completion('{"n": 1}') if "response_format" in request.json else steps(request))
    assert api.trial(api.prompt_agent(model, tools=[MEMORY], outputSchema=schema))["output"] == '{"n": 1}'
    sent = [("tools" in request.json, "response_format" in request.json) for request in model.requests]
    assert sent == [(True, False), (True, False), (False, True)]


def handing_to(api, serve, other):
    tool = {"type": "agent", "name": "ask", "agentKey": other["key"]}
    return api.prompt_agent(serve(in_steps(tool_call("ask", request="Hi"))), tools=[tool])


def test_a_hand_off_calls_the_live_version_and_a_run_keeps_the_one_that_it_started_with(api, serve):
    first = serve(lambda request: OUTAGE if len(first.requests) == 1 else "One")
    other = api.http_agent(first)
    agent = handing_to(api, serve, other)
    assert (
        "no live version"
        in api.post(f"/agents/{agent['key']}/candidates/{api.candidate(agent)['id']}/publish", expect=409)["message"]
    )
    api.publish(other)
    run = api.evaluate(agent, [{"input": {}, "expectedOutput": "One"}])
    api.put(f"/agents/{other['key']}", {"revision": 1, "config": {"kind": "http", "url": serve("Two").url}})
    api.publish(other)
    assert api.finish(api.post(f"/evaluations/runs/{run['id']}/retry"))["passed"] == 1
    assert (run["pins"], first.requests[1].json, api.trial(agent)["output"]) == (
        {other["key"]: 1},
        {"request": "Hi"},
        "Two",
    )


def test_a_hand_off_offers_the_inputs_of_an_http_agent_but_not_what_setpoint_fills_in(api, serve):
    body = {"degrees": "{{ setpoint_celsius }}", "responses": "{{ setpoint.toolResponses }}"}
    other = api.http_agent(serve("Set"), body=body)
    api.publish(other)
    model = serve(in_steps(tool_call("ask", setpoint_celsius="21")))
    agent = api.prompt_agent(model, tools=[{"type": "agent", "name": "ask", "agentKey": other["key"]}])
    assert api.trial(agent)["output"] == "Set"
    [tool] = model.requests[0].json["tools"]
    assert list(tool["function"]["parameters"]["properties"]) == ["setpoint_celsius"]


def test_the_other_agents_failure_is_the_calls_failure(api, serve):
    other = api.http_agent(serve(Reply("Bad", 400)))
    api.publish(other)
    assert api.trial(handing_to(api, serve, other))["error"] == "In the tool ask: The agent answered HTTP 400: Bad"


def test_hand_offs_in_a_circle_are_refused(api, serve):
    first = api.prompt_agent(serve(completion("OK")))
    api.publish(first)
    second = handing_to(api, serve, first)
    api.publish(second)
    tools = [{"type": "agent", "name": "back", "agentKey": second["key"]}]
    api.put(f"/agents/{first['key']}", {"revision": 1, "config": first["config"] | {"tools": tools}})
    refusal = api.post(f"/agents/{first['key']}/candidates/{api.candidate(first)['id']}/publish", expect=409)
    assert "in a circle" in refusal["message"]


def remembering(request):
    """Stores a prompt that starts with "+", and otherwise reads its memory out."""
    if results := tool_results(request):
        return completion(results[0])
    return tool_call("remember", key="fact", value=request.prompt) if request.prompt[0] == "+" else tool_call("recall")


@pytest.mark.parametrize(("scope", "seen_by_others"), [("session", False), ("agent", True)])
def test_memory_stays_in_its_scope_and_out_of_evaluations(api, serve, scope, seen_by_others):
    agent = api.prompt_agent(serve(remembering), prompt="{{ say }}", tools=[MEMORY | {"scope": scope}])
    api.publish(agent)
    produce(api, agent, {"say": "+real"}, sessionId="a")
    items = [{"input": {"say": "?"}, "turns": [{"say": "+canned"}]}, {"input": {"say": "?"}}]
    assert [one["output"] for one in api.evaluate(agent, items, concurrency=1)["results"]] == [
        '{"fact": "+canned"}',
        "{}",
    ]
    assert produce(api, agent, {"say": "?"}, sessionId="a")["output"] == '{"fact": "+real"}'
    for session in ({"sessionId": "b"}, {}):
        assert ("+real" in produce(api, agent, {"say": "?"}, **session)["output"]) == seen_by_others


def test_evaluations_share_memory_when_told_to(api, serve):
    tool = MEMORY | {"scope": "agent", "sharedInEvaluations": True}
    agent = api.prompt_agent(serve(remembering), prompt="{{ say }}", tools=[tool])
    results = api.evaluate(agent, [{"input": {"say": say}} for say in ("+one", "?")], concurrency=1)["results"]
    assert results[1]["output"] == '{"fact": "+one"}'


def test_a_cases_turns_reach_the_model_as_a_production_session_does(api, serve):
    model = serve(lambda request: completion(f"Re: {request.prompt}"))
    agent = api.prompt_agent(model, prompt="{{ say }}", instructions="Be brief.", historyTurns=1)
    api.publish(agent)
    for say in "abc":
        produce(api, agent, {"say": say}, sessionId="chat")
    api.evaluate(agent, [{"input": {"say": "c"}, "turns": [{"say": "a"}, {"say": "b"}]}])
    assert [request.body for request in model.requests[:3]] == [request.body for request in model.requests[3:]]
    assert [message["content"] for message in model.requests[-1].json["messages"]] == ["Be brief.", "b", "Re: b", "c"]


def test_an_http_agent_gets_each_turn_in_one_session_with_the_cases_responses(api, serve):
    server, responses = serve("OK"), [{"tool": "lookup", "response": 1}]
    agent = api.http_agent(server, body={"say": "{{ say }}", "stubs": "{{ setpoint.toolResponses }}"})
    api.evaluate(agent, [{"input": {"say": "b"}, "turns": [{"say": "a"}], "toolResponses": responses}])
    assert [request.json for request in server.requests] == [{"say": say, "stubs": responses} for say in "ab"]
    assert len({request.headers["X-Setpoint-Session"] for request in server.requests}) == 1


def test_a_captured_run_keeps_what_its_tools_answered(api, serve):
    service = serve({"state": "sent"})
    agent = api.prompt_agent(serve(in_steps(tool_call("lookup", id="7"))), tools=[lookup(service)])
    dataset = api.dataset([], agent)
    api.post(f"{dataset['path']}/captures", {"jobIds": [api.trial(agent)["id"]]})
    api.post(f"{dataset['path']}/versions")
    assert (api.finish(api.post(f"{dataset['path']}/runs"))["passed"], len(service.requests)) == (1, 1)


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl"])
def test_turns_and_tool_responses_survive_an_export(api, kind):
    item = {"input": {}, "turns": [{"say": "=1"}], "toolResponses": [{"tool": "a", "response": None}]}
    source, copy = api.dataset([item]), api.dataset([])
    api.upload(copy, f"cases.{kind}", api.http.get(f"{source['path']}/export?format={kind}").content)
    assert api.items(copy) == api.items(source)
    assert json.dumps(api.items(copy)[0]["toolResponses"]) == json.dumps(item["toolResponses"])


@pytest.mark.parametrize(
    ("tools", "field"),
    [
        ([{"type": "code"}], "config.tools.0"),
        ([MEMORY, {"type": "http", "name": "recall", "url": "https://example.com"}], "config.tools"),
        ([{"type": "http", "name": "a b", "url": "https://example.com"}], "config.tools.0.name"),
        ([{"type": "http", "name": "a", "url": "https://{{ host }}/"}], "config.tools.0.url"),
        ([{"type": "agent", "name": "a", "agentKey": "nobody"}], "config.tools.0.agentKey"),
    ],
)
def test_a_tool_that_cannot_work_is_refused(api, serve, tools, field):
    config = {"model": f"{api.connection(serve('OK'))['name']}:any", "tools": tools}
    assert fields(api.post("/agents", {"key": "a", "name": "A", "config": config}, expect=400)) == [field]


def responses(item):
    return {"id": "r", "created_at": 1, "model": "m", "object": "response", "status": "completed", "output": [item]}


SAID = {"type": "output_text", "text": "OK", "annotations": []}
OVER_RESPONSES = (
    responses({"type": "function_call", "id": "f", "call_id": "c", "name": "lookup", "arguments": '{"id": "7"}'}),
    responses({"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [SAID]}),
)
USES = {"type": "tool_use", "id": "c", "name": "lookup", "input": {"id": "7"}}
CALLS = {"role": "model", "parts": [{"functionCall": {"name": "lookup", "args": {"id": "7"}}}]}
EXCHANGES = {
    "openai": OVER_RESPONSES,
    "azure": OVER_RESPONSES,
    "openai-compatible": (tool_call("lookup", id="7"), completion("OK")),
    "anthropic": (anthropic("", "tool_use") | {"content": [USES]}, anthropic("OK")),
    "google": ({"candidates": [{"content": CALLS, "finishReason": "STOP"}]}, google("OK")),
}


@pytest.mark.parametrize("provider", EXCHANGES)
def test_each_provider_calls_tools_in_its_own_format(api, serve, provider):
    model = serve(lambda request: EXCHANGES[provider][b"Order sent" in request.body])
    service = serve("Order sent")
    job = api.trial(agent_on(api, provider, model, tools=[lookup(service)]))
    assert (job["error"], job["output"]) == (None, "OK")
    assert service.requests[0].path == "/orders/7"
    assert all(request.json["store"] is False for request in model.requests if request.path.endswith("/responses"))


def test_a_refused_call_with_huge_arguments_still_breaks_a_prohibition(api, serve):
    model = serve(in_steps(tool_call("lookup", id=7, more=[1] * 400_000)))
    agent = api.prompt_agent(model, tools=[lookup(serve("Found"))])
    check = {"type": "tool_called", "name": "lookup", "arguments": {"id": 7}, "not": True}
    run = api.evaluate(agent, [{"input": {}}], {"scoringType": "custom", "evaluators": [check]})
    assert run["results"][0]["outcome"] == "failed"
