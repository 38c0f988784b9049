"""Decides when the database's files are wiped of deleted content. One wipe serves all deletions that wait for it."""

import random
import time
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from agents.candidates.models import Candidate
from agents.tools.models import Memory
from evals.analysis.preferences.models import Preference, PreferenceCase
from evals.datasets.groupings.models import Grouping
from evals.datasets.models import Case, Dataset, DatasetVersion, ReplacedCase, ReplacedDraft, VersionCase
from evals.deleting.models import Deletion
from evals.generating.models import GeneratedCase, Generation
from evals.optimising.models import Optimisation, OptimisationTask, Proposal
from evals.playground.models import VariantAnswer
from evals.production.monitoring.models import Score
from evals.review.agreement.models import Check, Opinion
from evals.review.diagnoses.models import Diagnosis
from evals.review.models import ReviewItem
from evals.runs.models import PendingCase, Run, Share
from evals.runs.results.models import AttemptResult, Result
from evals.runs.slices.models import GroupedFigures
from orchestrator.errors import Conflict
from orchestrator.feedback.models import Feedback
from orchestrator.jobs.search.models import SearchEntry
from orchestrator.jobs.search.purging import purge_deleted_terms
from orchestrator.models import AuditEvent, CachedReply, Delivery, HandledRequest, Job, Piece, StoredFile, StoredSpan
from orchestrator.storage.content.freeing import delete_marked, mark_unused
from orchestrator.storage.records import new_id
from orchestrator.storage.wiping import bytes_rewritten_at_once, empty_write_ahead_log, wipe_files

# The tables from which deletions remove or overwrite text. PostgreSQL's are rewritten one by one.
TABLES_WITH_CONTENT = (
    Memory,
    AttemptResult,
    Case,
    Check,
    Dataset,
    DatasetVersion,
    Deletion,
    Diagnosis,
    GeneratedCase,
    Generation,
    GroupedFigures,
    Grouping,
    Opinion,
    Candidate,
    Optimisation,
    OptimisationTask,
    Proposal,
    PendingCase,
    Preference,
    PreferenceCase,
    VariantAnswer,
    ReplacedCase,
    ReplacedDraft,
    Result,
    ReviewItem,
    Run,
    Score,
    VersionCase,
    AuditEvent,
    CachedReply,
    Delivery,
    Feedback,
    HandledRequest,
    Job,
    Piece,
    SearchEntry,
    Share,
    StoredFile,
    StoredSpan,
)
TRIED_AGAIN_AFTER = timedelta(minutes=1)
# After a wipe that took longer than QUICK_SECONDS, the database is left alone for so many times as long.
REST_FACTOR = 10
QUICK_SECONDS = 2


def free_content() -> None:
    """Deletes the shared pieces of content that no row uses. Unlike a single sweep, it leaves none to another sweep."""
    while True:
        sweep = new_id()
        marked = mark_unused(sweep)
        if not marked or delete_marked(sweep) >= marked:
            return
        time.sleep(random.random())  # so that two sweeps do not keep taking each other's marks


def wipe_if_due() -> None:
    """Wipes the files for the deletions that wait, unless that would hold others up for too long or too often."""
    waiting = Deletion.objects.filter(status=Deletion.Status.WIPING, held_until__lte=timezone.now())
    ids = list(waiting.values_list("id", flat=True))
    if not ids or _is_resting():
        return
    if not waiting.filter(id__in=ids).update(held_until=timezone.now() + TRIED_AGAIN_AFTER):
        return  # someone else was first
    if bytes_rewritten_at_once(TABLES_WITH_CONTENT) > settings.WIPE_UP_TO_MB * 2**20:
        purge_deleted_terms()
        empty_write_ahead_log()
        Deletion.objects.filter(id__in=ids).update(status=Deletion.Status.NEEDS_WIPE)
    else:
        _wipe(ids)


def wipe_now() -> int:
    """Wipes the files whatever their size, and returns how many deletions were waiting for that."""
    waiting = Deletion.objects.filter(status__in=(Deletion.Status.WIPING, Deletion.Status.NEEDS_WIPE))
    ids = list(waiting.values_list("id", flat=True))
    free_content()
    if not _wipe(ids):
        raise Conflict("A long transaction, such as a backup, can still see the deleted rows. Try again after it.")
    return len(ids)


def _wipe(deletion_ids: list[UUID]) -> bool:
    started = time.monotonic()
    purge_deleted_terms()
    if not wipe_files(TABLES_WITH_CONTENT):
        return False
    wiped = Deletion.objects.filter(id__in=deletion_ids)
    wiped.update(status=Deletion.Status.DONE, wiped_at=timezone.now(), wipe_seconds=time.monotonic() - started)
    return True


def _is_resting() -> bool:
    latest = Deletion.objects.exclude(wiped_at=None).order_by("wiped_at").last()
    if latest is None or latest.wiped_at is None or latest.wipe_seconds is None:
        return False
    rests_until = latest.wiped_at + timedelta(seconds=latest.wipe_seconds * REST_FACTOR)
    return latest.wipe_seconds > QUICK_SECONDS and timezone.now() < rests_until
