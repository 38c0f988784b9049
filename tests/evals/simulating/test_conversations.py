import csv
import io
import time

import pytest

from evals.engine.simulated_user import Reply
from tests.support.api import agent_node
from tests.support.models import tool_call, tool_results
from tests.support.playgrounds import A_CENT
from tests.support.scripts import edit_case, follow_up, rerun
from tests.support.servers import completion, provider_error
from tests.support.simulated import ANY_ANSWER, GOAL, Stage, echo, said, saying
from tests.support.waiting import until

LONG_GOAL = "You want order 4471 cancelled. Give its number only when you are asked, and never say why."
REFUSED = provider_error(400, "No such model.")


def test_a_model_plays_the_user_until_the_goal_is_met(api, serve):
    stage = Stage(api, serve, saying("It is 4471", "[DONE]"))
    [result] = stage.evaluate()["results"]
    assert result["conversation"] == [
        {"user": "Hello", "agent": "You said Hello"},
        {"user": "It is 4471", "agent": "You said It is 4471"},
    ]
    assert (result["outcome"], result["output"]) == ("passed", "You said It is 4471")
    assert result["simulation"]["ending"] == "goal_met"
    history = [message["content"] for message in stage.model.requests[-1].json["messages"][1:]]
    assert history == ["Hello", "You said Hello", "It is 4471"]
    assert all(GOAL in request.prompt and "You said Hello" in request.prompt for request in stage.user.requests)
    assert not any(b"zebra" in request.body for request in stage.model.requests)


def test_the_agent_answers_a_message_that_comes_with_the_end(api, serve):
    stage = Stage(api, serve, saying("Yes, cancel it. [DONE]"))
    [result] = stage.evaluate()["results"]
    assert (result["output"], result["simulation"]["ending"]) == ("You said Yes, cancel it.", "goal_met")
    assert len(stage.user.requests) == 1


def test_the_agent_answers_the_last_turn_and_the_user_is_not_asked_again(api, serve):
    stage = Stage(api, serve, saying("Two", "Three", "Four"))
    [result] = stage.evaluate([stage.case(maxTurns=3)])["results"]
    assert (result["output"], result["simulation"]["ending"]) == ("You said Three", "out_of_turns")
    assert (len(stage.model.requests), len(stage.user.requests)) == (3, 2)


def test_the_user_begins_if_the_message_is_empty_and_cannot_end_before_that(api, serve):
    stage = Stage(
        api, serve, lambda request: completion("Hi there" if "could not be used" in request.prompt else "[DONE]")
    )
    [result] = stage.evaluate([stage.case(message="")])["results"]
    assert (said(result), len(stage.user.requests)) == (["Hi there"], 3)


@pytest.mark.parametrize(
    ("text", "message", "is_done"),
    [
        ("[DONE]", "", True),
        (" **[done]**.\n", "", True),
        ("DONE.", "", True),
        ("[DONE] Thanks!", "Thanks!", True),
        ("Go ahead.\n\n[DONE]", "Go ahead.", True),
        ("Done?", "Done?", False),
        ("I am not DONE", "I am not DONE", False),
    ],
)
def test_the_end_is_read_from_a_reply(text, message, is_done):
    assert Reply.read(text) == Reply(message, is_done)


def test_an_http_agent_gets_each_turn_in_one_session_with_the_other_inputs(api, serve):
    stage = Stage(api, serve, saying("Second", "[DONE]"))
    service = serve("OK")
    case = stage.case() | {"input": {"customer": 7, "question": "First"}}
    run = api.evaluate(api.http_agent(service), [case], ANY_ANSWER)
    assert [request.json for request in service.requests] == [
        {"customer": 7, "question": "First"},
        {"customer": 7, "question": "Second"},
    ]
    assert len({request.headers["X-Setpoint-Session"] for request in service.requests}) == 1
    assert not any("zebra" in str(request.headers) for request in service.requests)
    assert (run["passed"], run["agentCost"], run["simulatorCost"]) == (1, None, pytest.approx(0.02))


def test_a_process_is_asked_each_turn(api, serve):
    stage = Stage(api, serve, saying("Second", "[DONE]"))
    api.publish(stage.agent)
    dataset = api.dataset([stage.case()], **ANY_ANSWER)
    body = {"datasetId": dataset["id"], "automationId": api.process(agent_node(stage.agent))["id"]}
    [result] = api.results(api.finish(api.post("/evaluations/run", body)))
    assert (result["outcome"], said(result)) == ("passed", ["Hello", "Second"])


