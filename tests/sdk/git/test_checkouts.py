import pytest

from setpoint_sdk.git import git_options, git_options_for, read_checkout
from tests.support.repositories import GitHubJobs, GitLabJobs, Repository


@pytest.fixture
def diverged(origin):
    """The commits of main and of a feature, both of which have moved on since `base`."""
    base = origin.commit()
    origin.switch("--create", "feature")
    origin.commit()
    head = origin.commit()
    origin.switch("main")
    return {"base": base, "head": head, "main": origin.commit()}


def described(*keys):
    git = git_options()["git"]
    return tuple(git.get(key) for key in keys)


def test_a_clone_has_its_branch_commit_and_history(origin, diverged):
    clone = origin.clone()
    clone.switch("feature")
    git = git_options(clone.folder)["git"]
    assert (git["branch"], git["commit"], git["defaultBranch"]) == ("feature", diverged["head"], "main")
    assert (git["ancestors"], git["shallow"]) == (clone.git("rev-list", "HEAD").split(), False)
    clone.switch("--detach")
    assert read_checkout(clone.folder).branch is None


def test_changes_to_tracked_files_make_it_dirty_and_reports_do_not(origin):
    (origin.folder / "evals.xml").write_text("")
    assert not read_checkout(origin.folder).dirty
    (origin.folder / "agent.py").write_text("changed")
    assert read_checkout(origin.folder).dirty
    origin.git("add", "agent.py")
    assert read_checkout(origin.folder).dirty


def test_a_suite_file_that_git_does_not_know_is_an_uncommitted_change_except_in_ci(origin, enter):
    origin.commit({"suite.yaml": ""})
    job = GitHubJobs(origin).push("main")
    (job.folder / "copy.yaml").write_text("")
    assert [git_options_for(job.folder / name)["git"]["dirty"] for name in ("suite.yaml", "copy.yaml")] == [False, True]
    enter(job)
    assert not git_options_for(job.folder / "copy.yaml")["git"]["dirty"]


def test_without_a_repository_a_commit_or_git_there_is_no_checkout(tmp_path, origin, monkeypatch, capsys):
    assert git_options(tmp_path) == git_options(Repository.create(tmp_path / "new").folder) == {}
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("PATH", "")
    assert git_options(origin.folder) == {}
    assert "git cannot read this repository" in capsys.readouterr().err


def test_a_repository_whose_status_cannot_be_read_is_not_passed_over_in_silence(origin, capsys):
    (origin.folder / ".git/index").write_text("damaged")
    assert git_options(origin.folder) == {}
    assert "git cannot read this repository" in capsys.readouterr().err


def test_a_branch_may_be_named_as_other_ci_services_do(origin, monkeypatch):
    monkeypatch.setenv("SETPOINT_BRANCH", "origin/trunk")
    monkeypatch.setenv("SETPOINT_DEFAULT_BRANCH", "refs/heads/trunk")
    checkout = read_checkout(origin.folder)
    assert (checkout.branch, checkout.default_branch) == ("trunk", "trunk")


def test_the_default_branch_need_not_be_called_main(tmp_path, monkeypatch):
    origin = Repository.create(tmp_path / "origin", "production")
    origin.commit()
    assert read_checkout(origin.folder).default_branch == "production"
    origin.git("branch", "main")
    assert read_checkout(origin.clone().folder).default_branch == "production"
    origin.git("branch", "feature")
    only_the_feature = origin.clone("--depth=1", "--branch=feature")
    assert read_checkout(only_the_feature.folder).default_branch is None
    monkeypatch.setenv("SETPOINT_DEFAULT_BRANCH", "production")
    assert read_checkout(only_the_feature.folder).default_branch == "production"


def test_it_can_be_switched_off(origin, monkeypatch):
    monkeypatch.setenv("SETPOINT_GIT", "off")
    assert git_options(origin.folder) == {}


@pytest.mark.parametrize(
    ("make_job", "contains"),
    [
        (lambda origin: GitHubJobs(origin).pull_request("feature"), "main"),
        (lambda origin: GitLabJobs(origin).pull_request("feature", depth=1), "base"),
        (lambda origin: GitLabJobs(origin).pull_request("feature", merged_results=True, depth=1), "main"),
    ],
)
def test_a_pull_request_knows_what_it_has_of_its_target(origin, diverged, enter, make_job, contains):
    enter(make_job(origin))
    keys = ("branch", "commit", "pullRequest", "targetBranch", "shallow")
    assert described(*keys) == ("feature", diverged["head"], 7, "main", True)
    ancestors, url = described("ancestors", "pullRequestUrl")
    of_main = [commit for commit in ancestors if commit in (diverged["main"], diverged["base"])]
    assert of_main[0] == diverged[contains]
    assert url in ("https://github.example/team/bot/pull/7", "https://gitlab.example/team/bot/-/merge_requests/7")


def test_a_checkout_of_the_branch_itself_claims_nothing_newer_of_the_target(origin, diverged, enter):
    enter(GitHubJobs(origin).pull_request("feature", checks_out="head"))
    commit, number, ancestors = described("commit", "pullRequest", "ancestors")
    assert (commit, number, diverged["main"] in ancestors) == (diverged["head"], 7, False)


@pytest.mark.parametrize(("jobs", "branch"), [(GitHubJobs, "visitor:main"), (GitLabJobs, "visitor/bot:main")])
def test_a_forks_main_is_not_the_projects(origin, diverged, enter, jobs, branch):
    enter(jobs(origin).pull_request("feature", fork_branch="main"))
    assert described("branch", "defaultBranch") == (branch, "main")


def test_a_push_of_several_commits_knows_the_one_before_them(origin, enter):
    before = origin.hash_of("main")
    commits = [origin.commit() for _ in range(3)]
    enter(GitHubJobs(origin).push("main", before))
    assert described("branch", "ancestors") == ("main", [commits[2], commits[1], before])


def test_a_merge_queue_is_a_pull_request(origin, diverged, enter):
    enter(GitHubJobs(origin).merge_group("feature", 12))
    number, target, ancestors = described("pullRequest", "targetBranch", "ancestors")
    assert (number, target, ancestors[1]) == (12, "main", diverged["main"])


def test_pull_request_target_is_about_whatever_it_checks_out(origin, diverged, enter):
    enter(GitHubJobs(origin).pull_request_target("feature", checks_out="base"))
    assert described("branch", "commit", "pullRequest") == ("main", diverged["main"], None)
    enter(GitHubJobs(origin).pull_request_target("feature", checks_out="head"))
    assert described("branch", "commit", "pullRequest") == ("feature", diverged["head"], 7)


def test_a_job_of_main_that_checks_out_something_else_is_not_of_main(origin, diverged, enter, capsys):
    job = GitHubJobs(origin).push("main")
    job.checkout = origin.fetched(diverged["head"], 1, "main")
    enter(job)
    assert described("branch", "commit") == (None, diverged["head"])
    assert "does not count as one of main" in capsys.readouterr().err


def test_a_tag_is_no_branch(origin, enter):
    enter(GitHubJobs(origin).push("main"), GITHUB_REF="refs/tags/main")
    assert described("branch") == (None,)


def test_a_job_without_git_or_its_event_still_knows_its_pull_request(origin, diverged, enter):
    job = GitHubJobs(origin).pull_request("feature")
    enter(job, PATH="")
    assert described("branch", "commit", "pullRequest") == ("feature", diverged["head"], 7)
    enter(job, GITHUB_EVENT_PATH="/missing.json")
    assert described("branch", "targetBranch", "pullRequest") == ("feature", "main", 7)
