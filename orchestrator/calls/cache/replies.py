"""The cache as calls use it, from an event loop. If the database fails, a call goes on as it would without a cache."""

import logging

from django.db import Error

from orchestrator.calls.cache.models import CachedReply
from orchestrator.calls.cache.storage import ROW_BYTES, read_replies, write_replies
from orchestrator.calls.call import Call
from orchestrator.storage.batching_thread import BatchingThread

log = logging.getLogger(__name__)

MOST_BYTES_IN_A_REPLY = 2**20

# There are two, so that no reader waits while a writer waits for its lock.
_reader = BatchingThread("cache-reader", read_replies)
_writer = BatchingThread("cache-writer", write_replies)


async def find_reply(key: str) -> str | None:
    try:
        return await _reader.ask(key)
    except Error as error:
        log.warning("The cache could not be read (%s).", type(error).__name__)
        return None


async def store_replies(call: Call) -> None:
    """Stores the replies that models gave during a call. Call it only if the call's answer was usable."""
    caching = call.caching
    if caching is None:
        return
    rows = [
        CachedReply(
            workspace_id=caching.workspace_id,
            key=reply.key,
            asked_at=caching.since,
            size=len(reply.text) + ROW_BYTES,  # the text is ASCII
            text=reply.text,
        )
        for reply in call.fresh_replies
        if len(reply.text) <= MOST_BYTES_IN_A_REPLY
    ]
    call.fresh_replies.clear()
    if not rows:
        return
    try:
        await _writer.ask(rows)
    except Error as error:
        log.warning("The cache could not be written (%s).", type(error).__name__)