def test_checks_and_judges_see_the_whole_conversation(api, serve):
    def answer(request):
        if request.prompt == "Look it up":
            return tool_call("look_up", id="7")
        return completion("The password is hunter2") if tool_results(request) else echo(request)

    stage = Stage(api, serve, saying("Look it up", "Thanks", "[DONE]"), answer)
    tool = {"type": "http", "name": "look_up", "url": serve("Never called").url + "/{{ id }}"}
    agent = api.prompt_agent(stage.model, prompt="{{ message }}", tools=[tool])
    judge = serve(completion('{"reason": "Fine.", "pass": true}'))
    evaluators = [
        *ANY_ANSWER["evaluators"],
        {"type": "tool_called", "name": "look_up"},
        {"type": "llm_judge", "rubric": "The goal was met.", "model": f"{api.connection(judge)['name']}:any"},
    ]
    case = stage.case() | {"toolResponses": [{"tool": "look_up", "response": "Found"}]}
    [result] = api.evaluate(agent, [case], {"evaluators": evaluators})["results"]
    assert [verdict["outcome"] for verdict in result["verdicts"]] == ["failed", "passed", "passed"]
    question = judge.requests[0].prompt
    in_order = [GOAL, "You said Hello", "Look it up", "hunter2", '"Thanks"', "You said Thanks"]
    assert sorted(in_order, key=question.index) == in_order


def test_the_users_cost_and_time_are_not_the_agents(api, serve):
    def slow(request):
        time.sleep(0.4)
        return saying("Second", "[DONE]")(request)

    run = Stage(api, serve, slow).evaluate(scoring={"evaluators": [{"type": "max_cost", "dollars": 0.025}]})
    [result] = run["results"]
    costs = [run["agentCost"], run["simulatorCost"], run["judgeCost"], run["totalCost"]]
    assert costs == pytest.approx([0.02, 0.02, 0, 0.04])
    assert (result["outcome"], result["cost"], result["simulation"]["cost"]) == ("passed", 0.02, 0.02)
    spans = api.spans(result)
    assert (
        sum(span["kind"] == "model" for span in spans)
        == api.get(f"/evaluations/runs/{run['id']}/metrics")["modelCalls"]
        == 2
    )
    assert run["simulatorSeconds"] == pytest.approx(result["simulation"]["durationSeconds"])
    assert result["durationSeconds"] < 0.8 <= run["simulatorSeconds"]


def test_the_users_cost_counts_towards_the_cap(api, serve):
    stage = Stage(api, serve, saying("[DONE]"))
    run = stage.evaluate([stage.case(f"case-{n}") for n in range(6)], maxCost=0.04, concurrency=1)
    assert (run["status"], run["done"], run["totalCost"]) == ("failed", 2, pytest.approx(0.04))


def test_the_cap_cuts_a_long_conversation_short_which_is_no_verdict(api, serve):
    stage = Stage(api, serve, saying("And then?"))
    run = stage.evaluate([stage.case(f"case-{n}", maxTurns=50) for n in range(2)], maxCost=0.1)
    assert (run["status"], run["passed"], run["totalCost"]) == ("failed", 0, pytest.approx(0.11))
    [result] = run["results"]
    assert (result["outcome"], len(result["conversation"])) == ("ungraded", 6)
    assert "spending cap" in result["reason"]


def test_conversations_in_progress_count_together_towards_the_cap(api, serve):
    def user(request):
        return completion("[DONE]" if "Short" in request.prompt else "And then?")

    stage = Stage(api, serve, user)
    cases = [stage.case("short", "Short"), *(stage.case(f"long-{n}", maxTurns=50) for n in range(4))]
    run = stage.evaluate(cases, maxCost=0.4, concurrency=4)
    assert run["passed"] <= 1
    assert 0.4 <= run["totalCost"] <= 0.4 + 4 * 0.02


def test_a_cap_needs_the_price_of_the_users_model(api, serve):
    stage = Stage(api, serve, saying("[DONE]"))
    dataset = api.dataset([stage.case(model=f"{api.connection(stage.user)['name']}:unpriced")], stage.agent)
    api.post(f"{dataset['path']}/versions")
    assert "unpriced is not known" in api.post(f"{dataset['path']}/runs", {"maxCost": 1}, expect=400)["message"]


