"""Everything that this app registers at start-up."""

from agents.connections.models import DEFAULT_URLS
from agents.connections.uses import agents_on, connection_use_finders
from agents.definitions.models import Agent
from agents.definitions.uses import agents_that_hand_off_to, processes_that_call
from agents.kinds.command import CommandKind
from agents.kinds.http.kind import HttpKind
from agents.kinds.prompt.kind import PromptKind
from agents.kinds.python import PythonKind
from agents.kinds.registry import add_kind
from agents.nodes.form import AgentRow
from agents.nodes.node import AgentNode
from agents.runs.robots import agent_job_invoker, find_agents, preload_providers
from agents.tools.models import Memory
from orchestrator.files import freeing as files
from orchestrator.jobs import tasks as jobs
from orchestrator.jobs.models import AGENT
from orchestrator.outbound.guard import host_and_port
from orchestrator.outbound.proxies import public_hosts
from orchestrator.processes.forms import node_rows
from orchestrator.processes.nodes import node_types
from orchestrator.robots import work
from orchestrator.storage.uses import use_finders
from orchestrator.traces.queries import agent_finders


def register() -> None:
    # Kinds of agent, in the order in which pages and schemas list them
    add_kind(PromptKind())
    add_kind(HttpKind())
    add_kind(PythonKind())
    add_kind(CommandKind())

    # Jobs and processes can call agents, and a received trace can belong to one.
    # These give the call for an agent's job, the agent node and its form in the designer, and the lookup by key.
    jobs.targets[AGENT] = agent_job_invoker
    node_types["agent"] = AgentNode
    node_rows.insert(0, AgentRow)
    agent_finders.append(find_agents)

    # What keeps an agent from being archived, and a connection from being deleted
    use_finders[Agent] += [processes_that_call, agents_that_hand_off_to]
    connection_use_finders.append(agents_on)

    # A file is kept while a session's history refers to it
    files.holders.append((Memory, "agent__workspace", ("content",)))

    # Model providers
    # Each robot imports the SDKs of the providers in use ahead of time, since that takes seconds.
    work.add_chore(preload_providers, every_seconds=0.5)
    # The providers' own hosts are known to be public, wherever a proxy looks them up.
    public_hosts.update(host_and_port(url)[0] for url in DEFAULT_URLS.values())
