"""Carries out the first copy of a request, and gives every other copy the first one's reply.

Copies are requests with the same idempotency key. A request claims that key by inserting a `HandledRequest` row just
before its first write, in the same transaction. So `claim.is_committed` means that this copy has taken effect. The
reply is then stored in that row, encrypted with a cipher that is derived from the key.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.db import Error as DatabaseError
from django.http import HttpResponse
from django.http.response import HttpResponseBase

from orchestrator.errors import Conflict, Refusal, TooManyWaiting
from orchestrator.web.idempotency.claims import AlreadyClaimed, Claim
from orchestrator.web.idempotency.keys import RequestKey
from orchestrator.web.idempotency.models import WITHDRAWN, HandledRequest
from orchestrator.web.idempotency.replies import StoredReply
from orchestrator.web.waiting import waiting

log = logging.getLogger(__name__)

LONGEST_WAIT_SECONDS = 45
# The pause between two looks for the first copy's reply doubles, from the first of these to the second.
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 0.5


@dataclass(frozen=True)
class Caller:
    """The sender of a request. A stored reply is sent to nobody else."""

    name: str

    def name_after(self, response: HttpResponse) -> str:
        """Returns the caller's name once they have this reply. A browser's changes when the reply sets its cookies."""
        return self.name


def respond_once(key: RequestKey, caller: Caller, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Calls `respond`, unless a copy of this request has taken effect. Raises Conflict if its reply cannot be given."""
    while True:
        earlier_reply = _wait_for_reply(key, caller)
        if earlier_reply:
            return earlier_reply
        try:
            return _respond_first(key, caller, respond)
        except AlreadyClaimed:
            continue


def _respond_first(key: RequestKey, caller: Caller, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Raises AlreadyClaimed if a copy of the request turns out to be ahead of this one."""
    claim = Claim(key)
    row = HandledRequest.objects.filter(id=key.id)
    try:
        with claim.before_first_effect():
            response = respond()
    except Refusal:
        if claim.is_committed:
            row.delete()  # a refused request saves nothing, so it can be mended and sent with the same key
        elif row.exists():
            raise AlreadyClaimed from None
        raise
    if claim.is_committed:
        _store_reply(key, caller, response)
    elif row.exists():
        raise AlreadyClaimed  # this reply may complain of what the copy did, as in "That name is taken"
    return response


def _store_reply(key: RequestKey, caller: Caller, response: HttpResponseBase) -> None:
    row = HandledRequest.objects.filter(id=key.id)
    try:
        if isinstance(response, HttpResponse):
            reply = StoredReply.of(response, readers=[caller.name, caller.name_after(response)])
            row.update(secret_reply=reply.encrypt(key.cipher))
        else:
            row.delete()  # a streamed download cannot be stored, so it may be asked for again
    except DatabaseError as error:  # the request has taken effect, so its caller must still get the reply
        log.warning("The reply to a request could not be stored: %s", error)


def _wait_for_reply(key: RequestKey, caller: Caller) -> HttpResponse | None:
    """Returns the reply to an earlier copy of the request, or None if no copy has taken effect."""
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    pause = FIRST_PAUSE_SECONDS
    while True:
        earlier = HandledRequest.objects.filter(id=key.id).first()
        if earlier is None:
            return None
        if earlier.content_digest != key.content_digest:
            message = "This Idempotency-Key was used for another request. Give each request a key of its own."
            raise Conflict(message, code="idempotency_key_reused")
        if earlier.secret_reply:
            break
        if time.monotonic() > deadline:
            raise _no_reply_yet()
        try:
            with waiting():
                time.sleep(pause)
        except TooManyWaiting:  # its message says that nothing was done, which is not so here
            raise _no_reply_yet() from None
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
    if earlier.secret_reply == WITHDRAWN:
        message = "This was sent before, so it was not done again. Its reply was dropped when content was deleted."
        raise Conflict(message, code="already_sent")
    reply = StoredReply.decrypt(earlier.secret_reply, key.cipher)
    if caller.name not in reply.readers:
        raise Conflict("This was sent before, so it was not done again.", code="already_sent")
    return reply.as_response()


def _no_reply_yet() -> Conflict:
    message = "This was sent before and has no reply yet, so it was not done again. Check whether it worked."
    return Conflict(message, code="reply_pending")
