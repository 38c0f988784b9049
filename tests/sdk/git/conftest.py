import pytest

from tests.support.repositories import Repository


@pytest.fixture(autouse=True)
def reads_git(monkeypatch):
    monkeypatch.delenv("SETPOINT_GIT")


@pytest.fixture
def origin(tmp_path):
    repository = Repository.create(tmp_path / "origin")
    repository.commit({"agent.py": ""})
    return repository


@pytest.fixture
def enter(monkeypatch):
    """Makes this process a step of a CI job."""

    def enter_job(job, **variables):
        monkeypatch.chdir(job.folder)
        for name, value in (job.variables | variables).items():
            monkeypatch.setenv(name, value)

    return enter_job
