from playwright.sync_api import expect

from tests.browser.test_every_page import LOOKS, Tour
from tests.evals.analysis.slices.test_classes import classify
from tests.evals.analysis.slices.test_slices import GERMAN, Sliced
from tests.support.scripts import OUTAGE


def test_the_slice_that_got_worse_and_a_confusion_lead_to_their_cases(api, serve, page, visit):
    sliced = Sliced(api, serve)
    sliced.run()
    run = sliced.run(dict.fromkeys(range(8), 0))
    classified = classify(api, serve, [("a", "a"), ("a", "b"), ("b", OUTAGE), ("b", "b")])
    visit(run["url"])
    page.set_viewport_size(LOOKS["dark"])
    tour = Tour(page, api.url)
    for path in (f"{run['url']}/slices", f"{classified['url']}/classes"):
        tour.open(path)
        tour.inspect(path)
    assert not tour.faults

    page.locator("#confusions").get_by_role("link", name="a → b").click()
    expect(page.locator("#results [data-row-link]")).to_have_text(["case-1"])
    visit(f"{run['url']}/compare")
    page.get_by_role("link", name=GERMAN).click()
    expect(page.locator("#results [data-row-link]")).to_have_count(8)
