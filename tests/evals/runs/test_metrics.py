"""Named metrics on runs, in comparisons and in reports, and the gates on them."""

import csv
import io
import json

import pytest

from tests.support.api import fields, numbered
from tests.support.scripts import OUTAGE, Script, edit_case, follow_up, outcomes, rerun
from tests.support.servers import completion
from tests.support.waiting import until

NEAR = {"type": "similarity", "value": "aaaaaaaaaa", "metric": "near", "trackOnly": True}
ANY_ANSWER = {"type": "regex", "pattern": "."}
NO_DROP = {"near": {"maxDrop": 0.05}}


def worth(tenths):
    """An answer that NEAR scores with so many tenths."""
    return "a" * tenths + "b" * (10 - tenths)


class Measured:
    """A live agent, and a dataset that passes any answer and tracks the metric `near`."""

    def __init__(self, api, serve, cases=4):
        self.api = api
        self.script = Script()
        self.server = serve(self.script)
        self.agent = api.http_agent(self.server)
        self.path = f"/agents/{self.agent['key']}"
        api.publish(self.agent)
        items = [item | {"tags": [item["name"]]} for item in numbered(cases, None)]
        self.dataset = api.dataset(items, self.agent, evaluators=[ANY_ANSWER, NEAR])
        self.publish()

    def publish(self, **change):
        if change:
            self.api.patch(self.dataset["path"], change)
        self.api.post(f"{self.dataset['path']}/versions")

    def answer(self, answers):
        self.script.calls.clear()
        self.script.answers = {n: worth(one) if isinstance(one, int) else one for n, one in enumerate(answers)}

    def run(self, *answers, **options):
        self.answer(answers)
        return rerun(self.api, {"datasetId": self.dataset["id"]}, **options)

    def refused(self, **options):
        return self.api.post(f"{self.dataset['path']}/runs", options, expect=400)

    def change_agent(self, expect=200, caller=None, **change):
        body = {"revision": self.api.get(self.path)["revision"], **change}
        return (caller or self.api).put(self.path, body, expect=expect)

    def new_candidate(self):
        self.change_agent(config={"kind": "http", "url": f"{self.server.url}/next"})
        return self.api.candidate(self.agent)["id"]

    def set_gate(self, limits, **options):
        gate = {"datasetId": self.dataset["id"], "minScore": 0, "metricGates": limits}
        return self.change_agent(gate=gate, **options)

    def refusal_to_publish(self, candidate):
        return self.api.post(f"{self.path}/candidates/{candidate}/publish", expect=409)["message"]


@pytest.fixture
def measured(api, serve):
    return Measured(api, serve)


def figures(run, name="near"):
    return run["metrics"][name]["mean"], run["metrics"][name]["missing"]


def exported(api, run, kind):
    return api.http.get(f"/evaluations/runs/{run['id']}/export", params={"format": kind}).text


def names(api, run, query):
    return [result["name"][-1] for result in api.all(f"/evaluations/runs/{run['id']}/results?limit=3&{query}")]


def test_a_run_has_each_metrics_mean_with_errors_as_0_in_every_export(api, measured):
    run = measured.run(10, 4, OUTAGE, 6)
    assert (figures(run), run["passHatK"]) == ((0.5, 1), None)
    assert [result["metrics"]["near"] for result in api.results(run)] == [1, 0.4, None, 0.6]
    assert outcomes(api, run) == ["passed", "passed", "error", "passed"]
    rows = csv.DictReader(io.StringIO(exported(api, run, "csv")))
    assert [float(row["metric:near"]) for row in rows] == [1, 0.4, 0, 0.6]
    assert figures(json.loads(exported(api, run, "json"))["run"]) == (0.5, 1)
    assert "| `near` | 0.500 |" in exported(api, run, "markdown")
    assert 'name="metric:near" value="0.5"' in exported(api, run, "junit")
    page = api.html(run["url"])
    assert "<strong>0.500</strong>" in page
    assert "1 missing, as 0" in page
    assert "Mean, with its 95% interval: 0.5" in api.html(f"{measured.dataset['path']}/trends")


