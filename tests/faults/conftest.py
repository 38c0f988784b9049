import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.environment import isolated_environment
from tests.support.installation import Installation
from tests.support.services import ARE_INSTALLED, throwaway_services


def need(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="package")
def services():
    need(ARE_INSTALLED, "PostgreSQL and Redis are not installed")
    with throwaway_services() as started:
        yield started


@pytest.fixture
def install(tmp_path_factory):
    """Makes installations with short leases: on the given services, or on SQLite."""
    made = []

    def make(services=None, home=None):
        environment = isolated_environment(
            home or tmp_path_factory.mktemp("home"), services.variables if services else {}
        )
        made.append(Installation(environment | {"SETPOINT_LEASE_SECONDS": "3"}))
        made[-1].logs = tmp_path_factory.mktemp("logs")
        return made[-1]

    yield make
    for installation in made:
        installation.close()


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", folder], stderr=subprocess.DEVNULL):
            pytest.skip("Mounting a small disk needs root")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)
