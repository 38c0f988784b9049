from playwright.sync_api import expect

from tests.browser.actions import follow, press
from tests.support.api import numbered
from tests.support.waiting import until


def choose_file(page, text):
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "cases.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )


def test_a_suite_is_built_run_and_grown_without_writing_json(api, serve, page, visit):
    agent = api.http_agent(serve(lambda r: {"approver": "CFO" if float(r.json["amount"]) > 25000 else "Manager"}))
    api.publish(agent)
    dialog, rows = page.get_by_role("dialog"), page.locator("#cases [data-row-link]")
    visit(agent["url"])
    follow(page, "New dataset")
    dialog.get_by_label("Name").fill("Invoices")
    press(dialog, "Create dataset")

    follow(page, "Add case")
    dialog.get_by_label("Name", exact=True).fill("large")
    dialog.get_by_label("Name of field 1").fill("amount")
    dialog.get_by_label("Value of 1").fill("27,650")
    dialog.get_by_label("Type of 1").select_option("Number")
    dialog.locator("#dialog-expected .segments").get_by_text("Text").click()
    dialog.get_by_label("Expected output as text").fill("CFO")
    press(dialog, "Save and add another")
    expect(dialog).to_contain_text("Added large.")
    dialog.get_by_label("Name", exact=True).fill("at-limit")
    dialog.get_by_label("Value of amount").fill("25000")
    dialog.get_by_label("Expected output as text").fill("CFO")
    press(dialog, "Save case")
    expect(rows).to_have_text(["large", "at-limit"])

    page.locator(".grip").last.hover()
    page.mouse.down()
    target = page.locator(".grip").first.bounding_box()
    page.mouse.move(target["x"], target["y"] - 5, steps=12)
    expect(page.locator("#cases tbody tr").first).to_contain_text("at-limit")
    with page.expect_response("**/actions"):
        page.mouse.up()
    page.reload()
    expect(rows).to_have_text(["at-limit", "large"])
    press(page, "Move large up")
    expect(rows).to_have_text(["large", "at-limit"])

    builder = page.locator("#evaluators")
    builder.get_by_label("Compare with the expected output").select_option("exact")
    builder.get_by_text("More options").click()
    builder.get_by_label("Field").fill("approver")
    builder.get_by_label("Type of evaluator to add").select_option("Has field names")
    press(builder, "Add evaluator")
    expect(builder.get_by_label("Names", exact=True)).to_be_focused()
    press(builder, "Save evaluators")
    expect(builder).to_contain_text("This is required.")
    builder.get_by_label("Names", exact=True).fill("approver")
    press(builder, "Try on a sample answer")
    builder.get_by_label("Sample answer").fill('{"other": 1}')
    press(builder, "Try")
    expect(builder).to_contain_text("The answer lacks approver.")
    press(builder, "Save evaluators")
    expect(builder).to_contain_text("Saved to the draft")

    follow(page, "Import")
    choose_file(page, "Name;Sum;Expected\nsmall;10;Manager\nlarge;30000;CFO\nodd;1;2;3\n")
    expect(page.locator("#faults tbody tr")).to_contain_text(["already has a case named large", "more cells"])
    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_label("Name for Sum").fill("amount")
    page.get_by_label("Name for Sum").blur()
    expect(page.locator("#sample")).to_contain_text("amount")
    choose_file(page, "Name;Sum;Expected\nsmall;10;Manager\nhuge;30000;CFO\n")
    expect(page.get_by_text("2 cases are ready.")).to_be_visible()
    press(page, "Import")
    expect(rows).to_have_text(["large", "at-limit", "small", "huge"])

    follow(page, "Publish")
    expect(dialog).to_contain_text("4 added")
    dialog.get_by_label("Changelog note").fill("First cases")
    press(dialog, "Publish")
    follow(page, "Run evals")
    press(dialog, "Run evals")
    expect(page.locator("#run-status")).to_have_text("Completed")
    follow(page.get_by_label("Breadcrumbs"), "Invoices")
    follow(page, "Results of Run 1")
    expect(page.locator(".result").first).to_contain_text('is "Manager", not "CFO"')
    follow(page, "at-limit")
    expect(page.locator(".panel")).to_contain_text("Equals expected")

    job = api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"amount": 24999}}))
    follow(page, "Agent Runs")
    follow(page, "Add this run to an eval set")
    expect(dialog.get_by_label("Value of amount")).to_have_value("24999")
    dialog.get_by_label("Value of approver").fill("CFO")
    press(dialog, "Add case")
    expect(rows).to_have_count(5)
    items = api.items({"path": f"/evaluations/datasets/{api.all('/evaluations/datasets')[0]['id']}"})
    assert items[0]["input"] == {"amount": 27650}
    assert (items[4]["expectedOutput"], items[4]["sourceTraceId"]) == ({"approver": "CFO"}, job["traceId"])