def test_results_are_sorted_by_a_metric_with_the_cases_that_lack_it_last(api, measured):
    for name in ("case-1", "case-3"):
        edit_case(api, measured.dataset["id"], name, evaluators=[NEAR | {"metric": "own@5"}])
    measured.publish()
    run = measured.run(7, 9, OUTAGE, 2)
    assert (figures(run, "own@5"), run["metrics"]["own@5"]["cases"]) == ((0.55, 0), 2)
    assert names(api, run, "sort=near") == list("2301")
    assert names(api, run, "sort=-near") == list("1032")
    assert names(api, run, "sort=own@5") == list("3102")
    assert names(api, run, "sort=-own@5&outcome=passed") == list("130")
    assert names(api, run, "sort=own@5&tag=case-1") + names(api, run, "sort=own@5&tag=case-2") == list("12")
    page = api.html(f"{run['url']}?sort=-near")
    assert sorted(range(4), key=lambda n: page.index(f'id="result-{n + 1}"')) == [1, 0, 3, 2]
    assert fields(api.get(f"/evaluations/runs/{run['id']}/results?sort=far", expect=400)) == ["sort"]


def test_a_metric_that_fell_is_the_news_though_every_case_still_passes(api, serve):
    measured = Measured(api, serve, cases=6)
    baseline = measured.run(10, 10, 9, 9, 8, 8)
    run = measured.run(7, 8, 6, 7, 5, 6)
    comparison = api.get(f"/evaluations/compare?baseline={baseline['id']}&candidate={run['id']}")
    summary = "The metric near changed by −0.250 (clearly worse). The outcomes are the same."
    near = comparison["metrics"]["near"]
    assert (comparison["summary"], near["change"], near["fell"], near["pValue"] < 0.001) == (summary, -0.25, 6, True)
    assert f'<span class="toned bad">{summary}</span>' in api.html(comparison["url"])
    assert "near 1.000 → 0.700" in api.html(comparison["url"])
    assert summary in exported(api, run, "markdown")
    assert "−0.250" in api.html(run["url"])
    swapped = api.get(f"/evaluations/compare?baseline={run['id']}&candidate={baseline['id']}")["metrics"]["near"]
    assert (swapped["change"], swapped["pValue"], swapped["finding"]) == (0.25, near["pValue"], "clearly better")


def test_with_repeats_a_case_has_the_mean_of_its_attempts(api, measured):
    run = measured.run([worth(10), OUTAGE], [worth(2), worth(4)], 5, 5, repeats=2)
    assert figures(run) == (0.45, 1)
    assert [result["metrics"]["near"] for result in api.results(run)] == [0.5, 0.3, 0.5, 0.5]
    assert run["passHatK"] == [0.875, 0.75]
    assert "pass^2</span> <strong>0.750" in api.html(run["url"])


def test_tau_benchs_recordings_give_the_published_pass_hat_k(api, serve, public_data):
    """GPT-4o on the airline tasks of tau-bench (Sierra, MIT licence), with four trials at each."""
    trials = json.loads((public_data / "tau-bench" / "gpt-4o-airline.json").read_text())
    dataset = api.dataset(numbered(50), api.http_agent(serve("unused")))
    api.post(f"{dataset['path']}/versions")
    outputs = [
        {"name": f"case-{trial['task_id']}", "attempt": trial["trial"] + 1, "output": "OK" if trial["reward"] else "no"}
        for trial in trials
    ]
    run = api.finish(
        api.post(f"{dataset['path']}/submissions", {"datasetVersion": 1, "repeats": 4, "outputs": outputs})
    )
    assert [round(chance, 3) for chance in run["passHatK"]] == [0.420, 0.273, 0.220, 0.200]


