"""What GitHub Actions and GitLab CI say about the current job.

Their checkouts are shallow and often detached, so git alone cannot tell the branch or the pull request.
"""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from setpoint_sdk.values import JSONObject


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str | None
    branch: str | None  # a fork's is OWNER:BRANCH, so that its main is not taken for the project's
    commit: str | None  # the last one of that branch
    target_branch: str | None
    target_commit: str | None = None  # a checkout of this holds nothing of the pull request


@dataclass(frozen=True)
class Job:
    service: Literal["github", "gitlab"]
    commit: str | None  # what the service checks out by default. For a pull request it may be a merge of its own.
    branch: str | None  # None for a tag
    default_branch: str | None
    pull_request: PullRequest | None
    order: int  # it is higher for a later push, and stays the same when the job is run again
    ancestors: list[str] = field(default_factory=list)  # of `commit`, which a shallow checkout may lack


def current_job() -> Job | None:
    if variable("GITHUB_ACTIONS") or variable("GITHUB_EVENT_PATH"):
        return _github_job()
    if variable("GITLAB_CI"):
        return _gitlab_job()
    return None


def variable(name: str) -> str | None:
    """The value of an environment variable. CI services set those that do not apply to an empty text."""
    return os.environ.get(name, "").strip() or None


def _github_job() -> Job:
    event = _github_event()
    ref = variable("GITHUB_REF") or ""
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    default_branch = event.get("repository", {}).get("default_branch")
    if variable("GITHUB_EVENT_NAME") == "schedule":  # which always runs on the default branch
        default_branch = branch
    ancestors = []
    if "merge_group" in event:
        pull_request = _github_queued(event["merge_group"])
        ancestors = [event["merge_group"]["base_sha"]]
    else:
        pull_request = _github_pull_request(event.get("pull_request", {}), ref)
    if event.get("forced") is False:  # a push that only added commits
        ancestors = [event["before"]]
    order = int(variable("GITHUB_RUN_ID") or 0)
    return Job("github", variable("GITHUB_SHA"), branch, default_branch, pull_request, order, ancestors)


def _github_event() -> JSONObject:
    """The event that started the workflow. A container that was given only the job's variables lacks its file."""
    try:
        return dict(json.loads(Path(variable("GITHUB_EVENT_PATH") or "").read_bytes()))
    except (OSError, ValueError):
        return {}


def _github_pull_request(described: JSONObject, ref: str) -> PullRequest | None:
    in_ref = re.fullmatch(r"refs/pull/(\d+)/\w+", ref)
    number = described.get("number") or (int(in_ref[1]) if in_ref else None)
    if number is None:
        return None
    head = described.get("head", {})
    base = described.get("base", {})
    branch = head.get("ref") or variable("GITHUB_HEAD_REF")
    if _repository_of(head) != _repository_of(base):
        branch = head.get("label") or f"fork:{branch}"
    target_commit = base.get("sha")
    if variable("GITHUB_EVENT_NAME") == "pull_request_target":  # for which GitHub checks out the project's own code
        target_commit = variable("GITHUB_SHA")
    target_branch = base.get("ref") or variable("GITHUB_BASE_REF")
    return PullRequest(number, _github_url(number), branch, head.get("sha"), target_branch, target_commit)


def _repository_of(side: JSONObject) -> str | None:
    repository = side.get("repo") or {}  # it is null once a fork has been deleted
    return repository.get("full_name")


def _github_queued(group: JSONObject) -> PullRequest | None:
    """The pull request that a merge queue is testing. Its number is only in the name of the queue's branch."""
    branch = group["head_ref"].removeprefix("refs/heads/")
    in_name = re.search(r"/pr-(\d+)-[^/]+$", branch)
    if in_name is None:
        return None
    number = int(in_name[1])
    target_branch = group["base_ref"].removeprefix("refs/heads/")
    return PullRequest(number, _github_url(number), branch, group["head_sha"], target_branch)


def _github_url(number: int) -> str | None:
    server = variable("GITHUB_SERVER_URL")
    repository = variable("GITHUB_REPOSITORY")
    return f"{server}/{repository}/pull/{number}" if server and repository else None


def _gitlab_job() -> Job:
    # The first is set only in merged results pipelines and merge trains. The second is the merge base.
    bases = [variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"), variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")]
    return Job(
        service="gitlab",
        commit=variable("CI_COMMIT_SHA"),
        branch=variable("CI_COMMIT_BRANCH"),
        default_branch=variable("CI_DEFAULT_BRANCH"),
        pull_request=_gitlab_merge_request(),
        order=int(variable("CI_PIPELINE_ID") or 0),
        ancestors=[commit for commit in bases if commit],
    )


def _gitlab_merge_request() -> PullRequest | None:
    number = variable("CI_MERGE_REQUEST_IID")
    if number is None:
        return None
    branch = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")
    source_project = variable("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH")
    if source_project and source_project != variable("CI_MERGE_REQUEST_PROJECT_PATH"):
        branch = f"{source_project}:{branch}"
    project_url = variable("CI_MERGE_REQUEST_PROJECT_URL")
    return PullRequest(
        number=int(number),
        url=f"{project_url}/-/merge_requests/{number}" if project_url else None,
        branch=branch,
        commit=variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or variable("CI_COMMIT_SHA"),
        target_branch=variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
    )
