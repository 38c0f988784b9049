"""The `dataset_gate` publish check: whether a version's runs on the gate's dataset allow it to go live.

A run counts only if it was set up as one would be now. A dataset may have a binding to a node of a process. Its runs
then use the node's profile: the settings that the node lays over the agent's own. That profile is either the node's
current one, or a pinned copy.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from agents.candidates.checks import PublishCheck, run_checks
from agents.candidates.models import Candidate
from agents.definitions.models import Agent
from evals.datasets.bindings.profiles import drift_of, invocation_of
from evals.datasets.models import Dataset
from evals.gates.conditions import publish_condition
from evals.gates.models import PublishGate, gate_of
from evals.judges.resolution import Default, current_default, unresolved_judges
from evals.runs.models import NEWEST_FIRST, Run, Status
from evals.runs.results.metrics import late_traces
from orchestrator.errors import Conflict
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

NAME = "dataset_gate"


@dataclass(frozen=True)
class CurrentSetup:
    """What a run would be given if it started now."""

    dataset: Dataset
    default_judge: Default | None
    overrides: JSONObject  # the settings of the profile
    live_versions: Mapping[str, int | None]  # of the workspace's agents, by key


def dataset_gate(candidate: Candidate) -> PublishCheck | None:
    """Whether the version passes its agent's gate, and why. None if the agent has no gate."""
    gate = gate_of(candidate.agent)
    if gate is None:
        return None
    # A version is a "candidate" until it is published, then "live", and "retired" once it is no longer the live one.
    if candidate.status == "retired":
        return PublishCheck(NAME, True, "This version was live before, so rolling back to it needs no new evaluation.")
    try:
        now = _current_setup(gate.dataset, candidate.agent)
    except Conflict as refusal:
        message = f"No evaluation counts while the binding of {gate.dataset} is broken. {refusal.message}"
        return PublishCheck(NAME, False, message, gate.dataset.get_absolute_url())
    newest = gate.dataset.newest
    missing_judges = unresolved_judges(newest.judge_models if newest else [], candidate.agent.workspace)
    # A deleted run keeps its place. Otherwise, deleting a failing run would leave an older one that passed.
    runs = Run.with_deleted.filter(candidate=candidate, dataset=gate.dataset)
    runs = runs.select_related("dataset_version").defer("breakdown")
    reasons = {run: _why_it_does_not_count(run, now) for run in runs.order_by(*NEWEST_FIRST)}
    note = f"Evaluations of this version on {gate.dataset}: {len(reasons)}."
    drift = drift_of(gate.dataset)  # a sentence on how the node now differs from the pinned profile, if it does
    if drift:
        note += f" {drift} Production does not send the pinned profile."
    if missing_judges and any(run.judge_models for run, reason in reasons.items() if reason is None):
        return PublishCheck(NAME, False, f"No evaluation counts while its judge is gone. {missing_judges[0]} {note}")
    checks = [_check_run(gate, run, note) for run in _deciding_runs(reasons)]
    if checks:
        failed = [check for check in checks if not check.passed]
        return failed[0] if failed else checks[0]
    if not reasons:
        return PublishCheck(NAME, False, f"This version has not been evaluated on {gate.dataset}.")
    latest, reason = next(iter(reasons.items()))
    url = (gate.dataset if latest.deleted_at else latest).get_absolute_url()
    return PublishCheck(NAME, False, f"No evaluation counts: {latest} {reason}. {note}", url)


def publishing_of(run: Run) -> PublishCheck | None:
    """Whether the version that this run evaluated can be published now.

    None if the run is still going, the version is not waiting to be published, or its agent has no gate.
    """
    candidate = run.candidate
    if run.is_active or candidate is None or candidate.status != "candidate" or gate_of(candidate.agent) is None:
        return None
    failed = [check.message for check in run_checks(candidate) if not check.passed]
    if failed:
        message = f"{candidate} cannot be published. {' '.join(failed)}"
    else:
        message = f"{candidate} can be published."
    return PublishCheck("publishing", not failed, message, candidate.get_absolute_url())


