from importlib import import_module

from django.apps import AppConfig


class OrchestratorConfig(AppConfig):
    name = "orchestrator"

    def ready(self) -> None:
        import_module("orchestrator.processes.engine")
        import_module("orchestrator.jobs.retention")
        import_module("orchestrator.webhooks.sending")
