"""Slices of runs and of comparisons, and gates on them."""

import csv
import io
import json
import threading
from urllib.parse import urlencode

import pytest

from tests.evals.deleting.searching import delete, new_marker, tables_with
from tests.evals.runs.test_metrics import NEAR, exported, worth
from tests.setpoint.cli.test_suites import write
from tests.support.api import fields
from tests.support.cli import Terminal
from tests.support.scripts import OUTAGE, Script, edit_case, follow_up, rerun
from tests.support.waiting import until

GERMAN = "metadata.language=de"
PASSES = {"type": "contains", "value": "a"}


class Sliced:
    """A live agent and 24 cases, of which the first 8 are German, the next 12 English, and the last 4 neither."""

    def __init__(self, api, serve):
        self.api = api
        self.script = Script()
        self.serve = serve
        agent = api.http_agent(serve(self.script))
        api.publish(agent)
        items = []
        for n in range(24):
            language = {"language": "de" if n < 8 else "en"} if n < 20 else {}
            metadata = {**language, "ticket": f"T{n}"}
            items.append(
                {"name": f"case-{n}", "input": {"n": n}, "tags": ["odd" if n % 2 else "even"], "metadata": metadata}
            )
        self.dataset = api.dataset(items, agent, evaluators=[PASSES, NEAR])
        self.publish()

    def publish(self):
        self.api.post(f"{self.dataset['path']}/versions")

    def edit(self, name, **change):
        edit_case(self.api, self.dataset["id"], name, **change)
        self.publish()

    def run(self, answers=None, **options):
        """Each answer is worth so many tenths of the metric, and fails with 0. The others get 10."""
        self.script.calls.clear()
        answers = dict.fromkeys(range(24), 10) | (answers or {})
        self.script.answers = {n: worth(one) if isinstance(one, int) else one for n, one in answers.items()}
        return rerun(self.api, {"datasetId": self.dataset["id"]}, **options)

    def refused(self, **options):
        return self.api.post(f"{self.dataset['path']}/runs", options, expect=400)

    def reply(self, run, **query):
        return self.api.get(f"/evaluations/runs/{run['id']}/slices?{urlencode(query)}")

    def slices(self, run, by="language", **query):
        return {row["label"]: row for row in self.reply(run, by=by, **query)["slices"]}

    def numbers(self, run, **query):
        results = self.api.all(f"/evaluations/runs/{run['id']}/results?{urlencode(query)}")
        return [result["input"].get("n") for result in results]


@pytest.fixture
def sliced(api, serve):
    return Sliced(api, serve)


def test_a_run_is_broken_down_with_errors_as_0_and_each_slice_leads_to_its_cases(api, sliced):
    run = sliced.run({0: 0, 1: OUTAGE, 2: 4, 23: 0})
    slices = sliced.slices(run)
    assert [(label, row["cases"], row["passRate"]) for label, row in slices.items()] == [
        ("de", 8, 0.75),
        ("(none)", 4, 0.75),
        ("en", 12, 1),
    ]
    german = slices["de"]
    assert (german["errors"], german["change"]) == (1, None)
    assert german["passRateInterval"] == pytest.approx([0.4093, 0.9285], abs=1e-4)
    assert (german["metrics"]["near"]["mean"], german["metrics"]["near"]["missing"]) == (0.675, 1)
    assert sliced.numbers(run, slice=GERMAN) == list(range(8))
    assert sliced.numbers(run, slice=GERMAN, outcome="failed") == [0]
    assert sliced.numbers(run, slice=GERMAN, sort="near")[:3] == [0, 1, 2]
    assert sliced.numbers(run, slice=slices["(none)"]["name"]) == [20, 21, 22, 23]
    assert sliced.numbers(run, slice="metadata.ticket=T5") == [5]
    assert sliced.numbers(run, slice="metadata.language=fr") == []
    assert sliced.reply(run, by="ticket")["note"] == "No two cases have the same value."
    assert fields(api.get(f"/evaluations/runs/{run['id']}/slices?by=colour", expect=400)) == ["by"]
    assert "?slice=metadata.language%3Dde" in api.html(f"{run['url']}/slices?by=metadata.language")
    assert "case-8" not in api.html(f"{run['url']}?slice={GERMAN}")


def test_an_imports_spare_column_becomes_slices_and_is_not_sent(api, serve):
    sent = []
    dataset = api.dataset([], api.http_agent(serve(lambda request: sent.append(request.json) or "OK")))
    api.upload(
        dataset,
        "a.csv",
        b"question,expected,region\nA,OK,Nord\nB,No,West\n",
        {"inputs": ["question"], "expected": "expected"},
    )
    api.post(f"{dataset['path']}/versions")
    run = rerun(api, {"datasetId": dataset["id"]})
    slices = api.get(f"/evaluations/runs/{run['id']}/slices")["slices"]
    assert [(row["name"], row["passRate"]) for row in slices] == [
        ("metadata.region=West", 0),
        ("metadata.region=Nord", 1),
    ]
    assert sorted(sent, key=str) == [{"question": "A"}, {"question": "B"}]
    assert '""region"": ""West""' in exported(api, run, "csv")
    assert api.browser.get(f"{run['url']}/export?format=slices-csv&baseline=").text.count("metadata.region") == 2


