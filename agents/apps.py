from importlib import import_module

from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        import_module("agents.runs.robots")
        import_module("agents.nodes.form")
