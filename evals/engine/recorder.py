"""Stores graded attempts as results. `RunStore` calls it while it holds the lock on the run's row.

A case's `position` is its place in the dataset's version, and its digest is a hash of its content. A result's
`standing` is its outcome, or "outage" if an outage decided it. The baseline is the run that this one is compared with.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from typing import cast

from evals.engine import metric_records, tally
from evals.engine.attempts import Attempt
from evals.engine.flakiness import Observation, comparable_runs, flipped_cases
from evals.engine.rows import AttemptRow, ErrorKindByJob, ResultRow, attempt_row, result_row
from evals.evaluators.scoring.cases import NOT_PASSING, change_since
from evals.runs.models import Run
from evals.runs.results.models import AttemptResult, Result
from evals.runs.results.scoring_changes import ComparedResult, outdated_results
from orchestrator.calls.failures import ErrorKind
from orchestrator.storage.bulk import insert_rows


class Recorder:
    def __init__(self, run: Run) -> None:
        self._run = run
        # These are recent runs with the same version and settings, in which a case should have gone the same way.
        self._comparable_runs = comparable_runs(run)
        # Locking the run reloads it and drops its cached related rows, so these are kept to save queries.
        self._baseline = run.baseline
        self._metrics = list(run.dataset_version.metrics)
        self._as_started = copy(run)

    def record(self, graded: Sequence[Attempt]) -> dict[str, object]:
        """Stores the results of the cases that now have all their attempts. Returns the run's new counters."""
        run = self._run
        rows = [attempt_row(run, attempt, self._metrics) for attempt in graded]
        error_kinds: ErrorKindByJob
        if run.repeats > 1:
            insert_rows(AttemptResult, rows)
            finished_cases, error_kinds = self._read_finished_cases({row["position"] for row in rows})
        else:
            finished_cases = [[row] for row in rows]
            error_kinds = {attempt.call.id: attempt.call.error_kind for attempt in graded if attempt.call}

        by_position = {attempt.position: attempt for attempt in graded}
        results = [result_row(run, by_position[case[0]["position"]], case, error_kinds) for case in finished_cases]
        self._mark_flaky(results, graded)
        if self._baseline:
            self._mark_changes(results, self._baseline)
            _doubt_erased_cases(results, finished_cases, error_kinds)
        # The breakdown has the run's subtotals, such as by cause of failure. It keeps only so many causes, and changes
        # a result's further cause to "Other reasons". So it must be updated before the results are inserted.
        breakdown = tally.updated_breakdown(run, results, finished_cases, graded)
        insert_rows(Result, results)
        return {
            **tally.count_results(run, results),
            **self._record_metrics(results),
            "breakdown": breakdown,
            "ungraded_attempts": run.ungraded_attempts + sum(row["outcome"] == "ungraded" for row in rows),
        }

    def _record_metrics(self, results: list[ResultRow]) -> dict[str, object]:
        """Stores the results' values of named metrics, and returns the run's new totals of them."""
        if not self._metrics or not results:
            return {}
        run = self._run
        metric_records.insert_values(run, results)
        columns: dict[str, object] = {"metric_totals": metric_records.updated_totals(run, results)}
        if self._baseline:
            columns["metric_differences"] = metric_records.updated_changes(
                run, self._as_started, self._baseline, results
            )
        return columns

    def _read_finished_cases(self, positions: set[int]) -> tuple[list[list[AttemptRow]], ErrorKindByJob]:
        """The stored attempts of those of these cases that have all their repeats, and their jobs' kinds of error."""
        by_position: defaultdict[int, list[AttemptRow]] = defaultdict(list)
        error_kinds: ErrorKindByJob = {}
        stored = self._run.attempts.filter(position__in=positions).order_by("attempt")
        for values in stored.values(*AttemptRow.__annotations__, "job__error_kind"):
            error_kind = values.pop("job__error_kind")
            row = cast(AttemptRow, values)
            error_kinds[row["job_id"]] = error_kind
            by_position[row["position"]].append(row)
        finished = [attempts for attempts in by_position.values() if len(attempts) == self._run.repeats]
        return finished, error_kinds

    def _mark_flaky(self, results: list[ResultRow], graded: Sequence[Attempt]) -> None:
        """Marks each result as flaky whose case passed here and not in a comparable run, or the other way round."""
        builds = {attempt.name: attempt.call.build for attempt in graded if attempt.call}
        observations = {
            result["name"]: Observation(result["case_digest"], result["standing"], builds.get(result["name"]))
            for result in results
            if not result["cached"]
        }
        flipped = flipped_cases(observations, self._comparable_runs)
        for result in results:
            if result["name"] in flipped:
                result["flaky"] = True

    def _mark_changes(self, results: list[ResultRow], baseline: Run) -> None:
        """Sets each result's `change`, such as "regressed".

        A result in the baseline is ignored if it is outdated: the case or its checks have changed in a way that
        matters.
        """
        now = {
            row["name"]: ComparedResult(row["outcome"], row["output_digest"], row["standing"], row["case_digest"])
            for row in results
        }
        stored = baseline.results.filter(name__in=now).values_list("name", *ComparedResult._fields)
        before = {name: ComparedResult(*columns) for name, *columns in stored}
        outdated = outdated_results(baseline, self._as_started, before, now)
        standings = {name: earlier.standing for name, earlier in before.items() if name not in outdated}
        for result in results:
            result["change"] = change_since(standings.get(result["name"]), result["outcome"])


def _doubt_erased_cases(results: list[ResultRow], cases: list[list[AttemptRow]], error_kinds: ErrorKindByJob) -> None:
    """Marks each erased case that does not pass as a possible regression, even if it failed in the baseline too.

    It can no longer be told whether the baseline was asked the same question.
    """
    for result, attempts in zip(results, cases, strict=True):
        was_erased = any(error_kinds.get(attempt["job_id"]) == ErrorKind.ERASED for attempt in attempts)
        if was_erased and result["outcome"] in NOT_PASSING and not result["change"]:
            result["change"] = "unproven"
