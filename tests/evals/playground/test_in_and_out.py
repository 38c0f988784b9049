"""Opening a playground from a run or a job, taking a variant out of it, and what removes it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.evals.deleting.searching import delete, new_marker, tables_with
from tests.support.api import agent_node, numbered
from tests.support.playgrounds import (
    PATH,
    answers,
    ended,
    obedient,
    of_variants,
    opened,
    path_of,
    priced_agent,
    run_round,
)
from tests.support.servers import completion
from tests.support.waiting import until

CAREFUL = {"instructions": "Be careful."}


def path_of_variant(playground, index):
    return f"{path_of(playground)}/variants/{playground['variants'][index]['id']}"


def test_a_failed_case_comes_first_with_the_answers_that_its_run_paid_for(api, serve):
    model = serve(obedient)
    run = api.evaluate(priced_agent(api, model), numbered(40))
    playground = api.post(PATH, {"runId": run["id"], "position": 38, "variants": [{}, CAREFUL]})
    copied = {answer["name"]: answer["outcome"] for answer in answers(api, playground, "A")}
    assert (len(copied), copied["case-37"], of_variants(playground, "stale")) == (10, "failed", [False, False])
    api.patch(path_of(playground), {"concurrency": 1})
    run_round(api, playground)
    assert (len(model.requests), model.requests[40].prompt) == (50, "Case 37")
    html = api.html(path_of(playground))
    assert min(copied, key=lambda name: html.index(f">{name}<")) == "case-37"


def test_the_second_variant_starts_with_the_drafts_edits(api, serve):
    agent = priced_agent(api, serve(obedient), temperature=0.5)
    run = api.evaluate(agent, numbered(1))
    draft = {"model": agent["config"]["model"], **CAREFUL}
    api.put(f"/agents/{agent['key']}", {"revision": 1, "config": draft})
    first, second = of_variants(api.post(PATH, {"runId": run["id"]}), "settings")
    assert (first["temperature"], second) == (0.5, draft)


def test_a_model_span_in_a_process_opens_its_agent_with_its_inputs(api, serve):
    model = serve(obedient)
    agent = priced_agent(api, model)
    api.publish(agent)
    job = api.job(api.post(f"/processes/{api.process(agent_node(agent))['id']}/jobs", {"inputs": {"n": 7}}))
    [span] = [span for span in api.spans(job) if span["kind"] == "model"]
    assert "Open in the playground" in api.html(f"/jobs/{job['id']}")
    playground = api.post(PATH, {"jobId": job["id"], "spanId": span["id"], "variants": [{}, CAREFUL]})
    done = run_round(api, playground)
    assert [answer["output"] for answer in answers(api, done)] == ["No idea", "OK"]
    assert (of_variants(done, "avgScore"), of_variants(done, "costPerAnswer")) == ([None, None], [0.01, 0.01])
    assert "Not scored" in api.html(f"{path_of(done)}?answer=A0")
    assert api.post(f"{path_of_variant(done, 1)}/run", expect=409)["code"] == "dataset_missing"


def test_a_model_span_of_an_evaluation_opens_its_case(api, serve):
    run = api.evaluate(priced_agent(api, serve(obedient)), numbered(30))
    job = api.job({"id": run["results"][29]["jobId"]})
    [span] = [span for span in api.spans(job) if span["kind"] == "model"]
    playground = api.post(PATH, {"jobId": job["id"], "spanId": span["id"], "cases": 1})
    assert [answer["name"] for answer in answers(api, playground)] == ["case-29"]


def test_saving_keeps_the_tools_and_refuses_a_stale_revision(api, serve):
    tool = {"type": "http", "name": "look", "url": serve("").url, "headers": {"X-Key": "secret-value"}}
    agent = priced_agent(api, serve(obedient), tools=[tool], temperature=0.5)
    playground = opened(api, agent, variants=[{}, CAREFUL | {"temperature": None}])
    saved = api.post(f"{path_of_variant(playground, 1)}/save", {"revision": 1})
    expected = {key: value for key, value in (agent["config"] | CAREFUL).items() if key != "temperature"}
    assert saved["config"] == expected
    assert api.post(f"{path_of_variant(playground, 0)}/save", {"revision": 1}, expect=409)["code"] == "stale_revision"
    assert api.all(f"/agents/{agent['key']}/candidates") == []


def test_a_full_run_is_an_ordinary_one_that_uses_no_cache_and_leaves_the_draft(api, serve):
    model = serve(obedient)
    agent = priced_agent(api, model)
    playground = run_round(api, opened(api, agent, numbered(12), variants=[{}, CAREFUL]))
    run = api.finish(api.post(f"{path_of_variant(playground, 1)}/run"))
    assert (run["number"], run["passRate"], run["maxCost"], len(model.requests)) == (1, 1, 1, 32)
    assert api.get(f"/agents/{agent['key']}")["config"] == agent["config"]
    assert api.post(f"{path_of_variant(playground, 1)}/run")["candidateId"] == run["candidateId"]


def test_a_newer_version_of_the_dataset_keeps_the_first_case_by_its_name(api, serve):
    run = api.evaluate(priced_agent(api, serve(obedient)), numbered(3))
    playground = api.post(PATH, {"runId": run["id"], "position": 3, "cases": 1})
    dataset = f"/evaluations/datasets/{run['datasetId']}"
    api.call("DELETE", f"{dataset}/items/{api.all(f'{dataset}/items')[0]['id']}")
    api.post(f"{dataset}/versions")
    assert "Use v2" in api.html(path_of(playground))
    done = run_round(api, playground, datasetVersion=2)
    assert [(answer["name"], answer["position"]) for answer in answers(api, done, "A")] == [("case-2", 2)]


def echo(request):
    return completion(request.prompt)


@pytest.mark.parametrize("target", ["case", "dataset"])
def test_erasing_and_deleting_reach_its_answers(api, serve, target):
    marker = new_marker()
    cases = [{"name": "private", "input": {"n": marker}, "expectedOutput": "OK"}, *numbered(1)]
    run = api.evaluate(priced_agent(api, serve(echo)), cases)
    playground = run_round(api, api.post(PATH, {"runId": run["id"], "variants": [{}, CAREFUL]}))
    assert "VariantAnswer.output" in tables_with(marker)
    delete(api, datasetId=run["datasetId"], **({"caseName": "private"} if target == "case" else {}))
    assert tables_with(marker) == set()
    if target == "case":
        assert {answer["name"] for answer in answers(api, playground)} == {"case-0"}
        assert answers(api, run_round(api, playground))[0]["error"] == "These inputs were erased."
    else:
        assert api.all(PATH) == []


def test_an_answer_in_flight_during_an_erase_is_not_stored(api, serve, release):
    marker = new_marker()
    model = serve(lambda request: release.wait() and echo(request))
    cases = [{"name": "private", "input": {"n": marker}, "expectedOutput": "OK"}, *numbered(1)]
    playground = opened(api, priced_agent(api, model), cases, variants=[{}, CAREFUL], maxCost=None)
    api.post(f"{path_of(playground)}/run")
    until(lambda: len(model.requests) == 4)
    delete(api, datasetId=playground["datasetId"], caseName="private")
    release.set()
    assert len(answers(api, ended(api, playground))) == 2
    assert tables_with(marker) == set()


def test_deleting_a_run_or_a_trace_takes_what_came_from_it(api, serve):
    marker = new_marker()
    agent = priced_agent(api, serve(echo))
    run = api.evaluate(agent, numbered(2))
    from_run = api.post(PATH, {"runId": run["id"]})
    assert len(answers(api, from_run)) == 2
    delete(api, runId=run["id"])
    assert answers(api, from_run) == []
    job = api.trial(agent, {"n": marker})
    from_job = run_round(api, api.post(PATH, {"jobId": job["id"]}))
    assert marker in answers(api, from_job)[0]["output"]
    delete(api, traceId=job["traceId"])
    assert tables_with(marker) == set()
    assert {answer["position"] for answer in answers(api, run_round(api, from_job))} == {1, 2}


def test_it_is_removed_a_week_after_its_last_use(api, serve):
    from evals.deleting.playgrounds import delete_old_playgrounds
    from evals.playground.models import Playground

    agent = priced_agent(api, serve(obedient))
    old, recent = run_round(api, opened(api, agent)), opened(api, agent)
    for playground, days in ((old, 7), (recent, 6)):
        Playground.objects.filter(id=playground["id"]).update(used_at=timezone.now() - timedelta(days=days))
    delete_old_playgrounds()
    assert [playground["id"] for playground in api.all(PATH)] == [recent["id"]]
