import re

from tests.evals.runs.test_metrics import ANY_ANSWER, NEAR, Measured, worth
from tests.setpoint.cli.test_suites import write


def test_a_drop_fails_a_suite_until_it_is_accepted(api, sp):
    def suite(tenths, metric="near"):
        gate = {"metricGates": {metric: {"maxDrop": 0.1}}}
        write(sp, [{"name": "only", "input": {"n": 1}}], evaluators=[ANY_ANSWER, NEAR], gate=gate)
        (sp.folder / "agent.py").write_text(f"print({worth(tenths)!r})")

    suite(9, metric="naer")
    assert "has no metric naer" in sp("evals", "run", status=2).stderr
    suite(9)
    first = sp("evals", "run")
    assert ("near: 0.900" in first.stdout, "maxDrop has no baseline" in first.stdout) == (True, True)
    suite(6)
    for _ in range(2):
        printed = sp("evals", "run", status=1).stdout
        assert "Gate failed. The metric near dropped by 0.300" in printed
        assert "No case changed" not in printed
        assert re.search("near\t0.900\t0.600\t−0.300", printed)
    assert "To accept the change in near, run again with --baseline 3." in printed
    dataset_id = api.all("/evaluations/runs")[0]["datasetId"]
    assert api.call("DELETE", f"/evaluations/datasets/{dataset_id}", expect=409)["code"] == "suite_has_regressions"
    sp("evals", "run", "--baseline", 3)


def test_a_small_p_value_from_few_cases_is_explained(api, serve, sp):
    measured = Measured(api, serve)
    measured.run(9, 9, 9, 9)
    measured.run(5, 5, 5, 5)
    assert "(could be noise, as only 4 cases changed)" in sp("evals", "runs", "compare", 1, 2).stdout


def test_options_set_gates_on_metrics(api, serve, sp):
    measured = Measured(api, serve)
    measured.run(9, 9, 9, 9)
    name = measured.dataset["name"]
    limits = ("--metric-min", "near=0.95", "--metric-max-drop", "near=0")
    run = sp.json("evals", "runs", "start", name, *limits, "--wait", status=1)
    assert run["metricGates"] == {"near": {"min": 0.95, "maxDrop": 0}}
    assert "NAME=NUMBER" in sp("evals", "runs", "start", name, "--metric-min", "near", status=2).stderr
    printed = sp("agents", "gate", "set", measured.agent["key"], "--dataset", name, "--min-score", 1, *limits).stdout
    assert "The metric near is at least 0.95. The metric near drops by at most 0." in printed
