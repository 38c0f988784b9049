"""Works out a run's counters after one more batch of calls and results. The caller saves the returned columns.

The `run` that each function takes has the counters so far, and `graded` are the attempts in the batch. A call or a
verdict is unpriced if its cost is not known.
"""

from collections import Counter
from collections.abc import Sequence

from evals.engine.activity import WORST_FIRST, count_activity
from evals.engine.attempts import Attempt
from evals.engine.field_totals import updated_field_totals
from evals.engine.rows import AttemptRow, ResultRow
from evals.judges.budget import known_total, total_if_known
from evals.runs.models import Breakdown, Counts, Run
from orchestrator.calls.call import Call

# The most different builds, tags and causes that a run keeps count of. A cause is the group of a case's failure.
MOST_BUILDS = 20
MOST_TAGS = 200
MOST_CAUSES = 30
OTHER_CAUSES = "Other reasons"
EXPECTED_UNUSED = "Some cases have an expected output that no evaluator compares the answer with."


def count_calls(run: Run, calls: Sequence[Call]) -> dict[str, object]:
    costs = [call.cost for call in calls if call.cost is not None]
    return {
        "input_tokens": run.input_tokens + sum(call.input_tokens or 0 for call in calls),
        "output_tokens": run.output_tokens + sum(call.output_tokens or 0 for call in calls),
        "known_cost": sum(costs, run.known_cost or 0) if costs else run.known_cost,
        "priced": run.priced + len(costs),
        "unpriced": run.unpriced + sum(call.is_unpriced for call in calls),
    }


def count_simulations(run: Run, calls: Sequence[Call]) -> dict[str, object]:
    """What the run's simulated users cost and took, none of which is the agent's."""
    simulations = [call.simulation for call in calls if call.simulation]
    if not simulations:
        return {}
    costs = [simulation["cost"] for simulation in simulations]
    savings = [simulation["savedCost"] for simulation in simulations]
    return {
        "simulations": run.simulations + len(simulations),
        "unpriced_simulations": run.unpriced_simulations + costs.count(None),
        "known_simulator_cost": run.known_simulator_cost + known_total(costs),
        "saved_simulator_cost": total_if_known([run.saved_simulator_cost, *savings]),
        "simulator_seconds": run.simulator_seconds + sum(simulation["seconds"] for simulation in simulations),
    }


def count_cached(run: Run, calls: Sequence[Call], graded: Sequence[Attempt]) -> dict[str, object]:
    """The run's cached answers and verdicts, and what they saved.

    Those that were carried over from another run count as cached, but their saving was made there.
    """
    if not calls and not graded:
        return {}
    judges_savings = [saved for attempt in graded if attempt.grading for saved in attempt.grading.savings]
    of_agents = sum(call.cached_calls for call in calls)
    of_simulators = sum(call.simulation["cachedCalls"] for call in calls if call.simulation)
    return {
        "cached": run.cached + sum(attempt.has_cached_answer for attempt in graded),
        "cached_verdicts": run.cached_verdicts + sum(attempt.cached_verdicts for attempt in graded),
        "saved_calls": run.saved_calls + of_agents + of_simulators + len(judges_savings),
        "saved_agent_cost": total_if_known([run.saved_agent_cost, *(call.saved_cost for call in calls)]),
        "saved_judge_cost": total_if_known([run.saved_judge_cost, *judges_savings]),
    }


def collect_notices(run: Run, calls: Sequence[Call], graded: Sequence[Attempt]) -> list[str]:
    """The remarks for the run's page, such as that a setting was not sent to the model."""
    notices = set(run.notices)
    for call in calls:
        notices.update(call.notices)
    if any(attempt.leaves_expected_unused for attempt in graded):
        notices.add(EXPECTED_UNUSED)
    return sorted(notices)


def count_judging(run: Run, graded: Sequence[Attempt]) -> dict[str, object]:
    """The run's judge models, judging costs and builds. A build is the id that an HTTP agent reports for its code.

    Verdicts that were reused from another run add their model, but no cost, since they were paid for there.
    """
    costs = [cost for attempt in graded if attempt.grading for cost in attempt.grading.costs]
    verdicts = [verdict for attempt in graded if attempt.grade for verdict in attempt.grade.verdicts]
    models = [verdict["judge"]["model"] for verdict in verdicts if "judge" in verdict]
    builds = [attempt.call.build for attempt in graded if attempt.call and attempt.call.build]
    return {
        "judge_models": _distinct([*run.judge_models, *models]),
        "known_judge_cost": run.known_judge_cost + sum(cost for cost in costs if cost is not None),
        "unpriced_verdicts": run.unpriced_verdicts + costs.count(None),
        "builds": _distinct([*run.builds, *builds])[:MOST_BUILDS],
    }