def test_cases_that_a_stopped_run_did_not_reach_count_as_not_passed(api, sliced):
    release = threading.Event()

    def answer(request):
        if request.json["n"] > 1:
            release.wait(30)
        return worth(10)

    agent = api.http_agent(sliced.serve(answer))
    body = {"candidateId": api.candidate(agent)["id"], "concurrency": 1}
    run = api.post(f"{sliced.dataset['path']}/runs", body | {"sliceGates": {GERMAN: {"minPassScore": 0}}})
    until(lambda: api.run(run)["done"] == 2)
    assert "Slices appear when the run has ended" in api.html(f"{run['url']}/slices")
    assert api.post(f"/evaluations/runs/{run['id']}/cancel")["gate"]["status"] == "inconclusive"
    release.set()
    german = sliced.slices(run)["de"]
    assert (german["cases"], german["passRate"], german["metrics"]["near"]["mean"]) == (8, 0.25, 0.25)
    assert follow_up(api, run, "resume")["gate"]["status"] == "passed"
    assert sliced.slices(run)["de"]["passRate"] == 1


def test_a_schedule_keeps_a_slices_limits_and_is_refused_a_slice_without_cases(api, sliced):
    path = f"{sliced.dataset['path']}/schedule"
    gates = {GERMAN: {"minPassScore": 0.5, "metricGates": {"near": {"maxDrop": 0.1}}}}
    sliced.run()
    api.put(path, {"everyHours": 24, "sliceGates": gates})
    run = until(lambda: next((run for run in api.all(f"{sliced.dataset['path']}/runs") if run["scheduled"]), None))
    assert (api.finish(run)["gate"]["status"], run["sliceGates"]) == ("passed", gates)
    refusal = api.put(path, {"everyHours": 24, "sliceGates": {"tag=gone": {"maxRegressions": 0}}}, expect=400)
    assert "has no case in the slice tag=gone" in refusal["message"]


def test_sp_starts_a_run_with_a_gate_on_a_slice(api, sliced, tmp_path):
    sliced.run()
    options = ["--slice-min", f"{GERMAN}:0.9", "--slice-max-regressions", "tag=odd:0", "--wait"]
    run = Terminal(tmp_path, api).json("evals", "runs", "start", sliced.dataset["name"], *options)
    assert run["sliceGates"] == {GERMAN: {"minPassScore": 0.9}, "tag=odd": {"maxRegressions": 0}}


def test_repeats_and_a_subset_count_cases(sliced):
    run = sliced.run({0: [worth(10), worth(0)]}, repeats=2, tags=["even"])
    german = sliced.slices(run)["de"]
    assert (german["cases"], german["passRate"], german["avgScore"]) == (4, 0.75, 0.875)
    assert list(sliced.slices(run, by="tag")) == ["even"]


def test_the_slice_that_got_worse_is_named_in_pages_and_reports(api, sliced):
    baseline = sliced.run()
    run = sliced.run(dict.fromkeys(range(8), 0))
    reply = sliced.reply(run)
    assert (reply["by"], reply["worst"]["name"]) == ("metadata.language", GERMAN)
    change = reply["slices"][0]["change"]["passRate"]
    assert (change["baseline"], change["change"], change["fell"]) == (1, -1, 8)
    assert (change["pValue"], change["adjustedPValue"]) == (2 / 2**8, 2 * 2 / 2**8)  # the metric fell with it
    assert [row["change"]["finding"] for row in sliced.slices(run, by="tag").values()] == ["could be noise"] * 2
    assert "is clearly worse, allowing for 5 slices" in api.html(f"{run['url']}/compare")
    assert "is clearly worse" in api.html(f"{run['url']}/slices")
    assert f"The slice `{GERMAN}` is clearly worse" in exported(api, run, "markdown")
    assert json.loads(exported(api, run, "json"))["slices"]["metadata.language"] == reply["slices"]
    rows = {row["slice"]: row for row in csv.DictReader(io.StringIO(exported(api, run, "slices-csv").lstrip("\ufeff")))}
    assert (float(rows[GERMAN]["pass_rate_change"].lstrip("'")), rows[GERMAN]["finding"]) == (-1, "clearly worse")
    compared = api.get(f"/evaluations/compare?baseline={baseline['id']}&candidate={run['id']}&slice=tag=odd")
    assert [item["change"] for item in compared["items"]] == ["regressed"] * 4 + ["same"] * 8
    assert sliced.reply(baseline, baseline=run["id"])["worst"] is None


def test_an_outage_in_the_baseline_makes_no_slice_better(sliced):
    baseline = sliced.run(dict.fromkeys(range(8, 20), OUTAGE))
    english = sliced.slices(sliced.run(baselineRunId=baseline["id"]))["en"]
    assert english["change"]["finding"] == "cannot be told"


