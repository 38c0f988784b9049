"""The format of a suite file. `make schema` writes `setpoint/suite.schema.json` from it."""

from typing import Annotated, Self

from pydantic import Base64Bytes, Field, PlainValidator, StrictBool, TypeAdapter, ValidationInfo, model_validator
from pydantic.json_schema import models_json_schema

from agents.connections.actions import NewConnection
from agents.kinds.base import AgentConfig
from agents.kinds.prompt.variants import MOST_VARIANTS, VariantChanges
from agents.kinds.registry import ConfigOfAnyKind, agent_kinds, kind_of, read_config_to_save, with_implied_kind
from evals.datasets.cases import CaseList, NewCase
from evals.datasets.files.mapping import Mapping
from evals.evaluators.registry import BUILT_IN, Specs
from evals.evaluators.scoring.plan import ScoringType
from evals.runs.options import Attempts, CacheOption, SuiteGate
from orchestrator.schemas import Count, Note, Schema, Slug
from orchestrator.text.jsontext import JSONObject


class ExistingAgent(Schema):
    """An agent of the workspace, which the suite does not change."""

    key: Slug
    version: Count | None = Field(None, description="By default its live version, or else its draft.")


class CasesFile(Schema):
    file: str = Field(description="Any file that can be imported, relative to the suite.")
    mapping: Mapping = Field(default_factory=Mapping)  # which column holds the inputs, the name and so on
    content: Base64Bytes  # the file's bytes, which `sp` adds when it sends the suite


def _read_agent(data: object) -> AgentConfig | ExistingAgent:
    if not isinstance(data, dict):
        return read_config_to_save(data)  # which refuses it
    if "key" in data:
        return ExistingAgent.model_validate(data)
    return read_config_to_save(with_implied_kind(data))


_CASES: TypeAdapter[list[NewCase]] = TypeAdapter(CaseList)


def _read_cases(data: object, info: ValidationInfo) -> list[NewCase] | CasesFile:
    if isinstance(data, dict):
        return CasesFile.model_validate(data)
    return _CASES.validate_python(data, context=info.context)


# From `Attempts` it has the options `concurrency`, `repeats`, `min_passes`, `fail_fast` and `max_cost`.
class SuiteDocument(Attempts, CacheOption):
    """An agent, its cases and its gate, for `sp evals run`."""

    name: Annotated[Slug, Field(max_length=70, description="Names the suite's dataset and agent on the server.")]
    description: Note = ""
    agent: Annotated[AgentConfig | ExistingAgent, ConfigOfAnyKind(_read_agent, others=(ExistingAgent,))]
    connections: list[NewConnection] = Field([], description="Created if the workspace has none of that name.")
    cases: Annotated[
        list[NewCase] | CasesFile, PlainValidator(_read_cases, json_schema_input_type=CaseList | CasesFile)
    ]
    scoring_type: ScoringType = "binary"
    scoring_config: JSONObject = {}
    evaluators: Specs = []
    gate: SuiteGate = Field(default_factory=SuiteGate)
    matrix: Annotated[list[VariantChanges], Field(max_length=MOST_VARIANTS - 1)] = Field(
        [], description="Variants of a prompt agent to try beside it. They count for no gate."
    )

    @model_validator(mode="after")
    def _cap_can_be_kept(self) -> Self:
        if self.max_cost is None or isinstance(self.agent, ExistingAgent):
            return self
        kind = kind_of(self.agent.as_json())
        if not kind.runs_on_server:  # such as a command, which `sp` runs on the user's machine
            raise ValueError(f"maxCost: Setpoint does not know what a {kind.name} costs")
        return self


class SuiteRequest(SuiteDocument):
    """A suite as a client sends it."""

    partial: StrictBool = Field(False, description="These are only some of its cases. The others stay as they are.")


# `sp` loads a suite file's scorers, and sends them as evaluators.
SCORERS_SCHEMA = {
    "description": "Functions that score the answers of a Python task, each as module:function.",
    "type": "array",
    "items": {
        "type": ["string", "object"],
        "properties": {
            "function": {"type": "string"},
            "name": {"type": "string"},
            "threshold": {"type": "number", "minimum": 0, "maximum": 1},
            "trackOnly": {"type": "boolean"},
        },
        "required": ["function"],
        "additionalProperties": False,
    },
}


def suite_schema() -> JSONObject:
    """The JSON Schema of suite files. Each built-in evaluator is spelled out, so that an editor can complete it."""
    models: list[type[Schema]] = [SuiteDocument, *BUILT_IN]
    refs, schema = models_json_schema([(model, "validation") for model in models])
    definitions: dict[str, JSONObject] = schema["$defs"]
    definitions["Evaluator"] = {"anyOf": [refs[kind, "validation"] for kind in BUILT_IN]}
    for holder in ("SuiteDocument", "NewCase"):
        definitions[holder]["properties"]["evaluators"]["items"] = {"$ref": "#/$defs/Evaluator"}
    definitions["SuiteDocument"]["properties"]["cases"]["anyOf"].append({"type": "string"})  # short for `file`
    definitions["SuiteDocument"]["properties"]["$schema"] = {"type": "string"}
    definitions["SuiteDocument"]["properties"]["scorers"] = SCORERS_SCHEMA
    del definitions["CasesFile"]["properties"]["content"]  # added by whoever sends the suite
    definitions["CasesFile"]["required"].remove("content")
    for agent_kind in agent_kinds.values():
        if agent_kind.identifying_key:  # a key such as `url` tells the kind, so `kind` may be left out
            definitions[agent_kind.config_class.__name__]["required"].remove("kind")
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return head | definitions.pop("SuiteDocument") | {"title": "Setpoint suite", "$defs": definitions}
