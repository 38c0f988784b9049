"""Shares out a connection's stated limits among robots, through the database.

The connection's time is booked in pieces, each beginning where the last one ends. `booked_until` is that end, on the
database's clock, since robots' clocks may differ.
"""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.db import connection as database
from django.db import transaction
from django.db.models.functions import Now

from agents.connections.models import Connection
from orchestrator.calls.pacing.stated import StatedLimits
from orchestrator.robots.database_retries import DATABASE_AWAY

log = logging.getLogger(__name__)

SECONDS_BETWEEN_TRIES = 1
_thread = ThreadPoolExecutor(1, "bookings")  # an event loop cannot make queries


def stated_limits(connection: Connection) -> StatedLimits | None:
    if not connection.requests_per_minute and not connection.tokens_per_minute:
        return None
    book = partial(_book, connection.id)
    return StatedLimits(connection.id, connection.requests_per_minute, connection.tokens_per_minute, book)


async def _book(connection_id: UUID, seconds: float) -> float:
    """Books so many seconds, and returns the seconds until they begin. It waits while the database is away."""
    while True:
        begins_at = await asyncio.get_running_loop().run_in_executor(_thread, _try_to_book, connection_id, seconds)
        if begins_at is not None:
            return begins_at - time.monotonic()
        await asyncio.sleep(SECONDS_BETWEEN_TRIES)


def _try_to_book(connection_id: UUID, seconds: float) -> float | None:
    try:
        return _store_booking(connection_id, seconds)
    except DATABASE_AWAY as error:
        log.warning("The database is not available, and will be tried again: %s", error)
        database.close()
        return None


@transaction.atomic
def _store_booking(connection_id: UUID, seconds: float) -> float:
    """Returns when the booked time begins, on this process's monotonic clock."""
    row = Connection.objects.filter(id=connection_id)
    stored = row.select_for_update(no_key=True).annotate(now=Now()).values_list("booked_until", "now").first()
    read_at = time.monotonic()
    if stored is None:  # the connection was deleted, and its limits with it
        return read_at
    booked_until, now = stored
    begins = max(booked_until or now, now)
    row.update(booked_until=begins + timedelta(seconds=seconds))
    return read_at + float((begins - now).total_seconds())
