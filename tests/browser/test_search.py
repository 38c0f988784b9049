import re

from playwright.sync_api import expect

from tests.orchestrator.jobs.search.talking import talk


def test_typing_narrows_the_list_and_the_url_keeps_the_filters(api, page, visit):
    talk(api, "I want a refund", seconds=5)
    talk(api, "Another refund")
    talk(api, "Where is my parcel?")
    visit("/agent-runs")
    rows = page.locator("#live tbody tr")
    page.get_by_label("Search for words in any message").fill("refund")
    expect(rows).to_have_count(2)

    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Duration from (s)").fill("long")
    expect(page.locator("#live .notice")).to_contain_text("Duration from (s)")
    page.get_by_label("Duration from (s)").fill("2")
    expect(rows).to_have_count(1)
    expect(page).to_have_url(re.compile(r"\?q=refund&minSeconds=2$"))

    page.reload()
    expect(rows).to_contain_text("I want a refund")
    expect(page.get_by_label("Duration from (s)")).to_have_value("2")
    page.get_by_role("link", name="Clear the search and filters").click()
    expect(rows).to_have_count(3)
