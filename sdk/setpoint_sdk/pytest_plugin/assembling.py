"""Turns the outcomes of one evaluation's tests into the cases and the outputs of a run.

The stored cases are those that the evaluation had in its baseline. They tell what a test would have recorded had it got
that far, and whether this session has left some tests out.
"""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from setpoint_sdk.outputs import Output
from setpoint_sdk.pytest_plugin.case import TEST_METRIC
from setpoint_sdk.pytest_plugin.messages import Outcome, Plan, PlannedCase
from setpoint_sdk.pytest_plugin.stored import StoredCases
from setpoint_sdk.redaction import secrets_in, without_keys
from setpoint_sdk.scorers import Verdict
from setpoint_sdk.values import JSONObject, given

FILE_KEY = "pytestFile"  # in a case's metadata
CASE_FIELDS = ("input", "expectedOutput", "tags", "metadata")
NO_OUTPUT = "The test recorded no output for its scorers and evaluators. Call setpoint.record(output=…)."

Specs = dict[str, JSONObject]  # the evaluators that stand for scores, by name


@dataclass
class AssembledRun:
    cases: list[JSONObject] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    is_partial: bool = False  # the evaluation may have further cases
    is_cut_short: bool = False  # some of the selected tests did not run
    skipped_files: set[Path] = field(default_factory=set)  # whose cases are among its errors


def assemble(plan: Plan, evaluation: str, outcomes: dict[str, Outcome], stored: StoredCases) -> AssembledRun:
    """`outcomes` are by node id."""
    planned = {node_id: case for node_id, case in plan.cases.items() if case.evaluation == evaluation}
    stored_by_name = {case["name"]: case for case in stored.of_baseline}
    scores = _scores_by_function(planned, outcomes, stored_by_name)
    run = AssembledRun(is_partial=plan.may_lack_tests or plan.evaluations[evaluation].is_filtered)
    for node_id, case in planned.items():
        outcome = outcomes.get(node_id)
        run.cases.append(_as_case(case, outcome, stored_by_name.pop(case.name, {}), scores[case.function]))
        if outcome:
            run.outputs.append(_as_output(case, outcome, scores[case.function]))
        else:
            run.is_cut_short = True
            run.is_partial = True
    if any(_was_left_out(case, plan) for case in [*stored.of_baseline, *stored.newest]):
        run.is_partial = True
    for absent in stored_by_name.values():
        if _collecting(absent, plan) == "skipped" and _file_of(absent, plan).exists():
            _add_as_skipped(absent, plan, run)
    run.cases = _without_secrets(run.cases)
    return run


def _file_of(stored: JSONObject, plan: Plan) -> Path:
    return Path(plan.root, stored["metadata"][FILE_KEY])


def _collecting(stored: JSONObject, plan: Plan) -> str | None:
    """How collecting the case's file went, as in `Plan.files`, or "left out". It is None for a case of no test."""
    file = stored["metadata"].get(FILE_KEY)
    if not isinstance(file, str):
        return None
    places = [part.as_posix() for part in [Path(file), *Path(file).parents]]
    return next((plan.files[place] for place in places if place in plan.files), "left out")


def _was_left_out(stored: JSONObject, plan: Plan) -> bool:
    """A stored case without a test is removed only if its file is gone, or was collected and no longer has it."""
    return _collecting(stored, plan) == "left out" and _file_of(stored, plan).exists()


def _add_as_skipped(stored: JSONObject, plan: Plan, run: AssembledRun) -> None:
    error = f"The test was skipped with all of {stored['metadata'][FILE_KEY]}."
    run.cases.append(given(**{key: stored[key] for key in ("name", *CASE_FIELDS, "evaluators")}))
    run.outputs.append(Output(name=stored["name"], error=error))
    run.skipped_files.add(_file_of(stored, plan))


def _scores_by_function(
    planned: dict[str, PlannedCase], outcomes: dict[str, Outcome], stored: dict[str, JSONObject]
) -> dict[str, Specs]:
    """A score that one case of a test function records applies to all, so that leaving it out cannot lift its mean.

    If none of the function's cases got to its end, they keep the scores that they had.
    """
    scores = defaultdict[str, Specs](dict)
    finished = set()
    for node_id, case in planned.items():
        outcome = outcomes.get(node_id) or Outcome(error="It did not run.")
        for name, score in outcome.scores.items():
            scores[case.function].setdefault(name, _spec(name, case) | score["settings"])
        if outcome.passed:
            finished.add(case.function)
    for case in planned.values():
        if case.function in finished or case.name not in stored:
            continue
        stored_specs = stored[case.name]["evaluators"]
        test_version = next((spec["version"] for spec in stored_specs if _is_for_the_test(spec)), None)
        for spec in stored_specs:
            # Scores that a test records have its version, and the scorers of its mark have their own.
            if spec["type"] == "scorer" and spec["version"] == test_version and not _is_for_the_test(spec):
                scores[case.function].setdefault(spec["name"], spec | {"version": case.version})
    return scores


def _is_for_the_test(spec: JSONObject) -> bool:
    return bool(spec["type"] == "scorer" and spec["name"] == TEST_METRIC)


def _spec(name: str, case: PlannedCase) -> JSONObject:
    return {"type": "scorer", "name": name, "version": case.version}


def _as_case(case: PlannedCase, outcome: Outcome | None, stored: JSONObject, scores: Specs) -> JSONObject:
    fields: JSONObject = {"input": case.parameters}
    if outcome is None or not outcome.passed:
        # Otherwise a test that ends early would seem to be another case than in the baseline.
        fields |= given(**{key: stored.get(key) for key in CASE_FIELDS})
    if outcome:
        fields |= outcome.fields
    fields["metadata"] = fields.get("metadata", {}) | {FILE_KEY: case.file}
    evaluators = [_spec(TEST_METRIC, case), *(scores[name] for name in sorted(scores)), *case.evaluators]
    return {"name": case.name, **fields, "evaluators": evaluators}


def _as_output(case: PlannedCase, outcome: Outcome, scores: Specs) -> Output:
    output = Output(name=case.name, seconds=outcome.seconds, error=outcome.error, extra=given(trace=outcome.trace))
    if outcome.error is None and outcome.output is None and case.evaluators:
        # An empty answer would pass every check for what an answer must not say.
        output.error = f"{NO_OUTPUT} {outcome.failure or ''}".strip()
    if output.error is not None:
        return output
    verdicts = {name: Verdict(None, f"The test recorded no score {name} for this case.") for name in scores}
    for name, score in (outcome.scores | outcome.verdicts).items():
        verdicts[name] = Verdict(score["value"], score["reason"])
    verdicts[TEST_METRIC] = Verdict(outcome.passed, outcome.failure or "The test's assertions held.")
    output.output = outcome.output or ""
    output.verdicts = verdicts
    return output


def _without_secrets(cases: list[JSONObject]) -> list[JSONObject]:
    """A test's parameters become its input unasked, and may hold a key from the environment."""
    return list(json.loads(without_keys(json.dumps(cases), secrets_in(os.environ))))
