"""The webhook events of a monitor. Each function expects the monitor's row to be locked.

A monitor scores a sample of an agent's production jobs, which are called runs here. A score is stored as a whole number
of points, where `FULL_POINTS` is a score of 1. A run is skipped if it was sampled but not scored, for example because
the daily spending cap was reached.
"""

from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

from django.utils import timezone

from evals.evaluators.scoring.gates import meets, show_score
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.production.monitoring.models import SKIPPED, Monitor
from orchestrator.webhooks.events import announce
from orchestrator.webhooks.models import Event

# Without a pause, a score that hovers around the threshold would be announced again and again.
PAUSE_BETWEEN_ALERTS = timedelta(hours=1)


def check_level(monitor: Monitor) -> None:
    """Announces once that the score has fallen below the threshold, and again only after it has recovered.

    A fall soon after an alert is announced with the first score after the pause, if the average is still low then.
    Meanwhile, the monitor's `alert_is_due` is true.

    The average is of the latest `alert_window` runs. Some of those scores may be missing, because runs were skipped or
    have not happened yet. A fall counts only if it holds with full points for the missing scores, and a recovery only
    if it holds with no points for them.
    """
    if monitor.alert_below is None or not monitor.enabled:
        return
    threshold = Decimal(monitor.alert_below)
    window = monitor.alert_window
    # Ordered by when they were scored, because a slow failure began long before the quick runs around it.
    latest = monitor.agent.scores.filter(scored_at__gte=monitor.since).order_by("-scored_at")[:window]
    points = [points for outcome, points in latest.values_list("outcome", "points") if outcome != SKIPPED]
    at_worst = Fraction(sum(points), window * FULL_POINTS)
    at_best = at_worst + Fraction(window - len(points), window)
    if monitor.is_low and meets(at_worst, threshold):
        monitor.change(is_low=False, alert_is_due=False)
    if meets(at_best, threshold):
        return
    if not monitor.is_low:
        monitor.change(is_low=True, alert_is_due=True)
    now = timezone.now()
    is_paused = monitor.alerted_at is not None and now < monitor.alerted_at + PAUSE_BETWEEN_ALERTS
    if monitor.alert_is_due and not is_paused:
        monitor.change(alert_is_due=False, alerted_at=now)
        _announce_low_score(monitor, points, threshold)


def _announce_low_score(monitor: Monitor, points: list[int], threshold: Decimal) -> None:
    agent = monitor.agent
    average = Fraction(sum(points), len(points) * FULL_POINTS)
    score = show_score(average, threshold)
    summary = f"{agent} scores {score} in production, below {threshold}. Runs counted: {len(points)}."
    data = {"agentKey": agent.key, "score": float(average), "threshold": threshold, "runs": len(points)}
    announce(agent.workspace_id, Event.SCORE_LOW, summary, monitor.get_absolute_url(), data)


def announce_cap_reached(monitor: Monitor) -> None:
    """Announces that the monitor's daily spending cap is reached, at most once a day."""
    today = timezone.now().date()
    if monitor.capped_on != today:
        monitor.change(capped_on=today)
        summary = f"The monitor of {monitor.agent} asks no judge for some runs today: its cap is ${monitor.daily_cap}."
        data = {"agentKey": monitor.agent.key, "dailyCap": monitor.daily_cap}
        announce(monitor.agent.workspace_id, Event.CAP_REACHED, summary, monitor.get_absolute_url(), data)