def _current_setup(dataset: Dataset, agent: Agent) -> CurrentSetup:
    invocation = invocation_of(dataset, agent)
    live = dict(Agent.objects.filter(workspace=agent.workspace_id).values_list("key", "live__version"))
    return CurrentSetup(dataset, current_default(agent.workspace), invocation["overrides"] if invocation else {}, live)


def _deciding_runs(reasons: dict[Run, str | None]) -> list[Run]:
    """The runs that must all pass: any that is still going, the last to start and the last to end.

    `reasons` has the version's runs, newest first, each with why it does not count. A run's newest retry takes its
    place. Runs that did not complete decide too, or cancelling a failing run would leave a passing one standing.
    """
    counting = [run for run, reason in reasons.items() if reason is None]
    # A run and its retries have the same `origin`: the number of the first of them.
    newest_by_origin = {run.origin: run for run in reversed(counting)}
    oldest_first = list(newest_by_origin.values())
    if not oldest_first:
        return []
    end_by_number = {run.number: run.finished_at or run.created_at for run in reasons}
    going = [run for run in oldest_first if run.is_active]
    last_to_start = oldest_first[-1]
    last_to_end = max(oldest_first, key=lambda run: end_by_number[run.origin])
    return [*going, last_to_start, last_to_end]


def _check_run(gate: PublishGate, run: Run, note: str) -> PublishCheck:
    if run.deleted_at:
        message = f"Run {run.number} was deleted. Evaluate again. {note}"
        return PublishCheck(NAME, False, message, gate.dataset.get_absolute_url())
    if run.is_active:
        return PublishCheck(NAME, False, f"{run} has not completed yet. {note}", run.get_absolute_url())
    if run.failed_fast:
        message = f"{run} failed fast, so it stopped before its end. Resume it, or evaluate again. {note}"
        return PublishCheck(NAME, False, message, run.get_absolute_url())
    if not run.is_completed:
        ending = "was cancelled" if run.status == Status.CANCELLED else "stopped before its end"
        return PublishCheck(
            NAME, False, f"{run} {ending}. Resume it, or evaluate again. {note}", run.get_absolute_url()
        )
    late = late_traces(run)  # how many traces gained spans that matter after they were judged
    if late:
        message = f"{run}: spans came for {late:,} of its traces after they were judged. Evaluate again. {note}"
        return PublishCheck(NAME, False, message, run.get_absolute_url())
    # This is whether the run meets the gate's limits, both on all cases and on the approved ones.
    condition = publish_condition(gate, run)
    passed = condition.status == "passed"
    url = run.get_absolute_url() if passed else _url_of_its_worst_cases(run)
    return PublishCheck(NAME, passed, f"{run}: {condition.reason} {note}", url)


def _url_of_its_worst_cases(run: Run) -> str:
    counts = {"regressed": run.regressed, "failed": run.failed, "error": run.errors, "noVerdict": run.no_verdict}
    for outcome, count in counts.items():
        if count:
            return f"{run.get_absolute_url()}?outcome={outcome}"
    return run.get_absolute_url()


def _why_it_does_not_count(run: Run, now: CurrentSetup) -> str | None:
    """The reason, in words that follow the run's name in a message, or None if the run counts."""
    if run.tags:
        return "covers only a tag subset"
    if run.submitted:
        return "scored submitted outputs, which no robot saw this version give"
    if run.rescore_of_id:
        return "is a re-score of stored answers"
    if run.cached:
        return f"took {run.cached:,} of its answers from the cache, and cached answers count for no publish gate"
    if run.cached_verdicts:
        return f"took {run.cached_verdicts:,} of its verdicts from the cache, and those count for no publish gate"
    if run.dataset_version_id != now.dataset.newest_id:
        return f"used v{run.dataset_version.version} of the dataset, which is not its newest version"
    if run.dataset_version.uses_default_judge and run.default_judge != now.default_judge:
        return "used another default judge than the one that is set now"
    if jsontext.dumps(run.overrides) != jsontext.dumps(now.overrides):
        return f"used another profile ({run.profile['badge']}) than the one that the dataset resolves to now"
    for key, version in run.pins.items():
        if now.live_versions.get(key) != version:
            return f"handed off to v{version} of {key}, which is not its live version"
    return None
