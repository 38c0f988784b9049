from playwright.sync_api import expect

from tests.browser.test_every_page import Tour
from tests.support.api import numbered
from tests.support.playgrounds import obedient, opened, path_of, priced_agent, run_round


def variant(page, letter):
    return page.get_by_role("group", name=f"Variant {letter}", exact=True)


def stale_mark(page, letter):
    return page.locator(f"#column-{letter}").get_by_text("stale")


def test_from_a_failed_case_through_the_playground_to_a_published_version(api, serve, page, visit):
    agent = priced_agent(api, serve(obedient))
    run = api.evaluate(agent, numbered(24))
    gate = {"datasetId": run["datasetId"], "minScore": 0.9}
    api.put(f"/agents/{agent['key']}", {"revision": 1, "gate": gate})

    visit(f"/evaluations/runs/{run['id']}")
    page.get_by_role("link", name="case-19", exact=True).click()
    page.get_by_role("button", name="Fix in the playground").click()
    first_row = page.locator("#answers tbody tr").first
    expect(first_row).to_contain_text("case-19")
    expect(first_row.locator("td").nth(1)).to_contain_text("No idea")
    expect(page.locator("#progress")).to_contain_text("10 of 24 cases")

    variant(page, "B").get_by_label("Instructions").fill("Be careful.")
    expect(page.locator("#preview")).to_contain_text("10 answers to ask for. About $")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#column-B")).to_contain_text("10 of 10 passed")
    expect(page.locator("#preview")).to_contain_text("Nothing is left to ask for.")
    first_row.get_by_role("link").last.click()
    expect(page.locator(".panel")).to_contain_text("Passed")
    page.get_by_role("link", name="Close").click()
    assert (len(api.all(f"/agents/{agent['key']}/candidates")), len(api.all("/evaluations/runs"))) == (1, 1)

    variant(page, "B").get_by_role("button", name="Save to draft").click()
    expect(page.get_by_text("Variant B is now the draft.")).to_be_visible()
    variant(page, "B").get_by_role("button", name="Run in full").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Run 2")
    page.get_by_role("link", name="Open v2").click()
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("is live").first).to_be_visible()
    published = api.get(f"/agents/{agent['key']}")
    assert (published["liveVersion"], published["config"]["instructions"]) == (2, "Be careful.")


def test_typed_text_outlasts_live_updates_and_reloads_and_marks_old_answers(api, serve, page, visit, release):
    model = serve(lambda request: ("Slowly" not in str(request.json) or release.wait()) and obedient(request))
    playground = run_round(api, opened(api, priced_agent(api, model), numbered(12), maxCost=None))
    visit(path_of(playground))
    page.get_by_role("button", name="Add a variant").click()
    variant(page, "C").get_by_label("Instructions").fill("Slowly.")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#progress")).to_contain_text("10 to go")

    instructions = variant(page, "B").get_by_label("Instructions")
    expect(stale_mark(page, "B")).to_be_hidden()
    instructions.fill("Half a thou")
    expect(stale_mark(page, "B")).to_be_visible()
    expect(stale_mark(page, "A")).to_be_hidden()
    with page.expect_response(lambda response: response.request.method == "GET"):
        page.keyboard.type("ght")
    expect(instructions).to_be_focused()
    page.reload()
    expect(instructions).to_have_value("Half a thought")
    expect(stale_mark(page, "B")).to_be_visible()

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("It was stopped.")).to_be_visible()
    release.set()
    expect(page.locator("#column-C")).to_contain_text("5 not asked")
    expect(instructions).to_have_value("Half a thought")
    instructions.fill("Answer.")
    expect(page.locator("#preview")).to_contain_text("5 answers to ask for")
    expect(stale_mark(page, "B")).to_be_hidden()

    variant(page, "A").get_by_role("button", name="Remove variant A").click()
    expect(page.locator("#column-A")).to_have_count(0)
    expect(variant(page, "C").get_by_label("Instructions")).to_have_value("Slowly.")
    expect(instructions).to_have_value("Answer.")


def test_saving_shows_what_someone_else_changed_in_the_draft(api, serve, page, visit):
    agent = priced_agent(api, serve(obedient))
    api.post(f"{api.dataset(numbered(2), agent)['path']}/versions")
    visit(f"/agents/{agent['key']}/playground")
    page.get_by_role("button", name="Open a playground").click()
    second = variant(page, "B")
    second.get_by_label("Instructions").fill("Mine.")
    second.get_by_text("Settings", exact=True).click()
    second.get_by_label("Temperature").fill("3")
    api.put(f"/agents/{agent['key']}", {"revision": 1, "config": agent["config"] | {"instructions": "Theirs."}})
    second.get_by_role("button", name="Save to draft").click()
    expect(second.locator(".errorlist")).to_contain_text("less than or equal to 2")
    second.get_by_label("Temperature").fill("0.3")
    second.get_by_role("button", name="Save to draft").click()
    expect(page.locator(".conflict")).to_contain_text("Theirs")
    assert api.get(f"/agents/{agent['key']}")["config"]["instructions"] == "Theirs."
    second.get_by_role("button", name="Save to draft").click()
    expect(page.get_by_text("Variant B is now the draft.")).to_be_visible()
    assert api.get(f"/agents/{agent['key']}")["config"] == agent["config"] | {
        "instructions": "Mine.",
        "temperature": 0.3,
    }


def test_a_playground_with_stale_answers_and_an_open_one_is_sound(api, serve, page, visit):
    agent = priced_agent(api, serve(obedient))
    playground = run_round(api, opened(api, agent))
    api.patch(path_of(playground), {"variants": [{}, {"instructions": "Edited."}]})
    tour = Tour(page, api.url)
    for path in (f"/agents/{agent['key']}/playground", f"{path_of(playground)}?answer=B2"):
        tour.open(api.pages + path)
        tour.inspect(path)
    expect(page.locator(".panel")).to_contain_text("This answer is stale")
    assert not any(tour.faults.values()), tour.faults
