from django.db import models
from django.db.models.functions import Now

from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.content.fields import ContentField
from orchestrator.storage.fields import JSONTextField


class ReceivedTrace(models.Model):
    """One trace for which users' own agents sent spans, with its totals. Each span is a `StoredSpan`."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    trace_id = models.UUIDField()
    is_cut = models.BooleanField(default=False, help_text="Spans were refused, since the trace was too large.")
    received_at = models.DateTimeField(db_default=Now(), help_text="Of the latest span.")

    # With these, `limits.py` decides how much of a new span to keep without reading the stored ones.
    span_count = models.PositiveIntegerField(default=0)
    size = models.BigIntegerField(default=0, help_text="The bytes in which the spans that are kept whole were sent.")
    first_start = models.BigIntegerField(null=True, help_text="Of its earliest span, in Unix microseconds.")
    possible_roots = models.PositiveIntegerField(default=0, help_text="Spans that looked like its root on arrival.")

    # The summary is the totals below, and the trace's job. `summaries.py` says when it is brought up to date.
    summarized_spans = models.PositiveIntegerField(default=0, help_text="How many spans the summary covers.")
    summary_due_at = models.DateTimeField(null=True, help_text="Empty while the summary is up to date.")
    robot_summaries = models.PositiveIntegerField(default=0, help_text="How often a robot has summarized it.")

    model_calls = models.PositiveIntegerField(default=0)
    tool_calls = models.PositiveIntegerField(default=0)
    tool_errors = models.PositiveIntegerField(default=0)
    # How many agents called a model. Root spans that came under one request count as one agent.
    agents_with_models = models.PositiveIntegerField(default=0, help_text="Its root spans that have a model call.")
    # It is None until evaluators have read the trace.
    judged_steps = models.PositiveIntegerField(
        null=True, help_text="Its model and tool calls when it was first judged."
    )
    # True if spans that could change a verdict arrived after that. Its run then opens no publish gate.
    has_late_spans = models.BooleanField(default=False)
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cost = models.DecimalField(max_digits=15, decimal_places=9, null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "trace_id"], name="received_once")]
        indexes = [
            models.Index(fields=["workspace", "received_at"], name="received_latest"),
            models.Index(
                fields=["summary_due_at"], condition=models.Q(summary_due_at__isnull=False), name="received_summary_due"
            ),
        ]

    def __str__(self) -> str:
        return self.trace_id.hex


class StoredSpan(models.Model):
    """One received span. Its row never changes, and the rows' ids are in the order of arrival.

    A small span has only a body. A large one also has an outline, and one beyond its trace's limits has only that.
    """

    trace = models.ForeignKey(ReceivedTrace, models.CASCADE, db_index=False)
    # It repeats the trace's, so that storing a body needs no look-up.
    workspace = models.ForeignKey(Workspace, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    span_id = models.CharField(max_length=16)
    outline = JSONTextField(holds="object", null=True)
    body = ContentField(holds="object", null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "span_id"], name="span_once")]

    def __str__(self) -> str:
        return self.span_id
