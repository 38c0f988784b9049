"""The client as users get it: in their own environment, beside packages whose names the server has too."""

import re
import subprocess
import sys

import pytest

from tests.support.cli import clean_environment
from tests.support.paths import ROOT

BESIDE_IT = """
import agents, evals, importlib.util
assert agents.Runner and evals.OURS
assert importlib.util.find_spec("django") is None
"""
SUITE = """
name: from-a-suite
agent: {task: "evals:answer"}
cases: [{input: {q: Hello}, expectedOutput: Runner}]
"""


@pytest.mark.install
def test_the_readmes_example_runs_beside_openai_agents_and_a_package_named_evals(api, tmp_path):
    environment = clean_environment(tmp_path / "home")
    server = {"SETPOINT_URL": api.url, "SETPOINT_TOKEN": api.token}

    def run(*command, **variables):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    run(sys.executable, "-m", "venv", ".venv")
    python = tmp_path / ".venv" / "bin" / "python"
    run(python, "-m", "pip", "install", "--quiet", "openai-agents")
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals" / "__init__.py").write_text(
        "import agents\nOURS = True\ndef answer(inputs):\n    return agents.Runner.__name__\n"
    )
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (tmp_path / "example.py").write_text(BESIDE_IT + example)

    # A suite's task needs no client in the project's environment.
    (tmp_path / "suite.yaml").write_text(SUITE)
    assert "All cases passed" in run("sp", "evals", "run", VIRTUAL_ENV="")

    before = set(run(python, "-m", "pip", "freeze").splitlines())
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT / "sdk")
    (wheel,) = tmp_path.glob("*.whl")
    for source in (wheel, f"git+{ROOT.as_uri()}#subdirectory=sdk"):
        run(python, "-m", "pip", "install", "--quiet", source)
        assert before < set(run(python, "-m", "pip", "freeze").splitlines())  # no package had to change
        assert "`sp serve` shows it at" in run(python, "example.py")
        assert api.url in run(python, "example.py", **server)
        run(python, "-m", "pip", "uninstall", "--quiet", "--yes", "setpoint-sdk")
    assert [found["succeeded"] for found in api.all("/evaluations/runs")] == [True, True]
