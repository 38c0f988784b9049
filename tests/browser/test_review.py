from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.browser.actions import follow, press
from tests.support.api import numbered
from tests.support.scripts import Script
from tests.support.waiting import until


def test_from_a_failing_production_run_to_a_case_a_failed_gate_and_a_webhook(api, page, visit, serve):
    api.publish(agent := api.http_agent(serve(Script({7: "A guarantee"}))))
    dataset, receiver = api.dataset(numbered(2), agent), serve("")
    api.post(f"{dataset['path']}/versions")
    api.put(f"/agents/{agent['key']}", {"revision": 1, "gate": {"datasetId": dataset["id"], "minScore": 0.9}})

    follow(page, "Webhooks")
    page.get_by_label("Name").fill("Releases")
    page.get_by_label("URL").fill(receiver.url)
    press(page, "Create webhook")
    signer = Webhook(page.locator("#secret").inner_text())
    press(page, "Send test")
    expect(page.locator(".log")).to_contain_text("Delivered")

    visit(agent["url"])
    follow(page, "Production")
    follow(page, "Set up a monitor")
    page.get_by_label("Share of runs to score").fill("1")
    page.get_by_label("Type of evaluator to add").select_option(label="Forbidden text")
    press(page, "Add evaluator")
    page.get_by_label("Values").fill("guarantee")
    press(page, "Save monitor")
    expect(page.locator("main")).to_contain_text("Scoring 100% of runs")
    api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": 7}})
    until(lambda: api.all("/review/items"))

    follow(page, "Review")
    press(page, "Start reviewing")
    expect(page.locator("main")).to_contain_text("A guarantee")
    expect(page.locator("main")).not_to_contain_text("forbidden")
    page.wait_for_load_state()
    for key, text in (("n", "We promise nothing"), ("e", "OK")):
        page.keyboard.press(key)
        page.keyboard.type(text)
        page.keyboard.press("Escape")
    page.keyboard.press("w")
    expect(page.get_by_role("status")).to_contain_text("contains the forbidden")
    expect(page.get_by_role("cell", name="We promise nothing")).to_be_visible()

    follow(page, dataset["name"])
    follow(page, "Publish")
    page.locator("dialog .primary").click()
    expect(page.locator("main")).to_contain_text("Published")
    follow(page, "Run evals")
    page.locator("dialog .primary").click()
    expect(page.locator("#run-status")).to_have_text("Completed")
    assert api.all(f"{dataset['path']}/versions/2/items")[2]["expectedOutput"] == "OK"

    until(lambda: len(receiver.requests) == 3)
    events = {
        one["type"]: one["data"]
        for request in receiver.requests
        for one in [signer.verify(request.body, dict(request.headers))]
    }
    assert (events["gate.failed"]["passed"], events["gate.failed"]["items"]) == (2, 3)
    blocked = api.post(f"/agents/{agent['key']}/candidates/{api.candidate(agent)['id']}/publish", expect=409)
    assert blocked["code"] == "agent_publish_blocked"


def test_labelling_a_sample_by_keyboard_then_replaying_a_check_and_scheduling(api, page, visit, serve):
    api.publish(agent := api.http_agent(serve("ok")))
    run = api.evaluate(agent, numbered(3), {"evaluators": [{"type": "contains"}]})
    visit(run["url"])
    follow(page, "Send to review")
    press(page, "Add to the queue")
    press(page, "Start reviewing")
    page.wait_for_url("**/review/items/*")
    for key in "rsr":
        with page.expect_navigation():
            page.keyboard.press(key)
    expect(page.locator("main")).to_contain_text("1 answer waits")

    follow(page, "Judge agreement")
    follow(page, "Contains")
    follow(page, "Edit and replay")
    page.get_by_label("Ignore case").check()
    press(page, "Replay on 2 answers")
    expect(page.locator("main")).to_contain_text("too few labels to tell: it now agrees on 2 more")
    press(page, "Adopt")
    expect(page.get_by_role("status")).to_contain_text("It is now in the draft of")

    visit(f"/evaluations/datasets/{run['datasetId']}/runs")
    follow(page, "Schedule")
    press(page, "Save schedule")
    expect(page.locator("#schedule")).to_contain_text("Runs every day")
