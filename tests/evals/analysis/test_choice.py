"""Choosing among runs whose answers and costs a scripted model sets."""

import json
import re

import pytest

from setpoint_sdk import Client
from tests.support.api import fields, numbered
from tests.support.cli import Terminal
from tests.support.scripts import OUTAGE, edit_case, follow_up
from tests.support.servers import completion

CASES = 24
MARGIN = 0.2  # so that few cases are enough
UNPRICED = "unpriced"


class Versions:
    """Runs versions of one agent. `size` sets what an answer costs, and `answers` those that are not "OK"."""

    def __init__(self, api, serve, cases=CASES, **scoring):
        self.api = api
        self.agent = api.prompt_agent(serve(self._reply), "gpt-6-luna")
        items = numbered(cases)
        items[0]["tags"] = ["early"]
        self.dataset = api.dataset(items, self.agent, **scoring)
        api.post(f"{self.dataset['path']}/versions")

    def _reply(self, request):
        number = int(re.search(r"\d+", request.json["messages"][-1]["content"])[0])
        answer = self.answers.get(number, "OK")
        if answer is OUTAGE:
            return answer
        if answer == UNPRICED:
            return completion("OK") | {"usage": None}
        tokens = 1000 * self.size * (10 if number == 0 else 1)
        return completion(answer, usage={"prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens})

    def run(self, size, answers=None, **options):
        self.size = size
        self.answers = answers or {}
        path = f"/agents/{self.agent['key']}"
        config = self.agent["config"] | {"instructions": f"Size {size}."}
        self.api.put(path, {"revision": self.api.get(path)["revision"], "config": config})
        return self.api.finish(self.api.post(f"{self.dataset['path']}/runs", {"draft": True, **options}))


def choose(api, *runs, margin=MARGIN, query="", **options):
    ids = ",".join(run["id"] for run in runs)
    return api.get(f"/evaluations/choice?runs={ids}&margin={margin}&{query}", **options)


def column(choice, key):
    return [version[key] for version in choice["versions"]]


def codes(choice):
    return [warning["code"] for warning in choice["warnings"]]


def test_the_api_the_pages_sp_and_the_client_name_the_cheapest_that_is_good_enough(api, serve, tmp_path):
    versions = Versions(api, serve)
    runs = [versions.run(9), versions.run(3), versions.run(1, dict.fromkeys(range(18), "no"))]
    choice = choose(api, *runs)
    said = "Choose v2 (Run 2): the cheapest version that is shown to be within 0.2 of the best score."
    assert (choice["chosenRunId"], choice["summary"], choice["warnings"]) == (runs[1]["id"], said, [])
    assert column(choice, "finding") == ["withinMargin", "withinMargin", "worse"]
    assert column(choice, "mean") == [1, 1, 0.25]
    cheapest = choice["versions"][2]["cost"]
    assert column(choice, "cost") == pytest.approx([9 * cheapest, 3 * cheapest, cheapest])
    page = api.html(choice["url"])
    assert (said in page, page.count("<circle")) == (True, 3)

    sp = Terminal(tmp_path, api)
    printed = sp("evals", "runs", "compare", 1, 2, 3, "--margin", MARGIN).stdout
    assert said in printed
    assert (printed.count("Against Run 1"), printed.count("Cost of an answer: $")) == (2, 2)
    assert sp.json("evals", "runs", "compare", 1, 2, 3, "--margin", MARGIN)["choice"] == choice
    assert "Choose" not in sp("evals", "runs", "compare", 1, 2).stdout
    in_python = Client(api.url, api.token).choose([1, 2, 3], margin=MARGIN)
    assert (in_python.chosen.number, in_python.versions[2].finding, said in in_python.summary()) == (2, "worse", True)

    too_narrow = choose(api, *runs, margin=0.05)
    assert too_narrow["chosenRunId"] is None
    assert f"About {too_narrow['moreCases']} more cases could show that for v2 (Run 2)" in too_narrow["summary"]
    ids = [run["id"] for run in runs]
    compared = api.get(f"/evaluations/compare?baseline={ids[0]}&candidate={ids[1]},{ids[2]}")
    assert too_narrow["summary"] in api.html(compared["url"])
    assert "cannot be told: on" not in api.html(f"{runs[1]['url']}/compare")


@pytest.mark.parametrize("repeats", [1, 2])
def test_an_outage_in_a_rival_does_not_lower_the_bar_and_its_retry_costs_the_whole_dataset(api, serve, repeats):
    versions = Versions(api, serve)
    cheap = versions.run(1, dict.fromkeys(range(3), "no"), repeats=repeats)
    dear = versions.run(2, dict.fromkeys(range(3), OUTAGE), repeats=repeats)
    choice = choose(api, cheap, dear)
    assert column(choice, "mean") == [0.875, 0.875]
    assert (column(choice, "finding"), codes(choice)) == (["undecided", "withinMargin"], ["gaps"])

    versions.answers = {}
    choice = choose(api, cheap, follow_up(api, dear, "retry"))
    cheap_cost, dear_cost = column(choice, "cost")
    assert (dear_cost, choice["warnings"]) == (pytest.approx(2 * cheap_cost), [])


def test_errors_do_not_make_a_version_look_cheap(api, serve):
    versions = Versions(api, serve)
    choice = choose(api, versions.run(1, {5: OUTAGE}), versions.run(1), margin=0.4)
    with_error, whole = column(choice, "cost")
    assert with_error == pytest.approx(whole * (CASES + 18) / (CASES + 9))  # case 0 costs as much as ten others
    assert choice["chosenRunId"] == choice["versions"][1]["run"]["id"]


def test_a_cached_rerun_costs_what_its_answers_did(api, serve):
    versions = Versions(api, serve, cases=3)
    runs = [versions.run(1, cache=True), versions.run(1, cache=True)]
    first, again = column(choose(api, *runs), "cost")
    assert (runs[1]["cached"], again) == (3, first)
    assert first > 0


def test_a_run_whose_cost_is_partly_unknown_is_only_a_rival(api, serve):
    versions = Versions(api, serve)
    unpriced = versions.run(1, {3: UNPRICED})
    priced = versions.run(5)
    choice = choose(api, unpriced, priced)
    assert (choice["chosenRunId"], codes(choice)) == (priced["id"], ["unknown_cost"])
    assert "the cheapest version with a known cost" in choice["summary"]
    choice = choose(api, unpriced, versions.run(5, dict.fromkeys(range(12), "no")))
    assert (choice["chosenRunId"], choice["summary"].endswith("best score: v1 (Run 1).")) == (None, True)
    assert "<circle" not in api.html(choose(api, unpriced, versions.run(1, {3: UNPRICED}))["url"])


def test_a_metric_can_decide_in_place_of_the_score(api, serve):
    evaluators = [{"type": "regex", "pattern": "OK|no"}, {"type": "regex", "pattern": "OK", "metric": "exact"}]
    evaluators[1]["trackOnly"] = True
    versions = Versions(api, serve, scoringType="custom", evaluators=evaluators)
    cheap = versions.run(1, dict.fromkeys(range(18), "no"))
    dear = versions.run(2)
    assert choose(api, cheap, dear)["chosenRunId"] == cheap["id"]
    by_metric = choose(api, cheap, dear, query="metric=exact")
    assert (by_metric["chosenRunId"], column(by_metric, "mean")) == (dear["id"], [0.25, 1])
    assert "within 0.2 of the best exact" in api.html(by_metric["url"])
    assert "Theirs are exact" in str(choose(api, cheap, dear, query="metric=other", expect=400))


def test_a_rivals_missing_verdicts_count_as_full_marks(api, serve):
    def judge(request):
        if "unjudged" in str(request.json):
            return completion("I cannot say.")
        return completion(json.dumps({"reason": "So it is.", "pass": "grumpy" not in str(request.json)}))

    model = f"{api.connection(serve(judge))['name']}:any"
    evaluators = [{"type": "llm_judge", "rubric": "It is kind.", "model": model, "metric": "kind"}]
    versions = Versions(api, serve, scoringType="custom", evaluators=evaluators)
    runs = [versions.run(1, dict.fromkeys(range(3), "grumpy")), versions.run(2, dict.fromkeys(range(3), "unjudged"))]
    for query in ("", "metric=kind"):
        choice = choose(api, *runs, query=query)
        assert (column(choice, "mean"), column(choice, "casesWithGaps")) == ([0.875, 0.875], [0, 3])
        assert column(choice, "finding") == ["undecided", "withinMargin"]


def test_nothing_is_chosen_from_unfinished_or_unlike_runs(api, serve):
    versions = Versions(api, serve)
    path = versions.dataset["path"]
    first = versions.run(2)
    unfinished = api.post(f"{path}/recordings", {"datasetVersion": 1})
    subset = versions.run(1, tags=["early"])
    edit_case(api, first["datasetId"], "case-0", expectedOutput="no")
    api.post(f"{path}/versions")
    edited = versions.run(1)
    api.patch(path, {"revision": api.get(path)["revision"], "evaluators": [{"type": "regex", "pattern": "."}]})
    api.post(f"{path}/versions")
    obstacles = [
        (first, unfinished, "incomplete"),
        (first, subset, "cases_mismatch"),
        (first, edited, "cases_mismatch"),
        (edited, versions.run(1), "scoring_mismatch"),
        (first, first, "one_run"),
    ]
    for one, other, code in obstacles:
        choice = choose(api, one, other)
        assert (choice["chosenRunId"], choice["versions"], codes(choice)) == (None, [], [code])
        assert choice["warnings"][0]["message"] in api.html(choice["url"])


def test_bad_margins_and_runs_are_refused(api, serve):
    run = Versions(api, serve, cases=1).run(1)
    for margin in ("2", "-0.1", "nan", "5%25"):
        assert fields(choose(api, run, run, margin=margin, expect=400)) == ["margin"]
    assert fields(choose(api, *[run] * 13, expect=400)) == ["runs"]
    assert fields(choose(api, run, Versions(api, serve, cases=1).run(1), expect=400)) == ["runs"]
    choose(api, run, {"id": run["datasetId"]}, expect=404)
