"""The fixture through which a test records its case."""

from collections.abc import Iterable, Mapping
from typing import Any

from setpoint_sdk.values import JSONObject

TEST_METRIC = "test"  # whether the test's own assertions held
_NOT_GIVEN: Any = object()


class Case:
    """What a test says about its case. Record the input and the expected output first, in case the agent raises."""

    def __init__(self) -> None:
        self.fields: JSONObject = {}  # as in a suite file's case
        self.output: Any = None  # as it was given, for the scorers
        self.output_text: str | None = None
        self.scores: JSONObject = {}  # each has a value, a reason and its settings

    def record(
        self,
        *,
        input: Any = _NOT_GIVEN,  # noqa: A002
        output: Any = _NOT_GIVEN,
        expected: Any = _NOT_GIVEN,
        metadata: Mapping[str, Any] | None = None,
        tags: Iterable[str] | None = None,
    ) -> None:
        """Records what is given, and keeps the rest. Until the input is recorded, it is the test's parameters."""
        from setpoint_sdk.json_values import as_text, to_json

        __tracebackhide__ = True
        if input is not _NOT_GIVEN:
            self.fields["input"] = to_json(input)
        if expected is not _NOT_GIVEN:
            self.fields["expectedOutput"] = to_json(expected)
        if metadata is not None:
            self.fields["metadata"] = to_json(dict(metadata))
        if tags is not None:
            self.fields["tags"] = [tags] if isinstance(tags, str) else to_json(list(tags))
        if output is not _NOT_GIVEN:
            self.output_text = as_text(output)
            self.output = output

    def score(
        self,
        name: str,
        value: bool | float | None,
        reason: str = "",
        *,
        threshold: float | None = None,
        track_only: bool = False,
    ) -> None:
        """Records a metric: True, False or a number from 0 to 1, which passes from `threshold` on, by default 0.5.

        With `track_only` it is measured, and does not decide the case.
        """
        from setpoint_sdk.scorers import Verdict
        from setpoint_sdk.values import given

        __tracebackhide__ = True
        if not isinstance(name, str) or name == TEST_METRIC or name in self.scores:
            raise ValueError(f"Give each score of a case its own name, other than “{TEST_METRIC}”. Got {name!r}.")
        verdict = Verdict.of(Verdict(value, reason), name)
        settings = given(threshold=None if threshold is None else float(threshold), trackOnly=track_only or None)
        self.scores[name] = {"value": verdict.value, "reason": verdict.reason, "settings": settings}
