"""The options with which a run can be started, and the checks that they can be met.

A baseline is the earlier run that a run is compared with. A regression is a case that passed there and no longer does.
The gate is the run's own pass mark: a lowest score, a largest number of regressions, and limits on metrics and slices.
"""

from typing import Annotated, Self
from uuid import UUID

from pydantic import Field, StrictBool, ValidationInfo, field_validator, model_validator

from agents.invocation.targets import Endpoint, with_handoff_targets
from evals.datasets.bindings.actions import ProfileMode
from evals.datasets.cases import Tags
from evals.evaluators.scoring.metric_gates import MetricGate, MetricGates, as_stored
from evals.evaluators.scoring.slice_gates import MOST_SLICE_GATES, StoredSliceGate
from evals.evaluators.scoring.slice_names import ValueSliceName
from evals.judges.resolution import require_price, resolve_judge
from evals.runs.git.checkout import Branch, Checkout
from evals.runs.models import Run, baseline_limits
from evals.runs.targets import targets_of
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.schemas import Count, Number, Schema

DEFAULT_CONCURRENCY = 5
MOST_REPEATS = 20


class Cap(Schema):
    max_cost: Number | None = Field(None, description="In dollars, for the agent and the judges together.")


class Attempts(Cap):
    concurrency: Count | None = None
    repeats: Annotated[Count, Field(le=MOST_REPEATS)] = 1
    min_passes: Count | None = Field(None, description="How many attempts must pass. By default, all.")
    fail_fast: StrictBool = Field(False, description="Run likely failures first, and stop once the gate cannot pass.")

    @field_validator("min_passes")
    @classmethod
    def _can_be_met(cls, passes: int | None, info: ValidationInfo) -> int | None:
        if (passes or 0) > info.data.get("repeats", MOST_REPEATS):
            raise ValueError(f"This cannot be more than the repeats, {info.data.get('repeats')}")
        return passes


class CacheOption(Schema):
    cache: StrictBool = Field(False, description="Reuse the models' replies to requests that were made before.")


class Limits(Schema):
    min_pass_score: Annotated[Number, Field(le=1)] | None = None
    max_regressions: Annotated[int, Field(strict=True, ge=0, lt=2**31)] | None = None
    metric_gates: MetricGates | None = Field(None, description="A min, a maxDrop or both, by the metric's name.")

    @property
    def has_limits(self) -> bool:
        return self.min_pass_score is not None or self.max_regressions is not None or bool(self.metric_gates)

    @property
    def has_minimums(self) -> bool:
        gates = self.metric_gates or {}
        return self.min_pass_score is not None or any(gate.min is not None for gate in gates.values())

    def without_baseline_limits(self) -> Self:
        """These options for a run that has nothing to be compared with."""
        gates = self.metric_gates or {}
        minimums = {name: MetricGate(min=gate.min) for name, gate in gates.items() if gate.min is not None}
        return self.model_copy(update={"max_regressions": None, "metric_gates": minimums})


class SliceGate(Limits):
    """The limits of a run's gate, on the cases of one slice."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self.has_limits:
            raise ValueError("Give a minPassScore, a maxRegressions or metricGates")
        return self

    def as_stored(self) -> StoredSliceGate:
        stored = StoredSliceGate()
        if self.min_pass_score is not None:
            stored["minPassScore"] = self.min_pass_score
        if self.max_regressions is not None:
            stored["maxRegressions"] = self.max_regressions
        if self.metric_gates:
            stored["metricGates"] = as_stored(self.metric_gates) or {}
        return stored


class GateOptions(Limits):
    slice_gates: Annotated[dict[ValueSliceName, SliceGate], Field(max_length=MOST_SLICE_GATES)] | None = Field(
        None, description="Limits by the name of a slice, such as tag=billing or metadata.language=de."
    )

    @property
    def stored_slice_gates(self) -> dict[str, StoredSliceGate] | None:
        return {name: gate.as_stored() for name, gate in (self.slice_gates or {}).items()} or None

    @property
    def baseline_limits(self) -> list[str]:
        """The names of the gate's conditions that need a baseline."""
        return baseline_limits(self.max_regressions, as_stored(self.metric_gates), self.stored_slice_gates)

    def without_baseline_limits(self) -> Self:
        minimums = {name: gate.without_baseline_limits() for name, gate in (self.slice_gates or {}).items()}
        slice_gates = {name: gate for name, gate in minimums.items() if gate.has_limits}
        return super().without_baseline_limits().model_copy(update={"slice_gates": slice_gates})


