import json
import sys

import pytest
import yaml

from tests.support.cli import Terminal
from tests.support.code_hosts import GitHub
from tests.support.repositories import GitHubJobs, Repository

AGENT = """
import json, sys
print(json.load(open("answers.json")).get(json.load(sys.stdin)["case"], "OK"))
"""
NAMES = ("refund", "parcel", "invoice")


class Project:
    """A repository with a suite. Its agent passes every case but those that `change` names."""

    def __init__(self, folder, api, default_branch="main"):
        self.api = api
        self.origin = Repository.create(folder / "origin", default_branch)
        self.github = GitHubJobs(self.origin, default_branch)
        self.origin.commit({"agent.py": AGENT})

    def change(self, failing=(), names=NAMES, **gate):
        suite = {
            "name": "triage",
            "agent": {"command": [sys.executable, "-S", "agent.py"]},
            "cases": [{"name": name, "input": {"case": name}, "expectedOutput": "OK"} for name in names],
            "evaluators": [{"type": "equals_expected", "metric": "accuracy"}],
            "gate": {"minPassScore": 0, "maxRegressions": 0} | gate,
        }
        answers = json.dumps(dict.fromkeys(failing, "No"))
        return self.origin.commit({"suite.yaml": yaml.safe_dump(suite), "answers.json": answers})

    def terminal(self, job=None, **variables):
        """`sp` in a CI job's checkout, or else in the repository itself."""
        sp = Terminal((job or self.origin).folder, self.api)
        sp.environment |= (job.variables if job else {}) | variables
        return sp

    def run(self, job=None, *arguments, status=0, **variables):
        return self.terminal(job, **variables).json("evals", "run", *arguments, status=status)


@pytest.fixture
def project(tmp_path, api):
    return Project(tmp_path, api)


@pytest.fixture
def github(serve):
    return GitHub(serve)
