import json

from playwright.sync_api import expect

from tests.support.conversations import send_turn
from tests.support.servers import Reply

WIDGET = """<title>Shop</title><link rel="icon" href="data:,"><button>Thumbs down</button><script>
document.querySelector("button").onclick = async () => {
  const headers = {Authorization: "Bearer TOKEN", "Content-Type": "application/json"};
  const body = JSON.stringify({name: "thumbs", value: false, comment: "It never came"});
  document.title = (await fetch(ADDRESS, {method: "POST", headers, body})).status;
};
</script>"""


def test_a_thumbs_down_on_another_site_becomes_a_failing_case(api, serve, page, visit):
    agent = api.http_agent(serve("It was delivered."), body={"question": "{{ question }}"}, handlesToolResponses=True)
    dataset = api.dataset([], agent)
    send_turn(api, "chat/7", "I am ann@shop.example", "Hello.", agent=agent["key"])
    look_up = ("look_up", {"email": "ann@shop.example"}, '{"state": "lost"}')
    trace = send_turn(api, "chat/7", "Where is my order?", "It was delivered.", agent=agent["key"], tools=[look_up])

    visit("/settings/tokens")
    page.get_by_label("Name").fill("Widget")
    page.get_by_label("May do").select_option("feedback")
    page.get_by_role("button", name="Create token").click()
    widget = WIDGET.replace("TOKEN", page.locator("#secret").inner_text())
    widget = widget.replace("ADDRESS", json.dumps(f"{api.base}/traces/{trace}/feedback"))
    page.goto(serve(Reply(widget, 200, {"Content_Type": "text/html"})).url)
    page.get_by_role("button").click()
    expect(page).to_have_title("201")

    visit("/agent-runs")
    page.get_by_role("link", name="Feedback").click()
    page.get_by_role("link", name="thumbs: false").click()
    page.get_by_role("link", name="session chat/7").click()
    expect(page.locator(".conversation > li").last).to_contain_text("It never came")
    page.get_by_role("link", name="Add to eval set").click()
    dialog = page.locator("#dialog")
    expect(dialog).to_contain_text("1 email address")
    dialog.get_by_label("Mask personal data").check()
    dialog.get_by_role("group", name="Expected output").get_by_text("Text", exact=True).click()
    dialog.locator("[name=expected-text]").fill("It was lost.")
    dialog.get_by_role("button", name="Add case").click()
    expect(page.get_by_text("Masked: 1 email address")).to_be_visible()
    assert "shop.example" not in json.dumps(api.items(dataset))

    visit("/evaluations/capture?session=chat/7")
    expect(page.get_by_text("already asks the same")).to_be_visible()

    api.post(f"{dataset['path']}/versions")
    run = api.finish(api.post(f"{dataset['path']}/runs"))
    visit(run["url"])
    expect(page.locator("tbody tr").first).to_contain_text("Failed")
