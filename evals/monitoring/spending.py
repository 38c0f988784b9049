"""A monitor's daily cap. Before judges are asked, what they may cost is set aside under the lock on its row."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from evals.monitoring.models import Monitor, Score


@dataclass(frozen=True)
class Reservation:
    day: date
    dollars: Decimal


@transaction.atomic
def reserve(monitor: Monitor, score: Score) -> Reservation | None:
    """As much as the day's dearest run. Until that is known, all that is left, so that one goes alone."""
    monitor.lock()
    if monitor.day != (today := timezone.now().date()):
        monitor.change(day=today, spent=0, dearest=None)
    left = Decimal(monitor.daily_cap) - monitor.spent_today
    wanted = left if monitor.dearest is None else Decimal(monitor.dearest)
    if wanted > left or (monitor.dearest is None and left <= 0):
        return None
    monitor.change(spent=monitor.spent_today + wanted)
    Score.objects.filter(id=score.id).update(reserves=True)
    return Reservation(today, wanted)


def settle(monitor: Monitor, reservation: Reservation, costs: Sequence[Decimal | None], *, answered: bool) -> None:
    """The monitor must be locked. A cost that is not known uses the cap up."""
    if monitor.day == reservation.day:
        cost = Decimal(monitor.daily_cap if None in costs else sum(filter(None, costs)))
        dearest = max(cost, Decimal(monitor.dearest or 0)) if answered else monitor.dearest
        monitor.change(spent=Decimal(monitor.spent) - reservation.dollars + cost, dearest=dearest)