def test_a_tracked_judge_that_is_down_fails_no_case_but_holds_its_gate_until_a_retry(api, measured, serve):
    judge = serve(lambda request: OUTAGE if len(judge.requests) == 1 else completion('{"pass": true}'))
    model = f"{api.connection(judge)['name']}:m"
    spec = {"type": "llm_judge", "rubric": "Kind?", "model": model, "metric": "kind", "trackOnly": True}
    measured.publish(evaluators=[ANY_ANSWER, spec])
    run = measured.run(metricGates={"kind": {"min": 1}}, concurrency=1)
    assert (run["passed"], figures(run, "kind"), run["gate"]["status"]) == (4, (0.75, 1), "inconclusive")
    retry = follow_up(api, run, "retry")
    assert (figures(retry, "kind"), retry["gate"]["status"], len(judge.requests)) == ((1, 0), "passed", 5)
    measured.publish(evaluators=[ANY_ANSWER, spec | {"metric": "renamed"}])
    rescore = follow_up(api, retry, "rescore")
    assert (figures(rescore, "renamed"), len(judge.requests)) == ((1, 0), 5)
    assert rescore["gate"] == {"status": "failed", "reasons": ["The metric kind applies to none of the cases."]}


def test_a_gate_that_cannot_work_is_refused_at_the_start(api, measured):
    assert "has no metric far. It has near." in measured.refused(metricGates={"far": {"min": 0}})["message"]
    assert "needs a baseline" in measured.refused(metricGates=NO_DROP)["message"]
    for limits in ({}, {"min": 2}, {"minimum": 1}, {"maxDrop": -1}, {"min": True}, None):
        assert fields(measured.refused(metricGates={"near": limits}))[0].startswith("metricGates.near")
    edit_case(api, measured.dataset["id"], "case-1", evaluators=[NEAR | {"metric": "own"}])
    measured.publish()
    assert "with these tags" in measured.refused(metricGates={"own": {"min": 0}}, tags=["case-0"])["message"]


def test_a_dataset_has_at_most_50_metrics(api, measured):
    edit_case(api, measured.dataset["id"], "case-0", evaluators=[NEAR | {"metric": f"m{n}"} for n in range(50)])
    assert api.post(f"{measured.dataset['path']}/versions", expect=409)["code"] == "too_many_metrics"


def test_neither_running_again_nor_deleting_clears_a_drop(api, measured):
    good = measured.run(9, 9, 9, 9)
    failed = measured.run(7, 7, 9, 9, metricGates=NO_DROP)
    reason = "The metric near dropped by 0.100, with at most 0.05 allowed."
    assert (failed["gate"], failed["succeeded"]) == ({"status": "failed", "reasons": [reason]}, False)
    assert measured.run(7, 7, 9, 9, maxRegressions=0)["gate"]["status"] == "passed"
    assert measured.run(7, 7, 9, 9, metricGates=NO_DROP, tags=["case-3"])["gate"]["status"] == "passed"
    for run in (failed, good):
        api.call("DELETE", f"/evaluations/runs/{run['id']}")
    again = measured.run(7, 7, 9, 9, metricGates=NO_DROP)
    assert (again["baselineRunId"], again["gate"]["reasons"], again["unmetDrops"]) == (good["id"], [reason], ["near"])
    assert measured.run(7, 7, 9, 9, metricGates=NO_DROP, baselineRunId=again["id"])["gate"]["status"] == "passed"
    assert measured.run(7, 7, 9, 9, metricGates=NO_DROP)["gate"]["status"] == "passed"
    api.call("DELETE", measured.dataset["path"])


def test_a_candidate_keeps_its_baseline_when_the_live_version_gets_worse_too(api, measured):
    good = measured.run(9, 9, 9, 9)
    candidate = measured.new_candidate()
    measured.run(5, 5, 5, 5, candidateId=candidate, metricGates=NO_DROP)
    measured.run(5, 5, 5, 5)
    again = measured.run(5, 5, 5, 5, candidateId=candidate, metricGates=NO_DROP)
    assert (again["baselineRunId"], again["gate"]["status"]) == (good["id"], "failed")


def test_an_outage_in_the_baseline_hides_no_drop(measured):
    baseline = measured.run(9, 9, 9, OUTAGE)
    run = measured.run(9, 9, 9, 5, metricGates=NO_DROP, baselineRunId=baseline["id"])
    assert run["gate"]["status"] == "inconclusive"
    assert "up to 0.125" in run["gate"]["reasons"][0]


