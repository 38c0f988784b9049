import re
import time
from urllib.parse import quote

import pytest

from setpoint_sdk import Client
from tests.support.cli import Terminal
from tests.support.conversations import send_turn


def test_turns_are_in_the_order_in_which_they_began_whatever_names_the_session(api, serve):
    now = time.time()
    third = send_turn(api, None, "Thanks", "Bye", at=now - 10, sessionId="s")
    first = send_turn(api, "s", "Hello", "Hi", at=now - 30)
    second = send_turn(api, None, "Order 7?", "Sent", at=now - 20, gen_ai__conversation__id="s")
    send_turn(api, "another", "Hello", "Hi")
    api.publish(agent := api.http_agent(serve("OK")))
    own = api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"q": "More"}, "sessionId": "s"}))
    api.post(f"/traces/{second}/feedback", {"name": "thumbs", "value": False})

    turns = api.get("/sessions/s")["turns"]

    assert [turn["traceId"] for turn in turns] == [first, second, third, own["traceId"]]
    assert (turns[1]["inputs"], turns[1]["output"]) == ({"input": "Order 7?"}, "Sent")
    assert [[entry["value"] for entry in turn["feedback"]] for turn in turns] == [[], [False], [], []]
    page = api.get("/sessions/s?limit=3")
    assert [turn["traceId"] for turn in api.get(page["next"])["turns"]] == [own["traceId"]]


@pytest.mark.parametrize("session", ["a/b//c/", "..", "v1.2 draft", "会話 №1", "50% ?x=1#y&z", "<b>bold</b>"])
def test_any_text_names_a_session(api, session):
    trace = send_turn(api, session, "<i>Hello</i>", "Hi")
    found = Client(api.url, api.token).session(session)
    assert (found["id"], [turn["traceId"] for turn in found["turns"]]) == (session, [trace])
    html = api.html(found["url"])
    assert "&lt;i&gt;Hello" in html
    assert "<b>bold" not in html
    assert f"?id={quote(session, safe='')}&amp;turn=" in api.html(found["turns"][0]["url"])


def test_a_run_links_to_the_page_of_its_session_that_has_its_turn(api):
    now = time.time()
    traces = [send_turn(api, "s", "Hello", "Hi", at=now - 100 + number) for number in range(51)]
    session = api.get("/sessions/s?limit=100")
    (query,) = re.findall(r"\?id=s&amp;(turn=[\w-]+)#", api.html(session["turns"][50]["url"]))
    assert re.findall(r'id="turn-(\w+)"', api.html(f"{session['url']}&{query}")) == traces[50:]


def test_a_session_is_found_only_in_its_workspace(api, new_workspace):
    send_turn(api, "s", "Hello", "Hi")
    new_workspace().get("/sessions/s", expect=404)
    api.get("/sessions/a%00b", expect=400)
    api.get(f"/sessions/{'x' * 201}", expect=400)


def test_sp_rates_shows_and_captures_a_session(api, tmp_path):
    sp = Terminal(tmp_path, api)
    trace = send_turn(api, "a/b", "I am ann@shop.example", "Hi")
    dataset = api.dataset([])
    sp("feedback", "send", trace, "thumbs", "-1", "--comment", "Too short")
    assert "Feedback: thumbs -1 Too short" in sp("sessions", "show", "a/b").stdout
    assert [item["traceId"] for item in sp.json("feedback", "list", "--negative")] == [trace]
    assert sp.json("feedback", "review") == {"queued": 1}
    assert "Masked: email 1" in sp("sessions", "capture", "a/b", "--dataset", dataset["name"], "--mask").stderr
    assert api.items(dataset)[0]["input"] == {"input": "I am person1@example.com"}
