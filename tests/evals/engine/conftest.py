import random

import pytest
from django.db import transaction

from evals.datasets.models import Dataset
from evals.runs import actions
from orchestrator.access.workspaces.models import Member
from tests.evals.engine.simulation import Simulation
from tests.support.api import numbered


@pytest.fixture
def simulate(api, serve):
    """Starts a run that only the test can see."""
    random.seed(0)  # the engine picks its probes at random
    agent = api.http_agent(serve("Never called"))
    transactions, simulations = [], []

    def start(cases, scoring=None, **columns):
        dataset = api.dataset(numbered(cases), agent, **scoring or {})
        api.post(f"{dataset['path']}/versions")
        transactions.append(transaction.atomic())
        transactions[-1].__enter__()
        actor = Member.objects.get(workspace=api.id)
        run = actions.run_dataset(actor, Dataset.objects.get(id=dataset["id"]), actions.DatasetRun())
        run.change(**{"concurrency": 2} | columns)
        simulations.append(Simulation(run))
        simulations[-1].actor = actor
        return simulations[-1]

    yield start
    for simulation in simulations:
        simulation.clock.loop.close()
    for atomic in transactions:
        transaction.set_rollback(True)
        atomic.__exit__(None, None, None)
