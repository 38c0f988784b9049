"""A marker is planted through ordinary use. After a deletion, no file of the database and no backup has it."""

import json
import secrets

import pytest

from tests.evals.deleting.searching import assert_gone, delete, files_with, finish_wiping, new_marker, tables_with
from tests.support.api import agent_node
from tests.support.files import image
from tests.support.preferences import prefer
from tests.support.scripts import edit_case, follow_up, rerun
from tests.support.servers import Reply, completion, provider_error
from tests.support.spans import context_of, export, model_span, span, tool_span
from tests.support.waiting import until


@pytest.fixture
def marker():
    return new_marker()


def quoting_judge(api, serve):
    """An evaluator whose reason quotes all that it was shown."""
    verdict = {"pass": False, "better": "A"}
    model = serve(lambda request: completion(json.dumps({"reason": request.prompt[-3000:]} | verdict)))
    connection = api.connection(model, prices={"input": 1, "output": 1})
    return {"type": "llm_judge", "rubric": "Is it polite?", "model": f"{connection['name']}:any"}


def echoing_agent(api, serve):
    """An HTTP agent that repeats its inputs, in its answer and in the spans that it sends."""

    def answer(request):
        trace, parent = context_of(request)
        text = request.body.decode()
        export(api, tool_span(trace, parent, "look_up", gen_ai__tool__call__arguments=text))
        return Reply(text, 400) if "refuse" in request.json else text

    return api.http_agent(serve(answer))


def secret_case(marker):
    return {
        "input": {"question": f"{marker} wants a refund", "letter": f"{marker} {secrets.token_hex(5000)}"},
        "expectedOutput": marker,
        "turns": [{"question": f"I am {marker}"}],
        "metadata": {"from": marker},
        "evaluators": [{"type": "contains", "value": f"Dear {marker}"}],
    }


def use_a_case_everywhere(api, serve, marker):
    """Returns the dataset, the case's name, which is made of its inputs, and the dataset's first run."""
    api.post("/webhooks", {"name": "Hook", "url": serve("OK").url, "events": ["run.finished"]})
    agent = echoing_agent(api, serve)
    other = {"name": "other", "input": {"question": "Hello"}, "expectedOutput": "Hi"}
    dataset = api.dataset([other], agent, evaluators=[quoting_judge(api, serve)])
    path = dataset["path"]
    added = api.http.post(f"{path}/items", json={"items": [secret_case(marker)]}, headers={"Idempotency-Key": "add"})
    assert added.status_code == 201
    case = api.all(f"{path}/items")[1]
    name = case["name"]
    api.post(f"{path}/versions")
    run = api.finish(api.post(f"{path}/runs", {"repeats": 2}))

    api.post(f"/evaluations/runs/{run['id']}/labels", {"labels": [{"name": name, "label": "wrong"}]})
    [item] = api.all("/review/items")
    api.put(f"/review/items/{item['id']}", {"label": "wrong", "note": marker, "correctedOutput": f"Dear {marker}"})
    api.post(f"{path}/items/{case['id']}/duplicate")
    api.post(f"{path}/versions")
    follow_up(api, run, "rescore")
    reworded = rerun(api, run, candidateId=api.candidate(api.http_agent(serve("Something else")))["id"])
    prefer(api, run, reworded, model=quoting_judge(api, serve)["model"])

    outputs = [{"name": name, "error": f"No account for {marker}"}]
    api.finish(api.post(f"{path}/submissions", {"datasetVersion": 1, "outputs": outputs}))
    stopping = api.prompt_agent(
        serve(lambda request: provider_error(401, request.prompt[:200])), prompt="{{ question }}"
    )
    edit_case(api, dataset["id"], "other")
    api.post(f"{path}/versions")
    assert marker in rerun(api, run, candidateId=api.candidate(stopping)["id"])["error"]
    edit_case(api, dataset["id"], name, name="renamed")
    api.post(f"{path}/versions/1/restore")  # which keeps the draft that it replaces
    return dataset, name, run


