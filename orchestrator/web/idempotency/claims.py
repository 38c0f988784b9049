"""Lets only one of several copies of a request take effect: the one that claims it, by inserting a HandledRequest.

A request claims just before its first write to the database, and in the same transaction. So a preview or an invalid
form writes nothing, and a change that is refused, or cut off by a crash, takes its claim with it when it rolls back.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import IntegrityError, connection, transaction

from orchestrator.web.idempotency.keys import RequestKey
from orchestrator.web.idempotency.models import HandledRequest

WRITES = ("INSERT", "UPDATE", "DELETE")


class AlreadyClaimed(BaseException):
    """Stops a request because a copy of it came first. It is no Exception, which Django would turn into a 500."""


class Claim:
    def __init__(self, key: RequestKey) -> None:
        self.key = key
        self.is_committed = False
        self._is_inserting = False

    @contextmanager
    def before_first_effect(self) -> Iterator[None]:
        """Within this block, a write to the database or a call of `claim_request` makes the claim."""
        # This wrapper goes first. SQLite's write queue is a wrapper too, and cannot be entered twice.
        connection.execute_wrappers.insert(0, self._execute)
        token = _current_claim.set(self)
        try:
            yield
        finally:
            _current_claim.reset(token)
            connection.execute_wrappers.remove(self._execute)

    def make(self) -> None:
        """Raises AlreadyClaimed if a copy has the claim. It waits for that copy's transaction to end."""
        if self.is_committed or self._is_inserting or self._awaits_commit():
            return
        self._is_inserting = True
        try:
            with transaction.atomic():
                HandledRequest.objects.create(
                    id=self.key.id, content_digest=self.key.content_digest, workspace_id=self.key.workspace_id
                )
        except IntegrityError:
            raise AlreadyClaimed from None
        finally:
            self._is_inserting = False
        transaction.on_commit(self._note_commit)

    def _execute(
        self, execute: Callable[..., Any], sql: str, parameters: Any, many: bool, context: Mapping[str, Any]
    ) -> Any:
        if sql.startswith(WRITES):
            self.make()
        return execute(sql, parameters, many, context)

    def _awaits_commit(self) -> bool:
        """True if the open transaction holds the claim. A rollback removes the row, and Django's callback with it."""
        return any(entry[1] == self._note_commit for entry in connection.run_on_commit)

    def _note_commit(self) -> None:
        self.is_committed = True


_current_claim: ContextVar[Claim | None] = ContextVar("claim", default=None)


def claim_request() -> None:
    """Call this before an effect outside the database, such as a call of a model, so that no copy repeats it."""
    claim = _current_claim.get()
    if claim:
        claim.make()
