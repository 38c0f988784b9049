"""From graded attempts to stored results. It is called under the lock on the run's row."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from evals.datasets.queries import has_any_tag
from evals.evaluators.base import NO_EXPECTED
from evals.results import tally
from evals.results.activity import count_activity, tab_outcomes, worst_by_tab
from evals.results.models import AttemptResult, Result
from evals.runs.attempts import Attempt
from evals.runs.models import NEWEST_FIRST, Run, Status
from evals.scoring.cases import cause_of, change_since, disagree, outcome_of_attempts, standing
from evals.scoring.statistics import percentile
from orchestrator.calls.failures import ErrorKind
from orchestrator.storage.bulk import insert_rows

Row = dict[str, Any]
NOT_THE_AGENTS_OWN = (ErrorKind.OUTAGE, ErrorKind.TIMEOUT, ErrorKind.ROBOT_LOST)
FLAKY_WITHIN = 5  # runs, counting this one


class Recorder:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._like_runs = _like_runs(run)

    def record(self, graded: Sequence[Attempt]) -> Row:
        """Returns the run's counters as they are afterwards."""
        rows = [self._attempt_row(attempt) for attempt in graded]
        cases = {attempt.position: attempt for attempt in graded}
        groups = self._whole_cases(rows) if self._run.repeats > 1 else [[row] for row in rows]
        results = [self._result_row(group, cases[group[0]["position"]]) for group in groups]
        self._set_against_other_runs(results, {one.name: one.call.build for one in graded if one.call})
        counters = tally.count_results(self._run, results, [cases[result["position"]].tags for result in results])
        counters["breakdown"]["activity"] = count_activity(self._run.breakdown.get("activity", {}), graded)
        insert_rows(Result, results)
        ungraded = sum(row["outcome"] == "ungraded" for row in rows)
        return counters | {"ungraded_attempts": self._run.ungraded_attempts + ungraded}

    def closing_figures(self) -> Row:
        run = self._run
        # Errors count where they make the run slower. Calls that failed at once must not make it look quick.
        rows = run.results.order_by("seconds").values_list("id", "outcome", "seconds")
        timed = [(result, outcome, seconds) for result, outcome, seconds in rows if seconds is not None]
        timeouts = run.results.filter(outcome="error", job__error_kind=ErrorKind.TIMEOUT.value)
        slow = set(timeouts.values_list("id", flat=True))
        answers = [seconds for result, outcome, seconds in timed if outcome != "error" or result in slow]
        calls = [seconds for _, _, seconds in timed]
        latency = {
            f"p{rank}": max(percentile(part, rank / 100) or 0 for part in (answers, calls)) if answers else None
            for rank in (50, 90, 95, 99, 100)
        }
        return {"latency": latency, "gone": self._count_gone()}

    def _count_gone(self) -> int:
        run = self._run
        if run.baseline is None or run.baseline.dataset_version_id == run.dataset_version_id:
            return 0
        passed = run.baseline.results.filter(outcome="passed")
        in_scope = passed.filter(has_any_tag(run.tags, "case__tags")) if run.tags else passed
        return len(set(in_scope.values_list("name", flat=True)) - set(run.results.values_list("name", flat=True)))

    def _attempt_row(self, attempt: Attempt) -> Row:
        call, grade = attempt.call, attempt.grade
        assert grade
        error = call.error if call else attempt.no_answer
        output = (call.output if call else None) or ""
        has_gaps = any(one["outcome"] == "none" and one["reason"] != NO_EXPECTED for one in grade.verdicts)
        was_let_down = bool(call and call.error_kind in NOT_THE_AGENTS_OWN and self._run.calls_its_subject)
        return {
            "run_id": self._run.id,
            "case_id": attempt.case_id,
            "job_id": call.id if call else None,
            "position": attempt.position,
            "attempt": attempt.number,
            "outcome": grade.outcome,
            "points": grade.points,
            "verdicts": grade.verdicts,
            "no_verdict": grade.lacks_a_verdict,
            "spoiled": has_gaps or (was_let_down and not grade.verdicts),
            "cause": "" if grade.outcome == "passed" else cause_of(error, grade.verdicts),
            "tabs": tab_outcomes(attempt),
            "seconds": call.seconds if call else None,
            "output_digest": blake2b(output.encode(errors="surrogatepass"), digest_size=8).hexdigest(),
        }

    def _whole_cases(self, rows: list[Row]) -> list[list[Row]]:
        """Store the attempts, and return all of them for each case that now has its last."""
        insert_rows(AttemptResult, rows)
        groups: defaultdict[int, list[Row]] = defaultdict(list)
        stored = self._run.attempts.filter(position__in={row["position"] for row in rows}).order_by("attempt")
        for row in stored.values(*rows[0]):
            groups[row["position"]].append(dict(row))
        return [group for group in groups.values() if len(group) == self._run.repeats]

    def _result_row(self, attempts: list[Row], case: Attempt) -> Row:
        outcomes = [attempt["outcome"] for attempt in attempts]
        needed = self._run.min_passes
        row = attempts[0] if len(attempts) == 1 else _combined(attempts, outcome_of_attempts(outcomes, needed))
        return row | {
            "name": case.name,
            "case_digest": case.digest[:16],
            "passes": outcomes.count("passed"),
            "standing": standing(outcomes, needed),
            "flaky": disagree(outcomes),
            "change": "",
        }

    def _set_against_other_runs(self, results: list[Row], builds: dict[str, str | None]) -> None:
        baseline, by_name = self._run.baseline_id, {result["name"]: result for result in results}
        others = Result.objects.filter(run__in=[*self._like_runs, *filter(None, [baseline])], name__in=by_name)
        before = {}
        for run_id, name, digest, outcome in others.values_list("run_id", "name", "case_digest", "standing"):
            result = by_name[name]
            if run_id == baseline:
                before[name] = outcome
            if run_id in self._like_runs and digest == result["case_digest"] and disagree((outcome, result["outcome"])):
                build, its_builds = builds.get(name), self._like_runs[run_id]
                result["flaky"] |= not (build and its_builds) or build in its_builds
        for result in results if baseline else ():
            result["change"] = change_since(before.get(result["name"]), result["outcome"])


