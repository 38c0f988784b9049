from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.db import connection

from tests.support.api import numbered
from tests.support.scripts import Script


def test_an_old_run_with_repeats_gets_its_pass_hat_k(api, serve):
    from evals.models import Run

    run = api.evaluate(api.http_agent(serve(Script({0: ["No", "OK"]}))), numbered(2), repeats=2)
    Run.objects.filter(id=run["id"]).update(cases_by_passes=None)
    migration = import_module("evals.migrations.0014_count_cases_by_passes")
    migration.count_cases_by_passes(apps, SimpleNamespace(connection=connection))
    assert api.run(run)["passHatK"] == run["passHatK"] == [0.75, 0.5]