@pytest.mark.parametrize("edit", ["remove", "ease", "erase", "unrelated"])
def test_no_edit_of_the_dataset_hides_a_drop(api, measured, edit):
    baseline = measured.run(8, 8, 8, 8)
    if edit == "remove":
        edit_case(api, measured.dataset["id"], "case-0")
    elif edit == "ease":
        api.patch(measured.dataset["path"], {"evaluators": [ANY_ANSWER, NEAR | {"value": worth(6)}]})
    elif edit == "erase":
        api.post("/deletions", {"datasetId": measured.dataset["id"], "caseName": "case-0"})
    else:
        api.patch(measured.dataset["path"], {"evaluators": [ANY_ANSWER, ANY_ANSWER, NEAR]})
    measured.publish()
    run = measured.run(4, 8, 8, 8, metricGates=NO_DROP, baselineRunId=baseline["id"])
    assert run["gate"]["status"] == ("failed" if edit in ("erase", "unrelated") else "inconclusive")


def test_an_erased_case_counts_as_0_also_for_a_metric_of_its_own_evaluators(api, measured):
    for name in ("case-0", "case-1"):
        edit_case(api, measured.dataset["id"], name, evaluators=[NEAR | {"metric": "own"}])
    measured.publish()
    run = measured.run(2, 10, 10, 10)
    api.post("/deletions", {"datasetId": measured.dataset["id"], "caseName": "case-0"})
    assert figures(api.run(run), "own") == (0.6, 0)
    assert figures(measured.run(2, 10, 10, 10), "own") == (0.5, 1)
    assert figures(measured.run(2, 10, 10, 10, tags=["case-0", "case-1"]), "own") == (0.5, 1)


def test_a_re_score_counts_its_drop_only_against_a_re_scored_baseline(api, measured):
    baseline = measured.run(9, 9, 9, 9)
    runs = [measured.run(7, 7, 7, 7, metricGates=NO_DROP) for _ in range(2)]
    measured.publish(evaluators=[ANY_ANSWER, NEAR | {"value": worth(7)}])
    assert follow_up(api, runs[0], "rescore")["gate"]["status"] == "inconclusive"
    follow_up(api, baseline, "rescore")
    assert follow_up(api, runs[1], "rescore")["gate"]["status"] == "passed"


def test_versions_side_by_side_are_gated_against_the_first(api, serve):
    measured = Measured(api, serve)
    measured.answer([9, 9, 9, 9])
    versions = [api.get(measured.path)["liveCandidateId"], measured.new_candidate()]
    body = {"candidateIds": versions, "metricGates": {"near": {"min": 0.5, "maxDrop": 0}}}
    first, second = map(api.finish, api.post(f"{measured.dataset['path']}/comparisons", body)["runs"])
    assert (first["metricGates"], second["metricGates"]) == ({"near": {"min": 0.5}}, body["metricGates"])
    assert second["gate"]["status"] == "passed"


def test_a_schedule_keeps_its_baseline_while_a_metric_is_down(api, measured):
    def scheduled_run(*answers):
        measured.answer(answers)
        count = len(api.all("/evaluations/runs"))
        api.put(f"{measured.dataset['path']}/schedule", {"everyHours": 24, "metricGates": NO_DROP})
        return api.finish(until(lambda: api.all("/evaluations/runs")[: -count or None])[0])

    mistyped = {"everyHours": 24, "metricGates": {"far": {"maxDrop": 0}}}
    assert fields(api.put(f"{measured.dataset['path']}/schedule", mistyped, expect=400)) == ["metricGates"]
    first = scheduled_run(9, 9, 9, 9)
    assert first["gate"]["status"] == "none"
    measured.publish(evaluators=[ANY_ANSWER, ANY_ANSWER, NEAR])
    for _ in range(2):
        run = scheduled_run(5, 5, 5, 5)
        assert (run["baselineRunId"], run["gate"]["status"]) == (first["id"], "failed")


