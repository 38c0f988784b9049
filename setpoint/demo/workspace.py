"""Creates the demo workspace. It is made through the same actions as any other, and robots really run it."""

import logging
import threading

from django.db import transaction

from agents.candidates.actions import NewCandidate, create_candidate, publish
from agents.definitions.actions import AgentChange, NewAgent, change_agent, create_agent
from agents.definitions.models import Agent
from agents.runs.actions import run_in_production
from evals.datasets.actions import NewDataset, create_dataset
from evals.datasets.cases import NewCases, add_cases
from evals.datasets.versions import NewVersion, publish_dataset
from evals.production.monitoring.actions import MonitorSetting, set_monitor
from evals.runs.actions import SeveralRuns, run_several
from orchestrator.access.accounts.models import User
from orchestrator.access.audit.models import AuditEvent, audit
from orchestrator.access.workspaces.actions import NewWorkspace, create_workspace
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Refusal
from orchestrator.jobs.tasks import NewJob
from orchestrator.outbound.actions import Approval, approve_address
from orchestrator.text.jsontext import JSONObject
from setpoint.demo import cases, desk, extraction, invoice_agent, stand_in

log = logging.getLogger(__name__)
PORTS = range(8471, 8571)
# The demo's creation is written to the audit log under this action. The event's subject is the example agent's port.
CREATED = "demo.created"


def start_demo(administrator: User) -> None:
    """Serve the example agent in this process, and create the workspace if it is not there yet."""
    # Versions never change, so the agent has to come back on the port that they name.
    earlier = AuditEvent.objects.filter(action=CREATED).first()
    port = _serve_agent([int(earlier.subject)] if earlier else list(PORTS))
    if earlier and port is None:
        log.warning("The example agent is not running: its port, %s, is in use.", earlier.subject)
    elif port is None:
        raise Refusal(f"The example agent needs a free port between {PORTS[0]} and {PORTS[-1]}.")
    elif not earlier:
        _create_workspace(administrator, port)


def _serve_agent(ports: list[int]) -> int | None:
    for port in ports:
        try:
            server = invoice_agent.Server(("127.0.0.1", port), stand_in.Handler)
        except OSError:
            continue
        threading.Thread(target=server.serve_forever, name="example agent", daemon=True).start()
        return port
    return None


@transaction.atomic
def _create_workspace(administrator: User, port: int) -> None:
    actor = create_workspace(NewWorkspace(name="Demo", tenant="Local", owner=administrator.email))
    audit(actor, CREATED, port)
    approve_address(actor, Approval(url=f"http://127.0.0.1:{port}"))

    def config(path: str) -> JSONObject:
        return {"kind": "http", "url": f"http://127.0.0.1:{port}/{path}"}

    about = "A few rules behind HTTP, with no model and no API key. Its source is the template for your own agent."
    definition = {"key": "invoice-triage", "name": "Invoice triage (rule-based example)", "description": about}
    agent = create_agent(actor, NewAgent.parse(definition | {"config": config("v1")}))
    first_version = publish(actor, create_candidate(actor, agent, NewCandidate()))
    change_agent(actor, agent, AgentChange.parse({"revision": agent.revision, "config": config("v2")}))
    second_version = create_candidate(actor, agent, NewCandidate())

    definition = {"name": "Invoice triage cases", "description": cases.POLICY, "agentId": str(agent.id)}
    dataset = create_dataset(actor, NewDataset.parse(definition))
    add_cases(dataset, NewCases.parse({"items": cases.ITEMS}).items)
    publish_dataset(actor, dataset, NewVersion(changelog="The approval policy, case by case"))
    gate = {"datasetId": dataset.id, "minScore": "0.9"}
    change_agent(actor, agent, AgentChange.parse({"revision": agent.revision, "gate": gate}))
    options = {"candidateIds": [first_version.id, second_version.id], "minPassScore": "0.9", "maxRegressions": 0}
    run_several(actor, dataset, SeveralRuns.parse(options))
    _add_production_traffic(actor, agent)
    # The demo's second example, the supplier desk: an agent with tools, and a process that calls it.
    desk.add_desk(actor, f"http://127.0.0.1:{port}")
    extraction.add_extraction(actor, f"http://127.0.0.1:{port}")


def _add_production_traffic(actor: Member, agent: Agent) -> None:
    """Queues production runs. One invoice has no amount, so the review queue gets a real failure to label."""
    rule = {"evaluators": [{"type": "has_field_names", "names": ["decision", "approver"]}], "sampleRate": 1}
    set_monitor(actor, agent, MonitorSetting.parse(rule))
    invoices = [case["input"] for case in cases.ITEMS[:5]]
    invoices.append({"invoiceNumber": "INV-2044", "currency": "EUR"})
    for inputs in invoices:
        run_in_production(agent, NewJob(inputs=inputs))
