"""What the half that runs tests tells the half that stores runs. Both travel as JSON, on test reports."""

import json
from dataclasses import asdict, dataclass, field

from setpoint_sdk.values import JSONObject


@dataclass
class PlannedCase:
    """What is known of a case before its test runs."""

    name: str
    evaluation: str
    file: str  # from the project's root
    function: str  # the name without the parameters
    version: str  # of the test function's source
    parameters: JSONObject
    evaluators: list[JSONObject]  # of its mark, with those that stand for its scorers


@dataclass
class PlannedEvaluation:
    gate: JSONObject
    is_filtered: bool = False  # some of its tests were deselected


@dataclass
class Plan:
    root: str  # the project's folder
    cases: dict[str, PlannedCase] = field(default_factory=dict)  # by the node id of each selected test, in their order
    evaluations: dict[str, PlannedEvaluation] = field(default_factory=dict)  # by name
    files: dict[str, str] = field(default_factory=dict)  # how collecting each went: "passed", "skipped" or "failed"
    may_lack_tests: bool = False  # the collection was narrowed or failed, so it is not known which tests there are
    problems: list[str] = field(default_factory=list)  # with the marks

    def to_text(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_text(cls, text: str) -> "Plan":
        fields = json.loads(text)
        fields["cases"] = {node_id: PlannedCase(**case) for node_id, case in fields["cases"].items()}
        fields["evaluations"] = {name: PlannedEvaluation(**found) for name, found in fields["evaluations"].items()}
        return cls(**fields)


@dataclass
class Outcome:
    """How one test went."""

    failure: str | None = None  # an assertion's message
    error: str | None = None
    fields: JSONObject = field(default_factory=dict)  # of the case, as far as the test recorded them
    output: str | None = None
    scores: JSONObject = field(default_factory=dict)  # those that the test recorded
    verdicts: JSONObject = field(default_factory=dict)  # of its mark's scorers
    seconds: float | None = None
    trace: JSONObject | None = None

    @property
    def passed(self) -> bool:
        return self.failure is None and self.error is None

    def to_text(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def from_text(cls, text: str) -> "Outcome":
        return cls(**json.loads(text))
