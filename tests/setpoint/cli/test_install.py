"""The package as users get it, far from this checkout."""

import re
import subprocess
import sys

import pytest

from tests.support.api import client
from tests.support.cli import clean_environment
from tests.support.installation import Installation
from tests.support.paths import ROOT
from tests.support.waiting import until


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_environment_serves_the_demo_and_runs_a_suite(tmp_path, source):
    environment = clean_environment(tmp_path / "home")

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(sys.executable, "-m", "venv", "tool")
    pip, sp = (tmp_path / "tool" / "bin" / name for name in ("pip", "sp"))
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--quiet", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(pip, "install", "--quiet", "--constraint", ROOT / "constraints.txt", package)

    run(sp, "init")
    assert "Gate passed" in run(sp, "evals", "run", "suite.yaml")
    installation = Installation(environment, [sp], tmp_path)
    installation.serve("--demo")
    browser = client(installation.url, follow_redirects=True)
    runs = f"{browser.get(installation.link).url.path}/runs"
    until(lambda: browser.get(runs).text.count("Completed</span>") == 5)
    files = re.findall(r'"(/static/[^"#]+)', browser.get(runs).text + browser.get("/api/reference").text)
    statuses = {browser.get(path).status_code for path in {*files, "/api/v1/suite.schema.json"}}
    installation.close()
    assert statuses == {200}
