"""Runs Waitress, and stops it without losing a request.

Waitress has no public way to finish open requests before it stops, and refuses a `Connection` header from the
application. So this module runs its loop and subclasses its channel, and pyproject.toml bounds its version.
"""

import signal
import socket
import threading
import time
from typing import Any, cast

from django.conf import settings
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from orchestrator.robots.runtime import DRAIN_SECONDS
from orchestrator.web.waiting import WAITING_ROOM
from setpoint.operations.idle_connections import borrowed_connection
from setpoint.wsgi import application

THREADS = 12  # and one more for each request that waits for something outside, such as a model
# A thread would wait for a slow client once this much of its reply is unsent. Past 1 MB, that is kept in a file.
MOST_UNSENT_BYTES = 2**30
MOST_BYTES_IN_ONE_BUFFER = 8 * 2**20
QUIET_SECONDS = 0.3  # while stopping, a connection is waited for until it has been idle for this long
_draining = threading.Event()  # set on SIGTERM; open requests then have DRAIN_SECONDS to finish


class Threads(ThreadedTaskDispatcher):
    """Waitress's pool of threads, which grows while requests are in the waiting room."""

    def make_up_for(self, waiting_requests: int) -> None:
        self.set_thread_count(THREADS + waiting_requests)


class Channel(HTTPChannel):
    """Waitress's object for one client connection."""

    def service(self) -> None:
        if _draining.is_set():
            # As if the client had asked to close. The reply says so, and a proxy sends its next request elsewhere.
            cast(dict[str, str], self.requests[0].headers)["CONNECTION"] = "close"
        with borrowed_connection():
            super().service()

    def write_soon(self, data: bytes) -> int:
        # A buffer also keeps what was already sent, and Waitress begins a new one only at MOST_UNSENT_BYTES. So it is
        # told that the buffer is full much sooner. Otherwise a reply to a quick client would pile up in memory.
        if self.current_outbuf_count >= MOST_BYTES_IN_ONE_BUFFER:
            self.current_outbuf_count = MOST_UNSENT_BYTES
        return super().write_soon(data)

    @property
    def is_in_use(self) -> bool:
        # These are the requests that await a reply, the one that is still arriving, and the bytes yet to be sent.
        is_busy = self.requests or self.request or self.total_outbufs_len
        return bool(is_busy) or time.time() - self.last_activity < QUIET_SECONDS


def serve_until_stopped(listener: socket.socket, scheme: str) -> None:
    """Serves requests. Ctrl-C ends that at once. On SIGTERM it takes no new connection, and finishes what it has."""
    sockets: dict[int, Any] = {}
    threads = Threads()
    threads.set_thread_count(THREADS)
    WAITING_ROOM.on_change = threads.make_up_for
    server: Any = create_server(
        application,
        sockets,
        sockets=[listener],
        _dispatcher=threads,
        outbuf_high_watermark=MOST_UNSENT_BYTES,
        ident="Setpoint",
        url_scheme=scheme,
        # A quarter above Django's own limit. By default, Waitress would buffer up to 1 GB for anyone.
        max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE * 5 // 4,
        # Each read waits for its turn behind busy threads, so a large body should take few. The default is 8 KiB.
        recv_bytes=2**18,
        connection_limit=500,
    )
    server.channel_class = Channel
    signal.signal(signal.SIGTERM, lambda *_: _draining.set())
    try:
        while not _draining.is_set():
            wasyncore.loop(0.2, True, sockets, count=1)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Close only the listening socket. `server.close()` would also close the trigger, with which the server's
        # threads wake this loop.
        wasyncore.dispatcher.close(server)
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline and any(channel.is_in_use for channel in server.active_channels.values()):
            wasyncore.loop(0.05, True, sockets, count=1)
    except KeyboardInterrupt:
        pass
    WAITING_ROOM.on_change = None
    threads.shutdown()
