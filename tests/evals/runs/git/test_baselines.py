"""Which run the git rule chooses. A commit is a number here, and a higher one is younger."""

from datetime import UTC, datetime

import pytest

from tests.evals.runs.test_baselines import change_draft, live_agent
from tests.evals.runs.test_metrics import ANY_ANSWER, NEAR, worth
from tests.support.api import fields, numbered
from tests.support.scripts import OUTAGE, Script, follow_up, rerun


def at(*history, branch="main", **more):
    """A checkout of the first commit, which contains the others."""
    hashes = [f"{commit:07}".ljust(40, "a") for commit in history]
    committed_at = datetime.fromtimestamp(history[0], UTC).isoformat()
    checkout = {"commit": hashes[0], "ancestors": hashes, "committedAt": committed_at}
    return checkout | {"branch": branch, "defaultBranch": "main"} | more


@pytest.fixture
def suite(api, serve):
    """Runs a suite of four cases, of which those in `failing` fail."""
    script = Script()
    url = serve(script).url

    def run(git, failing=(), cases=4, answers=None, document=None, **options):
        script.answers = answers or dict.fromkeys(failing, "no")
        body = {"name": "checks", "agent": {"url": url}, "cases": numbered(cases)} | (document or {})
        synced = api.post("/evaluations/suites", body)
        return rerun(api, synced, fromSuite=True, git=git, **{"minPassScore": 0, "maxRegressions": 0} | options)

    return run


def test_a_branch_is_judged_at_its_merge_base_until_it_is_rebased(suite):
    old = suite(at(1), failing=[0])
    new = suite(at(2, 1))
    assert new["baselineRunId"] == old["id"]
    behind = suite(at(3, 1, branch="feature"), failing=[0])
    assert (behind["baselineRunId"], behind["succeeded"], behind["notices"]) == (old["id"], True, [])
    rebased = suite(at(4, 2, 1, branch="feature"), failing=[0])
    assert (rebased["baselineRunId"], rebased["succeeded"]) == (new["id"], False)


@pytest.mark.parametrize(
    "other", [{"branch": "feature"}, {"branch": None}, {"dirty": True}, {"pullRequest": 3, "targetBranch": "release"}]
)
def test_only_mains_own_commits_set_a_baseline_even_if_another_run_had_the_same_commit(suite, other):
    main = suite(at(1), failing=[0])
    assert suite(at(1, **other))["succeeded"]
    for git in (at(2, 1), at(3, 1, branch="second"), None):
        assert suite(git, failing=[0, 1])["baselineRunId"] == main["id"]


def test_running_a_commit_again_clears_nothing_and_an_old_one_does_not_come_first(suite):
    suite(at(1), failing=[0])
    better = suite(at(2, 1))
    assert suite(at(1), failing=[0])["succeeded"]
    for git in (at(3, 2, 1), at(3, 2, 1), at(4, 3, shallow=True)):
        run = suite(git, failing=[0])
        assert (run["baselineRunId"], run["succeeded"]) == (better["id"], False)


def test_missing_history_takes_the_targets_newest_older_run_and_says_so(suite):
    older = suite(at(2))
    suite(at(9, 2))
    run = suite(at(5, 4, branch="feature", shallow=True), failing=[0])
    assert (run["baselineRunId"], run["gate"]["status"]) == (older["id"], "failed")
    assert "The checkout is shallow" in run["notices"][0]
    before_any_run = suite(at(1, branch="ancient"), failing=[0])
    assert (before_any_run["gate"]["status"], "may be no ancestor" in before_any_run["notices"][0]) == ("failed", True)


def test_runs_from_before_branches_were_recorded_serve_until_main_has_one(suite):
    earlier = suite(None)
    run = suite(at(2, 1, branch="feature"), failing=[0])
    assert (run["baselineRunId"], run["succeeded"]) == (earlier["id"], False)
    assert "whose branch is not known" in run["notices"][0]
    main = suite(at(1))
    suite(None)
    assert suite(at(2, 1, branch="feature"))["baselineRunId"] == main["id"]


def test_a_suite_that_is_new_on_a_branch_is_judged_against_that_branch_alone(suite):
    first = suite(at(2, 1, branch="feature"))
    assert "No run of this suite has passed on a commit of main yet, so maxRegressions has" in first["notices"][0]
    second = suite(at(3, 2, 1, branch="feature"), failing=[0])
    assert (second["baselineRunId"], second["succeeded"]) == (first["id"], False)
    other = suite(at(4, 1, branch="other"), failing=[0], minPassScore=None)
    assert (other["baselineRunId"], other["succeeded"]) == (None, False)


