"""The figures that are worked out once, when a run has its last result."""

from evals.engine.flakiness import mark_flips_in_overlapping_runs
from evals.engine.metric_records import changes_with_gone_cases
from evals.evaluators.scoring.statistics import percentile
from evals.runs.models import Run
from evals.runs.results.metric_pairs import count_gone
from evals.runs.results.models import attempts_of
from evals.runs.slices.gated import gated_slices
from orchestrator.calls.failures import ErrorKind

PERCENTILES = (50, 90, 95, 99, 100)


def closing_figures(run: Run) -> dict[str, object]:
    """Returns the run's columns `flaky`, `latency`, `gone`, `metric_differences` and `gated_slices`.

    A flaky case both passes and fails, though nothing was changed. Most are counted while the run is going. Those that
    had the opposite outcome in a run that was going at the same time are marked and added here.
    """
    return {
        "flaky": run.flaky + mark_flips_in_overlapping_runs(run),
        "latency": _latency(run),
        "gone": count_gone(run, run.results.values_list("name", flat=True)),
        "metric_differences": changes_with_gone_cases(run),
        "gated_slices": gated_slices(run),
    }


def _latency(run: Run) -> dict[str, float | None]:
    """The percentiles of the attempts' durations in seconds, such as {"p50": 1.2}.

    Each is worked out with and without the errors, and the higher one is kept: quick failures must not make a run look
    quick. Time-outs count in both. A conversation whose simulated user failed was cut short, as an error is.
    """
    attempts = attempts_of(run)
    timeouts = attempts.filter(outcome="error", job__error_kind=ErrorKind.TIMEOUT.value)
    timed_out = set(timeouts.values_list("id", flat=True))
    unfinished = attempts.filter(job__error_kind=ErrorKind.SIMULATOR.value)
    cut_short = set(unfinished.values_list("id", flat=True)) if run.simulations or run.is_linked else set()
    with_errors: list[float] = []
    without_errors: list[float] = []
    for attempt_id, outcome, seconds in attempts.order_by("seconds").values_list("id", "outcome", "seconds"):
        if seconds is None:
            continue
        with_errors.append(seconds)
        is_whole = outcome != "error" and attempt_id not in cut_short
        if is_whole or attempt_id in timed_out:
            without_errors.append(seconds)

    latency: dict[str, float | None] = {}
    for rank in PERCENTILES:
        of_answers = percentile(without_errors, rank / 100)
        of_all_calls = percentile(with_errors, rank / 100)
        latency[f"p{rank}"] = None if of_answers is None else max(of_answers, of_all_calls or 0)
    return latency
