from decimal import Decimal
from fractions import Fraction

from evals.monitoring.models import SKIPPED, WAITING, Monitor
from evals.scoring.gates import show_score
from evals.scoring.outcomes import FULL_POINTS
from orchestrator.webhooks.events import announce
from orchestrator.webhooks.models import Event


def check_level(monitor: Monitor) -> None:
    """The monitor must be locked. It tells once when the score falls, and again only after it has recovered."""
    if monitor.alert_below is None:
        return
    scores = monitor.agent.scores.exclude(outcome__in=(WAITING, SKIPPED)).order_by("-created_at")
    points, mark = list(scores.values_list("points", flat=True)[: monitor.alert_window]), Decimal(monitor.alert_below)
    # A window that is not full yet is low only if nothing that is still to come could lift it.
    at_best = Fraction(
        sum(points) + (monitor.alert_window - len(points)) * FULL_POINTS, monitor.alert_window * FULL_POINTS
    )
    if (at_best < mark) == monitor.is_low:
        return
    monitor.change(is_low=not monitor.is_low)
    if monitor.is_low:
        agent, average = monitor.agent, Fraction(sum(points), len(points) * FULL_POINTS)
        summary = (
            f"{agent} scores {show_score(average, mark)} in production, below {mark}. Runs counted: {len(points)}."
        )
        data = {"agentKey": agent.key, "score": float(average), "threshold": mark, "runs": len(points)}
        announce(agent.workspace_id, Event.SCORE_LOW, summary, monitor.get_absolute_url(), data)