def test_the_publish_gate_needs_a_metrics_minimum_on_the_approved_cases_too(api, measured, new_member):
    editor = new_member(api, "editor")
    assert fields(measured.set_gate({"far": {"min": 0.8}}, expect=400)) == ["metricGates"]
    assert measured.set_gate({"near": {"min": 0.8}})["gate"]["metricGates"] == {"near": {"min": 0.8}}
    for limits in ({"near": {"min": 0.1}}, None):
        measured.set_gate(limits, caller=editor, expect=403)
    assert "near is at least 0.8" in api.html("/settings/audit")
    candidate = measured.new_candidate()
    measured.run(7, 7, 7, 7, candidateId=candidate)
    assert "The mean of near, 0.700, is below the minimum of 0.8." in measured.refusal_to_publish(candidate)

    editor.post(f"{measured.dataset['path']}/items", {"items": numbered(8, None)[4:]})
    editor.post(f"{measured.dataset['path']}/versions")
    measured.run(7, 7, 7, 7, 10, 10, 10, 10, candidateId=candidate)
    assert "That is on the approved cases" in measured.refusal_to_publish(candidate)

    measured.publish(evaluators=[ANY_ANSWER])
    measured.run(candidateId=candidate)
    assert "The metric near applies to none of the cases." in measured.refusal_to_publish(candidate)
    measured.publish(evaluators=[ANY_ANSWER, NEAR])
    measured.run(*[8] * 8, candidateId=candidate)
    api.post(f"{measured.path}/candidates/{candidate}/publish")


def test_the_publish_gate_measures_a_drop_against_the_live_versions_best_run(api, measured, new_member):
    measured.set_gate(NO_DROP)
    candidate = measured.new_candidate()
    own = measured.run(7, 7, 7, 7, candidateId=candidate)
    assert "evaluate the live version" in measured.refusal_to_publish(candidate)
    best = measured.run(9, 9, 9, 9)
    measured.run(7, 7, 7, 7)
    measured.run(7, 7, 7, 7, candidateId=candidate, baselineRunId=own["id"])
    api.call("DELETE", f"/evaluations/runs/{best['id']}")
    assert "dropped by 0.200" in measured.refusal_to_publish(candidate)
    editor = new_member(api, "editor")
    editor.post(f"{measured.dataset['path']}/items", {"items": numbered(5, None)[4:]})
    editor.post(f"{measured.dataset['path']}/versions")
    measured.run(7, 7, 7, 7, 7)
    measured.run(7, 7, 7, 7, 7, candidateId=candidate)
    assert "That is on the approved cases" in measured.refusal_to_publish(candidate)
    measured.run(9, 9, 9, 8, 7, candidateId=candidate)
    api.post(f"{measured.path}/candidates/{candidate}/publish")


def test_the_dialogs_set_gates_on_metrics(api, measured):
    field = f"metric-min-{b'near'.hex()}"
    gate_page = f"{measured.path}/gate"
    api.submit(gate_page, {"dataset_id": measured.dataset["id"], "min_score": "0.5", field: "0.75"})
    assert api.get(measured.path)["gate"]["metricGates"] == {"near": {"min": 0.75}}
    assert f'name="{field}" value="0.75"' in api.html(gate_page)
    assert "It also requires that near is at least 0.75." in api.html(measured.path)

    typed = {"dataset_version": 1, "candidate_id": "draft", "concurrency": 2, field: "0"}
    api.submit(f"{measured.dataset['path']}/runs/new", typed)
    assert api.finish(api.all("/evaluations/runs")[0])["metricGates"] == {"near": {"min": 0}}

    schedule = f"{measured.dataset['path']}/schedule"
    api.submit(schedule, {"every_hours": 24, field: "0.6"})
    assert api.get(schedule)["options"]["metricGates"] == {"near": {"min": 0.6}}
    assert f'name="{field}" value="0.6"' in api.html(schedule)
    api.submit(schedule, {"every_hours": 24})
    assert "metricGates" not in api.get(schedule)["options"]