def test_a_pull_request_into_another_branch_is_judged_against_that_one(suite):
    main = suite(at(1), failing=[0])
    into_release = at(3, 2, 1, branch="fix", targetBranch="release", pullRequest=4)
    assert suite(into_release, failing=[0])["baselineRunId"] == main["id"]
    release = suite(at(2, 1, branch="release"))
    assert suite(into_release, failing=[0])["baselineRunId"] == release["id"]


def test_a_branch_that_removes_a_case_must_accept_that_and_does_not_disturb_main(api, suite):
    main = suite(at(1))
    fewer = suite(at(2, 1, branch="feature"), cases=3)
    assert fewer["gate"]["status"] == "inconclusive"
    assert api.get(f"/evaluations/runs/{fewer['id']}/summary")["acceptable"] == ["the removal of cases"]
    assert suite(at(3, 2, 1, branch="feature"), cases=3, accept=fewer["number"])["succeeded"]
    again = suite(at(1))
    assert (again["baselineRunId"], again["succeeded"], again["items"]) == (main["id"], True, 4)
    assert api.get(f"/evaluations/compare?baseline={main['id']}&candidate={again['id']}")["warnings"] == []


def test_what_a_commit_breaks_is_not_flaky_unless_the_same_commit_passes_too(suite):
    suite(at(1))
    assert suite(at(2, 1, branch="feature"), failing=[0])["flaky"] == 0
    assert suite(at(1))["flaky"] == 0
    assert suite(at(1), failing=[0])["flaky"] == 1


def test_a_named_branch_needs_a_successful_run_only_if_a_limit_is_counted_against_it(api, suite):
    red = suite(at(2, 1, branch="feature"), failing=[0], minPassScore=1)
    options = {"fromSuite": True, "baselineBranch": "feature"}
    assert rerun(api, red, **options)["baselineRunId"] == red["id"]
    api.post(f"/evaluations/datasets/{red['datasetId']}/runs", options | {"maxRegressions": 0}, expect=400)


def test_two_jobs_at_once_each_run_their_own_cases_and_agent(api, serve):
    def sync(cases, answer):
        return api.post("/evaluations/suites", {"name": "checks", "agent": {"url": serve(answer).url}, "cases": cases})

    jobs = [(sync(numbered(2), "OK"), at(1)), (sync(numbered(3, "Yes"), "Yes"), at(2, 1, branch="feature"))]
    runs = [
        rerun(api, synced, git=git, fromSuite=True, **{key: synced[key] for key in ("datasetVersion", "candidateId")})
        for synced, git in jobs
    ]
    assert [(run["passed"], run["items"]) for run in runs] == [(2, 2), (3, 3)]


def test_an_acceptance_covers_its_own_regressions_and_no_others(suite):
    suite(at(1))
    worse = suite(at(2, 1, branch="feature"), failing=[0])
    even_worse = suite(at(3, 2, 1, branch="feature"), failing=[0, 1], accept=worse["number"])
    assert (even_worse["regressions"], even_worse["succeeded"]) == (1, False)
    suite(at(4, 1))
    assert suite(at(5, 4, 3, 2, 1, branch="feature"), failing=[0, 1], accept=even_worse["number"])["succeeded"]
    assert not suite(at(6, 4, 1, branch="other"), failing=[0])["succeeded"]


def test_an_acceptance_lapses_once_main_has_it_and_cannot_be_used_again(suite):
    suite(at(1))
    number = suite(at(2, 1, branch="feature"), failing=[0])["number"]
    assert suite(at(3, 1), failing=[0], accept=number)["succeeded"]
    mended = suite(at(4, 3, 1))
    again = suite(at(5, 4, 3, 1), failing=[0], accept=number)
    assert (again["baselineRunId"], again["succeeded"]) == (mended["id"], False)


def test_an_acceptance_does_not_hide_the_loss_of_what_main_gained_since(suite):
    suite(at(1), failing=[1])
    number = suite(at(2, 1, branch="feature"), failing=[0, 1])["number"]
    suite(at(3, 1))
    run = suite(at(4, 3, 2, 1, branch="feature"), failing=[0, 1], accept=number)
    assert (run["succeeded"], "is out of date" in run["notices"][0]) == (False, True)


def test_the_same_holds_for_a_metric(suite):
    def measured(git, tenths, **options):
        document = {"cases": [{"name": "only", "input": {"n": 0}}], "evaluators": [ANY_ANSWER, NEAR]}
        gate = {"metricGates": {"near": {"maxDrop": 0.1}}}
        return suite(git, answers={0: worth(tenths)}, document=document, **gate, **options)

    measured(at(1), 6)
    number = measured(at(2, 1, branch="feature"), 3)["number"]
    assert measured(at(3, 2, 1, branch="feature"), 3, accept=number)["succeeded"]
    measured(at(4, 1), 9)
    assert not measured(at(5, 4, 3, 2, 1, branch="feature"), 3, accept=number)["succeeded"]


