"""Whether a completed run scores enough for a publish gate."""

from dataclasses import replace
from fractions import Fraction

from django.db.models import Count, Q, Sum

from evals.datasets.models import DatasetVersion
from evals.evaluators.scoring.gates import Condition, Gate, score_condition
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.gates.metric_conditions import metric_conditions, metric_conditions_without, on_all_and_approved
from evals.gates.models import PublishGate
from evals.gates.tuning import names_of_seen_cases
from evals.runs.models import Run
from evals.runs.results.models import attempts_of


def publish_condition(gate: PublishGate, run: Run) -> Condition:
    """Whether the run meets the gate's minimum and its limits on metrics, on all cases and on the approved ones.

    Approved cases are those that someone who may manage gates has accepted. So cases that others add later can only
    make a gate harder.

    A `Condition` has a status, such as "passed", and a reason for users.
    """
    approved = gate.approved_version
    if approved and approved.version >= run.dataset_version.version:
        approved = None  # the run has no other cases
    combined = Gate([_on_score(gate, run, approved), *metric_conditions(gate, run, approved)])
    condition = Condition("Publish gate", combined.status, " ".join(combined.reasons))
    if condition.status != "passed" or run.candidate is None:
        return condition
    seen = names_of_seen_cases(run.candidate, run.dataset_version)
    if not seen:
        return condition
    for version in [run.dataset_version, approved] if approved else [run.dataset_version]:
        on_unseen = _on_unseen_cases(version, gate, run, seen)
        if on_unseen.status != "passed":
            return on_unseen
    return replace(condition, reason=f"{condition.reason} It also holds without the cases that the optimiser saw.")


def _on_unseen_cases(version: DatasetVersion, gate: PublishGate, run: Run, seen: frozenset[str]) -> Condition:
    """Whether the gate holds on those of the version's cases that the agent cannot have been tuned on."""
    unseen = version.cases.exclude(name__in=seen).count()
    if not unseen:
        reason = f"The optimiser saw every case of {version}. The gate needs approved cases that it has not seen."
        return Condition("Publish gate", "inconclusive", reason)
    combined = Gate([_on_cases_of(version, gate, run, seen), *metric_conditions_without(seen, gate, run, version)])
    note = f"That is on the cases of {version} that the optimiser did not see ({unseen:,})."
    return Condition("Publish gate", combined.status, " ".join([*combined.reasons, note]))


def _on_score(gate: PublishGate, run: Run, approved: DatasetVersion | None) -> Condition:
    on_all = run.score_against(gate.minimum)
    if on_all.status != "passed" or approved is None:
        return on_all
    return on_all_and_approved(on_all, _on_cases_of(approved, gate, run), approved)


def _on_cases_of(
    version: DatasetVersion, gate: PublishGate, run: Run, without: frozenset[str] = frozenset()
) -> Condition:
    cases = version.cases.exclude(name__in=without)
    attempts = attempts_of(run).filter(case__name__in=cases.values("name"))
    totals = attempts.aggregate(scored=Sum("points", default=0), ungraded=Count("id", filter=Q(outcome="ungraded")))
    count = (cases.count() if without else version.case_count) * run.repeats
    # Points are scores as whole numbers, in which FULL_POINTS is a score of 1.
    average = Fraction(int(totals["scored"]), count * FULL_POINTS)
    # The last argument is the best that the average could be: what it would be if every ungraded attempt had scored 1.
    return score_condition(gate.minimum, average, average + Fraction(totals["ungraded"], count))