@pytest.mark.parametrize(
    ("minimums", "first", "second", "succeeds"),
    [
        ({}, [9, 9, 9, OUTAGE], [5, 5, 5, 5], False),
        ({"minPassScore": 1}, [9, 9, 9, OUTAGE], [5, 5, 5, 5], False),
        ({}, [9, 9, 9, OUTAGE], [9, 9, 9, 9], True),
        ({}, [9, 9, 9, OUTAGE], [10, 10, 10, "b" + "a" * 10], False),  # every case must still pass
        ({}, [OUTAGE] * 4, [5, 5, 5, 5], True),  # nothing was measured, as if there had been no run
        ({}, [9, 9, "b", OUTAGE], [5, 5, 5, 5], True),  # it would not have passed anyway
    ],
)
def test_an_outage_in_a_suites_first_run_does_not_switch_its_limits_off(api, serve, minimums, first, second, succeeds):
    measured = Measured(api, serve)
    measured.publish(evaluators=[{"type": "regex", "pattern": "^a"}, NEAR])
    options = {"fromSuite": True, "metricGates": NO_DROP, **minimums}
    assert not measured.run(*first, **options)["succeeded"]
    assert [measured.run(*second, **options)["succeeded"] for _ in range(2)] == [succeeds, succeeds]


def test_loosening_metadata_that_a_check_reads_is_no_improvement(api, serve):
    code = "def evaluate(output, metadata):\n    return len(output) <= metadata['most']"
    cases = [case | {"metadata": {"most": 1}} for case in numbered(6, None)]
    evaluators = [{"type": "python", "code": code, "metric": "short"}, NEAR]
    before = api.evaluate(api.http_agent(serve("aaa")), cases, {"evaluators": evaluators})
    for case in cases:
        edit_case(api, before["datasetId"], case["name"], metadata={"most": 5})
    api.post(f"/evaluations/datasets/{before['datasetId']}/versions")
    now = rerun(api, before)
    comparison = api.get(f"/evaluations/compare?baseline={before['id']}&candidate={now['id']}")
    findings = {name: metric["finding"] for name, metric in comparison["metrics"].items()}
    assert (now["passed"], comparison["improvements"]) == (6, 0)
    assert findings == {"short": "cannot be told", "near": "no change"}


def test_thirds_that_average_a_half_meet_each_kind_of_gate(api, measured):
    measured.publish(evaluators=[{"type": "similarity", "value": "aaaaaa", "threshold": 0, "metric": "near"}])
    measured.run(*["aaabbb"] * 4)
    limits = {"minPassScore": 0.5, "metricGates": {"near": {"min": 0.5, "maxDrop": 0}}}
    run = measured.run(*["aabbbb", "aaaabb"] * 2, **limits)
    assert run["gate"]["status"] == "passed"
    assert "The average score 0.50 meets" in run["gate"]["reasons"][0]
    run = measured.run(*["aabbbb", "aaaabb"] * 2, minPassScore=0.500000001)
    assert run["gate"]["status"] == "failed"


@pytest.mark.parametrize("repeats", [1, 2])
def test_an_outage_in_the_live_versions_run_does_not_lower_the_publish_gates_bar(api, measured, repeats):
    measured.set_gate(NO_DROP)
    measured.run(9, 9, 9, 9)
    api.post(f"{measured.dataset['path']}/items", {"items": numbered(5, None)[4:]})
    measured.publish()
    candidate = measured.new_candidate()
    measured.run(7, 7, 7, 7, 7, candidateId=candidate)
    spoiled = measured.run(7, 7, 7, OUTAGE, OUTAGE, repeats=repeats)
    assert "may have dropped by up to 0.120" in measured.refusal_to_publish(candidate)
    measured.run(7, 7, 7, 7, 7)
    assert f"Retry Run {spoiled['number']}" in measured.refusal_to_publish(candidate)

    measured.answer([9] * 5)
    follow_up(api, spoiled, "retry")
    assert "dropped by 0.080" in measured.refusal_to_publish(candidate)
    measured.run(7, 7, 7, 9, 9, candidateId=candidate)
    api.post(f"{measured.path}/candidates/{candidate}/publish")