def test_accepting_a_run_that_is_not_there_accepts_nothing(suite):
    suite(at(1))
    run = suite(at(2, 1), failing=[0], accept=99)
    assert (run["succeeded"], "is ignored" in run["notices"][0]) == (False, True)


def test_a_green_branch_does_not_let_a_red_mains_dataset_be_deleted(api, suite):
    suite(at(1))
    red = suite(at(2, 1), failing=[0])
    assert suite(at(3, 1, branch="feature"))["succeeded"]
    assert (
        api.call("DELETE", f"/evaluations/datasets/{red['datasetId']}", expect=409)["code"] == "suite_has_regressions"
    )


def test_a_branchs_run_and_its_retry_are_no_default_baseline_and_hold_none(api, serve):
    agent, script = live_agent(api, serve)
    script.answers = {0: "no"}
    first = api.evaluate(agent, numbered(3))
    script.answers = {1: "no", 2: OUTAGE}
    on_branch = rerun(api, first, git=at(2, 1, branch="feature"), maxRegressions=0)
    script.answers = {1: "no"}
    assert follow_up(api, on_branch, "retry")["git"]["branch"] == "feature"
    second = rerun(api, first)
    assert second["baselineRunId"] == first["id"]
    assert rerun(api, first, maxRegressions=0)["baselineRunId"] == second["id"]


def test_outside_a_suite_the_rule_chooses_among_the_live_versions_runs(api, serve):
    agent, _ = live_agent(api, serve)
    old = api.evaluate(agent, numbered(2), git=at(1))
    rerun(api, old, git=at(2, 1))
    change_draft(api, agent, serve(Script({0: "no"})))
    assert rerun(api, old, git=at(1), draft=True, minPassScore=0)["succeeded"]
    run = rerun(api, old, git=at(3, 1, branch="feature"), draft=True, maxRegressions=0)
    assert (run["baselineRunId"], run["succeeded"]) == (old["id"], False)


def test_someone_who_only_works_on_a_branch_still_has_a_baseline(api, serve):
    agent, script = live_agent(api, serve)
    git = at(1, branch="feature", dirty=True)
    first = api.evaluate(agent, numbered(2), git=git)
    script.answers = {0: "no"}
    for _ in range(2):
        assert rerun(api, first, git=git, maxRegressions=0)["baselineRunId"] == first["id"]


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"git": at(1) | {"commit": "main"}}, "git.commit"),
        ({"git": at(1, branch="two\nlines")}, "git.branch"),
        ({"git": at(1, pullRequestUrl="javascript:alert(1)")}, "git.pullRequestUrl"),
        ({"git": at(*range(1001))}, "git.ancestors"),
        ({"git": at(1, committedAt="0001-01-01T00:00:00+14:00")}, "git.committedAt"),
        ({"baselineBranch": "nowhere"}, "baselineBranch"),
        ({"accept": 1}, "accept"),
    ],
)
def test_bad_options_are_refused(api, serve, options, field):
    synced = api.post("/evaluations/suites", {"name": "x", "agent": {"url": serve("OK").url}, "cases": numbered(1)})
    assert fields(api.post(f"/evaluations/datasets/{synced['datasetId']}/runs", options, expect=400)) == [field]


def test_pages_the_api_and_reports_show_the_checkout(api, suite):
    main = suite(at(1))
    url = "https://github.example/team/bot/pull/4"
    run = suite(at(2, 1, branch="<b>&x", pullRequest=4, pullRequestUrl=url, dirty=True))
    page = api.html(run["url"])
    for shown in ("&lt;b&gt;&amp;x", "0000002", "with uncommitted changes", f'href="{url}"'):
        assert shown in page

    def shown_runs(path):
        return [each["number"] for each in (main, run) if each["url"] in api.html(path)]

    assert shown_runs("/evaluations/runs?branch=main") == [1]
    trends = f"/evaluations/datasets/{run['datasetId']}/trends"
    assert [shown_runs(trends + query) for query in ("", "?branch=*", "?branch=%3Cb%3E%26x")] == [[1], [1, 2], [2]]
    for query in ("branch=%3Cb%3E%26x", "commit=0000002", "pullRequest=4"):
        assert [each["id"] for each in api.all(f"/evaluations/runs?{query}")] == [run["id"]]
    junit = api.http.get(f"/evaluations/runs/{run['id']}/export?format=junit").text
    assert '<property name="branch" value="&lt;b&gt;&amp;x" />' in junit
