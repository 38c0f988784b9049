"""Lets the web server's threads share a few database connections between requests.

Django would keep one open for each thread. Behind PgBouncer in session mode, each of those takes a place that a robot
may need. Django's own pool is no substitute: it is for PostgreSQL alone, and makes a request wait once it is full.
"""

import queue
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper

MOST_IDLE_CONNECTIONS = 4
_idle: queue.LifoQueue[BaseDatabaseWrapper] = queue.LifoQueue(MOST_IDLE_CONNECTIONS)


@contextmanager
def borrowed_connection() -> Iterator[None]:
    """Gives this thread the connection that was used last, or a new one. Afterwards it is kept, if there is room."""
    try:
        connection = _idle.get_nowait()
    except queue.Empty:
        connection = connections.create_connection(DEFAULT_DB_ALIAS)
        connection.inc_thread_sharing()
    connections[DEFAULT_DB_ALIAS] = connection
    try:
        yield
    finally:
        del connections[DEFAULT_DB_ALIAS]
        try:
            _idle.put_nowait(connection)
        except queue.Full:
            connection.close()
