"""Real git repositories, and checkouts of them as GitHub Actions and GitLab CI make them."""

import itertools
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

_ticks = itertools.count(1)


class Repository:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def create(cls, folder, branch="main"):
        folder.mkdir(parents=True)
        repository = cls(folder)
        repository.git("init", "--initial-branch", branch)
        repository.git("config", "uploadpack.allowAnySHA1InWant", "true")
        return repository

    def git(self, *arguments):
        date = f"{1_700_000_000 + 60 * next(_ticks)} +0000"
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"}
            environment[f"GIT_{role}_DATE"] = date
        finished = subprocess.run(
            ["git", *map(str, arguments)], cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    def commit(self, files=None):
        for name, text in (files or {}).items():
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "A change")
        return self.hash_of("HEAD")

    def hash_of(self, ref):
        return self.git("rev-parse", ref)

    def switch(self, *arguments):
        self.git("switch", *arguments)

    def clone(self, *options):
        folder = self._new_folder()
        self.git("clone", *options, self.folder.as_uri(), folder)
        return Repository(folder)

    def trial_merge(self, branch, target):
        """The commit that a service makes to test a pull request. It is in no branch."""
        tree = self.git("merge-tree", "--write-tree", target, branch)
        merge = self.git("commit-tree", tree, "-p", target, "-p", branch, "-m", "Merge")
        self.git("update-ref", f"refs/trials/{merge}", merge)
        return merge

    def fetched(self, commit, depth, branch=None):
        """A new repository with only this commit's latest history. It is detached, unless a branch is given."""
        checkout = Repository.create(self._new_folder(), "master")
        checkout.git("remote", "add", "origin", self.folder.as_uri())
        ref = f"refs/remotes/origin/{branch}" if branch else "refs/remotes/job"
        checkout.git("fetch", "--no-tags", f"--depth={depth}", "origin", f"+{commit}:{ref}")
        checkout.git("checkout", *(["-B", branch] if branch else ["--detach"]), ref)
        return checkout

    def _new_folder(self):
        return self.folder.parent / f"checkout-{next(_ticks)}"


@dataclass
class Job:
    checkout: Repository
    variables: dict

    @property
    def folder(self) -> Path:
        return self.checkout.folder


class GitHubJobs:
    """The jobs of a project, with the variables, the event and the checkout of depth 1 that each gets."""

    def __init__(self, origin, default_branch="main"):
        self.origin = origin
        self.default_branch = default_branch

    def push(self, branch, before=None, depth=1):
        commit = self.origin.hash_of(branch)
        event = {"before": before or "0" * 40, "after": commit, "forced": False}
        return self._job("push", event, f"refs/heads/{branch}", commit, self.origin.fetched(commit, depth, branch))

    def pull_request(self, branch, number=7, target=None, fork_branch=None, checks_out="merge"):
        target = target or self.default_branch
        owner = "visitor" if fork_branch else "team"
        name = fork_branch or branch
        head = {"ref": name, "label": f"{owner}:{name}", "sha": self.origin.hash_of(branch)}
        head["repo"] = {"full_name": f"{owner}/bot"}
        base = {"ref": target, "sha": self.origin.hash_of(target), "repo": {"full_name": "team/bot"}}
        merge = self.origin.trial_merge(branch, target)
        commit = {"merge": merge, "head": head["sha"], "base": base["sha"]}[checks_out]
        event = {"number": number, "pull_request": {"number": number, "head": head, "base": base}}
        job = self._job("pull_request", event, f"refs/pull/{number}/merge", merge, self.origin.fetched(commit, 1))
        job.variables |= {"GITHUB_HEAD_REF": name, "GITHUB_BASE_REF": target}
        return job

    def pull_request_target(self, branch, checks_out):
        job = self.pull_request(branch, checks_out=checks_out)
        job.variables["GITHUB_EVENT_NAME"] = "pull_request_target"
        job.variables["GITHUB_REF"] = f"refs/heads/{self.default_branch}"
        job.variables["GITHUB_SHA"] = self.origin.hash_of(self.default_branch)
        return job

    def merge_group(self, branch, number=7):
        base = self.origin.hash_of(self.default_branch)
        merge = self.origin.trial_merge(branch, self.default_branch)
        name = f"gh-readonly-queue/{self.default_branch}/pr-{number}-{base}"
        group = {"head_sha": merge, "head_ref": f"refs/heads/{name}"}
        group |= {"base_sha": base, "base_ref": f"refs/heads/{self.default_branch}"}
        checkout = self.origin.fetched(merge, 1, name)
        return self._job("merge_group", {"merge_group": group}, group["head_ref"], merge, checkout)

    def _job(self, name, event, ref, commit, checkout):
        event_file = checkout.folder.with_suffix(".json")
        event_file.write_text(json.dumps(event | {"repository": {"default_branch": self.default_branch}}))
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(event_file),
            "GITHUB_REF": ref,
            "GITHUB_SHA": commit,
            "GITHUB_HEAD_REF": "",
            "GITHUB_BASE_REF": "",
            "GITHUB_REPOSITORY": "team/bot",
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_RUN_ID": str(next(_ticks)),
        }
        return Job(checkout, variables)


class GitLabJobs:
    """GitLab's checkouts are always detached, and have a depth of 20 by default."""

    def __init__(self, origin, default_branch="main"):
        self.origin = origin
        self.default_branch = default_branch

    def push(self, branch, depth=20):
        return self._job(self.origin.hash_of(branch), depth, {"CI_COMMIT_BRANCH": branch})

    def pull_request(self, branch, number=7, fork_branch=None, merged_results=False, depth=20):
        target = self.default_branch
        commit = self.origin.hash_of(branch)
        variables = {
            "CI_MERGE_REQUEST_IID": str(number),
            "CI_MERGE_REQUEST_PROJECT_ID": "31",
            "CI_MERGE_REQUEST_PROJECT_PATH": "team/bot",
            "CI_MERGE_REQUEST_PROJECT_URL": "https://gitlab.example/team/bot",
            "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": "visitor/bot" if fork_branch else "team/bot",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": fork_branch or branch,
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": target,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.origin.git("merge-base", branch, target),
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": commit if merged_results else "",
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": self.origin.hash_of(target) if merged_results else "",
        }
        return self._job(self.origin.trial_merge(branch, target) if merged_results else commit, depth, variables)

    def _job(self, commit, depth, variables):
        always = {"GITLAB_CI": "true", "CI_COMMIT_SHA": commit, "CI_DEFAULT_BRANCH": self.default_branch}
        return Job(self.origin.fetched(commit, depth), always | {"CI_PIPELINE_ID": str(next(_ticks))} | variables)
