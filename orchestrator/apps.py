from importlib import import_module

from django.apps import AppConfig
from django.db.backends.signals import connection_created

from orchestrator.storage.turns import take_turns


class OrchestratorConfig(AppConfig):
    name = "orchestrator"

    def ready(self) -> None:
        connection_created.connect(take_turns)
        import_module("orchestrator.processes.engine")
        import_module("orchestrator.jobs.retention")
        import_module("orchestrator.webhooks.sending")
