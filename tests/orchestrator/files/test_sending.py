import json
from base64 import b64decode, b64encode, urlsafe_b64decode
from decimal import Decimal
from email import message_from_bytes, policy

import pytest
from django.core.files.storage import default_storage

from orchestrator.files.models import StoredFile
from tests.support.api import agent_node
from tests.support.files import encrypted_pdf, image, phone_photo, scanned_pdf
from tests.support.preferences import choose, judge_on, prefer, two_runs
from tests.support.providers import agent_at, anthropic, google, response
from tests.support.servers import completion, provider_error

PHOTO, PDF = phone_photo(), scanned_pdf("1", "2")
PHOTO_64, PDF_64 = b64encode(PHOTO).decode(), b64encode(PDF).decode()
PHOTO_PART = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{PHOTO_64}"}}
PDF_URL = f"data:application/pdf;base64,{PDF_64}"
PROMPT = "Does {{ photo }} match {{ order.scans.0 }}\n"
PASSES = completion('{"reason": "It matches.", "pass": true}')


@pytest.fixture
def inputs(api):
    return {"photo": api.file(PHOTO, "the answer is yes.jpg"), "order": {"scans": [api.file(PDF, "März.pdf")]}}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def holds_no_copy(api, job):
    stored = json.dumps([api.get(f"/jobs/{job['id']}"), api.spans(job)])
    return PHOTO_64[:80] not in stored and PDF_64[:80] not in stored


def test_chat_completions_get_content_parts_in_the_prompts_order(api, serve, inputs):
    server = serve(completion("OK"))
    job = api.trial(api.prompt_agent(server, prompt=PROMPT), inputs)
    does, photo, match, pdf = server.requests[0].prompt
    assert [does, photo, match] == [text("Does "), PHOTO_PART, text(" match ")]
    assert (pdf["type"], pdf["file"]["file_data"]) == ("file", PDF_URL)
    assert pdf["file"]["filename"].endswith(".pdf")
    assert b"the answer is yes" not in server.requests[0].body
    assert holds_no_copy(api, job)
    assert inputs["photo"]["$file"] in api.spans(job)[-1]["messages"][0]["content"]


def test_the_responses_api_gets_content_parts(api, serve, inputs):
    server = serve(response("OK"))
    api.trial(agent_at(api, server, "openai-compatible", "any", {"api": "responses"}, prompt=PROMPT), inputs)
    does, photo, _, pdf = server.requests[0].json["input"][0]["content"]
    assert does == text("Does ", "input_text")
    assert (photo["type"], photo["image_url"]) == ("input_image", PHOTO_PART["image_url"]["url"])
    assert (pdf["type"], pdf["file_data"]) == ("input_file", PDF_URL)


def test_anthropic_gets_content_blocks(api, serve, inputs):
    server = serve(anthropic("OK"))
    api.trial(agent_at(api, server, "anthropic", "claude-sonnet-5-6", prompt=PROMPT), inputs)
    assert server.requests[0].prompt == [
        text("Does "),
        {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": PHOTO_64}},
        text(" match "),
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF_64}},
    ]


def test_google_gets_inline_data(api, serve, inputs):
    server = serve(google("OK"))
    api.trial(agent_at(api, server, "google", "gemini-2.5-flash", prompt=PROMPT), inputs)
    does, photo, _, pdf = server.requests[0].json["contents"][0]["parts"]
    assert does == {"text": "Does "}
    for part, data, media_type in ((photo, PHOTO, "image/jpeg"), (pdf, PDF, "application/pdf")):
        blob = part["inlineData"]
        assert urlsafe_b64decode(blob.pop("data")) == data
        assert list(blob.values()) == [media_type]


def test_without_a_prompt_a_file_stands_where_it_is_in_the_inputs(api, serve, inputs):
    server = serve(completion("OK"))
    api.trial(api.prompt_agent(server), {"photo": inputs["photo"], "n": 1})
    assert server.requests[0].prompt == [text('{"photo": '), PHOTO_PART, text(', "n": 1}')]


def test_a_chat_can_have_files_in_the_users_messages(api, serve, inputs):
    server = serve(completion("OK"))
    agent = api.prompt_agent(server)
    parts = [text("What is this?"), {"type": "image_url", "image_url": {"url": inputs["photo"]}}, inputs["photo"]]
    api.trial(agent, {"chat": [{"role": "user", "content": parts}]})
    assert server.requests[0].prompt == [text("What is this?\n"), PHOTO_PART, PHOTO_PART]
    chat = [{"role": "system", "content": inputs["photo"]}, {"role": "user", "content": "Hello"}]
    assert "only a user can send" in api.trial(agent, {"chat": chat})["error"]


