import json
import re
import time

import pytest

from setpoint_sdk import Client
from tests.support.conversations import calling, chat_as_traces, send_turn, turn_spans
from tests.support.servers import completion
from tests.support.spans import export
from tests.support.waiting import until


def tool(name, server):
    return {"type": "http", "name": name, "url": server.url, "parameters": {"type": "object"}}


def evaluate(api, dataset):
    api.post(f"{dataset['path']}/versions")
    (result,) = api.results(api.finish(api.post(f"{dataset['path']}/runs"), 60))
    return result


def look_up_the_address(request):
    """A model that looks up the conversation's first email address, and repeats what the tool says."""
    messages = request.json["messages"]
    if messages[-1]["role"] == "tool":
        return completion(messages[-1]["content"])
    return calling("look_up", email=re.search(r"\S+@\S+", json.dumps(messages).replace('"', " "))[0].lower())


def test_a_masked_session_replays_without_its_tools(api, serve):
    tools = serve("The real tool")
    agent = api.prompt_agent(serve(look_up_the_address), prompt="{{ question }}", tools=[tool("look_up", tools)])
    now = time.time()
    for age, question, result in [(5, "And now?", "Sent to ann@shop.example"), (9, "I am Ann@shop.example", "Packed")]:
        call = ("look_up", {"email": "ann@shop.example"}, result)
        send_turn(api, "s", question, result, at=now - age, agent=agent["key"], tools=[call])
    dataset = api.dataset([], agent)

    reply = api.post(f"{dataset['path']}/captures", {"sessionId": "s", "mask": True})

    (case,) = api.items(dataset)
    assert (reply["masked"], "shop.example" in json.dumps(case)) == ({"email": 1}, False)
    assert (case["turns"], case["input"]) == ([{"question": "I am person1@example.com"}], {"question": "And now?"})
    result = evaluate(api, dataset)
    assert (result["outcome"], result["output"], tools.requests) == ("passed", "Sent to person1@example.com", [])


def test_a_name_is_not_made_of_personal_data(api):
    send_turn(api, "s", "ann@shop.example", "Hi")
    dataset = Client(api.url, api.token).dataset(api.dataset([])["id"])
    assert "shop" not in dataset.add_session("s", mask=True)


def test_duplicates_are_pointed_out_and_can_be_skipped(api):
    for session, first in [("a", "I am ann@shop.example"), ("b", "i am  bob@shop.example"), ("c", "Other")]:
        send_turn(api, session, first, "Hi")
        send_turn(api, session, "Where is my order?", "Sent")
    dataset = api.dataset([])
    path = f"{dataset['path']}/captures"
    name = api.post(path, {"sessionId": "a", "mask": True})["items"][0]["name"]

    skipped = api.post(path, {"sessionId": "b", "mask": True, "skipDuplicates": True})
    assert (skipped["created"], [one["of"] for one in skipped["duplicates"]]) == (0, [name])
    assert api.post(path, {"sessionId": "c"})["duplicates"] == []
    again = api.post(path, {"sessionId": "c"})
    assert (again["created"], len(again["duplicates"])) == (1, 1)


def test_an_answer_with_negative_feedback_is_not_expected(api):
    api.post(f"/traces/{send_turn(api, 's', 'Hello', 'Go away')}/feedback", {"name": "thumbs", "value": False})
    dataset = api.dataset([])
    assert "no expected output" in api.post(f"{dataset['path']}/captures", {"sessionId": "s"})["warnings"][0]
    api.post(f"{dataset['path']}/captures", {"sessionId": "s", "useOutputs": True})
    assert [case["expectedOutput"] for case in api.items(dataset)] == [None, "Go away"]


def test_what_a_case_cannot_hold_is_said(api):
    path = f"{api.dataset([])['path']}/captures"
    export(api, *(span for number in range(52) for span in turn_spans("long", f"Question {number}", "OK")))
    assert api.post(path, {"sessionId": "long"}, expect=400)["code"] == "session_too_long"
    send_turn(api, "s", "Hello", None, status={"code": 2, "message": "Down"})
    send_turn(api, "s", "Hello?", "Hi")
    assert "1 turn that failed" in api.post(path, {"sessionId": "s"})["warnings"][0]
    api.post(path, {"sessionId": "none"}, expect=404)
    api.post(path, {}, expect=400)


def test_deleting_an_early_turn_erases_the_sessions_case(api):
    first = send_turn(api, "s", "My name is Ann", "Hi")
    send_turn(api, "s", "Where is my order?", "Sent")
    dataset = api.dataset([])
    api.post(f"{dataset['path']}/captures", {"sessionId": "s"})
    assert "Ann" in json.dumps(api.items(dataset))
    api.call("DELETE", f"/traces/{first}")
    assert "Ann" not in json.dumps(api.items(dataset))


def readable(text):
    return json.loads(text) if text.startswith(("{", "[")) else text


@pytest.mark.slow
def test_tau_benchs_conversations_are_searched_and_read_as_sessions_and_one_replays(api, serve, public_data):
    chats = [run["traj"] for run in json.loads((public_data / "tau-bench/gpt-4o-airline.json").read_text())]
    # The longest that the agent answered to its end, but for the user's last word.
    chat = max((one[:-1] for one in chats if one[-1]["role"] == "user"), key=len)
    replies = iter(message for message in chat if message["role"] == "assistant")
    model = serve(lambda request: completion(**{"finish": "stop"} | next(replies)))
    tools = serve("The real tool")
    names = sorted({message["name"] for message in chat if message["role"] == "tool"})
    agent = api.prompt_agent(model, prompt="{{ message }}", maxSteps=50, tools=[tool(name, tools) for name in names])
    for number, messages in enumerate([*chats, chat]):
        traces = list(chat_as_traces(f"airline/{number}", messages, agent["key"]))
        export(api, *(span for spans in reversed(traces) for span in spans))

    until(lambda: api.get("/jobs?q=flight&limit=1")["unindexed"] == 0, 300)
    searches = {"q=SEATTLE": r"(?i)\bseattle\b", "tool=send_certificate": '"name": "send_certificate"'}
    for query, pattern in searches.items():
        having_it = {f"airline/{n}" for n, one in enumerate([*chats, chat]) if re.search(pattern, json.dumps(one))}
        assert {job["sessionId"] for job in api.all(f"/jobs?{query}")} == having_it != set()

    dataset = api.dataset([], agent)
    for number, messages in enumerate(chats):
        turns = api.get(f"/sessions/airline%2F{number}")["turns"]
        asked = [message["content"] for message in messages if message["role"] == "user"]
        assert [turn["inputs"] for turn in turns] == [{"input": question} for question in asked]
    for number in range(0, len(chats), 10):
        api.post(f"{dataset['path']}/captures", {"sessionId": f"airline/{number}"})
    for case, messages in zip(api.items(dataset), chats[::10], strict=True):
        results = [readable(message["content"]) for message in messages if message["role"] == "tool"]
        assert [response["response"] for response in case["toolResponses"]] == results

    dataset = api.dataset([], agent)
    api.post(f"{dataset['path']}/captures", {"sessionId": f"airline/{len(chats)}"})
    assert evaluate(api, dataset)["outcome"] == "passed"
    told = [readable(request.prompt) for request in model.requests if request.json["messages"][-1]["role"] == "tool"]
    assert told == [readable(message["content"]) for message in chat if message["role"] == "tool"]
    assert (len(told) > 5, tools.requests) == (True, [])
