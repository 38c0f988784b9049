"""Decides which evaluators judge a case.

They are the dataset's, the case's own, and the one that the dataset's scoring mode (such as `exact`) is shorthand for.
If there is no mode and no evaluator judges the answer's content, an exact comparison with the expected output is added.
That is the automatic comparison. An evaluator judges content if it can tell a right answer from a wrong one, unlike a
check of the answer's shape or of the agent's conduct. An evaluator that is only tracked replaces no other.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from evals.evaluators.base import Evaluator
from evals.evaluators.registry import read_spec, stored_spec
from orchestrator.text.jsontext import JSONObject

# Each scoring mode, and the type of evaluator that it stands for.
MODES = {
    "exact": "equals_expected",
    "json_equal": "json_equal",
    "numeric_tolerance": "numeric_tolerance",
    "contains": "contains",
    "regex": "regex",
    "llm_judge": "llm_judge",
}
# How judge models answer: pass or fail ("binary"), from 0 to 1 ("numeric") or from 1 to 5 ("likert"). With "custom",
# only the listed evaluators count: there is no mode and no automatic comparison.
ScoringType = Literal["binary", "numeric", "likert", "custom"]
_JUDGE_SCALES = {"numeric": "score", "likert": "likert"}
_JUDGES_OF_CONTENT = ("llm_judge", "correctness")
_JUDGES_WITH_A_SCALE = (*_JUDGES_OF_CONTENT, "answer_relevance")


def check_scoring_config(config: Any, scoring_type: str) -> None:
    """Raises ValueError unless the config has a known mode, and valid settings for that mode."""
    mode = config.get("mode", "exact")
    if not isinstance(mode, str) or mode not in MODES or "type" in config:
        raise ValueError(f"Give a mode, one of {', '.join(MODES)}")
    spec = Plan(scoring_type, config, []).mode_spec
    if spec:
        read_spec(spec)  # raises ValueError if the settings are not valid


@dataclass(frozen=True)
class Plan:
    """How a dataset is scored."""

    scoring_type: str
    scoring_config: JSONObject  # the mode and its settings, or empty if there is no mode
    specs: list[JSONObject]

    @property
    def mode_spec(self) -> JSONObject | None:
        """The spec that the scoring mode stands for. The other keys of `scoringConfig` are its settings."""
        is_likert = self.scoring_type == "likert"
        if not self.scoring_config and not is_likert:
            return None
        options = dict(self.scoring_config)
        default_mode = "llm_judge" if is_likert else "exact"
        mode = options.pop("mode", default_mode)
        return self.scaled({"type": MODES[mode], **options})

    @cached_property
    def mode_in_effect(self) -> JSONObject | None:
        """The mode's spec, or None if the dataset's evaluators take its place."""
        # Likert scoring with no mode needs a judge. If the dataset lists one, no second one is added.
        lists_a_judge = any(spec["type"] in _JUDGES_OF_CONTENT and not spec.get("trackOnly") for spec in self.specs)
        uses_listed_judge = lists_a_judge and not self.scoring_config
        if self.scoring_type == "custom" or uses_listed_judge:
            return None
        return self.mode_spec

    @cached_property
    def shared(self) -> list[Evaluator]:
        """The evaluators that judge every case of the dataset."""
        mode_specs = [self.mode_in_effect] if self.mode_in_effect else []
        return self.read([*mode_specs, *self.specs])

    def read(self, specs: list[JSONObject]) -> list[Evaluator]:
        """The evaluators for stored specs. One that is no longer valid gives an `Unavailable` evaluator."""
        return [stored_spec(self.scaled(spec)) for spec in specs]

    @cached_property
    def compares_automatically(self) -> bool:
        """Whether a case is scored `exact` unless one of its own checks judges its content."""
        mode = self.mode_in_effect
        if self.scoring_type == "custom" or (mode and not mode.get("trackOnly")):
            return False
        return not any(evaluator.replaces_automatic_comparison for evaluator in self.shared)

    def for_case(self, specs: list[JSONObject], has_expected: bool) -> list[Evaluator]:
        """All evaluators of a case whose own are `specs`. The automatic comparison, if it applies, comes first."""
        own = self.read(specs)
        listed = [*self.shared, *own]
        if not self.compares_automatically or any(evaluator.replaces_automatic_comparison for evaluator in own):
            return listed
        if not has_expected and any(not evaluator.is_tracked_only for evaluator in listed):
            return listed
        return [*self._exact, *listed]

    @cached_property
    def _exact(self) -> list[Evaluator]:
        return self.read([{"type": "equals_expected"}])

    def scaled(self, spec: JSONObject) -> JSONObject:
        """The spec as it is or, for a judge without a scale, with the scale of the dataset's scoring type."""
        inherits = spec["type"] in _JUDGES_WITH_A_SCALE and not spec.get("scale") and self.scoring_type in _JUDGE_SCALES
        return spec | {"scale": _JUDGE_SCALES[self.scoring_type]} if inherits else spec
