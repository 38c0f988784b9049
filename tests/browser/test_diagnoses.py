from playwright.sync_api import expect

from tests.support.api import numbered
from tests.support.diagnoses import group_by_answer
from tests.support.preferences import judge_on
from tests.support.scripts import Script


def test_from_a_run_to_a_cause_and_its_case(api, serve, page, visit):
    agent = api.http_agent(serve(Script({1: "Vague", 2: "Rude", 3: "Vague"})))
    visit(api.evaluate(agent, numbered(5))["url"])
    page.locator("#breakdown summary").click()
    page.get_by_role("link", name="Group the failures").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Model").fill(judge_on(api, serve(group_by_answer)))
    dialog.get_by_role("button", name="Group the failures").click()

    expect(page.locator("#diagnosis-heading")).to_contain_text("made by a model")
    page.get_by_role("link", name="Vague").click()
    expect(page.locator("#results .name")).to_have_text(["case-1", "case-3"])
    page.get_by_role("link", name="case-3").click()
    expect(page.locator("#result-4")).to_have_attribute("aria-current", "true")
