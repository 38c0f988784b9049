import secrets

from playwright.sync_api import expect

from tests.support.spans import export, model_span, span


def test_a_spans_details_load_when_it_is_opened_by_keyboard_or_by_a_link(api, page, visit):
    trace = secrets.token_hex(16)
    root = span(trace, gen_ai__operation__name="invoke_agent", input__value="Go")
    calls = [model_span(trace, root, gen_ai__prompt=f"Question {number}.") for number in range(250)]
    export(api, root, *calls)
    (job,) = api.all("/jobs")
    first, second, last = (f"#span-{calls[index]['spanId']}" for index in (0, 1, -1))

    visit(job["url"] + first)
    expect(page.locator(first)).to_contain_text("Question 0.")
    expect(page.locator(second)).not_to_contain_text("Question")
    page.locator(f"{second} summary").press("Enter")
    expect(page.locator(second)).to_contain_text("Question 1.")
    expect(page.locator(f"{second} summary")).to_be_focused()

    page.locator("h1").evaluate("heading => heading.textContent = 'Outdated'")
    page.evaluate("refresh()")
    expect(page.locator("h1")).not_to_contain_text("Outdated")
    expect(page.get_by_text("Question 1.")).to_be_visible()

    page.goto(page.url.replace(first, last))
    expect(page.get_by_text("Question 249.")).to_be_in_viewport()
    page.get_by_role("link", name="Previous").click()
    expect(page.locator(first)).to_be_visible()