def count_results(run: Run, results: Sequence[ResultRow]) -> dict[str, object]:
    """The run's counts of cases, with these results added.

    A case is unproven if it does not pass and was not graded in the baseline, so that it may be a regression. It is
    flaky if it has both passed and not passed, among its repeats or in recent runs. Points are scores in whole
    billionths.
    """
    outcomes = Counter(result["outcome"] for result in results)
    changes = Counter(result["change"] for result in results)
    return {
        "passed": run.passed + outcomes["passed"],
        "failed": run.failed + outcomes["failed"],
        "errors": run.errors + outcomes["error"],
        "ungraded": run.ungraded + outcomes["ungraded"],
        "regressed": run.regressed + changes["regressed"],
        "improved": run.improved + changes["improved"],
        "unproven": run.unproven + changes["unproven"],
        "no_verdict": run.no_verdict + sum(result["no_verdict"] for result in results),
        "spoiled": run.spoiled + sum(result["spoiled"] for result in results),
        "flaky": run.flaky + sum(result["flaky"] for result in results),
        "points": run.points + sum(result["points"] or 0 for result in results),
        "cases_by_passes": _count_passes(run, results) if run.repeats > 1 else None,
    }


def _count_passes(run: Run, results: Sequence[ResultRow]) -> list[int]:
    """How many cases have passed in none of their attempts, in one, and so on."""
    counts = list(run.cases_by_passes or [0] * (run.repeats + 1))
    for result in results:
        counts[result["passes"]] += 1
    return counts


def updated_breakdown(
    run: Run, results: Sequence[ResultRow], cases: Sequence[Sequence[AttemptRow]], graded: Sequence[Attempt]
) -> Breakdown:
    """The run's subtotals with these results added. `cases` has the attempts behind each of the results."""
    breakdown: Breakdown = {
        "tags": run.breakdown.get("tags", {}),
        "evaluators": run.breakdown.get("evaluators", {}),
        "causes": run.breakdown.get("causes", {}),
        "tabs": run.breakdown.get("tabs", {}),
        "activity": run.breakdown.get("activity", {}),
    }
    tags_by_position = {attempt.position: attempt.tags for attempt in graded}
    for result, attempts in zip(results, cases, strict=True):
        _count_tags(breakdown["tags"], result, tags_by_position[result["position"]])
        _count_verdicts(breakdown["evaluators"], attempts)
        _count_cause(breakdown["causes"], result)
        _count_tabs(breakdown["tabs"], result)
    # Activity is what the agent did: its steps, tool calls, hand-offs, paths through a process and use of memory.
    count_activity(breakdown["activity"], graded)
    field_totals = updated_field_totals(run.breakdown.get("fields"), graded)
    if field_totals:
        breakdown["fields"] = field_totals
    return breakdown


def _count_tags(by_tag: dict[str, Counts], result: ResultRow, tags: list[str]) -> None:
    for tag in tags:
        if tag in by_tag or len(by_tag) < MOST_TAGS:
            counts = by_tag.setdefault(tag, {"passed": 0, "cases": 0})
            counts["cases"] += 1
            if result["outcome"] == "passed":
                counts["passed"] += 1


def _count_verdicts(by_type: dict[str, Counts], attempts: Sequence[AttemptRow]) -> None:
    """Counts each of a case's checks once, with its worst verdict among the case's attempts."""
    worst: dict[tuple[str, int], str] = {}
    for attempt in attempts:
        # An attempt that ended in an error has only some of its verdicts, so their positions do not line up. A check
        # is therefore known by its type and its place among the checks of that type.
        seen_of_type: Counts = {}
        for verdict in attempt["verdicts"]:
            place = seen_of_type.get(verdict["type"], 0)
            seen_of_type[verdict["type"]] = place + 1
            check = (verdict["type"], place)
            worst[check] = min(worst.get(check, "passed"), verdict["outcome"], key=WORST_FIRST.index)
    for (evaluator_type, _), outcome in worst.items():
        counts = by_type.setdefault(evaluator_type, {"passed": 0, "failed": 0, "none": 0})
        counts[outcome] += 1


def _count_cause(causes: Counts, result: ResultRow) -> None:
    """Counts why the case did not pass. Past MOST_CAUSES, it changes a result's new cause to OTHER_CAUSES."""
    if not result["cause"]:
        return
    if result["cause"] not in causes and len(causes) >= MOST_CAUSES:
        result["cause"] = OTHER_CAUSES
    causes[result["cause"]] = causes.get(result["cause"], 0) + 1


def _count_tabs(by_tab: dict[str, Counts], result: ResultRow) -> None:
    """Counts the case under each tab of the run page on which it has checks.

    The result's `tabs` has the worst outcome for each of them, as in "policy:failed memory:passed".
    """
    for mark in result["tabs"].split():
        tab, outcome = mark.split(":")
        counts = by_tab.setdefault(tab, dict.fromkeys(WORST_FIRST, 0))
        counts[outcome] += 1


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))
