"""What users see while a run waits for a service, and the limits that a connection states."""

import threading
from types import SimpleNamespace

import pytest

from tests.support.api import numbered
from tests.support.servers import Reply, completion, provider_error
from tests.support.waiting import until

PASS = completion('{"reason": "It is fine.", "pass": true}')


def waiting(api, run):
    return until(lambda: api.run(run)["waiting"])


def test_a_run_says_that_it_waits_for_its_agent_and_goes_on(api, serve, release):
    server = serve(lambda request: "OK" if len(server.requests) <= 5 or release.is_set() else Reply("Down", 503))
    run = api.start(api.http_agent(server), numbered(50), concurrency=10, minPassScore=1)
    service = f"The agent at 127.0.0.1:{server.server_port}"
    message = f"{service} is unavailable, and the run goes on when it answers. Its last reply was HTTP 503."
    assert waiting(api, run) == {"reason": "outage", "service": service, "message": message}
    assert f"<strong>Waiting for a service.</strong> {message}" in api.html(run["url"])
    release.set()
    ended = api.finish(run)
    assert (ended["passed"], ended["gate"]["status"], ended["waiting"]) == (50, "passed", None)


def test_sp_says_why_its_run_waits():
    from setpoint_sdk.waiting import wait_for

    outage = {"reason": "outage", "service": "a:b", "message": "It is down."}
    throttled = {"reason": "throttled", "service": "a:b", "message": "It is slow."}
    run = {"id": 1, "number": 7, "items": 1, "done": 0, "status": "running"}
    replies = [run | {"waiting": waiting} for waiting in (None, outage, outage, throttled, None, throttled)]
    replies.append(run | {"status": "completed", "waiting": None})
    said = []
    wait_for(SimpleNamespace(get=lambda path: replies.pop(0)), run, None, advance=lambda done: None, warn=said.append)
    lines = ["Waiting for a service. It is down.", "Run 7 goes on.", "Throttled. It is slow."]
    assert said == lines


def test_cancel_works_during_an_outage(api, serve):
    from orchestrator.robots.models import Lease

    run = api.start(api.http_agent(serve(Reply("Down", 503))), numbered(50), concurrency=10)
    waiting(api, run)
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    until(lambda: not Lease.objects.exists())
    assert [api.run(run)[name] for name in ("status", "done", "waiting")] == ["cancelled", 0, None]


def test_a_run_waits_for_its_judge_and_asks_its_agent_once(api, serve, release):
    judge = serve(lambda request: PASS if len(judge.requests) <= 3 or release.is_set() else provider_error(503))
    model = f"{api.connection(judge)['name']}:any"
    agent = serve("OK")
    scoring = {"evaluators": [{"type": "llm_judge", "rubric": "It is polite.", "model": model}]}
    run = api.start(api.http_agent(agent), numbered(50), scoring, concurrency=10)
    assert waiting(api, run)["service"] == model
    release.set()
    assert (api.finish(run)["passed"], len(agent.requests)) == (50, 50)


def test_a_run_says_that_it_is_throttled_and_other_models_are_not(api, serve, release):
    def answer(request):
        is_refused = request.json["model"] == "scarce" and not release.is_set()
        return provider_error(429, Retry_After=3) if is_refused else completion("OK")

    server = serve(answer)
    connection = api.connection(server)
    run = api.start(api.prompt_agent(server, "scarce", connection), numbered(4), concurrency=2)
    assert waiting(api, run)["reason"] == "throttled"
    assert ":scarce limits its rate (HTTP 429)" in api.html(run["url"])
    assert api.evaluate(api.prompt_agent(server, "plenty", connection), numbered(20))["passed"] == 20
    release.set()
    ended = api.finish(run)
    assert (ended["passed"], ended["latency"]["p100"] < 3) == (4, True)


@pytest.mark.parametrize("limit", [{"requestsPerMinute": 600}, {"tokensPerMinute": 72_000}])
def test_a_connections_limit_spaces_out_its_requests_and_is_no_time_out(api, serve, limit):
    server = serve(completion("OK"))  # of 120 tokens
    agent = api.prompt_agent(server, connection=api.connection(server, **limit), timeoutSeconds=1)
    run = api.start(agent, numbered(21), concurrency=10)
    assert "no faster than the limits on its connection" in waiting(api, run)["message"]
    assert api.finish(run)["passed"] == 21
    assert server.requests[-1].at - server.requests[0].at > 1.7


def test_a_reply_with_a_nonsensical_count_of_tokens_books_no_time(api, serve):
    reply = completion("OK") | {"usage": {"prompt_tokens": 10**12, "completion_tokens": 1, "total_tokens": 10**12 + 1}}
    server = serve(reply)
    agent = api.prompt_agent(server, connection=api.connection(server, tokensPerMinute=1_000_000))
    assert api.evaluate(agent, numbered(3), concurrency=1)["passed"] == 3


def test_bookings_of_a_connections_time_follow_each_other_until_its_limits_change(api, serve):
    import asyncio

    from agents.connections.bookings import stated_limits
    from agents.connections.models import Connection

    created = api.connection(serve("OK"), requestsPerMinute=1)
    limits = stated_limits(Connection.objects.get(id=created["id"]))
    assert [round(asyncio.run(limits.book(600)) / 600) for _ in range(3)] == [0, 1, 2]
    api.patch(f"/connections/{created['id']}", {"requestsPerMinute": 60})
    assert asyncio.run(limits.book(1)) <= 0


def test_limits_are_set_and_cleared_in_the_api_and_the_form(api, serve):
    connection = api.connection(serve("OK"), requestsPerMinute=500)
    path = f"/connections/{connection['id']}"
    assert (connection["requestsPerMinute"], connection["tokensPerMinute"]) == (500, None)
    for wrong in (0, -1, 1.5, True, 2**31):
        assert "tokensPerMinute" in str(api.patch(path, {"tokensPerMinute": wrong}, expect=400))
    assert 'value="500"' in api.html(connection["url"])
    api.submit(connection["url"], {"base_url": connection["baseUrl"], "tokens_per_minute": "30000"})
    assert [api.get(path)[name] for name in ("requestsPerMinute", "tokensPerMinute")] == [None, 30_000]


def test_robots_take_the_average_of_their_rates(shared, monkeypatch):
    from orchestrator.calls.pacing import sharing
    from orchestrator.calls.pacing.pace import Pace

    monkeypatch.setattr(Pace, "has_a_line", True)
    paces = [(("service", "key"), Pace()), (("service", "key"), Pace()), (("service", "another key"), Pace())]
    for (_, pace), rate in zip(paces, (2, 48, 7), strict=True):
        pace.rate = rate
    monkeypatch.setattr(sharing, "all_paces", lambda: paces)
    for _ in range(6):
        sharing.share_rates()
    rates = [pace.rate for _, pace in paces]
    assert rates == pytest.approx([rates[1], rates[0], 7], rel=0.05)
    assert 18 < rates[0] < 32


def test_calls_start_together_under_a_cap_that_is_far_away(api, serve):
    together = threading.Barrier(5, timeout=10)
    server = serve(lambda request: together.wait() is None or completion("OK"))
    agent = api.prompt_agent(server, connection=api.connection(server, prices={"input": 1, "output": 4}))
    assert api.evaluate(agent, numbered(5), maxCost=5, concurrency=5)["passed"] == len(server.requests) == 5
