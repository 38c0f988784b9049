import json

from playwright.sync_api import expect

from tests.support.api import numbered
from tests.support.servers import completion


def test_a_cached_run_fails_fast_from_the_dialog_and_is_resumed(api, serve, page, visit):
    model = serve(lambda request: completion("OK" if json.loads(request.prompt)["n"] < 14 else "no"))
    agent = api.prompt_agent(model, connection=api.connection(model, prices={"input": 10, "output": 50}))
    first = api.evaluate(agent, numbered(20), cache=True, minPassScore=0.9, concurrency=1)
    visit(first["url"])
    page.get_by_role("link", name="Run evals").click()
    page.get_by_text("Baseline, repeats, tags and spending").click()
    page.get_by_label("Reuse cached model calls").check()
    page.get_by_label("Fail fast").check()
    page.get_by_role("button", name="Run evals").click()
    expect(page.get_by_text("It failed fast after 3 of 20 cases")).to_be_visible()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("20 answers came from the cache. That saved 20 model calls and $0.04")).to_be_visible()
    assert len(model.requests) == 20

    page.get_by_role("link", name="Cache", exact=True).click()
    page.get_by_role("button", name="Clear the cache").click()
    expect(page.get_by_text("The cache is empty.")).to_be_visible()
