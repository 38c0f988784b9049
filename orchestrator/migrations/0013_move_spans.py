"""Gives each received span a row of its own, and each job of a received trace its session and its end user."""

from collections import defaultdict

from django.db import migrations, transaction
from django.db.models.functions import Length
from django.utils import timezone

from orchestrator.storage.bulk import insert_rows, update_rows
from orchestrator.storage.migrating import batches_with_progress
from orchestrator.text import jsontext
from orchestrator.traces.external_jobs import session_and_end_user
from orchestrator.traces.outlines import LARGE_SPAN, outline_of


def move_spans(apps, schema_editor):
    alias = schema_editor.connection.alias
    traces = apps.get_model("orchestrator", "ReceivedTrace").objects.using(alias)
    # A trace has a `span_count` once its spans are moved.
    for batch in batches_with_progress(
        traces.filter(span_count=None), Length("spans"), "moving the spans of received traces"
    ):
        with transaction.atomic(alias):
            rows = list(batch.filter(span_count=None).select_for_update())
            if rows:
                _move(apps, alias, rows)
                _name_sessions_and_end_users(apps, alias, rows)


def _move(apps, alias, traces):
    span_rows = []
    updates = []
    for trace in traces:
        total_size = 0
        for span in trace.spans:
            size = len(jsontext.dumps(span))
            total_size += size
            # A span without a format is converted whenever it is read, and that needs all of it.
            has_outline = size >= LARGE_SPAN and "format" in span
            span_rows.append(
                {
                    "trace_id": trace.id,
                    "workspace_id": trace.workspace_id,
                    "span_id": span["id"],
                    "outline": outline_of(span, size) if has_outline else None,
                    "body": span,
                }
            )
        updates.append(
            {
                "id": trace.id,
                "spans": [],
                "span_count": len(trace.spans),
                "size": total_size,
                "first_start": min((span["start"] for span in trace.spans), default=None),
                # A trace that lost spans has partial sums for totals. A robot replaces those.
                "summary_due_at": timezone.now() if trace.is_cut else None,
            }
        )
    insert_rows(apps.get_model("orchestrator", "StoredSpan"), span_rows, alias)
    update_rows(apps.get_model("orchestrator", "ReceivedTrace"), updates, alias)


def _name_sessions_and_end_users(apps, alias, traces):
    job_model = apps.get_model("orchestrator", "Job")
    columns_by_workspace = defaultdict(dict)
    for trace in traces:
        columns = session_and_end_user(trace.spans)
        if any(columns.values()):
            columns_by_workspace[trace.workspace_id][trace.trace_id] = columns
    for workspace_id, columns_by_trace in columns_by_workspace.items():
        jobs = job_model.objects.using(alias).filter(workspace=workspace_id, external_trace__in=columns_by_trace)
        ids = jobs.values_list("id", "external_trace")
        updates = [{"id": job_id, **columns_by_trace[trace_id]} for job_id, trace_id in ids]
        if updates:
            update_rows(job_model, updates, alias)


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("orchestrator", "0012_stored_spans")]
    operations = [migrations.RunPython(move_spans, elidable=True)]
