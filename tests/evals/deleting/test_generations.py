from tests.evals.deleting.searching import delete, new_marker, tables_with
from tests.support.generations import PATH, case, cases, dataset_with_a_writer, generate


def test_generated_cases_go_with_a_case_that_they_may_quote(api, serve):
    marker = new_marker()
    model = serve(cases(case(f"Is {marker} still waiting for a refund of the parcel?", marker)))
    dataset = dataset_with_a_writer(api, model, [{"name": "secret", "input": {"question": marker}}])
    generate(api, dataset, count=1)
    delete(api, datasetId=dataset["id"], caseName="secret")
    assert api.all(PATH) == []
    assert not tables_with(marker)
