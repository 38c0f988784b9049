from playwright.sync_api import expect

from tests.support.preferences import judge_on, prefer_longer, two_runs


def test_asking_a_judge_from_a_comparison(api, serve, page, visit, release):
    judge = serve(lambda request: release.wait() and prefer_longer(request))
    model = judge_on(api, judge)
    pairs = [("No.", "No, since the limit is $500.")] * 14 + [
        ("Ask the CFO.", "Ask."),
        ("Yes.", "Yes."),
        (None, "Yes."),
    ]
    baseline, candidate = two_runs(api, serve, pairs)
    visit(f"/evaluations/compare?baseline={baseline['id']}&candidate={candidate['id']}")
    page.get_by_role("link", name="Ask a judge").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("No judge model is set")
    dialog.get_by_label("Judge model").fill(model)
    expect(dialog).to_contain_text("15 of 17 cases to judge, in up to 30 calls")
    dialog.get_by_label("Rubric").fill("The better answer gives its reason.")
    dialog.get_by_role("button", name="Ask the judge").click()

    expect(page.locator("#preference-figures")).to_contain_text("2 of 17 cases done")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("The judging was cancelled.")).to_be_visible()
    release.set()
    expect(page.locator("#preference-figures")).to_contain_text("Too many cases lack a verdict")
    page.get_by_role("link", name="Judge the rest").click()
    dialog.get_by_role("button", name="Ask the judge").click()
    expect(page.locator("#preference-figures")).to_contain_text("The judge clearly prefers the candidate.")
    assert len(judge.requests) == 30

    page.get_by_role("link", name="Compare", exact=True).click()
    page.get_by_role("link", name="1 loss").click()
    page.get_by_role("link", name="case-14").click()
    expect(page.locator("#preference-case")).to_contain_text("The baseline is better. Ask the CFO. says more.")
    page.get_by_role("link", name="Close").click()
    page.get_by_role("link", name="Change the rubric").click()
    expect(dialog.get_by_label("Rubric")).to_have_value("The better answer gives its reason.")
    expect(dialog).to_contain_text("This was asked before")
