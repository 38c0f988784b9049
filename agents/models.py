from agents.candidates.models import Candidate
from agents.connections.models import Connection
from agents.definitions.models import Agent

__all__ = ["Agent", "Candidate", "Connection"]
