"""Evens out the rates of the robots that one service limits, through the database.

Each robot finds its rate by itself, and together they stay near the limit. But the quickest of them would take ever
more of it, and the others' cases would wait. So twice a second, each takes the average of their rates.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Avg
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from orchestrator.calls.pacing.models import SharedRate
from orchestrator.calls.pacing.pace import UNLIMITED
from orchestrator.calls.pacing.services import all_paces

SECONDS_BETWEEN_SHARES = 0.5
COUNTS_FOR = timedelta(seconds=2)


def share_rates() -> None:
    """Shares the rate of each service for which this robot's requests wait. With none, it makes no query."""
    for key, pace in all_paces():
        rate = pace.rate
        if pace.has_a_line and rate != UNLIMITED:
            service = salted_hmac("pace", repr(key), algorithm="sha256").hexdigest()
            average = _exchange(SharedRate(id=pace.id, service=service, rate=rate))
            pace.rate *= average / rate  # the event loop may have changed it in the meantime


@transaction.atomic
def _exchange(own: SharedRate) -> float:
    """Stores this robot's rate, and returns the average over all robots."""
    if not SharedRate.objects.filter(id=own.id).update(rate=own.rate, shared_at=Now()):
        own.save(force_insert=True)
    recent = SharedRate.objects.filter(service=own.service, shared_at__gte=Now() - COUNTS_FOR)
    return recent.aggregate(average=Avg("rate"))["average"] or own.rate


def drop_old_rates() -> None:
    old = SharedRate.objects.filter(shared_at__lt=Now() - COUNTS_FOR)
    if old.exists():  # on SQLite even a DELETE of nothing waits for the write lock
        old.delete()