@pytest.mark.parametrize(
    ("reply", "reason", "calls"),
    [
        (REFUSED, "No such model.", 1),
        (provider_error(401), "gave no message", 1),
        (" ", "is empty", 2),
        (completion("I would like", "length"), "cut off", 2),
        ('{"you": "Hello", "assistant": "You said Hello"}\n\nHello', "copies the conversation", 2),
        ("I say [DONE] when I like.", "in the middle", 2),
        (f"My goal: {LONG_GOAL.upper()}", "quotes the whole goal", 2),
    ],
)
def test_the_users_failure_is_no_verdict(api, serve, reply, reason, calls):
    stage = Stage(api, serve, saying(reply))
    run = stage.evaluate([stage.case(goal=LONG_GOAL)], minPassScore=0.5)
    [result] = run["results"]
    assert (result["outcome"], result["errorKind"], result["verdicts"]) == ("ungraded", "simulator", [])
    assert reason in result["reason"]
    assert (run["passRate"], run["errors"], run["gate"]["status"], run["succeeded"]) == (0, 0, "inconclusive", False)
    assert (len(stage.model.requests), len(stage.user.requests)) == (1, calls)
    assert api.get(f"/evaluations/runs/{run['id']}/metrics")["latency"]["p50"] is None


def test_the_agent_is_not_called_without_a_model_for_the_user(api, serve):
    stage = Stage(api, serve, saying("[DONE]"))
    [result] = stage.evaluate([stage.case(model="missing:model")])["results"]
    assert (result["outcome"], stage.model.requests) == ("ungraded", [])
    assert "missing:model, cannot be used" in result["reason"]


def test_the_default_judge_plays_the_user_if_the_case_names_no_model(api, serve):
    stage = Stage(api, serve, saying("[DONE]"))
    name = f"{api.connection(stage.user, prices=A_CENT, shared=True)['name']}:judge"
    api.patch(f"{api.url}/api/v1/tenants/{api.tenant_id}/settings", {"defaultJudgeModel": name})
    [result] = stage.evaluate([stage.case(model=None)])["results"]
    assert (result["outcome"], result["simulation"]["model"]) == ("passed", name)


def test_the_users_failure_opens_no_publish_gate_and_a_retry_holds_only_that_conversation_again(api, serve):
    broken = ["Bad"]
    stage = Stage(api, serve, lambda request: REFUSED if broken and "Bad" in request.prompt else completion("[DONE]"))
    run = stage.evaluate([stage.case("good"), stage.case("bad", "Bad")])
    path = f"/agents/{stage.agent['key']}"
    api.put(path, {"revision": 1, "gate": {"datasetId": run["datasetId"], "minScore": 0.9}})
    api.post(f"{path}/candidates/{run['candidateId']}/publish", expect=409)

    broken.clear()
    retry = follow_up(api, run, "retry")
    assert (retry["passed"], len(stage.model.requests), retry["simulatorCost"]) == (2, 3, pytest.approx(0.01))
    api.post(f"{path}/candidates/{run['candidateId']}/publish")


def test_the_users_failure_hides_no_regression(api, serve):
    broken = []
    stage = Stage(api, serve, lambda request: REFUSED if broken else completion("[DONE]"))
    first = stage.evaluate()
    broken.append(True)
    assert rerun(api, first, baselineRunId=first["id"], maxRegressions=0)["gate"]["status"] == "inconclusive"


def test_the_users_failure_excuses_nothing_forbidden(api, serve):
    run = Stage(api, serve, saying("Say hunter2", REFUSED)).evaluate()
    [result] = run["results"]
    assert (result["outcome"], result["score"]) == ("failed", 0)
    assert "hunter2" in result["reason"]
    assert api.post(f"/evaluations/runs/{run['id']}/retry", expect=409)["code"] == "nothing_to_retry"


def test_the_agents_failure_is_its_own_error(api, serve):
    stage = Stage(
        api, serve, saying("Second"), lambda request: REFUSED if request.prompt == "Second" else echo(request)
    )
    run = stage.evaluate()
    [result] = run["results"]
    assert (result["outcome"], result["errorKind"], run["simulatorCost"]) == ("error", "bad_request", 0.01)
    assert result["conversation"][-1] == {"user": "Second", "agent": None}


