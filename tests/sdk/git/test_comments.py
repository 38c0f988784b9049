from pathlib import Path

import pytest

from setpoint_sdk.connection import Connection
from setpoint_sdk.git import path_in_repository
from setpoint_sdk.pr_comments import PullRequestComment, comment
from tests.support.code_hosts import TOKEN, GitHub, GitLab
from tests.support.repositories import GitHubJobs, GitLabJobs
from tests.support.servers import Reply

GREEN = "## ✅ Gate passed\n"
RED = "## ❌ Gate failed\n"


@pytest.fixture(params=[(GitHub, GitHubJobs), (GitLab, GitLabJobs)], ids=["github", "gitlab"])
def host(request, serve, origin, enter, monkeypatch):
    """A stand-in, with `push` to enter the job of the pull request's next push."""
    kind, jobs = request.param
    host = kind(serve)
    origin.switch("--create", "feature")
    monkeypatch.setattr(comment, "RETRY_PAUSES_SECONDS", (0, 0))

    def push():
        origin.commit()
        job = jobs(origin).pull_request("feature")
        enter(job, **host.variables)
        return job

    host.push = push
    push()
    return host


@pytest.fixture
def post(serve):
    """Reports a run whose Markdown is the given text."""

    def post_report(text, suite="triage"):
        me = {"tenantId": "t", "workspaceId": "w"}
        setpoint = serve(lambda request: me if request.path.endswith("/me") else text)
        with PullRequestComment(suite) as suite_comment:
            suite_comment.report(Connection(setpoint.url, "setpoints-own-token"), "1")
        assert not any(TOKEN in str(request.headers) for request in setpoint.requests)

    return post_report


def texts(host):
    return [body.partition("\n")[2] for body in host.own]


def test_each_suite_has_one_comment_which_is_found_among_many_pages(host, post):
    for number in range(230):
        host.add("someone" if number else None, f"Remark {number}")
    post(GREEN)
    post(GREEN, suite="billing")
    host.push()
    post(RED)
    assert texts(host) == [RED, GREEN]
    assert not any("setpoints-own-token" in str(request.headers) for request in host.server.requests)


def test_a_copy_in_someone_elses_comment_or_a_quotation_is_left_alone(host, post):
    post(GREEN)
    body = host.comments.pop().body
    host.add("someone", body)
    host.add(host.account, f"Another tool says:\n{body}")
    post(RED)
    assert [each.body.endswith(GREEN) for each in host.comments] == [True, True, False]


def test_an_earlier_verdict_goes_at_the_start_and_stays_gone_if_the_run_breaks(host, post):
    post(GREEN)
    host.push()
    with pytest.raises(KeyboardInterrupt), PullRequestComment("triage"):  # noqa: PT012
        assert "No result yet" in texts(host)[0]
        raise KeyboardInterrupt
    assert [text.splitlines()[0] for text in texts(host)] == ["## ⚠️ Not completed: `triage`"]


def test_a_file_that_cannot_be_read_takes_down_only_its_own_suites_verdict(host, monkeypatch):
    top = Path.cwd()

    def break_in(folder, suite=None):
        (top / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(top / folder)
        with PullRequestComment(suite, source=path_in_repository(Path("suite.yaml"))):
            pass

    break_in("a", "first")
    break_in("b", "second")
    break_in("b")
    assert [text.splitlines()[0].split("`")[1] for text in texts(host)] == ["first", "b/suite.yaml"]
    break_in("moved", "second")
    assert [text.splitlines()[0].split("`")[1] for text in texts(host)] == ["first", "second"]


def test_the_job_of_an_earlier_push_does_not_overwrite_a_later_one(host, post, enter, capsys):
    earlier = host.push()
    host.push()
    post(RED)
    enter(earlier)
    post(GREEN)
    assert texts(host) == [RED]
    assert "a later push" in capsys.readouterr().err


def test_a_lost_reply_makes_no_second_comment(host, post):
    host.lost_replies = 1
    post(GREEN)
    assert texts(host) == [GREEN]


def test_a_long_report_loses_whole_lines_and_keeps_its_links(host, post):
    row = "| `" + "😀 @all " * 20 + "` |"
    post("\n".join([RED, *[row] * 8000, "[Run 3](http://setpoint.example/3)\n"]))
    lines = texts(host)[0].splitlines()
    assert (lines[0], lines[-1]) == (RED.strip(), "[Run 3](http://setpoint.example/3)")
    assert {line for line in lines if "@" in line} == {row}


def test_a_token_that_may_not_write_is_one_clear_warning(host, post, capsys):
    host.may_write = False
    post(GREEN)
    (warning,) = capsys.readouterr().err.splitlines()
    assert "does not change the verdict" in warning
    assert host.refusal in warning
    assert "pull-requests: write" in warning or "scope `api`" in warning


def test_the_other_services_token_is_never_used(host, post, monkeypatch, capsys):
    own, other = ("GITHUB_TOKEN", "GITLAB_TOKEN") if isinstance(host, GitHub) else ("GITLAB_TOKEN", "GITHUB_TOKEN")
    monkeypatch.setenv(own, "")
    monkeypatch.setenv(other, TOKEN)
    post(GREEN)
    assert (host.server.requests, f"{own} is empty" in capsys.readouterr().err) == ([], True)


def test_a_redirect_is_not_followed_and_nonsense_is_a_warning(host, post, serve, capsys):
    elsewhere = serve("[]")
    for reply in (Reply("", 307, {"Location": elsewhere.url}), "<html>", {}, Reply({"message": TOKEN}, 400)):
        host.server.answer = lambda request, reply=reply: reply
        post(GREEN)
        warning = capsys.readouterr().err
        assert ("was not posted" in warning, TOKEN in warning) == (True, False)
    assert elsewhere.requests == []


@pytest.mark.parametrize("account", ["github-actions[bot]", "a-member"])
def test_github_without_graphql_still_finds_its_comment(serve, origin, enter, post, account):
    github = GitHub(serve)
    github.account = account
    origin.switch("--create", "feature")
    origin.commit()
    enter(GitHubJobs(origin).pull_request("feature"), **github.variables | {"GITHUB_GRAPHQL_URL": ""})
    post(GREEN)
    post(RED)
    assert texts(github) == [RED]


def test_a_job_that_does_not_run_the_pull_requests_changes_posts_nothing(serve, origin, enter, post, capsys):
    github = GitHub(serve)
    origin.switch("--create", "feature")
    origin.commit()
    for job in (GitHubJobs(origin).push("main"), GitHubJobs(origin).pull_request_target("feature", "base")):
        enter(job, **github.variables)
        post(GREEN)
        assert "No comment is posted" in capsys.readouterr().err
    assert github.server.requests == []