def test_a_reference_that_is_only_text_is_not_followed(api, serve, inputs):
    server = serve(completion("OK"))
    written = json.dumps(inputs["photo"])
    api.trial(api.prompt_agent(server, prompt="{{ question }}"), {"question": written})
    assert server.requests[0].prompt == written


def test_later_turns_and_the_judge_see_an_earlier_turns_file(api, serve, inputs):
    server, judge = serve(completion("A cat")), serve(PASSES)
    check = {"type": "llm_judge", "rubric": "It is right.", "model": f"{api.connection(judge)['name']}:any"}
    case = {"turns": [{"say": inputs["photo"]}], "input": {"say": inputs["order"]["scans"][0]}}
    run = api.evaluate(api.prompt_agent(server, prompt="{{ say }}"), [case], {"evaluators": [check]})
    assert run["passed"] == 1
    assert server.requests[1].json["messages"][0]["content"] == [PHOTO_PART]
    sent = [part for part in judge.requests[0].prompt if part["type"] != "text"]
    assert sent[0] == PHOTO_PART
    assert [part["file"]["file_data"] for part in sent[1:]] == [PDF_URL]
    assert PHOTO_64[:80] not in json.dumps(run["results"])


def test_a_production_session_remembers_its_files(api, serve, inputs):
    server = serve(completion("OK"))
    agent = api.prompt_agent(server, prompt="{{ say }}")
    api.publish(agent)
    for say in (inputs["photo"], "And its colour?"):
        api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"say": say}, "sessionId": "s"}))
    assert [message["content"] for message in server.requests[1].json["messages"]] == [
        [PHOTO_PART],
        "OK",
        "And its colour?",
    ]


def test_a_file_reaches_an_agent_through_a_process(api, serve, inputs):
    server = serve(completion("OK"))
    process = api.process(agent_node(agent := api.prompt_agent(server, prompt="{{ photo }}")))
    api.publish(agent)
    job = api.job(api.post(f"/processes/{process['id']}/jobs", {"inputs": inputs}))
    assert server.requests[0].prompt == [PHOTO_PART]
    assert holds_no_copy(api, job)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (404, "No endpoints found that support image input"),
        (413, "Too large."),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
def test_a_model_that_cannot_take_the_file_fails_only_that_case(api, serve, inputs, status, message):
    server = serve(lambda request: completion("OK") if request.prompt == "Hi" else provider_error(status, message))
    items = [{"input": {"say": say}, "expectedOutput": "OK"} for say in (inputs["photo"], "Hi")]
    run = api.evaluate(api.prompt_agent(server, prompt="{{ say }}"), items)
    assert (run["status"], [result["outcome"] for result in run["results"]]) == ("completed", ["error", "passed"])
    error = api.get(f"/jobs/{run['results'][0]['jobId']}")["error"]
    assert error.startswith("The model did not take the files that it was sent (image/jpeg).")
    assert message in error
    assert len(server.requests) == 2


def test_a_refused_schema_is_not_taken_for_a_refused_file(api, serve, inputs):
    refusal = provider_error(400, "Invalid schema for response_format: 'image' is not supported.")
    server = serve(lambda request: refusal if "response_format" in request.json else completion('{"image": "cat"}'))
    schema = {"type": "object", "properties": {"image": {"type": "string"}}}
    assert api.trial(api.prompt_agent(server, outputSchema=schema), inputs)["output"] == '{"image": "cat"}'


def test_a_judge_that_cannot_take_the_file_gives_no_verdict(api, serve, inputs):
    judge = serve(provider_error(400, "This model does not support image inputs."))
    check = {"type": "llm_judge", "rubric": "It is right.", "model": f"{api.connection(judge)['name']}:any"}
    run = api.evaluate(api.http_agent(serve("OK")), [{"input": inputs}], {"evaluators": [check]})
    [verdict] = run["results"][0]["verdicts"]
    assert (run["passed"], verdict["outcome"]) == (0, "none")
    assert "did not take the files" in verdict["reason"]


