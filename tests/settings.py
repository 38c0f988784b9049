"""Settings for the test process. Whatever the shell points at, tests never touch a real installation."""

import atexit
import os
import shutil
import tempfile

from tests.support.environment import isolated_environment

_home = tempfile.mkdtemp(prefix="setpoint-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
_environment = isolated_environment(_home)
os.environ.clear()
os.environ.update(_environment)

from setpoint.settings import *  # noqa: E402, F403

ALLOWED_HOSTS += ["testserver"]  # noqa: F405
