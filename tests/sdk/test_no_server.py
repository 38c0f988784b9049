"""The Python client with no server configured, which starts `sp local`."""

import subprocess
import sys
import textwrap

import psutil
import pytest

from tests.support.cli import clean_environment
from tests.support.waiting import until


def run_script(folder, script, **variables):
    environment = clean_environment(folder / "home") | variables
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def has_ended(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_without_sp_it_says_how_to_install_it(tmp_path):
    result = run_script(tmp_path, "import setpoint_sdk; setpoint_sdk.Client()", PATH=str(tmp_path))
    assert "pipx install" in result.stderr


def test_another_program_named_sp_is_reported(tmp_path):
    (tmp_path / "sp").write_text("#!/bin/sh\necho Usage: sp FILE\n")
    (tmp_path / "sp").chmod(0o755)
    result = run_script(tmp_path, "import setpoint_sdk; setpoint_sdk.Client()", PATH=str(tmp_path))
    assert "may be another program" in result.stderr


def test_a_setting_that_cannot_be_used_is_named(tmp_path):
    result = run_script(tmp_path, "import setpoint_sdk; setpoint_sdk.Client()", SETPOINT_LOG_LEVEL="loud")
    assert "SetpointError: The settings cannot be used: SETPOINT_LOG_LEVEL" in result.stderr


@pytest.mark.slow
def test_it_keeps_clear_of_the_project_survives_a_crash_and_ends_with_its_client(tmp_path):
    for package in ("evals", "agents", "orchestrator"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise RuntimeError('This is the project’s own.')")
    script = """
        import os, signal, psutil, setpoint_sdk

        client = setpoint_sdk.Client()
        client.create_dataset("Kept")
        (first,) = psutil.Process().children()
        assert first.net_connections("inet") == []
        first.kill()
        os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
        client.dataset("Kept")
        (second,) = psutil.Process().children()
        print(second.pid, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    applications_database = tmp_path / "application.sqlite3"
    variables = {"PYTHONPATH": str(tmp_path), "DATABASE_URL": f"sqlite:///{applications_database}"}
    result = run_script(tmp_path, script, **variables)
    assert result.stdout.strip().isdecimal(), result.stderr
    until(lambda: has_ended(int(result.stdout)))
    assert not applications_database.exists()
