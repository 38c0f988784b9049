"""Finds what differs between two runs besides their results, such as the dataset's version or the agent's settings."""

from dataclasses import dataclass

from agents.candidates.models import Candidate
from evals.datasets.changes import Difference, differences
from evals.evaluators.scorer import Scorer
from evals.runs.models import Run, Status
from orchestrator.text.jsonmatch import quote
from orchestrator.text.jsontext import JSONObject


@dataclass(frozen=True)
class Notice:
    code: str
    message: str


def warnings_for(baseline: Run, run: Run) -> list[Notice]:
    """Warnings that the two runs are not alike, so that a change in the results may not be the agent's doing."""
    notices = [_incomplete(each) for each in (baseline, run) if not each.is_completed]
    # By a notice's code: what is compared, and how it reads in the baseline and in the run.
    aspects = {
        "dataset_version_mismatch": ("dataset", _describe_dataset(baseline), _describe_dataset(run)),
        "judge_mismatch": ("judge", _describe_judges(baseline), _describe_judges(run)),
        "repeats_mismatch": ("repeats", _describe_repeats(baseline), _describe_repeats(run)),
        "tags_mismatch": ("cases", _describe_tags(baseline), _describe_tags(run)),
        "profile_mismatch": ("profile", _describe_profile(baseline, run), _describe_profile(run, baseline)),
    }
    if baseline.dataset_version.digest == run.dataset_version.digest:
        del aspects["dataset_version_mismatch"]  # as when a branch synced other cases between two runs of a suite
    if notices:
        del aspects["judge_mismatch"]  # an unfinished run may not have asked its judges yet
    for code, (aspect, before, now) in aspects.items():
        if before != now:
            message = f"Not like for like: {aspect} {before} in {baseline}, against {now} in {run}."
            notices.append(Notice(code, message))
    for name in _changed_scorers(baseline, run):
        message = f"Not like for like: the scorer {name} changed between {baseline} and {run}."
        notices.append(Notice("scorer_mismatch", message))
    return notices


def _incomplete(run: Run) -> Notice:
    if run.failed_fast:
        return Notice("incomplete", f"{run} failed fast. It ran the likeliest failures, which are no fair sample.")
    return Notice("incomplete", f"{run} has not completed.")


def _changed_scorers(baseline: Run, run: Run) -> list[str]:
    """The names of the dataset-wide scorers that both runs have, but with other code or settings."""
    before = _scorers(baseline)
    return [name for name, settings in _scorers(run).items() if before.get(name, settings) != settings]


def _scorers(run: Run) -> dict[str, JSONObject]:
    evaluators = run.dataset_version.plan.shared
    return {evaluator.name: evaluator.judging_settings for evaluator in evaluators if isinstance(evaluator, Scorer)}


def _describe_dataset(run: Run) -> str:
    return f"v{run.dataset_version.version}"


def _describe_judges(run: Run) -> str:
    return ", ".join(sorted(run.judge_models)) if run.judge_models else "none"


def _describe_repeats(run: Run) -> str:
    return f"{run.min_passes} of {run.repeats} must pass"


def _describe_tags(run: Run) -> str:
    if run.case_names:
        return f"{run.items:,} chosen by name"
    return f"those tagged {' or '.join(sorted(run.tags))}" if run.tags else "all"


def _describe_profile(run: Run, other: Run) -> str:
    """Describes the run's profile: the settings that a process's node lays over the agent's own.

    That is its badge, a short label such as "pinned", with the settings in which the two runs differ.
    """
    badge = str(run.profile["badge"])
    mine = run.invocation
    theirs = other.invocation
    if not (mine and theirs):
        return badge
    is_another_node = (mine["processId"], mine["nodeId"]) != (theirs["processId"], theirs["nodeId"])
    if is_another_node and badge == other.profile["badge"]:
        return f"{badge} ({mine['processName']} {mine['processId'][-4:]}, node {mine['nodeId']})"
    changes = differences(run.overrides, other.overrides)
    shown = [
        f"{change.field} {quote(change.before)}" if change.is_short else f"the {change.field} of {run}"
        for change in changes
    ]
    return f"{badge} with {', '.join(shown)}" if changes else badge


def _settings(run: Run) -> JSONObject:
    evaluated = run.evaluated_version
    if isinstance(evaluated, Candidate):
        own = evaluated.config | {"kind": evaluated.kind}
    else:
        own = {f"node {node['id']}": node for node in evaluated.nodes}
    pins = {f"agent {key}": f"v{version}" for key, version in run.pins.items()}
    at_the_node = {f"{name} at the node": value for name, value in run.overrides.items()}
    return dict(own | at_the_node | pins | {"build": ", ".join(run.builds) or None})


def agent_changes(baseline: Run, run: Run) -> list[Difference]:
    """The settings in which the run's agent or process differs from the baseline's."""
    changes = differences(_settings(baseline), _settings(run))
    if not changes and baseline.evaluated_version.sealed_headers != run.evaluated_version.sealed_headers:
        changes.append(Difference("headers or secrets", None, "Their values were entered again."))
    return changes


def earlier_builds(run: Run) -> list[str]:
    """The builds (ids of its code) that an HTTP agent reported in this version's previous run, if they differ now."""
    if run.submitted or not run.builds:
        return []
    earlier_runs = run.evaluated_version.runs.filter(submitted=False, number__lt=run.number, status=Status.COMPLETED)
    builds = earlier_runs.order_by("number").values_list("builds", flat=True).last()
    return builds if builds and set(builds) != set(run.builds) else []
