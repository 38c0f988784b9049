"""Combines the attempts at a case into its outcome, and compares that with the baseline, an earlier run.

An outcome is "passed", "failed", "error" if the call went wrong, or "ungraded" if a verdict is missing. A missing
verdict itself has the outcome "none". `min_passes` is how many of a case's attempts must pass.
"""

from collections.abc import Iterable, Sequence

from evals.evaluators.verdicts import StoredVerdict

NOT_PASSING = ("failed", "error")
OUTAGE = "outage"  # an error that is not the agent's own


def outcome_of_attempts(outcomes: Sequence[str], min_passes: int) -> str:
    passes = outcomes.count("passed")
    if passes >= min_passes:
        return "passed"
    if passes + outcomes.count("ungraded") >= min_passes:
        return "ungraded"
    return "error" if set(outcomes) == {"error"} else "failed"


def standing(attempts: Sequence[str], min_passes: int) -> str:
    """A case's standing, which is its outcome with outages told apart from the agent's own errors and failures.

    Each attempt is given as its outcome, or as OUTAGE. A case that would have had enough passes but for its outages
    stands as OUTAGE. One that would have had enough but for its outages and errors stands as "error". Only the rest
    stand as "failed".
    """
    outcomes = ["error" if attempt == OUTAGE else attempt for attempt in attempts]
    outcome = outcome_of_attempts(outcomes, min_passes)
    if outcome not in NOT_PASSING:
        return outcome
    not_failed = len(attempts) - attempts.count("failed")
    if not_failed - attempts.count("error") >= min_passes:
        return OUTAGE
    return "error" if not_failed >= min_passes else outcome


def disagree(standings: Iterable[str]) -> bool:
    """Whether some of these passed and some did not. Missing verdicts and outages count on neither side."""
    seen = set(standings)
    return "passed" in seen and not seen.isdisjoint(NOT_PASSING)


def change_since(before: str | None, now: str) -> str:
    """How a case changed since the baseline: "improved", "regressed", "unproven" or "" for no change.

    `before` is its standing in the baseline, and `now` its outcome in this run. It is "unproven" if it does not pass
    now, and neither passed nor plainly failed there, so that it may be a regression.
    """
    if now == "passed":
        return "improved" if before in NOT_PASSING else ""
    if now not in NOT_PASSING or before == "failed":
        return ""
    return "regressed" if before == "passed" else "unproven"


def first_reason(verdicts: Sequence[StoredVerdict], otherwise: str) -> str:
    """The reason of the first failed verdict or, if none failed, of the first missing one. Tracked ones are skipped."""
    for outcome in ("failed", "none"):
        for verdict in verdicts:
            if verdict["outcome"] == outcome and not verdict.get("trackOnly"):
                return verdict["reason"]
    return otherwise
