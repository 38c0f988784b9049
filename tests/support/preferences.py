"""Pairs of runs, and a judge that compares their answers."""

import json
import re

from tests.support.api import numbered
from tests.support.servers import completion
from tests.support.waiting import until

PATH = "/evaluations/preferences"


def answers_in(request):
    """The texts that the judge is shown as A and as B."""
    return [re.search(rf"(?s)<(answer_{side}-\w+)>\n(.*)\n</\1>", request.prompt)[2] for side in "ab"]


def choose(better, reason="So."):
    return completion(json.dumps({"reason": reason, "better": better}))


def prefer_longer(request):
    a, b = answers_in(request)
    if len(a) == len(b):
        return choose("tie", "They are equally long.")
    return choose("A" if len(a) > len(b) else "B", f"{max(a, b, key=len)} says more.")


def two_runs(api, serve, pairs, cases=None):
    """Submits a baseline and a candidate. Each pair has their answers to one case, or None for an error."""
    cases = cases or numbered(len(pairs))
    dataset = api.dataset(cases, api.http_agent(serve("Never called")))
    api.post(f"{dataset['path']}/versions")
    runs = []
    for answers in zip(*pairs, strict=True):
        outputs = [
            {"name": case["name"]} | ({"error": "Down"} if answer is None else {"output": answer})
            for case, answer in zip(cases, answers, strict=True)
        ]
        runs.append(api.finish(api.post(f"{dataset['path']}/submissions", {"datasetVersion": 1, "outputs": outputs})))
    return runs


def judge_on(api, server):
    """The name of a model of which each call costs $0.01."""
    return f"{api.connection(server, prices={'input': 80, 'output': 100})['name']}:judge"


def question(baseline, candidate, **options):
    return {"baselineRunId": baseline["id"], "candidateRunId": candidate["id"], **options}


def ended(api, preference, seconds=60):
    def current():
        found = api.get(f"{PATH}/{preference['id']}")
        return not found["waiting"] and found

    return until(current, seconds)


def prefer(api, baseline, candidate, **options):
    return ended(api, api.post(PATH, question(baseline, candidate, **options)))


def counts(preference):
    return tuple(preference[name] for name in ("wins", "losses", "ties", "noVerdict"))
