"""Gathers what the model is told about a dataset: its agent, the inputs that a case needs, and some of its cases."""

from collections.abc import Sequence

from agents.definitions.models import Agent
from evals.datasets.models import Case, Dataset
from evals.generating.documents import Passage, spread_evenly
from evals.generating.models import Brief
from orchestrator.errors import Conflict, Invalid
from orchestrator.jobs.erased import ERASED_INPUTS
from orchestrator.text import jsontext
from orchestrator.text.file_references import file_ids_in
from orchestrator.text.jsontext import JSONObject

MOST_EXAMPLES = 30
LONGEST_ABOUT_THE_AGENT = 20_000  # characters
DEFAULT_INPUT = "question"


def brief_for(dataset: Dataset, guidance: str, passages: list[Passage], input_names: Sequence[str] | None) -> Brief:
    cases = _some_cases(dataset)
    if any(file_ids_in(case.inputs) for case in cases):
        raise Conflict("This dataset’s cases have files, which a model cannot write.", code="cases_have_files")
    about_the_agent = _about(dataset.agent) if dataset.agent else ""
    if not (about_the_agent or guidance.strip() or passages or cases):
        raise Invalid.at("guidance", "There is nothing to write from. Say what to test, or add a document.")
    examples: list[JSONObject] = [
        {"input": case.inputs, "expectedOutput": case.expected} for case in cases if not case.is_large
    ]
    inputs = _example_inputs(dataset.agent, cases, input_names)
    return Brief(agent=about_the_agent, guidance=guidance, inputs=inputs, examples=examples, passages=passages)


def _some_cases(dataset: Dataset) -> list[Case]:
    ids = list(dataset.cases.order_by("position").values_list("id", flat=True))
    cases = dataset.cases.filter(id__in=spread_evenly(ids, MOST_EXAMPLES)).order_by("position")
    return [case for case in cases if case.inputs != ERASED_INPUTS]


def _about(agent: Agent) -> str:
    """Leaves out addresses and headers, which may hold secrets."""
    config = agent.config
    tools = [f"{tool['name']}: {tool.get('description', '')}" for tool in config.get("tools", []) if "name" in tool]
    schema = config.get("outputSchema")
    parts = {
        "Description": agent.description,
        "Instructions": config.get("instructions"),
        "Prompt": config.get("prompt"),
        "Tools": "\n".join(tools),
        "The schema of its answers": schema and jsontext.dumps(schema),
    }
    return "\n\n".join(f"{title}:\n{text}" for title, text in parts.items() if text)[:LONGEST_ABOUT_THE_AGENT]


def _example_inputs(agent: Agent | None, cases: list[Case], input_names: Sequence[str] | None) -> JSONObject:
    """The inputs that were asked for, else those of the first case, else those that the agent's templates name."""
    first = cases[0].inputs if cases and not cases[0].is_large else {}
    if input_names:
        return {name: first.get(name, "") for name in input_names}
    if first:
        return dict(first)
    inputs: JSONObject = {}
    for path in agent.input_paths if agent else []:
        *outer_keys, key = path.split(".")
        inner = inputs
        for outer_key in outer_keys:
            if not isinstance(inner.get(outer_key), dict):
                inner[outer_key] = {}
            inner = inner[outer_key]
        inner.setdefault(key, "")
    return inputs or dict.fromkeys(cases[0].inputs if cases and cases[0].inputs else [DEFAULT_INPUT], "")