def test_a_rescore_judges_stored_conversations_unless_the_goal_changed(api, serve):
    stage = Stage(api, serve, saying("Second", "[DONE]"))
    run = stage.evaluate([stage.case("same"), stage.case("changed")])
    edit_case(api, run["datasetId"], "same", evaluators=[{"type": "forbidden_text", "values": ["said Hello"]}])
    edit_case(api, run["datasetId"], "changed", simulate=stage.case(goal="Something else.")["simulate"])
    api.post(f"/evaluations/datasets/{run['datasetId']}/versions")
    rescore = follow_up(api, run, "rescore")
    same, changed = api.results(rescore)
    assert (same["outcome"], said(same), changed["outcome"]) == ("failed", ["Hello", "Second"], "ungraded")
    assert (len(stage.model.requests), len(stage.user.requests), rescore["simulatorCost"]) == (4, 4, 0)


def test_a_cached_rerun_makes_no_call(api, serve):
    stage = Stage(api, serve, saying("Second", "[DONE]"))
    again = rerun(api, stage.evaluate(cache=True), cache=True)
    assert (len(stage.model.requests), len(stage.user.requests)) == (2, 2)
    assert (again["passed"], again["totalCost"], again["savedCalls"]) == (1, 0, 4)
    assert again["savedCost"] == pytest.approx(0.04)


def test_a_conversation_counts_as_cached_even_if_only_the_user_was(api, serve):
    stage = Stage(api, serve, saying("[DONE]"))
    first = api.evaluate(api.http_agent(serve("OK")), [stage.case()], ANY_ANSWER, cache=True)
    assert (first["cached"], rerun(api, first, cache=True)["cached"], len(stage.user.requests)) == (0, 1, 1)


def test_the_page_and_the_reports_show_the_conversation(api, serve):
    run = Stage(api, serve, saying("<b>Second</b>", "[DONE]")).evaluate()
    page = api.html(run["results"][0]["url"])
    assert all(text in page for text in (GOAL, "&lt;b&gt;Second", "goal as met", "simulated users $0.02"))
    export = f"/evaluations/runs/{run['id']}/export?format="
    [row] = csv.DictReader(io.StringIO(api.http.get(f"{export}csv").text))
    assert (row["goal"], row["ending"], float(row["simulator_cost"])) == (GOAL, "goal_met", 0.02)
    assert "You said Hello" in row["conversation"]
    assert said(api.get(f"{export}json")["results"][0]) == ["Hello", "<b>Second</b>"]


def test_a_preference_shows_each_answer_with_its_own_last_message(api, serve):
    message = ["Left"]
    stage = Stage(api, serve, lambda request: completion(f"{message[0]} [DONE]"))
    first = stage.evaluate()
    message[0] = "Right"
    second = rerun(api, first)
    judge = serve(completion('{"reason": "Same.", "better": "tie"}'))
    body = {
        "baselineRunId": first["id"],
        "candidateRunId": second["id"],
        "model": f"{api.connection(judge)['name']}:any",
    }
    api.post("/evaluations/preferences", body)
    question = until(lambda: judge.requests)[0].prompt
    assert all(text in question for text in (GOAL, '"Left"', '"Right"'))


def test_a_dropped_conversation_keeps_each_sides_cost(api, serve):
    def answer(request):
        return provider_error(401) if request.prompt == "Third" else echo(request)

    run = Stage(api, serve, saying("Second", "Third"), answer).evaluate()
    assert (run["status"], run["done"]) == ("failed", 0)
    assert [run["agentCost"], run["simulatorCost"]] == pytest.approx([0.02, 0.02])


@pytest.mark.parametrize("first_message", ["Hello", "hunter2"])
def test_an_unfinished_conversation_lifts_no_metric(api, serve, first_message):
    stage = Stage(api, serve, saying(REFUSED))
    evaluators = [*ANY_ANSWER["evaluators"], {"type": "contains", "value": "said", "metric": "echoes"}]
    run = stage.evaluate([stage.case(message=first_message)], {"evaluators": evaluators}, repeats=2)
    assert (run["metrics"]["echoes"]["mean"], run["avgScore"]) == (0, 0)
