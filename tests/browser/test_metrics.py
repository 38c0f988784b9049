import pytest
from playwright.sync_api import expect

from tests.browser.actions import follow, press
from tests.browser.test_every_page import LOOKS, Tour
from tests.browser.test_first_screen import LAPTOP, cases_in_view
from tests.evals.runs.test_metrics import ANY_ANSWER, NEAR, NO_DROP, Measured
from tests.support.scripts import OUTAGE


@pytest.fixture
def dropped(api, serve):
    """A run with three metrics and repeats that failed its gate, and its dataset."""
    measured = Measured(api, serve, cases=8)
    others = [NEAR | {"metric": "recall@5", "value": "aaaaabbbbb"}, ANY_ANSWER | {"metric": "answered"}]
    measured.publish(evaluators=[NEAR, *others])
    measured.run(10, 10, 9, 9, 8, 8, 9, 9)
    return measured, measured.run(7, 8, 6, 7, 5, 6, OUTAGE, 3, metricGates=NO_DROP, repeats=2)


def test_a_metric_is_named_in_the_builder_and_gated_in_the_run_dialog(api, serve, page, visit):
    measured = Measured(api, serve)
    measured.publish(evaluators=[ANY_ANSWER, {"type": "similarity", "value": NEAR["value"]}])
    measured.answer([7, 2, 9, 6])
    visit(measured.dataset["url"])
    builder = page.locator("#evaluators")
    builder.get_by_text("More options").last.click()
    builder.get_by_label("Metric name").last.fill("near")
    builder.get_by_label("Track only").last.check()
    with page.expect_response(lambda reply: reply.request.method == "POST"):
        press(builder, "Save evaluators")
    measured.publish()

    visit(f"{measured.dataset['path']}/runs/new")
    page.get_by_text("Gates on metrics").click()
    page.get_by_label("Minimum near").fill("0.7")
    press(page, "Run evals")
    expect(page.locator("#live")).to_contain_text("The mean of near, 0.600, is below the minimum of 0.7.")
    first_case = page.locator("#results tbody tr").first
    follow(page.locator("#results thead"), "near")
    expect(first_case).to_contain_text("case-1")
    follow(page.locator("#results thead"), "near")
    expect(first_case).to_contain_text("case-2")


def test_metrics_leave_the_first_cases_in_view_and_their_pages_are_sound(api, page, visit, dropped):
    measured, run = dropped
    page.set_viewport_size(LAPTOP)
    visit(run["url"])
    assert cases_in_view(page) >= 6
    visit(f"{run['url']}/compare")
    assert cases_in_view(page) >= 3

    dataset = measured.dataset["url"]
    pages = [f"{run['url']}?sort=near", f"{run['url']}/compare", f"{dataset}/trends", f"{dataset}/runs/new"]
    tour = Tour(page, api.url)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(LOOKS["dark"])
    for path in pages:
        tour.open(path)
        tour.add_rows("main")
        tour.inspect(path)
    assert not tour.faults
