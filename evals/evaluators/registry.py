"""Every evaluator type, by the name that specs give it."""

from typing import Annotated, Any, get_args

from pydantic import Field, PlainValidator

from evals.evaluators import equality, numbers, text
from evals.evaluators.base import Evaluator

BUILT_IN: list[type[Evaluator]] = [
    text.Contains,
    equality.EqualsExpected,
    equality.JsonEqual,
    text.Regex,
    numbers.NumericTolerance,
]
TYPES = {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in BUILT_IN}


def read_spec(spec: Any) -> Evaluator:
    """Raises ValueError."""
    if not isinstance(spec, dict) or not isinstance(spec.get("type"), str):
        raise ValueError('An evaluator is an object with a type, such as {"type": "contains", "value": "APPROVE"}')
    if spec["type"] not in TYPES:
        raise ValueError(f"There is no evaluator type {spec['type'][:80]!r}. The types are {', '.join(TYPES)}")
    return TYPES[spec["type"]].model_validate(spec)


def _checked(spec: Any) -> dict[str, Any]:
    return read_spec(spec).as_json()


Spec = Annotated[dict[str, Any], PlainValidator(_checked, json_schema_input_type=dict[str, Any])]
Specs = Annotated[list[Spec], Field(max_length=50)]
