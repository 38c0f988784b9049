"""Made-up conversations, and a quick way to store many: `python -m benchmarks.search_history JOB_ID TRACES`."""

import itertools
import random
import sys
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from setpoint.cli.startup import open_installation

SPANS_PER_TRACE = 10
WORDS_PER_SPAN = 20
TRACES_AT_ONCE = 5000
CHANCE = random.Random(0)
# As in real text, the nth most common word or character comes about 1/n as often as the first.
WORDS = [f"w{rank}" for rank in range(1, 50_001)]
CHARACTERS = [chr(0x4E00 + rank) for rank in range(3000)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
TOOLS = [f"tool_{rank}" for rank in range(1, 101)]


@dataclass(frozen=True)
class Conversation:
    texts: list[str]  # one for each span
    tool: str


def new_conversation() -> Conversation:
    """One in twenty is in Chinese."""
    vocabulary, space = (CHARACTERS, "") if CHANCE.random() < 0.05 else (WORDS, " ")
    weights = WEIGHTS[: len(vocabulary)]
    texts = [
        space.join(CHANCE.choices(vocabulary, cum_weights=weights, k=WORDS_PER_SPAN)) for _ in range(SPANS_PER_TRACE)
    ]
    return Conversation(texts, CHANCE.choices(TOOLS, cum_weights=WEIGHTS[: len(TOOLS)])[0])


def fill(job_id: UUID, traces: int) -> None:
    """Stores jobs like this received one over the past 30 days, each with its own words, and copies of its spans.

    A search reads no spans, so those are copied inside the database. The terms are made as a robot makes them.
    """
    from django.db import connection, transaction

    from orchestrator.models import Job

    example = Job.objects.get(id=job_id)
    with connection.cursor() as cursor:
        index = None
        if connection.vendor == "postgresql":  # building the index at the end is much quicker
            cursor.execute("SELECT pg_get_indexdef('search_entry_by_term'::regclass)")
            index = cursor.fetchone()[0]
            cursor.execute("DROP INDEX search_entry_by_term")
        for start in range(0, traces, TRACES_AT_ONCE):
            with transaction.atomic():
                _store_jobs(example, range(start, min(start + TRACES_AT_ONCE, traces)), traces)
        _copy_spans(example)
        if index:
            cursor.execute("SET maintenance_work_mem = '512MB'")
            cursor.execute(index)
            cursor.execute("ALTER INDEX search_entry_by_term ALTER COLUMN 1 SET STATISTICS 0")
            cursor.execute("VACUUM ANALYZE")  # as autovacuum would have by now
            cursor.execute("CHECKPOINT")


def _store_jobs(example: Any, numbers: range, traces: int) -> None:
    from evals.evaluators.scoring.outcomes import FULL_POINTS
    from evals.models import Score
    from orchestrator.jobs.search.content import terms_of_job
    from orchestrator.models import Feedback, Job, ReceivedTrace, SearchEntry
    from orchestrator.storage.bulk import stream_rows
    from orchestrator.storage.records import first_id_at

    def columns_of(row: Any) -> dict[str, object]:
        return {field.attname: getattr(row, field.attname) for field in row._meta.fields if field.name != "id"}

    received = columns_of(ReceivedTrace.objects.get(trace_id=example.external_trace))
    usual = columns_of(example)
    jobs, received_traces, entries, scores, ratings = [], [], [], [], []
    for number in numbers:
        conversation = new_conversation()
        started = example.created_at - timedelta(days=30) * (1 - number / traces)
        job_id = UUID(int=first_id_at(started).int + number)
        trace_id = UUID(int=CHANCE.getrandbits(128))
        example.inputs = {"input": conversation.texts[0]}
        example.output = conversation.texts[-1]
        own = {
            "id": job_id,
            "external_trace": trace_id,
            "created_at": started,
            "inputs": example.inputs,
            "output": example.output,
            "status": "failed" if CHANCE.random() < 0.02 else "completed",
            "seconds": CHANCE.expovariate(1 / 3),
            "cost": Decimal(f"{CHANCE.expovariate(100):.6f}"),
            "build": f"build-{number * 10 // traces}",
            "session": f"session-{number // 3}",
            "end_user": f"user-{number // 3 % 5000}",
        }
        if number % 5 == 0:
            own |= {"target_id": None, "target_name": "Other"}
        jobs.append(usual | own)
        received_traces.append(received | {"trace_id": trace_id})
        spans: Any = [{"kind": "tool", "name": conversation.tool, "output": text} for text in conversation.texts]
        entries.append({"job_id": job_id, "terms": f" {' '.join(terms_of_job(example, spans))} "})
        if number % 10 == 1:
            points = int(CHANCE.random() * FULL_POINTS)
            scores.append(
                Score(job_id=job_id, agent_id=example.target_id, created_at=started, outcome="passed", points=points)
            )
        if number % 20 == 2:
            is_good = CHANCE.random() < 0.7
            rating = {"name": "thumbs", "value": is_good, "score": is_good, "is_negative": not is_good}
            ratings.append(Feedback(workspace_id=example.workspace_id, trace_id=trace_id, job_id=job_id, **rating))
    stream_rows(Job, jobs)
    stream_rows(ReceivedTrace, received_traces)
    stream_rows(SearchEntry, entries)
    Score.objects.bulk_create(scores)
    Feedback.objects.bulk_create(ratings)


def _copy_spans(example: Any) -> None:
    from django.db import connection

    from orchestrator.models import ReceivedTrace

    original = ReceivedTrace.objects.get(trace_id=example.external_trace)
    copying = """
        INSERT INTO orchestrator_storedspan (trace_id, workspace_id, span_id, outline, body)
        SELECT trace.id, span.workspace_id, span.span_id, span.outline, span.body
        FROM orchestrator_receivedtrace trace CROSS JOIN orchestrator_storedspan span
        WHERE span.trace_id = %s AND trace.id > %s AND trace.id <= %s
    """
    last_id = ReceivedTrace.objects.latest("id").id
    with connection.cursor() as cursor:
        for after in range(original.id, last_id, TRACES_AT_ONCE):
            cursor.execute(copying, [original.id, after, after + TRACES_AT_ONCE])


if __name__ == "__main__":
    open_installation(migrate=False)
    fill(UUID(sys.argv[1]), int(sys.argv[2]))