PLANTED_BY_A_CASE = {
    "AttemptResult.verdicts",
    "AuditEvent.subject",
    "Case.inputs",
    "Case.name",
    "Check.spec",
    "Delivery.body",
    "Job.inputs",
    "Job.output",
    "Opinion.reason",
    "Piece.text",
    "PreferenceCase.verdicts",
    "ReplacedCase.inputs",
    "Result.cause",
    "Result.name",
    "Result.verdicts",
    "ReviewItem.corrected",
    "ReviewItem.note",
    "Run.breakdown",
    "Run.error",
    "VersionCase.evaluators",
}


def test_an_erased_case_is_in_no_file_and_keeps_its_scores(api, serve, shared, marker, tmp_path):
    dataset, name, run = use_a_case_everywhere(api, serve, marker)
    copies = api.dataset([])
    api.post(f"{copies['path']}/captures", {"jobIds": [api.results(run)[1]["jobId"]]})
    assert tables_with(marker) >= PLANTED_BY_A_CASE
    assert files_with(shared, marker)
    scores = [(result["outcome"], result["score"]) for result in api.results(run)]

    delete(api, datasetId=dataset["id"], caseName=name)

    assert_gone(shared, marker, tmp_path)
    other, erased = api.results(run)
    assert [(result["outcome"], result["score"]) for result in (other, erased)] == scores
    assert (erased["output"], "Hello" in other["output"]) == ("(erased)", True)
    assert "(erased)" in api.html(f"/evaluations/runs/{run['id']}?case=2")
    assert api.get(dataset["path"])["itemCount"] == 2
    again = api.http.post(
        f"{dataset['path']}/items", json={"items": [secret_case(marker)]}, headers={"Idempotency-Key": "add"}
    )
    assert (again.status_code, marker in again.text) == (409, False)


def test_an_erased_cases_image_is_in_no_file(api, serve, shared, marker, tmp_path):
    photo = api.file(image() + marker.encode(), f"{marker}.png")
    run = api.evaluate(echoing_agent(api, serve), [{"name": "a", "input": {"photo": photo}, "expectedOutput": "OK"}])
    target = {"datasetId": run["datasetId"], "caseName": "a"}
    assert "StoredFile.name" in tables_with(marker)
    assert "images and PDFs" in " ".join(api.post("/deletions/preview", target)["goes"])
    delete(api, **target)
    assert_gone(shared, marker, tmp_path)
    assert list((shared.home / "files" / api.id).iterdir()) == []


def test_a_name_that_quotes_inputs_is_replaced_though_they_were_edited_since(api):
    cases = [{"input": {"question": "My card is 4111"}}, {"name": "order-20240101", "input": {"n": 1}}]
    dataset = api.dataset(cases)
    made, typed = [case["name"] for case in api.items(dataset)]
    edit_case(api, dataset["id"], made, input={"question": "My card is lost"})
    for name in (made, typed):
        api.post("/deletions", {"datasetId": dataset["id"], "caseName": name})
    replaced, kept = [case["name"] for case in api.items(dataset)]
    assert (replaced.startswith("erased-"), kept) == (True, typed)
    assert "My-card" not in str(api.all("/audit-events"))


def test_a_deleted_dataset_is_in_no_file(api, serve, shared, marker, tmp_path):
    dataset, _, run = use_a_case_everywhere(api, serve, marker)
    api.patch(dataset["path"], {"description": marker})
    delete(api, datasetId=dataset["id"])
    assert_gone(shared, marker, tmp_path)
    api.get(dataset["path"], expect=404)
    api.get(f"/evaluations/runs/{run['id']}", expect=404)
    assert api.all("/jobs") == []


def test_a_deleted_runs_answers_are_in_no_file(api, serve, shared, marker, tmp_path, release):
    def answer(request):
        export(api, tool_span(*context_of(request), "look_up", gen_ai__tool__call__result=marker))
        if request.json["n"] == 1:
            release.wait()  # so that this call has spans, and never gets a job
        return marker

    server = serve(answer)
    cases = [{"name": f"case-{n}", "input": {"n": n}} for n in range(2)]
    run = api.start(api.http_agent(server), cases, {"evaluators": [quoting_judge(api, serve)]})
    until(lambda: api.results(run) and len(server.requests) == 2)
    assert api.call("DELETE", f"/evaluations/runs/{run['id']}", expect=409)["code"] == "run_active"
    api.post(f"/evaluations/runs/{run['id']}/cancel")
    assert files_with(shared, marker)

    delete(api, runId=run["id"])

    for request in server.requests:  # an exporter that tries again
        export(api, tool_span(*context_of(request), "look_up", gen_ai__tool__call__result=marker))
    assert_gone(shared, marker, tmp_path)