def test_a_case_that_is_opened_and_saved_keeps_every_digit_and_character(api, serve, page, visit):
    server = serve("OK")
    inputs = '{"order": 9007199254740993, "sum": 1.10, "zip": "0042", "note": "\\nfirst\\r\\nsecond", "list": [null]}'
    item = {
        "name": "a",
        "input": inputs,
        "expectedOutput": "\n padded ",
        "tags": ["x, y"],
        "evaluators": [{"type": "regex", "not": False}],
    }
    dataset = api.dataset([item], api.http_agent(server))
    before = api.items(dataset)
    visit(dataset["url"])
    follow(page, "a")
    expect(page.get_by_label("Value of order")).to_have_value("9007199254740993")
    page.locator("#dialog-inputs .segments").get_by_text("JSON").click()
    expect(page.get_by_label("Inputs as json")).to_be_visible()
    page.locator("#dialog-inputs .segments").get_by_text("Fields").click()
    expect(page.get_by_label("Value of sum")).to_have_value("1.10")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("b")
    press(page, "Save case")
    expect(page.locator("[data-row-link]")).to_have_text("b")
    assert api.items(dataset) == [before[0] | {"name": "b"}]
    api.post(f"{dataset['path']}/versions")
    api.finish(api.post(f"{dataset['path']}/runs"))
    assert server.requests[0].body.decode() == inputs
    assert inputs in api.http.get(f"{dataset['path']}/export?format=json").text


def test_the_second_of_two_people_editing_a_case_is_shown_the_conflict(api, page, visit):
    dataset = api.dataset(numbered(1))
    visit(dataset["url"])
    follow(page, "case-0")
    page.get_by_label("Expected output as text").fill("Mine")
    api.patch(
        f"{dataset['path']}/items/{api.all(dataset['path'] + '/items')[0]['id']}",
        {"revision": 1, "expectedOutput": "Theirs"},
    )
    press(page, "Save case")
    expect(page.get_by_role("dialog")).to_contain_text("Theirs")
    expect(page.get_by_label("Expected output as text")).to_have_value("Mine")
    assert api.items(dataset)[0]["expectedOutput"] == "Theirs"
    press(page, "Save case")
    expect(page.locator("#cases")).to_contain_text("Mine")


def test_duplicate_search_tag_and_delete_in_bulk(api, page, visit):
    dataset, rows = api.dataset(numbered(60)), page.locator("#cases [data-row-link]")
    visit(dataset["url"])
    press(page, "Duplicate case-0")
    expect(rows.nth(1)).to_have_text("case-0 (copy)")
    page.get_by_role("searchbox").fill("case-0")
    expect(rows).to_have_count(2)
    page.get_by_label("Select case-0 (copy)").check()
    page.get_by_label("Tag to add or remove").fill("spare")
    press(page, "Add tag")
    expect(page.get_by_text("Cases changed: 1.")).to_be_visible()
    visit(dataset["url"])
    page.get_by_label("Select all on this page").check()
    page.get_by_label("Apply to all 61").check()
    press(page, "Delete")
    expect(page.get_by_text("No cases yet")).to_be_visible()


