import os
import re
import signal
import socket
import subprocess
import sys

import psutil

from tests.support.api import client, numbered
from tests.support.markup import collapse_white_space
from tests.support.waiting import until


def children(process):
    return [child.pid for child in psutil.Process(process.pid).children()]


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def demo_runs(installation):
    browser = client(installation.url, follow_redirects=True)
    runs = f"{browser.get(installation.link).url.path}/runs"
    until(lambda: 'id="poll"' not in browser.get(runs).text)
    page = collapse_white_space(browser.get(runs).text)
    return browser, runs, re.findall(r'class="rate"><span>(\d+)\S*%', page)


def test_the_demo_is_really_run_survives_a_restart_and_leaves_no_process(installation):
    del installation.environment["SETPOINT_ALLOWED_NETWORKS"]
    server = installation.serve("--demo")
    assert client(installation.url).get("/healthz").status_code == 200
    assert demo_runs(installation)[2] == ["40", "90", "71", "80", "95"]
    assert until(lambda: installation.query("SELECT label FROM evals_reviewitem")) == [(None,)]  # labels are people's
    (robot,) = children(server)
    os.killpg(server.pid, signal.SIGINT)
    assert server.wait(20) == 0
    assert not is_alive(robot)

    installation.serve("--demo")
    browser, runs, rates = demo_runs(installation)
    assert rates == ["40", "90", "71", "80", "95"]
    start = re.findall(r'href="(\S+/runs/new)"', browser.get(runs.removesuffix("/runs")).text)[2]
    form = {"dataset_version": 1, "candidate_id": "draft", "concurrency": 5}
    run = browser.post(start, data=form | {"csrfmiddlewaretoken": browser.cookies["setpoint_csrf"]}).url.path
    until(lambda: "<dd>80%" in collapse_white_space(browser.get(run).text))
    assert "Traceback" not in installation.output()


def test_a_robot_that_dies_is_replaced_and_none_outlives_a_killed_server(installation, serve):
    server = installation.serve()
    api = installation.workspace()
    (first,) = children(server)
    os.kill(first, signal.SIGKILL)
    assert api.evaluate(api.http_agent(serve("OK")), numbered(1))["passed"] == 1
    (second,) = children(server)
    server.kill()
    until(lambda: not is_alive(second))


def test_generated_files_are_private(shared):
    files = [path for path in shared.home.iterdir() if path.name.endswith("-key") or ".sqlite3" in path.name]
    assert len(files) >= 2
    assert {path.stat().st_mode & 0o077 for path in files} == {0}


def test_mistakes_get_a_message_and_no_traceback(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = installation.sp("serve", "--port", str(taken.getsockname()[1]))
    email = installation.sp("admin", "create-workspace", "Team", "--owner", "nobody")
    installation.environment["SETPOINT_ALLOWED_NETWORKS"] = "localhost"
    network = installation.sp("robot")
    for result, words in [(busy, "Choose another port"), (email, "owner: Enter an email"), (network, "localhost")]:
        assert (result.returncode, words in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_help_does_not_load_django():
    program = "import sys, setpoint.cli; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