def test_a_minimum_holds_for_the_slice_alone_and_is_kept_by_a_retry(api, sliced):
    gates = {GERMAN: {"minPassScore": 0.8, "metricGates": {"near": {"min": 0.8}}}}
    assert sliced.run(dict.fromkeys(range(8, 24), 0), sliceGates=gates)["gate"]["status"] == "passed"
    run = sliced.run({0: 0, 1: [OUTAGE, worth(10)]}, sliceGates=gates, minPassScore=0.8)
    assert (run["gate"]["status"], run["sliceGates"]) == ("failed", gates)
    assert run["gate"]["reasons"][0] == f"In the slice {GERMAN}: The average score 0.75 is below the minimum of 0.8."
    assert follow_up(api, run, "retry")["gate"]["status"] == "passed"


def test_a_slice_without_cases_is_refused_and_fails_a_rescore(api, sliced):
    limit = {"minPassScore": 0}
    for gates, options in [
        ({"metadata.language=fr": limit}, {}),
        ({"tag=odd": limit}, {"tags": ["even"]}),
        ({GERMAN: {"metricGates": {"far": {"min": 0}}}}, {}),
        ({GERMAN: {"maxRegressions": 0}}, {}),
        ({GERMAN: {}}, {}),
        ({"language=de": limit}, {}),
    ]:
        assert fields(sliced.refused(sliceGates=gates, **options))[0].startswith("sliceGates")
    run = sliced.run(sliceGates={"metadata.ticket=T3": limit})
    assert run["gate"]["status"] == "passed"
    sliced.edit("case-3", metadata={})
    rescore = follow_up(api, run, "rescore")
    assert rescore["gate"] == {"status": "failed", "reasons": ["In the slice metadata.ticket=T3: There are no cases."]}


@pytest.mark.parametrize("limits", [{"maxRegressions": 0}, {"metricGates": {"near": {"maxDrop": 0.05}}}])
def test_neither_running_again_nor_moving_or_removing_a_case_clears_a_slices_regression(sliced, limits):
    gates = {"sliceGates": {GERMAN: limits}}
    sliced.run()
    assert sliced.run({9: 0}, **gates)["gate"]["status"] == "passed"
    assert sliced.run({0: 0}, **gates)["gate"]["status"] == "failed"
    assert sliced.run({0: 0}, **gates)["gate"]["status"] == "failed"
    sliced.edit("case-0", metadata={"language": "en"})
    run = sliced.run({0: 0}, **gates)
    assert run["gate"]["status"] == "failed"
    german = sliced.slices(run)["de"]
    assert (german["cases"], german["change"]["moved"], german["change"]["passRate"]["fell"]) == (7, 1, 1)
    sliced.edit("case-0")
    assert sliced.run(**gates)["gate"]["status"] == "inconclusive"


def test_erasing_a_case_takes_its_metadata_from_the_slices_and_raises_none(api, sliced):
    secret = new_marker()
    sliced.edit("case-0", metadata={"language": "de", "customer": secret})
    gates = {"sliceGates": {GERMAN: {"minPassScore": 0.9}}}
    run = sliced.run({0: 0}, **gates)
    assert secret in sliced.slices(run, by="customer")
    delete(api, datasetId=run["datasetId"], caseName="case-0")
    assert tables_with(secret) == set()
    assert [row["passRate"] for row in sliced.slices(run).values()] == [4 / 5, 7 / 8, 12 / 13]
    assert api.run(run)["gate"] == run["gate"]
    assert sliced.run(**gates)["gate"]["status"] == "failed"


def test_the_run_dialog_sets_a_gate_on_a_slice(api, sliced):
    path = f"{sliced.dataset['path']}/runs/new"
    assert "language: de" in api.html(path)
    form = {"dataset_version": 1, "candidate_id": sliced.run()["candidateId"], "concurrency": 5, "slice_gates": GERMAN}
    assert "Choose a slice and give it a limit" in api.submit(path, form).text
    api.submit(path, form | {"slice_minimum": "0.5", "slice_regressions": "0"})
    run = api.finish(api.all(f"{sliced.dataset['path']}/runs")[0])
    assert run["sliceGates"] == {GERMAN: {"minPassScore": 0.5, "maxRegressions": 0}}


def test_a_suite_file_gates_a_slice_and_sp_shows_it(api, tmp_path):
    sp = Terminal(tmp_path, api)

    def write_suite(german_answer):
        texts = {"de": german_answer, "en": "OK"}
        cases = [
            {
                "name": language,
                "input": {"do": "say", "text": text},
                "expectedOutput": "OK",
                "metadata": {"language": language},
            }
            for language, text in texts.items()
        ]
        write(sp, cases, gate={"sliceGates": {GERMAN: {"minPassScore": 1, "maxRegressions": 0}}})

    write_suite("OK")
    sp("evals", "run")
    write_suite("Nein")
    assert f"In the slice {GERMAN}: The average score 0.00" in sp("evals", "run", status=1).stdout
    assert f"{GERMAN}\t1\t0%" in sp("evals", "runs", "slices", "2", "--by", "language").stdout