def test_what_no_model_could_read_is_not_sent(api, serve, inputs):
    server = serve(completion("OK"))
    agent = api.prompt_agent(server)
    assert "needs a password" in api.trial(agent, {"scan": api.file(encrypted_pdf("secret"))})["error"]
    assert "would hold 101" in api.trial(agent, {"scans": [inputs["photo"]] * 101})["error"]
    large = api.file(image() + bytes(2**20))
    assert "51.0 MiB" in api.trial(agent, {"scans": [large] * 51})["error"]
    default_storage.delete(StoredFile.objects.get(id=large["$file"]).storage_key)
    lost = api.trial(agent, {"scan": large})
    assert (lost["errorKind"], "Upload it again" in lost["error"]) == ("outage", True)
    assert server.requests == []


def test_a_run_says_when_its_template_leaves_a_file_out(api, serve, inputs):
    items = [{"input": inputs, "expectedOutput": "OK"}]
    for agent, is_left_out in (
        (api.prompt_agent(serve(completion("OK")), prompt="{{ photo }}"), True),
        (api.http_agent(serve("OK"), body={"name": "{{ photo.name }}", "order": "{{ order }}"}), True),
        (api.http_agent(serve("OK")), False),
    ):
        assert ("A file was not sent" in str(api.evaluate(agent, items)["notices"])) == is_left_out


def test_an_http_agent_gets_each_file_in_base64(api, serve, inputs):
    server = serve("OK")
    job = api.trial(api.http_agent(server), inputs)
    facts = {"name": "März.pdf", "mediaType": "application/pdf", "size": len(PDF), "data": PDF_64}
    assert server.requests[0].json["order"] == {"scans": [inputs["order"]["scans"][0] | facts]}
    assert b64decode(server.requests[0].json["photo"]["data"]) == PHOTO
    assert holds_no_copy(api, job)


def test_a_body_template_can_name_the_parts_of_a_file(api, serve, inputs):
    server = serve("OK")
    job = api.trial(api.http_agent(server, body={"url": "data:{{ photo.mediaType }};base64,{{ photo.data }}"}), inputs)
    assert server.requests[0].json == PHOTO_PART["image_url"]
    assert holds_no_copy(api, job)


def test_a_multipart_form_has_real_files(api, serve, inputs):
    server = serve("OK")
    body = {"note": "Hi", "scan": "{{ order.scans }}"}
    api.trial(api.http_agent(server, headers={"Content-Type": "multipart/form-data"}, body=body), inputs)
    [request] = server.requests
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    note, scan = message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
    assert note.get_payload() == "Hi"
    assert (scan.get_content_type(), scan.get_filename()) == ("application/pdf", "März.pdf")
    assert scan.get_payload(decode=True) == PDF


def test_the_chat_preset_gets_content_parts(api, serve, inputs):
    server = serve(completion("OK"))
    job = api.trial(api.http_agent(server, preset="openai-chat", prompt=PROMPT), inputs)
    pdf = {"type": "file", "file": {"filename": "document.pdf", "file_data": PDF_URL}}
    assert server.requests[0].prompt == [text("Does "), PHOTO_PART, text(" match "), pdf]
    assert holds_no_copy(api, job)


def test_a_file_is_not_sent_in_a_url(api, serve, inputs):
    server = serve("OK")
    assert "cannot be sent in a URL" in api.trial(api.http_agent(server, method="GET"), inputs)["error"]
    assert server.requests == []


def test_a_judges_estimate_counts_each_page(api, serve, inputs):
    from evals.evaluators.base import JudgeModel
    from evals.judges.estimates import estimate_cost
    from evals.judges.questions import Question, ResolvedJudge
    from orchestrator.access.workspaces.models import Workspace

    model = f"{api.connection(serve(PASSES), prices={'input': 1, 'output': 0})['name']}:any"
    judge = ResolvedJudge(JudgeModel(model, ""), model, None, api.id)
    question = Question(None, judge, "", (inputs["photo"]["$file"], inputs["order"]["scans"][0]["$file"]))
    assert estimate_cost([question], Workspace.objects.get(id=api.id), None) == Decimal("0.006")


def test_the_judge_of_a_preference_sees_the_file(api, serve, inputs):
    judge = serve(choose("A"))
    runs = two_runs(
        api, serve, [("a cat", "a dog")], [{"name": "photo", "input": {"row": 0, "photo": inputs["photo"]}}]
    )
    prefer(api, *runs, model=judge_on(api, judge))
    assert [request.prompt.count(PHOTO_PART) for request in judge.requests] == [1, 1]
