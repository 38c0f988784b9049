"""The cache and failing fast, from `sp` and from the Python client."""

import json
import sys
import time

import pytest

from setpoint_sdk import Eval
from setpoint_sdk.connection import Connection
from tests.support.api import numbered
from tests.support.servers import completion
from tests.support.waiting import until

# It notes each case that it is asked, and gets the last five of 30 wrong.
BOT = """
import json, sys, time

def answer(inputs):
    with open("asked", "a") as file:
        print(inputs["n"], file=file)
    time.sleep(0.1 * (open("pace").read() == "slow"))
    return "OK" if inputs["n"] < 25 else "no"

if __name__ == "__main__":
    print(answer(json.load(sys.stdin)))
"""


@pytest.mark.parametrize("agent", [{"task": "bot:answer"}, {"command": [sys.executable, "bot.py"]}], ids=str)
def test_a_suite_that_answers_on_this_machine_fails_fast(sp, agent):
    suite = {"name": "bot", "agent": agent, "cases": numbered(30), "gate": {"minPassScore": 0.95}, "failFast": True}
    (sp.folder / "bot.py").write_text(BOT)
    (sp.folder / "pace").write_text("quick")
    (sp.folder / "suite.yaml").write_text(json.dumps(suite | {"concurrency": 1}))
    assert sp.json("evals", "run", "--no-fail-fast", status=1)["done"] == 30
    (sp.folder / "asked").unlink()
    (sp.folder / "pace").write_text("slow")
    printed = sp("evals", "run", "--markdown", "report.md", status=1).stdout
    asked = (sp.folder / "asked").read_text().split()
    assert asked[:2] == ["25", "26"]
    assert len(asked) < 30
    assert "Run 2 failed fast" in printed
    assert "Gate failed. Even if all other cases pass" in printed
    assert (sp.folder / "report.md").read_text().startswith("## ❌ Gate failed")


def test_eval_takes_the_servers_order_and_stops_when_it_is_told(api):
    asked = []

    def answer(inputs):
        asked.append(inputs["n"])
        if asked[30:32] == [25, 26] and len(asked) > 32:
            until(lambda: api.all("/evaluations/runs")[0]["failedFast"])
            time.sleep(0.05)
        return "OK" if inputs["n"] < 25 else "no"

    def run(**options):
        shared = {"gate": {"minPassScore": 0.95}, "concurrency": 1, "progress": False}
        connection = Connection(api.url, api.token)
        return Eval("bot", task=answer, cases=numbered(30), connection=connection, **shared, **options).run()

    assert not run().failed_fast
    fast = run(fail_fast=True)
    assert (fast.failed_fast, fast.succeeded, fast.gate.status, fast.data["errors"]) == (True, False, "failed", 0)
    assert asked[30:32] == [25, 26]
    assert len(asked) < 60


def test_a_run_is_started_with_both_options_and_the_cache_is_shown_and_cleared(api, serve, sp):
    model = serve(completion("no"))
    first = api.evaluate(api.prompt_agent(model), numbered(10), cache=True)
    start = ("evals", "runs", "start", first["datasetId"], "--cache", "--fail-fast", "--concurrency", 1, "--wait")
    printed = sp(*start, status=1).stdout
    assert ("failed fast" in printed, "came from the cache" in printed, len(model.requests)) == (True, True, 10)
    assert sp.json("evals", "cache", "show")["replies"] == 10
    sp("evals", "cache", "clear")
    assert api.get("/cache")["replies"] == 0