def remembering(request):
    """Saves each prompt as a fact, and then repeats the whole conversation."""
    if request.json["messages"][-1]["role"] == "tool":
        return completion(json.dumps(request.json["messages"]))
    arguments = json.dumps({"key": request.prompt[:5], "value": request.prompt})
    call = {"id": "1", "type": "function", "function": {"name": "remember", "arguments": arguments}}
    return completion(None, "tool_calls", tool_calls=[call])


@pytest.mark.parametrize("by", ["traceId", "sessionId", "userId"])
def test_a_deleted_conversation_is_in_no_file(api, serve, shared, marker, tmp_path, by):
    tool = {"type": "memory", "scope": "agent"}
    agent = api.prompt_agent(serve(remembering), prompt="{{ say }}", tools=[tool])
    api.publish(agent)
    api.put(f"/agents/{agent['key']}/monitor", {"evaluators": [quoting_judge(api, serve)], "sampleRate": 1})
    process = api.process(agent_node(agent))

    def say(text, **who):
        return api.job(api.post(f"/processes/{process['id']}/jobs", {"inputs": {"say": text}, **who}))

    stranger = say("Hello", sessionId="another", userId="another")
    first = say(f"I am {marker}", sessionId=f"chat-{marker}", userId=f"{marker}@example.com")
    second = say("Who am I?", sessionId=f"chat-{marker}")
    until(lambda: [score["outcome"] for score in api.all(f"/agents/{agent['key']}/scores")] == ["failed"] * 3)
    [nested] = api.all(f"/jobs?parentJobId={second['id']}")
    dataset = api.dataset([], agent)
    api.post(f"{dataset['path']}/captures", {"jobIds": [nested["id"]]})
    api.post(f"{dataset['path']}/versions")
    assert tables_with(marker) >= {"Job.spans", "Memory.content", "Score.verdicts", "VersionCase.expected"}

    delete(api, **{by: first[by]})

    assert_gone(shared, marker, tmp_path)
    assert [job["id"] for job in api.all("/jobs")] == [stranger["id"]]
    assert "Hello" in say("Again", sessionId="another")["output"]


def test_a_received_trace_is_deleted_and_does_not_come_back(api, shared, marker, tmp_path):
    trace = secrets.token_hex(16)
    root = span(trace, gen_ai__operation__name="invoke_agent", input__value=marker)
    spans = [root, model_span(trace, root, input__value=marker * 500)]
    export(api, *spans)
    assert files_with(shared, marker)
    api.call("DELETE", f"/traces/{trace}", expect=204)
    export(api, *spans)
    api.get(f"/traces/{trace}", expect=404)
    finish_wiping(api)
    assert_gone(shared, marker, tmp_path)


def test_received_traces_are_deleted_by_the_end_user_that_their_spans_name(api):
    traces = [secrets.token_hex(16) for _ in range(3)]
    for trace, user in zip(traces, ("one", "two", "one"), strict=True):
        export(api, model_span(trace, None, user__id=user))
    api.post("/deletions", {"userId": "one"})
    assert [job["traceId"] for job in api.all("/jobs")] == [traces[1]]


def test_a_large_database_is_wiped_only_when_an_administrator_says_so(installation, serve, marker):
    installation.environment["SETPOINT_WIPE_UP_TO_MB"] = "0"
    installation.serve()
    api = installation.workspace()
    dataset = api.dataset([{"name": name, "input": {"question": marker}} for name in "ab"])
    if installation.environment.get("DATABASE_URL"):
        installation.change("ANALYZE")  # which copies values into PostgreSQL's statistics, as autovacuum does
    deletion = api.post("/deletions", {"datasetId": dataset["id"]})
    assert deletion["status"] == "needs_wipe"
    assert "sp admin wipe" in api.html("/settings/deletions")
    assert "waited for it: 1" in installation.sp("admin", "wipe").stdout
    assert api.get(f"/deletions/{deletion['id']}")["status"] == "done"
    assert files_with(installation, marker) == []
