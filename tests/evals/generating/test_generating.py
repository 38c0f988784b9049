import json
from base64 import b64encode

import pytest

from evals.generating.duplicates import KnownInputs
from tests.support.files import encrypted_pdf, image, scanned_pdf, typed_pdf, zipped
from tests.support.generations import PATH, accept, case, cases, dataset_with_a_writer, ended, ever_new, generate
from tests.support.servers import completion, provider_error
from tests.support.waiting import until


def document(name, data):
    return {"name": name, "base64": b64encode(data).decode()}


def test_cases_join_the_dataset_only_when_accepted_and_are_marked(api, serve):
    model = serve(ever_new())
    dataset = dataset_with_a_writer(api, model)
    generation = generate(api, dataset, count=25, guidance="Angry customers")
    assert (generation["status"], generation["written"], generation["calls"]) == ("completed", 25, 3)
    assert generation["cost"] == pytest.approx(0.03)
    assert "Answer questions about returns." in model.requests[0].prompt
    assert "Angry customers" in model.requests[0].prompt
    assert generation["cases"][0]["topic"] in model.requests[1].prompt
    assert api.items(dataset) == []

    first, second, *_ = generation["cases"]
    assert accept(api, generation, [first]) == 1
    assert accept(api, generation, [first, second], useExpectedOutputs=False) == 1
    added = api.items(dataset)
    assert [(one["input"], one["expectedOutput"]) for one in added] == [
        (first["input"], "Yes"),
        (second["input"], None),
    ]
    assert (added[0]["tags"], added[0]["metadata"]) == (["model-generated"], {"generatedBy": generation["model"]})

    api.call("DELETE", generation["path"])
    assert (api.all(PATH), len(api.items(dataset))) == ([], 2)


def test_near_duplicates_and_cases_without_the_inputs_are_dropped(api, serve):
    reply = cases(
        case("where is my ORDER 1043"),
        case("Can I return a gift?"),
        case("Can I return a gift ?!"),
        case("  "),
        case(7),
        {"input": {"query": "Do you ship abroad?"}},
        "Do you ship abroad?",
    )
    model = serve(reply)
    dataset = dataset_with_a_writer(api, model, [{"input": {"question": "Where is my order 1042?"}}])
    generation = generate(api, dataset)
    assert [one["input"] for one in generation["cases"]] == [{"question": "Can I return a gift?"}]
    assert "Where is my order 1042?" in model.requests[0].prompt
    assert (generation["status"], generation["calls"]) == ("failed", 4)
    assert (generation["duplicates"], generation["unusable"]) == (2 + 3 * 3, 4 * 4)
    assert generate(api, dataset)["written"] == 0


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("Wo ist meine Bestellung?", "Meine Bestellung ist wo", True),
        ("请问我的订单什么时候可以送到？", "请问我的订单什么时候可以送到呢", True),
        ("请问我的订单什么时候可以送到？", "我想退货，应该怎么办？", False),
        ("👍", "😡", False),
        ("How do I get a refund?", "How do I get a receipt?", False),
    ],
)
def test_a_long_input_that_cases_share_does_not_make_them_alike(one, other, are_alike):
    policy = "Refunds take 14 days. " * 200
    known = KnownInputs(["policy", "question"], [{"policy": policy, "question": one}])
    assert known.has_one_like({"policy": policy, "question": other}) is are_alike


def test_documents_are_read_as_people_save_them(api, serve):
    model = serve(ever_new(passage=2))
    text = "Rückgaben sind für 14 Tage möglich.\r\nGrößere Geräte holen wir für Sie ab."
    documents = [
        document("windows.txt", text.encode("cp1252")),
        document("handbook.pdf", typed_pdf("Gift cards cannot be returned.")),
        document("notepad.txt", "返品は十四日以内です。".encode("utf-16")),
        {"name": "Typed", "text": "Shipping is free."},
    ]
    dataset = dataset_with_a_writer(api, model)
    generation = generate(api, dataset, count=1, documents=documents)
    for sentence in (
        text.replace("\r", ""),
        "Gift cards cannot be returned.",
        "返品は十四日以内です。",
        "Shipping is free.",
    ):
        assert sentence in model.requests[0].prompt
    assert generation["cases"][0]["passage"] == {"document": "handbook.pdf", "text": "Gift cards cannot be returned."}
    accept(api, generation)
    assert api.items(dataset)[0]["metadata"]["document"] == "handbook.pdf"


