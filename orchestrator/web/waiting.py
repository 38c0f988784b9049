"""Lets a request wait for something outside, such as a model, without holding up other requests.

    answer = wait_for(ask_the_model)  # an async function

    with waiting():  # for blocking code
        reply = call_the_provider()

The request takes a place in the waiting room, and keeps it until it ends. The web server adds a thread for each place.
While it waits, the request has no database connection, and must not use the database.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db import connection
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.urls import Resolver404, resolve

from orchestrator.errors import TooManyWaiting
from orchestrator.robots.slots import Lane, Slots
from orchestrator.web.idempotency.claims import claim_request

Result = TypeVar("Result")
View = Callable[[HttpRequest], HttpResponseBase]

PLACES = Slots(shared=32, assured=8, spare=168)  # on each web server; a lane is one route of one workspace
# Many waits can end at the same moment. Only so many of those requests go on at once, each with a database connection.
MOST_RESUMED = 4
RETRY_AFTER_SECONDS = 5


class WaitingRoom:
    """Counts the requests of this process that wait, and refuses those for which there is no place."""

    def __init__(self) -> None:
        self.on_change: Callable[[int], None] | None = None  # is told how many places are taken
        self._taken: list[Lane] = []
        self._lock = threading.Lock()

    def enter(self, lane: Lane) -> None:
        with self._lock:
            if not PLACES.has_room(self._taken, lane):
                raise TooManyWaiting(
                    "Too many requests like this one are still waiting for a slow model, service or check. "
                    "Nothing was done. Try again when they have ended."
                )
            self._taken.append(lane)
            self._report()

    def leave(self, lane: Lane) -> None:
        with self._lock:
            self._taken.remove(lane)
            self._report()

    def _report(self) -> None:
        if self.on_change:
            self.on_change(len(self._taken))


WAITING_ROOM = WaitingRoom()
_resumed = threading.Semaphore(MOST_RESUMED)


@dataclass
class _Request:
    """What one request holds: its place in the waiting room, and one of the MOST_RESUMED turns to go on."""

    path: str
    lane: Lane | None = None
    has_a_turn: bool = False

    def take_a_place(self) -> None:
        if self.lane is None:
            lane = _lane_of(self.path)
            WAITING_ROOM.enter(lane)
            self.lane = lane

    def pause(self) -> None:
        connection.close()
        if self.has_a_turn:
            self.has_a_turn = False
            _resumed.release()

    def resume(self) -> None:
        self.has_a_turn = _resumed.acquire()

    def end(self) -> None:
        if self.lane is not None:
            self.pause()
            WAITING_ROOM.leave(self.lane)


_current_request: ContextVar[_Request | None] = ContextVar("request", default=None)


def allow_waiting(get_response: View) -> View:
    """The middleware that frees a request's place. It comes before all that may wait."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        current = _Request(request.path_info)
        token = _current_request.set(current)
        try:
            response = get_response(request)
        finally:
            _current_request.reset(token)
            current.end()
        if response.status_code == TooManyWaiting.status:
            response.headers.setdefault("Retry-After", str(RETRY_AFTER_SECONDS))
        return response

    return middleware


@contextmanager
def waiting(*, only_once: bool = False) -> Iterator[None]:
    """Marks a block that waits for something outside. Raises TooManyWaiting if there is no place for the request.

    With `only_once`, a request that is sent twice runs the block once. Use it for a call that costs money.
    """
    current = _current_request.get()
    if current is None:  # this is no request, so nothing is held up
        yield
        return
    if connection.in_atomic_block:
        raise RuntimeError("A request must not wait inside a transaction, whose locks would hold up others.")
    current.take_a_place()
    if only_once:
        claim_request()  # after taking the place, so that a refused request can be sent again with the same key
    current.pause()
    try:
        yield
    finally:
        current.resume()


def wait_for(function: Callable[[], Coroutine[Any, Any, Result]], *, only_once: bool = False) -> Result:
    """Runs an async function in a `waiting` block, on an event loop of its own."""
    with waiting(only_once=only_once):
        return asyncio.run(function())


def _lane_of(path: str) -> Lane:
    try:
        match = resolve(path)
    except Resolver404:
        return Lane(workspace=None, name=None)
    return Lane(match.kwargs.get("workspace_id"), match.route)
