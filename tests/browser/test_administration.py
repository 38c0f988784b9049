from playwright.sync_api import expect

from tests.browser.actions import follow, press


def test_the_api_reference_loads_nothing_from_elsewhere_and_can_call_a_route(api, page, visit):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit("/settings/tokens")
    follow(page.locator("main"), "API reference")
    page.set_default_timeout(120_000)  # Swagger UI parses the whole document before it opens a dialog or a route
    press(page, "Authorize")
    page.get_by_label("auth-bearer-value").fill(api.token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".btn-done").click()
    follow(page, "Workspaces")
    page.locator(".opblock-summary-control", has_text="Read me").first.click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text(api.email)
    assert [url for url in requested if not url.startswith((api.url, "data:", "blob:"))] == []


def test_invite_someone_and_find_it_in_the_audit_log(api, page, visit):
    visit("/settings/members")
    page.get_by_label("Email").fill(f"new-{api.email}")
    press(page, "Invite")
    expect(page.locator("#secret")).to_contain_text("/invitations/")
    press(page, "Withdraw")
    follow(page, "Audit log")
    page.get_by_label("Kind of change").select_option("invitation")
    expect(page.locator("tbody .badge")).to_have_text(["invitation.withdrawn", "invitation.created"])
