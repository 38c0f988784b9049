"""The demo's third example: an agent that reads invoices from their files, scored by field."""

from agents.candidates.actions import NewCandidate, create_candidate, publish
from agents.definitions.actions import NewAgent, create_agent
from evals.datasets.actions import NewDataset, create_dataset
from evals.datasets.cases import NewCases, add_cases
from evals.datasets.versions import NewVersion, publish_dataset
from evals.runs.actions import DatasetRun, run_dataset
from orchestrator.access.workspaces.models import Member
from orchestrator.files.actions import store_file
from orchestrator.text.file_references import reference_to
from setpoint.demo.printed_invoices import INVOICES

BY_FIELD = {
    "type": "json_fields",
    "fields": {"vendor": "ignore_case", "due": "date", "total": "number", "lines": "key sku", "lines.amount": "number"},
}


def add_extraction(actor: Member, url: str) -> None:
    definition = {
        "key": "invoice-reader",
        "name": "Invoice reader (rule-based example)",
        "description": "A few patterns over a PDF's text, with no model. It cannot read a scan.",
        "config": {"kind": "http", "url": f"{url}/read"},
    }
    agent = create_agent(actor, NewAgent.parse(definition))
    publish(actor, create_candidate(actor, agent, NewCandidate()))
    about = "Invented invoices as PDFs and a scan. Each field that is read right earns its share of the score."
    fields = {"name": "Invoice files", "description": about, "agentId": agent.id, "evaluators": [BY_FIELD]}
    dataset = create_dataset(actor, NewDataset.parse(fields))
    items = []
    for invoice in INVOICES:
        file = store_file(actor.workspace_id, *invoice.file())
        inputs = {"invoice": reference_to(file.id)}
        items.append({"name": invoice.name, "input": inputs, "expectedOutput": invoice.fields})
    add_cases(dataset, NewCases.parse({"items": items}).items)
    publish_dataset(actor, dataset, NewVersion())
    run_dataset(actor, dataset, DatasetRun())
