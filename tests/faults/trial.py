"""A run that goes on while things break, and what must hold afterwards."""

import json
import threading
import time
from collections import Counter

from tests.support.api import numbered
from tests.support.servers import completion
from tests.support.waiting import until

CONCURRENCY = 8


class Trial:
    def __init__(self, installation, serve, robots=2, cases=500):
        self.installation, self.cases, self.when_stored = installation, cases, {}
        self.is_over = threading.Event()
        self.web = installation.serve("--no-robot")
        self.api = installation.workspace()
        self.robots = [installation.robot() for _ in range(robots)]
        self.model = serve(self._answer)
        agent = self.api.prompt_agent(self.model, prompt="{{ n }}")
        items = [item | {"expectedOutput": "OK" if n % 7 else "Other"} for n, item in enumerate(numbered(cases))]
        self.run = self.api.start(agent, items, concurrency=CONCURRENCY)
        until(lambda: len(installation.query("SELECT id FROM evals_share")) == robots, 60)
        self.wait_for_progress()

    def _answer(self, request):
        self.is_over.wait(0.25)
        return completion("OK")

    def calls(self):
        return Counter(int(request.prompt) for request in list(self.model.requests))

    def note_what_is_stored(self):
        stored = [
            json.loads(inputs)["n"]
            for (inputs,) in self.installation.query("SELECT inputs FROM orchestrator_job WHERE traffic = 'evaluation'")
        ]
        calls = self.calls()
        self.when_stored = {number: calls[number] for number in stored} | self.when_stored
        return len(stored)

    def wait_for_progress(self):
        before = self.note_what_is_stored()
        assert before < self.cases, "The run ended before the faults did"
        until(lambda: time.sleep(0.1) or self.note_what_is_stored() > before, 90)

    def conclude(self, faults=1, forgotten=0):
        """Returns how many calls were repeated. `forgotten` are those that a restore may have taken away."""
        self.note_what_is_stored()
        self.is_over.set()
        run = self.api.finish(self.run, 180)
        results, calls = self.api.results(run), self.calls()
        assert (run["status"], [one["name"] for one in results]) == (
            "completed",
            [f"case-{n}" for n in range(self.cases)],
        )
        outcomes = Counter(result["outcome"] for result in results)
        assert [run[name] for name in ("passed", "failed", "errors")] == [
            outcomes[one] for one in ("passed", "failed", "error")
        ]
        assert run["inputTokens"] == 100 * (self.cases - run["errors"])
        for number, result in enumerate(results):
            assert result["outcome"] == ("passed" if number % 7 else "failed") or result["errorKind"] == "robot_lost"
        assert self.installation.query("SELECT COUNT(*) FROM orchestrator_job WHERE traffic = 'evaluation'") == [
            (self.cases,)
        ]
        assert self.installation.query("SELECT COUNT(*) FROM evals_pendingcase") == [(0,)]
        assert {number: calls[number] for number in self.when_stored} == self.when_stored
        repeated = calls.total() - len(calls)
        assert repeated <= faults * 3 * CONCURRENCY + forgotten
        assert run["errors"] <= faults // 20  # it takes three deaths to lose one case
        print(f"\n{self.cases} cases, {faults} faults: {repeated} calls repeated, {run['errors']} cases lost to robots")
        return repeated
