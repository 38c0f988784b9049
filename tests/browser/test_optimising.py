from playwright.sync_api import expect

from tests.support.optimisations import RULE, Shop, find_the_rule


def test_optimising_from_an_agents_page(api, serve, page, visit, release):
    shop = Shop(api, serve, propose=lambda request: release.wait() and find_the_rule(request))
    visit(f"/agents/{shop.agent['key']}")
    page.get_by_role("link", name="Optimise").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Proposing model").fill(shop.proposer_name)
    dialog.get_by_role("button", name="Optimise").click()

    expect(page.locator("#proposals")).to_contain_text("The original", timeout=60_000)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("It was cancelled.")).to_be_visible()
    release.set()
    page.get_by_role("link", name="Resume").click()
    dialog.get_by_role("button", name="Resume").click()
    expect(page.locator("#optimisation-figures")).to_contain_text("clearly better", timeout=60_000)
    expect(page.locator("#change ins")).to_contain_text(RULE)
    page.get_by_role("link", name="Round 1").click()
    expect(page.locator("#proposals pre")).to_contain_text(RULE)
    page.get_by_role("link", name="Open v2").click()
    expect(page.get_by_role("heading", name="Optimised from v1")).to_be_visible()
