import os

from celery import Celery

os.environ["CELERY_SKIP_CHECKS"] = "1"  # they would load every page and route into each robot

app = Celery("setpoint")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
