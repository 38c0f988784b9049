import time

from tests.support.api import numbered
from tests.support.servers import Reply, completion, provider_error
from tests.support.waiting import until


def test_the_agent_sees_exactly_the_chosen_concurrency(api, serve):
    server = serve(lambda request: time.sleep(0.03) or "OK")
    assert api.evaluate(api.http_agent(server), numbered(40), concurrency=3)["passed"] == 40
    assert server.peak == 3


def test_a_silent_agent_times_out_and_the_run_ends(api, serve, release):
    server = serve(lambda request: "OK" if request.json["n"] else release.wait())
    run = api.evaluate(api.http_agent(server, timeoutSeconds=2), numbered(3))
    assert (run["status"], run["passed"], run["results"][0]["errorKind"]) == ("completed", 2, "timeout")
    assert len(server.requests) == 3


def test_cancel_keeps_results_ignores_late_replies_and_can_be_resumed(api, serve, release):
    from orchestrator.robots.models import Lease

    server = serve(lambda request: (request.json["n"] < 4 or release.wait()) and "OK")
    run = api.start(api.http_agent(server), numbered(20), concurrency=2, minPassScore=0)
    until(lambda: api.run(run)["done"] == 4 and server.active == 2)
    assert api.post(f"/evaluations/runs/{run['id']}/cancel")["status"] == "cancelled"
    until(lambda: not Lease.objects.exists())
    release.set()
    until(lambda: not server.active)
    stopped = api.run(run)
    assert (stopped["done"], stopped["passRate"], stopped["gate"]["status"]) == (4, 0.2, "inconclusive")
    assert len(server.requests) == 6

    api.post(f"/evaluations/runs/{run['id']}/resume")
    assert api.finish(run)["passed"] == 20
    assert len(server.requests) == 22
    for action in ("cancel", "resume"):
        api.post(f"/evaluations/runs/{run['id']}/{action}", expect=409)


def test_a_bad_key_stops_the_run_until_it_is_mended(api, serve):
    server = serve(lambda r: completion("OK") if r.headers["Authorization"] == "Bearer good" else provider_error(401))
    connection = api.connection(server, apiKey="wrong")
    run = api.evaluate(api.prompt_agent(server, connection=connection), numbered(50), concurrency=2)
    assert (run["status"], run["done"], len(server.requests)) == ("failed", 0, 2)
    assert "HTTP 401" in run["error"]
    api.patch(f"/connections/{connection['id']}", {"apiKey": "good"})
    resumed = api.finish(api.post(f"/evaluations/runs/{run['id']}/resume"))
    assert (resumed["status"], resumed["passed"], resumed["error"]) == ("completed", 50, None)


def test_running_out_of_quota_stops_the_run_and_keeps_its_results(api, serve):
    server = serve(
        lambda r: completion("OK") if len(server.requests) <= 3 else provider_error(429, code="insufficient_quota")
    )
    run = api.evaluate(api.prompt_agent(server), numbered(10), concurrency=1)
    assert (run["status"], run["passed"], run["passRate"], len(server.requests)) == ("failed", 3, 0.3, 4)


def test_a_rate_limit_is_waited_out_by_the_whole_connection(api, serve):
    def answer(request):
        if request is server.requests[0]:
            return provider_error(429, Retry_After=1)
        time.sleep(0.9 if request is server.requests[1] else 0)
        return completion("OK")

    server = serve(answer)
    run = api.evaluate(api.prompt_agent(server), numbered(4), concurrency=2)
    assert run["passed"] == 4
    assert all(request.at - server.requests[0].at >= 1 for request in server.requests[2:])


def test_a_rate_limit_that_asks_for_a_day_stops_the_run(api, serve):
    run = api.evaluate(api.prompt_agent(serve(provider_error(429, Retry_After=86400))), numbered(2))
    assert (run["status"], run["done"]) == ("failed", 0)
    assert run["error"].endswith(":any limits its rate, and asked to wait 86,400 s.")


def test_cancel_works_while_a_run_waits_to_retry(api, serve):
    from orchestrator.robots.models import Lease

    server = serve(Reply("Slow down", 429, {"Retry_After": 59}))
    run = api.start(api.http_agent(server), numbered(1))
    until(lambda: server.requests)
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    until(lambda: not Lease.objects.exists())
    assert (api.run(run)["status"], len(server.requests)) == ("cancelled", 1)


def test_a_passing_outage_is_retried_and_both_tries_are_traced(api, serve):
    server = serve(lambda request: "OK" if len(server.requests) > 1 else Reply("Down", 503))
    result = api.evaluate(api.http_agent(server), numbered(1))["results"][0]
    assert result["outcome"] == "passed"
    assert ["error" in span for span in api.get(f"/traces/{result['traceId']}")["spans"]] == [False, True, False]


def test_other_work_does_not_wait_behind_a_stuck_run(api, serve, release):
    stuck = api.start(api.http_agent(serve(lambda request: release.wait() and "OK")), numbered(30), concurrency=10)
    quick = api.http_agent(serve("OK"))
    assert api.trial(quick)["output"] == "OK"
    assert api.evaluate(quick, numbered(3))["passed"] == 3
    assert api.run(stuck)["done"] == 0
    release.set()
    assert api.finish(stuck)["passed"] == 30


def test_more_runs_than_a_robot_has_room_for_all_complete(api, serve, release):
    server = serve(lambda request: release.wait() and "OK")
    agent = api.http_agent(server)
    runs = [api.start(agent, numbered(10), concurrency=1) for _ in range(20)]
    until(lambda: server.active == 16)
    release.set()
    assert [api.finish(run)["passed"] for run in runs] == [10] * 20


def test_answers_are_stored_before_slow_checks_reach_them(api, serve):
    server = serve("a" * 60 + "b")
    run = api.start(
        api.http_agent(server), numbered(4), {"evaluators": [{"type": "regex", "pattern": "^(a|aa)+$"}] * 2}
    )
    until(lambda: api.get(f"/jobs?runId={run['id']}")["total"] == 4)
    assert api.post(f"/evaluations/runs/{run['id']}/cancel")["done"] < 4
    finished = api.finish(api.post(f"/evaluations/runs/{run['id']}/resume"))
    assert (finished["ungraded"], len(server.requests), api.get(f"/jobs?runId={run['id']}")["total"]) == (4, 4, 4)
