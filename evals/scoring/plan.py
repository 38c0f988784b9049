"""Which evaluators judge a case. A scoring mode is only shorthand for one more of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import PlainValidator

from evals.evaluators.base import Evaluator
from evals.evaluators.registry import read_spec

MODES = {
    "exact": "equals_expected",
    "json_equal": "json_equal",
    "numeric_tolerance": "numeric_tolerance",
    "contains": "contains",
    "regex": "regex",
}
ScoringType = Literal["binary", "numeric", "custom"]
_EXACT = read_spec({"type": "equals_expected"})


def mode_evaluator(config: Any) -> Evaluator | None:
    """The rest of `scoringConfig` is that evaluator's settings. Raises ValueError."""
    if not isinstance(config, dict):
        raise ValueError("Expected a JSON object")
    if not config:
        return None
    options = dict(config)
    mode = options.pop("mode", "exact")
    if not isinstance(mode, str) or mode not in MODES or "type" in options:
        raise ValueError(f"Give a mode, one of {', '.join(MODES)}")
    return read_spec({"type": MODES[mode], **options})


def _checked(config: Any) -> dict[str, Any]:
    mode_evaluator(config)
    return dict(config)


ScoringConfig = Annotated[dict[str, Any], PlainValidator(_checked, json_schema_input_type=dict[str, Any])]


@dataclass(frozen=True)
class Plan:
    scoring_type: str
    scoring_config: dict[str, Any]
    specs: list[dict[str, Any]]

    @cached_property
    def mode(self) -> Evaluator | None:
        return None if self.scoring_type == "custom" else mode_evaluator(self.scoring_config)

    @cached_property
    def shared(self) -> list[Evaluator]:
        return [*filter(None, [self.mode]), *map(read_spec, self.specs)]

    def for_case(self, specs: list[dict[str, Any]], has_expected: bool) -> list[Evaluator]:
        evaluators = [*self.shared, *map(read_spec, specs)]
        if self.scoring_type == "custom" or any(evaluator.tab == "results" for evaluator in evaluators):
            return evaluators
        return evaluators if evaluators and not has_expected else [_EXACT, *evaluators]
