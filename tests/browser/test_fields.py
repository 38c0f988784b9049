import json

from playwright.sync_api import expect

from tests.browser.actions import press
from tests.browser.test_every_page import LOOKS, Tour


def test_rules_are_typed_in_the_builder_and_the_run_shows_accuracy_by_field(api, serve, page, visit):
    expected = {"due": "2027-01-04", "a_long_name_" * 8: 1}
    agent = api.http_agent(serve(json.dumps({"due": "4 Jan 2027"})))
    dataset = api.dataset([{"input": {"n": 1}, "expectedOutput": expected}], agent)
    visit(dataset["url"])
    builder = page.locator("#evaluators")
    builder.get_by_label("Type of evaluator to add").select_option("json_fields")
    press(builder, "Add evaluator")
    builder.get_by_label("Rules").fill("due: date")
    with page.expect_response(lambda reply: reply.request.method == "POST"):
        press(builder, "Save evaluators")
    api.post(f"{dataset['path']}/versions")
    run = api.finish(api.post(f"{dataset['path']}/runs"))

    page.set_viewport_size(LOOKS["dark"])
    tour = Tour(page, api.url)
    tour.open(run["url"])
    page.get_by_text("Accuracy by field").click()
    figure = page.locator("#field-accuracy").get_by_role("cell", name="100%")
    figure.evaluate("cell => window.scrollBy(0, cell.getBoundingClientRect().top - 200)")
    expect(figure).to_be_in_viewport()
    tour.inspect(run["url"])
    assert not tour.faults
