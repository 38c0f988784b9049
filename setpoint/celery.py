import os
import sys

from celery import Celery

os.environ["CELERY_SKIP_CHECKS"] = "1"  # they would load every page and route into each robot

# Celery puts the current folder first on the path, where a project's own `agents` or `evals` would hide Setpoint's.
_import_path = list(sys.path)
app = Celery("setpoint")
sys.path[:] = _import_path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
