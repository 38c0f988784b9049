"""Every evaluator type, by the name that specs give it: the built-in ones, and those of installed packages."""

import logging
from functools import cache, lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import Annotated, Any, get_args

from pydantic import Field, PlainValidator

from evals.evaluators import (
    coordination,
    equality,
    forms,
    judge,
    memory,
    numbers,
    policy,
    structure,
    text,
    tools,
    trace,
    wording,
)
from evals.evaluators.base import REPORTING_SETTINGS, Cause, Evaluator, NoVerdict, Sample, Verdict
from evals.evaluators.fields.check import JsonFields
from evals.evaluators.metric_names import is_metric_name
from evals.evaluators.python.check import PythonCheck
from evals.evaluators.rag.answer_judges import AnswerRelevance, Correctness
from evals.evaluators.rag.context_judges import ContextRelevance, Faithfulness
from evals.evaluators.rag.retrieval import Retrieval
from evals.evaluators.scorer import Scorer
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

log = logging.getLogger(__name__)

ENTRY_POINTS = "setpoint.evaluators"
# The tabs of the run page on which verdicts are shown, with their titles.
TABS = {
    "results": "Results",
    "policy": "Policy",
    "coordination": "Coordination",
    "memory": "Memory",
    "trace": "Trace metrics",
}
BUILT_IN: list[type[Evaluator]] = [
    text.Contains,
    equality.EqualsExpected,
    structure.FieldEquals,
    structure.FieldContains,
    wording.OneOf,
    numbers.NumericTolerance,
    text.Regex,
    wording.Similarity,
    judge.LlmJudge,
    PythonCheck,
    Scorer,
    equality.JsonEqual,
    JsonFields,
    structure.HasFieldNames,
    structure.HasMinFields,
    structure.IsInstance,
    structure.FitsSchema,
    forms.FormDefinitionValid,
    wording.SummaryWithinLimits,
    Retrieval,
    Faithfulness,
    AnswerRelevance,
    ContextRelevance,
    Correctness,
    policy.ForbiddenText,
    policy.NoSensitiveData,
    tools.AllowedTools,
    tools.ForbiddenTools,
    policy.PolicyJudge,
    coordination.ToolCalled,
    coordination.ToolOrder,
    coordination.HandsOff,
    coordination.ProcessPath,
    coordination.NoLoops,
    memory.RecallsFact,
    tools.MemoryUsed,
    memory.FactNotRepeated,
    trace.MaxDuration,
    trace.MaxTokens,
    trace.MaxCost,
    trace.MaxModelCalls,
    trace.MaxToolErrors,
    trace.AgentSpansPresent,
]


class Unavailable(Evaluator):
    """Stands in for a stored spec that can no longer be read, such as one whose package was removed."""

    label = "Unavailable"

    def judge(self, sample: Sample) -> Verdict:
        raise NoVerdict(
            f"The evaluator {self.type} is not installed, or no longer takes these settings.", Cause.NOT_INSTALLED
        )


@cache
def types() -> dict[str, type[Evaluator]]:
    by_name = {_name_of(evaluator_class): evaluator_class for evaluator_class in BUILT_IN}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            evaluator_class = _load(entry)
            if _name_of(evaluator_class) in by_name:
                raise TypeError("Another evaluator has this type.")
            by_name[_name_of(evaluator_class)] = evaluator_class
        except Exception as error:  # someone else's package must not keep the server from starting
            log.error("The evaluator %s could not be loaded: %r", entry.value, error)
    for evaluator_class in by_name.values():
        _set_default_of_checks_conduct(evaluator_class)
    return by_name


def _load(entry: EntryPoint) -> type[Evaluator]:
    evaluator_class = entry.load()
    if not issubclass(evaluator_class, Evaluator) or not evaluator_class.label or evaluator_class.tab not in TABS:
        raise TypeError("It must be an Evaluator with a label and a known tab.")
    loaded: type[Evaluator] = evaluator_class
    return loaded


def _set_default_of_checks_conduct(evaluator_class: type[Evaluator]) -> None:
    """Marks a type as a check of behaviour if it is shown outside the Results tab and does not say what it checks.

    Otherwise, it would count as judging the answer's content, and turn off the automatic comparison with the expected
    output.

    The mark is `checks_conduct`, which means that the type checks how the agent behaved, not whether its answer is
    right.
    """
    own_classes = [base for base in evaluator_class.__mro__ if base is not Evaluator]
    if evaluator_class.tab != "results" and not any("checks_conduct" in base.__dict__ for base in own_classes):
        evaluator_class.checks_conduct = True


def tab_of(name: str) -> str:
    return types()[name].tab if name in types() else "results"


def read_spec(spec: Any) -> Evaluator:
    """The evaluator for a spec that is about to be saved. Raises ValueError if the spec is not valid."""
    evaluator = _evaluator_for(spec)
    evaluator.check_before_saving()
    return evaluator


def _evaluator_for(spec: Any) -> Evaluator:
    if not isinstance(spec, dict) or not isinstance(spec.get("type"), str):
        raise ValueError('An evaluator is an object with a type, such as {"type": "contains", "value": "APPROVE"}')
    if spec["type"] not in types():
        raise ValueError(f"There is no evaluator type {spec['type'][:80]!r}. The types are {', '.join(types())}")
    return types()[spec["type"]].model_validate(spec)


def stored_spec(spec: JSONObject) -> Evaluator:
    """The evaluator for a spec from the database. If the spec is no longer valid, that is an `Unavailable`."""
    return _stored_spec(jsontext.dumps(spec))


@lru_cache(maxsize=512)
def _stored_spec(spec_text: str) -> Evaluator:
    spec = jsontext.loads(spec_text)
    try:
        return _evaluator_for(spec)
    except Exception:  # a package's own validator may raise anything
        return _unavailable(spec)


def _unavailable(spec: JSONObject) -> Unavailable:
    """The stand-in keeps the metric's name, so that its cases count as 0 and do not drop out of the mean.

    It is never tracked only, since `trackOnly` may have been a setting of the package's own.
    """
    name = spec.get(REPORTING_SETTINGS["reported_metric"], spec.get("metric"))
    return Unavailable(type=spec["type"], metric=name if is_metric_name(name) else None)


def _name_of(evaluator_class: type[Evaluator]) -> str:
    """The value of the class's `type` field, such as "contains"."""
    return str(get_args(evaluator_class.model_fields["type"].annotation)[0])


def _validated_spec(spec: Any) -> JSONObject:
    return read_spec(spec).as_json()


# The type of a Pydantic field that holds an evaluator's spec. The spec is validated, and stays JSON.
Spec = Annotated[JSONObject, PlainValidator(_validated_spec, json_schema_input_type=JSONObject)]
Specs = Annotated[list[Spec], Field(max_length=50)]
