"""Stores feedback, and joins it to its job. Feedback that came before its trace is "waiting", and has no job yet."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Annotated
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone
from pydantic import Field, PlainValidator, StrictBool, TypeAdapter

from orchestrator.errors import Conflict, NotFound, TooManyWaiting
from orchestrator.feedback.models import Feedback
from orchestrator.jobs.models import Job
from orchestrator.schemas import Name, Note, Schema
from orchestrator.storage.batches import ids_until_none_is_left
from orchestrator.storage.locks import hold_lock
from orchestrator.text import jsontext
from orchestrator.traces.deleting import DeletedTrace, deleted_among

# Both limits count each source apart, so that a feedback token, which is public, cannot crowd out the others.
MOST_FOR_A_TRACE = 50
MOST_WAITING = 10_000  # in a workspace
WAITS_FOR = timedelta(hours=24)
IDS_AT_ONCE = 500
LARGEST_NUMBER = 10**9
NEGATIVE_BELOW = 0.5
# In lower case and without separators, so that "thumbsdown" also stands for thumbs_down and thumbsDown.
NEGATIVE_WORDS = frozenset(
    {"down", "thumbsdown", "👎", "bad", "negative", "dislike", "no", "false", "fail", "failed", "incorrect", "wrong"}
)
POSITIVE_WORDS = frozenset(
    {"up", "thumbsup", "👍", "good", "positive", "like", "yes", "true", "pass", "passed", "correct", "right"}
)
_NOT_PART_OF_A_WORD = re.compile("[-_ \ufe0f\U0001f3fb-\U0001f3ff]")  # also an emoji's style and skin tone
_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]+)?")

Value = bool | int | float | Decimal | str
_NAME = TypeAdapter[str](Name)


def _as_value(value: object) -> Value:
    if isinstance(value, str):
        return _NAME.validate_python(value)
    if not isinstance(value, bool | int | float | Decimal):
        raise ValueError("Give true or false, a number, or a short text")
    if not -LARGEST_NUMBER <= value <= LARGEST_NUMBER:
        raise ValueError(f"Give a number from -{LARGEST_NUMBER:,} to {LARGEST_NUMBER:,}")
    return value


class NewFeedback(Schema):
    name: Name = Field(description="What is rated, such as `thumbs` or `stars`.")
    value: Annotated[Value, PlainValidator(_as_value, json_schema_input_type=bool | float | str)]
    comment: Note | None = None
    negative: StrictBool | None = Field(
        None, description="Left out, it is true for false, a number below 0.5, and a word such as `down` or `bad`."
    )


def score_of(value: Value) -> float | None:
    """The value as a number. A form sends its numbers as text, and "up" is as good as true. None for other text."""
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return float(value)
    return score_of_word(value)


def score_of_word(text: str) -> float | None:
    word = _NOT_PART_OF_A_WORD.sub("", text.casefold())
    if word in NEGATIVE_WORDS:
        return 0
    return 1 if word in POSITIVE_WORDS else None


@transaction.atomic
def give_feedback(
    workspace_id: UUID, trace_id: UUID, data: NewFeedback, source: Feedback.Source, span_id: str = ""
) -> Feedback:
    """Stores the feedback in place of any that has the same trace, span, source and name.

    The earlier comment stays if the value is the same and no new comment is given.
    """
    hold_lock(f"feedback {workspace_id} {trace_id}")
    if deleted_among(workspace_id, [trace_id]):
        raise NotFound("This trace was deleted.")
    job_id = _job_id_of(workspace_id, trace_id)
    of_trace = Feedback.objects.filter(workspace=workspace_id, trace_id=trace_id, source=source)
    feedback = of_trace.filter(name=data.name, span_id=span_id).first()
    if feedback is None:
        _refuse_too_many(of_trace)
        if job_id is None:
            _make_room_to_wait(workspace_id, source)
        feedback = Feedback(
            workspace_id=workspace_id, trace_id=trace_id, span_id=span_id, source=source, name=data.name
        )
    is_changed = jsontext.dumps(feedback.value) != jsontext.dumps(data.value)  # a stored 0.1 is read as a Decimal
    if data.comment is not None or is_changed:
        feedback.comment = data.comment or ""
    if is_changed:
        feedback.created_at = timezone.now()  # a changed mind is charted, and queued for review, as of today
    feedback.job_id = job_id
    feedback.value = data.value
    feedback.score = score_of(data.value)
    is_low = feedback.score is not None and feedback.score < NEGATIVE_BELOW
    feedback.is_negative = is_low if data.negative is None else data.negative
    feedback.save()
    return feedback


def _job_id_of(workspace_id: UUID, trace_id: UUID) -> UUID | None:
    """Locks the job, so that it is not deleted before the feedback is stored."""
    jobs = Job.objects.filter(workspace=workspace_id).select_for_update(no_key=True)
    job = jobs.filter(external_trace=trace_id).only("id").first()
    if job is not None:
        return job.id
    job = jobs.filter(id=trace_id, external_trace=None).only("inputs").first()
    if job is not None and job.is_erased:
        raise NotFound("This trace was deleted.")
    return job.id if job else None


def _refuse_too_many(of_trace: QuerySet[Feedback]) -> None:
    if of_trace.count() >= MOST_FOR_A_TRACE:
        raise Conflict(f"A trace takes feedback under up to {MOST_FOR_A_TRACE} names.", code="too_much_feedback")


def _make_room_to_wait(workspace_id: UUID, source: Feedback.Source) -> None:
    """A browser's rating takes the place of the oldest.

    A refusal would tell that the trace is unknown, and would let anyone with the token block early ratings for a day.
    """
    waiting = Feedback.objects.filter(workspace=workspace_id, source=source, job=None)
    if waiting.count() < MOST_WAITING:
        return
    if source != Feedback.Source.BROWSER:
        raise TooManyWaiting(f"{MOST_WAITING:,} ratings are waiting for their traces already. Send the trace first.")
    oldest = list(waiting.order_by("id").values_list("id", flat=True)[:1])
    waiting.filter(id__in=oldest).delete()


def attach_to_new_jobs(workspace_id: UUID, trace_ids: Collection[UUID]) -> None:
    """Gives waiting feedback its job, after spans of these traces have been stored."""
    waiting = Feedback.objects.filter(workspace=workspace_id, job=None)
    if not waiting.exists():
        return
    listed = list(trace_ids)
    for start in range(0, len(listed), IDS_AT_ONCE):
        _attach(waiting.filter(trace_id__in=listed[start : start + IDS_AT_ONCE]))


def settle_waiting_feedback() -> None:
    """Attaches the feedback whose job has come meanwhile, and drops that whose trace was deleted or never came."""
    waiting = Feedback.objects.filter(job=None)
    deleted = DeletedTrace.objects.filter(workspace=OuterRef("workspace"), trace_id=OuterRef("trace_id"))
    _drop(waiting.filter(Exists(deleted)))
    _attach(waiting)
    _drop(waiting.filter(created_at__lt=timezone.now() - WAITS_FOR))


def _drop(feedback: QuerySet[Feedback]) -> None:
    for ids in ids_until_none_is_left(feedback):
        Feedback.objects.filter(id__in=ids).delete()


def _attach(waiting: QuerySet[Feedback]) -> None:
    jobs = Job.objects.filter(workspace=OuterRef("workspace")).values("id")
    external = jobs.filter(external_trace=OuterRef("trace_id"))
    own = jobs.filter(id=OuterRef("trace_id"), external_trace=None)
    found = list(waiting.filter(Exists(external) | Exists(own)).values_list("id", flat=True))
    for start in range(0, len(found), IDS_AT_ONCE):
        ids = found[start : start + IDS_AT_ONCE]
        with suppress(IntegrityError):  # a job was deleted just now. The next pass attaches the others.
            Feedback.objects.filter(id__in=ids).update(job=Coalesce(Subquery(external), Subquery(own)))
