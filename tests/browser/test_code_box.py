from playwright.sync_api import expect

from tests.browser.actions import press

TYPED = """\
def evaluate(output, metadata):
    if not output:
        return False
    return len(output) <= metadata["limit"]"""


def test_code_is_typed_tried_and_saved(api, serve, page, visit):
    run = api.evaluate(api.http_agent(serve("Four")), [{"input": {}, "metadata": {"limit": 4}}])
    path = f"/evaluations/datasets/{run['datasetId']}"
    visit(api.get(path)["url"])
    builder = page.locator("#evaluators")
    builder.get_by_label("Type of evaluator to add").select_option("Python")
    press(builder, "Add evaluator")
    box = builder.get_by_label("Code", exact=True)
    assert box.input_value().startswith("def evaluate(")

    box.fill("import numpy\ndef evaluate(): pass")
    press(builder, "Save evaluators")
    expect(builder).to_contain_text("Line 1: The sandbox's Python has no module numpy.")

    box.fill("")
    box.press_sequentially("def evaluate(output, metadata):\nif not output:\nreturn False\n")
    for key in ("Backspace", "Shift+Tab", "Tab"):
        box.press(key)
    box.press_sequentially('return len(output) <= metadata["limit"]')
    expect(box).to_have_value(TYPED)
    box.press("Escape")
    page.keyboard.press("Tab")
    expect(builder.get_by_label("Threshold")).to_be_focused()

    press(builder, "Try on a sample answer")
    press(builder, "Try")
    expect(builder).to_contain_text("The code returned True.")
    press(builder, "Save evaluators")
    expect(builder).to_contain_text("Saved to the draft")
    assert api.get(path)["evaluators"] == [{"type": "python", "code": TYPED}]