def test_passages_come_from_all_over_a_long_document(api, serve):
    model = serve(ever_new())
    chapters = "\n".join(f"<{number}> " + "word " * 400 for number in range(100))
    generate(api, dataset_with_a_writer(api, model), count=20, documents=[{"name": "Book", "text": chapters}])
    sent = [[number for number in range(100) if f"<{number}>" in request.prompt] for request in model.requests]
    assert sent == [[5, 25, 45, 65, 85], [15, 35, 55, 75, 95]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (scanned_pdf(), "has no text"),
        (b"", "has no text"),
        (encrypted_pdf("secret"), "needs a password"),
        (zipped({"word/document.xml": "<w/>"}), "is no PDF or text file"),
        (image(), "is no PDF or text file"),
    ],
    ids=["scan", "empty", "password", "word", "image"],
)
def test_a_document_that_cannot_be_read_is_named(api, serve, data, cause):
    dataset = dataset_with_a_writer(api, serve("OK"))
    refusal = api.post(PATH, {"datasetId": dataset["id"], "documents": [document("Terms", data)]}, expect=400)
    assert "Terms" in refusal["message"]
    assert cause in refusal["message"]


def test_nested_inputs_and_structured_outputs_keep_their_shape(api, serve):
    inputs = {"order": {"id": "A7", "note": "Late"}}
    reply = [{"input": {"order": {"id": "B1"}}}, {"input": inputs | {"extra": 1}, "expectedOutput": '{"refund": true}'}]
    model = serve(completion(f"```json\n{json.dumps(reply)}\n```"))
    dataset = dataset_with_a_writer(api, model, prompt="{{ order.id }}: {{ inputs.order.note }}")
    [written] = generate(api, dataset, count=1)["cases"]
    assert (written["input"], written["expectedOutput"]) == (inputs, {"refund": True})


def test_it_stops_at_its_cap_and_keeps_its_cases(api, serve):
    model = serve(ever_new())
    generation = generate(api, dataset_with_a_writer(api, model), count=100, maxCost=0.02)
    assert (generation["status"], generation["error"]) == ("failed", "It reached its spending cap.")
    assert (len(model.requests), accept(api, generation)) == (2, 20)


def test_a_bad_key_stops_it_at_once(api, serve):
    model = serve(provider_error(401, "The key is wrong."))
    generation = generate(api, dataset_with_a_writer(api, model))
    assert (generation["status"], len(model.requests)) == ("failed", 1)
    assert "The key is wrong." in generation["error"]


def test_cancelling_keeps_what_the_call_in_flight_wrote(api, serve, release):
    write = ever_new()
    model = serve(lambda request: release.wait() and write(request))
    generation = api.post(PATH, {"datasetId": dataset_with_a_writer(api, model)["id"]})
    until(lambda: model.requests)
    api.post(f"{PATH}/{generation['id']}/cancel")
    release.set()
    until(lambda: ended(api, generation)["written"] == 10)
    assert (ended(api, generation)["status"], len(model.requests)) == ("cancelled", 1)


def test_what_cannot_be_written_is_refused(api, serve):
    server = serve("OK")
    model = f"{api.connection(server)['name']}:any"
    empty = {"datasetId": api.dataset([])["id"]}
    with_files = {"datasetId": api.dataset([{"input": {"scan": api.file(image())}}])["id"]}
    assert "Name a model" in api.post(PATH, empty, expect=400)["message"]
    assert "nothing to write from" in api.post(PATH, empty | {"model": model}, expect=400)["message"]
    assert "price" in api.post(PATH, empty | {"model": model, "maxCost": 1}, expect=400)["message"]
    assert api.post(PATH, with_files | {"model": model}, expect=409)["code"] == "cases_have_files"
    assert server.requests == []