def _combined(attempts: list[Row], outcome: str) -> Row:
    telling = next((one for one in attempts if one["outcome"] == outcome), None)
    telling = telling or next(one for one in attempts if one["outcome"] == "error")
    points = [attempt["points"] for attempt in attempts if attempt["points"] is not None]
    seconds = [attempt["seconds"] for attempt in attempts if attempt["seconds"] is not None]
    return telling | {
        "outcome": outcome,
        "tabs": worst_by_tab([mark for attempt in attempts for mark in attempt["tabs"].split()]),
        "points": sum(points) if points else None,
        "seconds": sum(seconds) / len(seconds) if seconds else None,
        **{flag: any(attempt[flag] for attempt in attempts) for flag in ("no_verdict", "spoiled")},
    }


def _like_runs(run: Run) -> dict[Any, list[str]]:
    """The latest runs of the same version, profile, evaluators and judge, each in its mended form, with its builds."""
    if run.submitted:  # the code behind its answers may differ from run to run
        return {}
    earlier = run.subject.runs.filter(
        submitted=False, dataset=run.dataset_id, status=Status.COMPLETED, origin__lt=run.origin
    )
    earlier = earlier.filter(rescore_of=None).exclude(retry__status=Status.COMPLETED).select_related("dataset_version")
    alike = [
        (other.id, other.builds)
        for other in earlier.order_by(*NEWEST_FIRST)[:20]
        if other.setup == run.setup and _judged_alike(run, other)
    ]
    return dict(alike[: FLAKY_WITHIN - 1])


def _judged_alike(one: Run, other: Run) -> bool:
    same_default = one.default_judge == other.default_judge or not one.dataset_version.uses_default_judge
    return same_default and repr(one.dataset_version.plan) == repr(other.dataset_version.plan)
