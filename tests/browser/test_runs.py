from playwright.sync_api import expect

from tests.support.api import numbered

SCRIPT = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def test_from_the_sign_in_link_to_the_demos_regression(installation, page):
    installation.serve("--demo")
    page.goto(installation.link)
    expect(page.get_by_role("link", name="Connect a real model")).to_be_visible()
    page.get_by_role("row", name="Invoice triage cases").get_by_role("link", name="Run evals").click()
    expect(page.get_by_label("Agent version")).to_have_value("draft")
    page.get_by_role("button", name="Run evals").click()
    expect(page.locator("#run-status")).to_have_text("Completed")
    expect(page.get_by_text("Gate failed.")).to_be_visible()
    page.get_by_role("link", name="Failed 4").click()
    page.get_by_role("link", name="pounds-over-cfo-limit").click()
    expect(page.locator(".panel")).to_contain_text('has "Manager" at approver, not "CFO"')


def test_a_run_is_watched_to_its_end_without_losing_focus_text_or_the_open_case(api, serve, release, page, visit):
    agent = api.http_agent(serve(lambda request: (request.json["n"] < 3 or release.wait()) and "OK"))
    dataset = api.dataset(numbered(8), agent)
    api.post(f"{dataset['path']}/versions")
    visit(dataset["url"])
    page.get_by_role("link", name="Run evals").click()
    page.get_by_label("Concurrency").fill("99")
    page.get_by_role("button", name="Run evals").click()
    expect(page.get_by_role("dialog")).to_contain_text("allows up to 10")
    page.get_by_label("Concurrency").fill("2")
    page.get_by_role("button", name="Run evals").click()
    expect(page.locator("#progress")).to_contain_text("3 of 8 cases done")

    page.get_by_role("link", name="case-1").click()
    page.locator(".panel summary").first.click()
    page.keyboard.press("/")
    page.keyboard.type("case")
    release.set()
    expect(page.locator("#run-status")).to_have_text("Completed")
    expect(page.locator("#results tbody tr")).to_have_count(8)
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("case")
    expect(page.locator(".panel details[open]")).to_have_count(1)
    expect(page.locator("#poll")).to_have_count(0)


def test_cancel_and_resume(api, serve, release, page, visit):
    visit(api.start(api.http_agent(serve(lambda request: release.wait() and "OK")), numbered(3))["url"])
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#run-status")).to_have_text("Cancelled")
    release.set()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#run-status")).to_have_text("Completed")


def test_keys_move_through_cases_and_the_url_remembers(api, serve, page, visit):
    visit(api.evaluate(api.http_agent(serve("OK")), numbered(3))["url"])
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".panel h2")).to_have_text("case-1")
    page.keyboard.press("j")
    expect(page.locator(".panel h2")).to_have_text("case-2")
    page.go_back()
    expect(page.locator(".panel h2")).to_have_text("case-1")
    page.wait_for_load_state()
    page.keyboard.press("Escape")
    expect(page.locator(".panel")).to_have_count(0)


def test_runs_are_filtered_in_place(api, serve, page, visit):
    agent = api.http_agent(serve("OK"))
    first, _ = (api.evaluate(agent, numbered(1)) for _ in range(2))
    visit("/evaluations/runs")
    page.get_by_label("Dataset", exact=True).select_option(first["datasetId"])
    expect(page.locator("[data-row-link]")).to_have_text(["Run 1"])
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Status")).to_have_value("failed")


def test_markup_in_names_and_answers_stays_text(api, serve, page, visit):
    item = {"name": SCRIPT, "input": {SCRIPT: SCRIPT}, "expectedOutput": "x", "tags": [SCRIPT]}
    run = api.evaluate(api.http_agent(serve(SCRIPT)), [item], {"name": SCRIPT})
    visit(run["url"])
    page.locator("[data-row-link]").click()
    expect(page.locator(".panel h2")).to_have_text(SCRIPT)
    expect(page.locator("main img, main script")).to_have_count(0)


def test_a_failed_request_is_shown(api, serve, page, visit):
    visit(api.evaluate(api.http_agent(serve("OK")), numbered(1))["url"])
    page.context.set_offline(True)
    page.locator("[data-row-link]").click()
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    page.problems.clear()