def test_a_raw_row_and_a_recent_answer_in_a_cases_own_evaluators(api, serve, page, visit):
    run = api.evaluate(api.http_agent(serve("Paid in full")), numbered(1))
    dialog = page.get_by_role("dialog")
    visit(f"/evaluations/datasets/{run['datasetId']}")
    follow(page, "case-0")
    dialog.get_by_label("Type of evaluator to add").select_option("Raw JSON")
    press(dialog, "Add evaluator")
    dialog.get_by_label("Spec").fill('{"type": "contains", "value": "Paid"}')
    press(dialog, "Try on a sample answer")
    expect(dialog.get_by_label("Sample answer")).to_have_value("Paid in full")
    press(dialog, "Try")
    expect(dialog).to_contain_text('The answer contains "Paid".')
    press(dialog, "Save case")
    expect(page.get_by_role("link", name="Publish")).to_be_visible()
    assert api.items({"path": f"/evaluations/datasets/{run['datasetId']}"})[0]["evaluators"] == [
        {"type": "contains", "value": "Paid"}
    ]


def test_several_runs_are_captured_into_a_new_dataset(api, serve, page, visit):
    agent = api.http_agent(serve("OK"))
    for n in range(2):
        api.trial(agent, {"n": n})
    visit("/agent-runs?traffic=all")
    page.get_by_label("Select all on this page").check()
    press(page, "Add to eval set")
    page.get_by_label("Name of the new dataset").fill("From production")
    press(page, "Add 2 cases")
    expect(page.locator("#cases [data-row-link]")).to_have_count(2)
    assert api.all("/evaluations/datasets")[0]["agentId"] == agent["id"]


def test_publishing_waits_for_unsaved_evaluators(api, page, visit):
    visit(api.dataset(numbered(1))["url"])
    press(page, "Add evaluator")
    page.get_by_label("Value", exact=True).fill("OK")
    follow(page, "Publish")
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    press(page, "Save evaluators")
    expect(page.get_by_text("Saved to the draft")).to_be_visible()
    follow(page, "Publish")
    expect(page.get_by_role("dialog")).to_contain_text("1 added")


def test_a_run_is_not_captured_into_an_unrelated_dataset_by_default(api, serve, page, visit):
    api.post("/evaluations/datasets", {"name": "For any agent"})
    agent = api.http_agent(serve("OK"))
    api.publish(agent)
    job = api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": 0}})
    until(lambda: api.get(f"/jobs/{job['id']}")["status"] == "completed")
    visit(f"/evaluations/capture?job={job['id']}")
    expect(page.get_by_label("Dataset", exact=True)).to_have_value("new")


def test_enter_saves_a_one_line_value_without_a_line_break(api, page, visit):
    dataset = api.dataset(numbered(1), evaluators=[{"type": "contains", "value": "x", "not": True}])
    visit(dataset["url"])
    form = page.locator("#evaluators")
    expect(form.get_by_role("group", name="Automatic check")).to_be_visible()
    form.get_by_label("Value").fill("REJECT")
    form.get_by_label("Value").press("Enter")
    expect(form).to_contain_text("Saved to the draft")
    assert api.get(dataset["path"])["evaluators"][0]["value"] == "REJECT"

    press(form, "Remove the automatic check")
    expect(form.get_by_role("group", name="Automatic check")).to_have_count(0)
    form.get_by_label("Value").fill("no\nrefund\n")
    press(form, "Save evaluators")
    saved = until(lambda: (found := api.get(dataset["path"]))["scoringType"] == "custom" and found)
    assert saved["evaluators"][0]["value"] == "no\nrefund"


def test_a_large_case_of_a_version_loads_when_it_is_opened(api, page, visit):
    large = {"name": "large & long", "input": {"text": "Line of the contract. " * 1000 + "The last words."}}
    dataset = api.dataset([large, {"name": "small", "input": {"text": "Short."}}])
    api.post(f"{dataset['path']}/versions")
    for path in ("/versions/1", "/versions/1/cases"):
        visit(dataset["url"] + path)
        assert "The last words." not in page.content()
        page.locator("summary", has_text="large & long").press("Enter")
        expect(page.get_by_text("The last words.")).to_be_visible()
