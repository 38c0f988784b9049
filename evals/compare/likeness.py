"""What differs between two runs besides their results."""

from collections.abc import Callable
from dataclasses import dataclass

from evals.datasets.changes import Difference, differences
from evals.runs.models import Run


@dataclass(frozen=True)
class Notice:
    code: str
    message: str


def warnings_for(baseline: Run, run: Run) -> list[Notice]:
    """Each is a reason why a change in the results may not be the agent's doing."""
    aspects: dict[str, tuple[str, Callable[[Run], str]]] = {
        "dataset_version_mismatch": ("dataset", lambda one: f"v{one.dataset_version.version}"),
        "judge_mismatch": ("judge", lambda one: ", ".join(sorted(one.judge_models)) or "none"),
        "repeats_mismatch": ("repeats", lambda one: f"{one.min_passes} of {one.repeats} must pass"),
        "tags_mismatch": ("cases", lambda one: f"those tagged {' or '.join(sorted(one.tags))}" if one.tags else "all"),
        "profile_mismatch": ("profile", lambda one: one.profile["badge"]),
    }
    unfinished = [Notice("incomplete", f"{one} has not completed.") for one in (baseline, run) if not one.is_completed]
    if unfinished:
        del aspects["judge_mismatch"]  # its judges may not have been asked yet
    return unfinished + [
        Notice(
            code, f"Not like for like: {aspect} {describe(baseline)} in {baseline}, against {describe(run)} in {run}."
        )
        for code, (aspect, describe) in aspects.items()
        if describe(baseline) != describe(run)
    ]


def agent_changes(baseline: Run, run: Run) -> list[Difference]:
    before, after = (
        one.candidate.config | {"kind": one.candidate.kind, "build": ", ".join(one.builds) or None}
        for one in (baseline, run)
    )
    found = differences(before, after)
    if (
        before.get("headers") == after.get("headers")
        and baseline.candidate.sealed_headers != run.candidate.sealed_headers
    ):
        found.append(Difference("headers", None, "Their values were entered again."))
    return found
