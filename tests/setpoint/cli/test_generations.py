from tests.support.files import typed_pdf
from tests.support.generations import dataset_with_a_writer, ever_new


def test_cases_are_written_from_a_document_and_accepted_by_number(api, serve, sp):
    model = serve(ever_new())
    dataset = dataset_with_a_writer(api, model)
    (sp.folder / "handbook.pdf").write_bytes(typed_pdf("Gift cards cannot be returned."))
    generation = sp.json("evals", "generations", "start", dataset["name"], "--count", "3", "--document", "handbook.pdf")
    assert "Gift cards cannot be returned." in model.requests[0].prompt
    assert sp.json("evals", "generations", "accept", generation["id"], "2") == {"created": 1}
    assert api.items(dataset)[0]["input"] == generation["cases"][1]["input"]
    assert (
        f"2. {generation['cases'][1]['topic']} (added)" in sp("evals", "generations", "show", generation["id"]).stdout
    )
    assert sp.json("evals", "generations", "accept", generation["id"], "--all") == {"created": 2}
    sp("evals", "generations", "discard", generation["id"])
    assert sp.json("evals", "generations", "list") == []
