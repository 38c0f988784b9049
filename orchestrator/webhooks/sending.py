"""The queue from which robots send webhook deliveries. The time of each retry is kept in the database.

A `Step` is the coroutine that sends one delivery, and a `Store` is the function that it returns, which saves the
outcome. `store_only` makes a Step that sends nothing.
"""

import asyncio
import random
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from orchestrator.calls.failures import network_failure, retry_after
from orchestrator.errors import Conflict
from orchestrator.outbound.actions import destination
from orchestrator.outbound.guard import Destination
from orchestrator.robots.queues import INTERNAL_ERROR, Queue, Step, Store, store_only
from orchestrator.robots.runtime import this_robot
from orchestrator.robots.slots import Slots
from orchestrator.storage.fields import unseal
from orchestrator.webhooks.models import Delivery, Webhook

TEST = "test"  # the event that a user sends to try a webhook; it is sent even if that is off, and never retried
TIMEOUT_SECONDS = 15
HOUR = 3600
RETRY_WAITS = [5, 60, 300, 1800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR]  # seconds
KEPT_FOR = timedelta(days=30)  # a delivery that has ended is deleted at this age
GONE = 410  # the HTTP status with which a receiver asks for no more deliveries


class Deliveries(Queue[Delivery]):
    model = Delivery
    lane_column = "webhook_id"
    slots = Slots(shared=50, assured=10, spare=200)

    def waiting(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(next_try_at__lte=timezone.now(), lease_id=None).order_by("next_try_at")

    def begin(self, row: Delivery) -> Step:
        """Returns a coroutine that sends the delivery, if it is to be sent, and returns a function that stores the
        outcome.
        """
        webhook = Webhook.objects.filter(id=row.webhook_id).first()
        if webhook is None:  # it was deleted just now, and this row with it
            return store_only(lambda: None)
        if not webhook.enabled and row.event != TEST:
            return store_only(partial(_record_try, row, "Not sent: the webhook is switched off.", is_final=True))
        try:
            url = unseal(webhook.sealed_url)
            secret = unseal(webhook.sealed_secret)
        except Conflict as refusal:  # they were encrypted with another key
            return store_only(partial(_record_try, row, refusal.message))
        from standardwebhooks import Webhook as Signer  # slow to import

        return _send(row, url, Signer(secret).sign, destination(webhook.workspace_id, url))

    def give_up(self, row: Delivery) -> None:
        """Records a failed try for a delivery whose robot died, so that the next try is scheduled as usual."""
        _record_try(row, "The robot stopped before the reply came.")

    def fail(self, row: Delivery) -> None:
        _record_try(row, INTERNAL_ERROR)


async def _send(
    delivery: Delivery, url: str, sign: Callable[[str, datetime, bytes], str], target: Destination
) -> Store:
    """Posts the delivery, signed as the Standard Webhooks specification says. The reply's body is not read.

    `target` is the URL's host and port, with whether the workspace has approved them, as a private address requires.
    """
    message_id = f"msg_{delivery.id.hex}"
    now = timezone.now()
    body = delivery.body.encode()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": sign(message_id, now, body),
    }
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            reply = await this_robot().network.channel(target).send("POST", url, headers.items(), body, read=False)
    except TimeoutError:
        return partial(_record_try, delivery, f"No reply within {TIMEOUT_SECONDS} s.")
    except Exception as error:
        failure = network_failure(error)
        if failure is None:
            raise
        return partial(_record_try, delivery, failure.message)
    return partial(_record_reply, delivery, reply.status, retry_after(reply.headers) or 0)


def _record_reply(delivery: Delivery, status: int, asked_to_wait: float) -> None:
    if status == GONE:
        Webhook.objects.filter(id=delivery.webhook_id).update(enabled=False)
        _record_try(delivery, "HTTP 410, so the webhook is switched off.", is_final=True)
    else:
        _record_try(
            delivery, f"HTTP {status}", arrived=200 <= status < 300, min_wait=min(asked_to_wait, RETRY_WAITS[-1])
        )


def _record_try(
    delivery: Delivery, outcome: str, *, arrived: bool = False, is_final: bool = False, min_wait: float = 0
) -> None:
    """Adds the try to the delivery's log, and schedules the next one unless the delivery has ended."""
    now = timezone.now()
    earlier_tries = len(delivery.tries)
    next_try_at = None
    if arrived:
        status = Delivery.Status.DELIVERED
    elif is_final or delivery.event == TEST or earlier_tries == len(RETRY_WAITS):
        status = Delivery.Status.FAILED
    else:
        status = Delivery.Status.PENDING
        wait = max(RETRY_WAITS[earlier_tries] * random.uniform(0.8, 1), min_wait)
        next_try_at = now + timedelta(seconds=wait)
    tries = [*delivery.tries, {"at": now.isoformat(timespec="seconds"), "outcome": outcome}]
    Delivery.objects.filter(id=delivery.id).update(status=status, next_try_at=next_try_at, tries=tries)


def drop_old_deliveries() -> None:
    old = Delivery.objects.filter(created_at__lt=timezone.now() - KEPT_FOR, next_try_at=None)
    if old.exists():  # on SQLite even a DELETE of nothing waits for the write lock
        old.delete()


DELIVERIES = Deliveries()
