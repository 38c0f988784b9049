from agents.candidates.models import Candidate
from agents.connections.models import Connection
from agents.definitions.models import Agent
from agents.tools.models import Memory

__all__ = ["Agent", "Candidate", "Connection", "Memory"]