class SuiteGate(GateOptions):
    accept: Count | None = Field(None, description="The number of a run of the suite whose regressions are accepted.")


class RunOptions(SuiteGate, Attempts, CacheOption):
    tags: Tags | None = Field(None, description="Run only the cases that have one of these.")
    profile_mode: ProfileMode | None = Field(None, description="In place of the dataset's, for this run.")
    baseline_run_id: UUID | None = None
    baseline_branch: Branch | None = Field(None, description="Compare with this branch's newest successful run.")
    from_suite: StrictBool = Field(False, description="Its baseline is a run of the suite, and it may become one.")
    git: Checkout | None = Field(None, description="The checkout that it is started from.")

    @field_validator("baseline_branch")
    @classmethod
    def _names_one_baseline(cls, branch: str | None, info: ValidationInfo) -> str | None:
        if branch and info.data.get("baseline_run_id"):
            raise ValueError("Give either this or baselineRunId")
        return branch

    def without_baseline_limits(self) -> Self:
        """A run that is left with no gate does not fail fast, since it must complete to become the first baseline."""
        options = super().without_baseline_limits()
        if self.baseline_limits and not (options.has_limits or options.slice_gates):
            return options.model_copy(update={"fail_fast": False})
        return options


def default_concurrency(actor: Member) -> int:
    return min(DEFAULT_CONCURRENCY, actor.workspace.max_concurrency)


def option_columns(actor: Member, options: RunOptions, baseline: Run | None) -> dict[str, object]:
    """The new run's columns for these options. Raises Invalid for options that cannot be met."""
    concurrency = options.concurrency or default_concurrency(actor)
    limit = actor.workspace.max_concurrency
    if concurrency > limit:
        raise Invalid.at(
            "concurrency", f"This workspace allows up to {limit}. An owner can raise that (maxConcurrency)."
        )
    if options.accept and not options.from_suite:
        raise Invalid.at("accept", "Only a suite's run takes this. Name the run as the baseline instead.")
    if options.baseline_limits and baseline is None:
        advice = "Choose one, or get a run of the live version that no outage spoiled."
        if not baseline_limits(options.max_regressions, as_stored(options.metric_gates), None):
            raise Invalid.at("sliceGates", f"A slice's maxRegressions or maxDrop needs a baseline. {advice}")
        if options.max_regressions is None:
            raise Invalid.at("metricGates", f"A maxDrop needs a baseline. {advice}")
        raise Invalid.at("maxRegressions", f"This needs a baseline. {advice}")
    return {
        "concurrency": concurrency,
        "min_passes": options.min_passes or options.repeats,
        "tags": options.tags or None,
        "baseline": baseline,
        "from_suite": options.from_suite,
        "repeats": options.repeats,
        "min_pass_score": options.min_pass_score,
        "max_regressions": options.max_regressions,
        "metric_gates": as_stored(options.metric_gates),
        "slice_gates": options.stored_slice_gates,
        "max_cost": options.max_cost,
        "cache": options.cache,
        "fail_fast": options.fail_fast,
        "accepted_run": options.accept,
        **(options.git.columns() if options.git else {}),
    }


def require_prices(run: Run) -> None:
    """Raises Invalid if the run has a spending cap, and the price of one of its models is not known."""
    if run.max_cost is None:
        return
    for name, endpoint in billed_models_of(run):
        require_price(name, endpoint)


def billed_models_of(run: Run) -> list[tuple[str, Endpoint]]:
    """Returns the models of the run's agents and judges. Raises Invalid for an agent whose cost is not known."""
    models = []
    called = targets_of(run) if run.makes_calls else []  # a re-score or a submitted run calls only judges
    for target in with_handoff_targets(called):
        if target.billed_models is None:
            raise Invalid.at("maxCost", f"Setpoint does not know what the agent {target.name} costs.")
        models.extend(target.billed_models)
    for name in run.dataset_version.judge_models:
        try:
            models.append(resolve_judge(name, run.workspace, run.default_judge))
        except Conflict:
            continue  # it is never called, so it costs nothing
    return models
