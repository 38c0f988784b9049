from collections.abc import Callable

from django.http import HttpRequest

from agents.definitions.models import Agent
from orchestrator.workspaces.models import Member

# Higher apps add sections to the top of an agent's page. Each returns its HTML.
panels: list[Callable[[HttpRequest, Member, Agent], str]] = []
