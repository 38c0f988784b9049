"""An owner deletes and erases through the dialog that says what goes."""

from playwright.sync_api import expect

from tests.support.api import numbered
from tests.support.scripts import Script


def test_an_owner_erases_a_case_and_deletes_a_run_and_an_end_user(api, serve, page, visit):
    agent = api.http_agent(serve(Script({0: "no"})))
    api.publish(agent)
    run = api.evaluate(agent, numbered(2))
    api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": 1}, "userId": "customer-1"}))
    dialog = page.get_by_role("dialog")

    visit(f"{run['url']}?case=1")
    page.get_by_role("link", name="Erase").click()
    expect(dialog).to_contain_text("The content of the case case-0")
    expect(dialog.get_by_role("link", name="Cancel")).to_be_focused()  # so that Enter deletes nothing
    dialog.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Erased a case of")).to_be_visible()
    assert api.results(run)[0]["output"] == "(erased)"

    visit(run["url"])
    page.get_by_role("link", name="Delete", exact=True).click()
    dialog.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_text("Deleted Run 1.")).to_be_visible()

    visit("/settings/deletions")
    page.get_by_label("End user").fill("customer-1")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("1 production run")
    dialog.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_role("cell", name="An end user’s data")).to_be_visible()
    assert api.all("/jobs") == []
