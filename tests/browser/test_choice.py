"""Four models' recorded answers to GSM8K (OpenAI, MIT licence). They come without costs, so the test sets those."""

import json

from playwright.sync_api import expect

from tests.browser.test_every_page import LOOKS, Tour
from tests.support.servers import completion

TOKENS = {"6b_finetuning": 60, "6b_verification": 600, "175b_finetuning": 1750, "175b_verification": 17500}


def run_each_model(api, serve, public_data):
    lines = (public_data / "gsm8k" / "example_model_solutions.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]

    def reply(request):
        model, number = (message["content"] for message in request.json["messages"])
        usage = {"prompt_tokens": 0, "completion_tokens": TOKENS[model], "total_tokens": TOKENS[model]}
        return completion(rows[int(number)][model]["solution"], usage=usage)

    connection = api.connection(serve(reply))
    items = [
        {"input": {"n": number}, "expectedOutput": row["ground_truth"].rpartition("A: ")[2]}
        for number, row in enumerate(rows)
    ]
    dataset = api.dataset(items, scoringConfig={"mode": "numeric_tolerance", "tolerance": 0, "extract": r"A: (.*)\s*$"})
    api.post(f"{dataset['path']}/versions")
    runs = []
    for model in TOKENS:
        agent = api.prompt_agent(None, "gpt-6-luna", connection, instructions=model, prompt="{{ n }}")
        options = {"candidateId": api.candidate(agent)["id"], "concurrency": 10}
        runs.append(api.finish(api.post(f"{dataset['path']}/runs", options), seconds=120))
    return runs


def test_a_wider_margin_chooses_a_cheaper_model(api, serve, public_data, page, visit):
    baseline, *others = run_each_model(api, serve, public_data)
    visit(
        f"{api.pages}/evaluations/compare?baseline={baseline['id']}&candidate={','.join(run['id'] for run in others)}"
    )
    expect(page.locator("#choice")).to_contain_text("(Run 4): the cheapest")
    page.get_by_role("link", name="See score against cost").click()
    for margin, said in [("0.19", "could show that for"), ("0.25", "(Run 2): the cheapest")]:
        page.get_by_label("Accept a loss of up to").fill(margin)
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("#choice")).to_contain_text(said)
    expect(page.locator("#cost-chart circle")).to_have_count(4)
    tour = Tour(page, api.url)
    for look, size in LOOKS.items():
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=look)
        tour.inspect(look)
    assert not tour.faults
