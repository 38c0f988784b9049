"""Simulated users outside a robot's run: in the playground, the optimiser, deletions and clients."""

import pytest

from setpoint_sdk import Client, Eval, SetpointError
from tests.evals.deleting.searching import delete, new_marker, tables_with
from tests.support import optimisations, playgrounds
from tests.support.cli import Terminal
from tests.support.scripts import edit_case
from tests.support.servers import completion, provider_error
from tests.support.simulated import ANY_ANSWER, GOAL, Stage, saying

CASE = {"name": "refund", "input": {"message": "Hello"}, "simulate": {"goal": GOAL}, "tags": ["simulated"]}


def test_the_playground_holds_the_conversation_and_pays_for_the_user(api, serve):
    stage = Stage(api, serve, saying("Second", "[DONE]"))
    playground = playgrounds.run_round(api, playgrounds.opened(api, stage.agent, [stage.case()], ANY_ANSWER))
    answer = playgrounds.answers(api, playground)[0]
    assert (answer["outcome"], answer["output"], answer["cost"]) == ("passed", "You said Second", 0.02)
    assert playground["cost"] == pytest.approx(0.01 * (len(stage.model.requests) + len(stage.user.requests)))
    assert "goal as met" in api.html(f"{playground['url']}?answer=A1")


def test_the_users_failure_is_no_verdict_in_the_playground(api, serve):
    stage = Stage(api, serve, saying(provider_error(400)))
    playground = playgrounds.run_round(api, playgrounds.opened(api, stage.agent, [stage.case()], ANY_ANSWER))
    assert {answer["outcome"] for answer in playgrounds.answers(api, playground)} == {"ungraded"}


def test_the_optimiser_learns_from_conversations_and_is_not_shown_the_goals(api, serve):
    user = serve(lambda request: completion(f"{request.prompt.splitlines()[1].removeprefix('Zebra: ')} [DONE]"))
    model = f"{api.connection(user, prices=playgrounds.A_CENT)['name']}:user"
    cases = [
        case | {"input": {"parcel": "Hello"}, "simulate": {"goal": f"Zebra: {case['input']['parcel']}", "model": model}}
        for case in optimisations.parcels()
    ]
    shop = optimisations.Shop(api, serve, cases=cases)
    found = shop.optimise(rounds=1)
    proposals = api.all(f"{optimisations.PATH}/{found['id']}/proposals")
    assert found["status"] == "completed"
    assert optimisations.RULE in proposals[-1]["instructions"]
    assert found["cost"] == pytest.approx(0.01 * (shop.calls + len(user.requests)))
    assert not any(b"Zebra" in request.body for request in shop.proposer.requests + shop.model.requests)


def test_erasing_a_case_takes_its_goal_and_its_conversations(api, serve):
    goal, message = new_marker(), new_marker()
    stage = Stage(api, serve, saying(message, "[DONE]"))
    run = stage.evaluate([stage.case(goal=goal), stage.case("other", maxTurns=1)], cache=True)
    assert tables_with(goal) >= {"Case.simulate", "VersionCase.simulate", "Job.spans"}
    assert tables_with(message) >= {"Job.inputs", "CachedReply.text"}
    delete(api, datasetId=run["datasetId"], caseName="case")
    assert tables_with(goal) | tables_with(message) == set()
    erased, other = api.results(run)
    assert (erased["conversation"], other["simulation"]["goal"]) == (None, GOAL)


def test_outputs_cannot_be_submitted_for_a_simulated_user(api, serve):
    plain = {"name": "plain", "input": {}, "expectedOutput": "OK", "tags": ["plain"]}
    dataset = api.dataset([CASE, plain], api.http_agent(serve("OK")))
    api.post(f"{dataset['path']}/versions")
    body = {"datasetVersion": 1, "outputs": [{"name": "plain", "output": "OK"}]}
    assert api.post(f"{dataset['path']}/submissions", body, expect=409)["code"] == "simulation_not_supported"
    assert api.all("/evaluations/runs") == []
    assert api.finish(api.post(f"{dataset['path']}/submissions", body | {"tags": ["plain"]}))["passed"] == 1


def test_the_python_client_keeps_the_goal_and_calls_no_task_for_it(api, monkeypatch):
    monkeypatch.setenv("SETPOINT_URL", api.url)
    monkeypatch.setenv("SETPOINT_TOKEN", api.token)
    cases = Client().dataset(api.dataset([CASE])["name"]).cases()
    assert cases[0]["simulate"] == CASE["simulate"]
    asked = []
    with pytest.raises(SetpointError, match="has a simulated user"):
        Eval("refunds", cases=cases, task=asked.append).run()
    assert asked == []


def test_a_suites_command_is_not_started_for_a_simulated_user(api, tmp_path):
    suite = "name: shop\nagent: {command: touch started}\ncases: [{input: {}, simulate: {goal: Get a refund.}}]"
    (tmp_path / "suite.yaml").write_text(suite)
    assert "has a simulated user" in Terminal(tmp_path, api)("evals", "run", "suite.yaml", status=2).stderr
    assert not (tmp_path / "started").exists()


def test_a_reviewer_sees_the_goal_and_every_answer_and_corrects_no_case_with_another_goal(api, serve):
    stage = Stage(api, serve, saying("It is 4471.", "[DONE]"))
    run = stage.evaluate()
    api.post(f"/evaluations/runs/{run['id']}/review", {"pick": "sample", "size": 1})
    [item] = api.all("/review/items")
    shown, _ = api.html(item["url"]).split(run["results"][0]["traceId"], 1)
    assert GOAL in shown
    assert "You said Hello" in shown

    edit_case(api, run["datasetId"], "case", simulate={"goal": "Something else."})
    api.put(f"/review/items/{item['id']}", {"label": "wrong", "correctedOutput": "Sorry."}, expect=409)
