"""For migrations that rewrite many rows: they go in batches, in bounded memory, and say how far they are.

Such a migration has `atomic = False`, and changes no table's columns. Each batch is a transaction, and the migration
picks only the rows that still need it. So after an interruption it goes on where it stopped.
"""

import logging
import time
from collections.abc import Iterator
from typing import Any

from django.db import models, transaction
from django.db.models.functions import Coalesce, Length, Substr
from django.db.models.lookups import Exact, GreaterThanOrEqual

from orchestrator.storage.batches import in_batches
from orchestrator.storage.bulk import update_rows
from orchestrator.storage.chunks import MOST_ROWS, divide
from orchestrator.storage.content.cutting import LARGE
from orchestrator.storage.content.fields import AsStored, content_fields

log = logging.getLogger("setpoint.upgrade")

REPORT_EVERY_SECONDS = 2


def batches_with_progress(rows: models.QuerySet[Any], size: Any, what: str) -> Iterator[models.QuerySet[Any]]:
    """Yields the rows in batches, each of which the caller changes in a transaction.

    `size` is an expression for a row's number of characters. `what` names the work in the progress lines.
    """
    total = rows.count()
    done = 0
    reported_at = time.monotonic()
    has_reported = False
    for ids in _batches_of_ids(rows, size):
        yield rows.model._base_manager.using(rows.db).filter(pk__in=ids).order_by("pk")
        done += len(ids)
        is_due = time.monotonic() - reported_at >= REPORT_EVERY_SECONDS
        if is_due or (has_reported and done == total):
            log.info("Upgrading: %s, %s of %s.", what, f"{done:,}", f"{total:,}")
            reported_at = time.monotonic()
            has_reported = True


def _batches_of_ids(rows: models.QuerySet[Any], size: Any) -> Iterator[list[object]]:
    for ids_and_sizes in in_batches(rows.values_list("pk", size), "pk", MOST_ROWS):
        yield from divide(ids_and_sizes)


def store_content_once(model: type[models.Model], alias: str) -> None:
    """Cuts the large values that the model's rows hold whole into pieces."""
    for field in content_fields(model):
        size = Coalesce(Length(AsStored(field.name)), 0)
        has_pieces = Exact(Substr(AsStored(field.name), 1, 1), "#")
        large = model._base_manager.using(alias).filter(GreaterThanOrEqual(size, LARGE), ~models.Q(has_pieces))
        what = f"storing the {field.verbose_name} of {model._meta.verbose_name_plural} once"
        for batch in batches_with_progress(large, size, what):
            with transaction.atomic(alias):
                update_rows(model, list(batch.values("id", field.name)), alias)
