"""The real `sp`, as a client of the shared server."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.installation import SP


def clean_environment(home):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("SETPOINT_", "DATABASE_", "CELERY_"))
    }
    return inherited | {"SETPOINT_HOME": str(home), "PATH": f"{Path(SP[0]).parent}{os.pathsep}{os.environ['PATH']}"}


class Terminal:
    def __init__(self, folder, api=None):
        self.folder = folder
        self.environment = clean_environment(folder / "home")
        if api:
            self.environment |= {"SETPOINT_URL": api.url, "SETPOINT_TOKEN": api.token}

    def __call__(self, *arguments, status=0, **options):
        result = subprocess.run(
            [*SP, *map(str, arguments)],
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stdout + result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **options):
        return subprocess.Popen([*SP, *arguments], env=self.environment, cwd=self.folder, **options)
