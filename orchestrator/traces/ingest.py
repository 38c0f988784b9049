"""Stores received spans.

A trace that Setpoint did not start is listed as a production job, once it has an agent, model, tool or memory span.
`is_own` tells by a trace's id whether Setpoint started it. The keys of a span are described in `spans.py`.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from uuid import UUID

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from orchestrator.calls.call import MOST_SPANS
from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import EXTERNAL, Job, Traffic
from orchestrator.storage.bulk import insert_rows, update_rows
from orchestrator.storage.records import new_id
from orchestrator.text import jsontext
from orchestrator.traces.conventions import read_span
from orchestrator.traces.conventions.stored import in_todays_format
from orchestrator.traces.exchange import Exchange
from orchestrator.traces.ids import is_own
from orchestrator.traces.models import ReceivedTrace
from orchestrator.traces.queries import agent_finders
from orchestrator.traces.received import SentSpan
from orchestrator.traces.spans import CALL_KINDS, Span, parents_first
from orchestrator.traces.trace import Trace
from orchestrator.traces.tree import SpanTree
from orchestrator.traces.usage import count_received_usage

MOST_CHARACTERS = 32 * 2**20  # in one trace
TRACES_PER_TRANSACTION = 200
# A span of kind "other" has a "meaning". These two are a framework's own step, and work such as a database query.
# Neither changes a verdict if it arrives after the trace was judged.
_HARMLESS_WHEN_LATE = ("step", "infrastructure")


def ingest(workspace_id: UUID, spans: Iterable[SentSpan | None]) -> int:
    """Stores the spans, and returns how many were refused.

    None stands for a span with invalid ids, which counts as refused. A span that is sent again is stored once.
    """
    spans_by_trace = defaultdict[UUID, dict[str, Span]](dict)
    refused = 0
    for span in spans:
        if span is None:
            refused += 1
        else:
            spans_by_trace[span.trace_id][span.id] = read_span(span)
    trace_ids = sorted(spans_by_trace)  # so that two requests lock the same rows in the same order
    for start in range(0, len(trace_ids), TRACES_PER_TRANSACTION):
        batch = trace_ids[start : start + TRACES_PER_TRANSACTION]
        refused += _store(workspace_id, {trace_id: spans_by_trace[trace_id] for trace_id in batch})
        count_received_usage(workspace_id, [trace_id for trace_id in batch if is_own(trace_id)])
    return refused


@transaction.atomic
def _store(workspace_id: UUID, spans_by_trace: dict[UUID, dict[str, Span]]) -> int:
    """Adds the spans to their traces' rows. Returns how many were refused because their trace is too large."""
    empty_rows = [ReceivedTrace(workspace_id=workspace_id, trace_id=trace_id) for trace_id in spans_by_trace]
    ReceivedTrace.objects.bulk_create(empty_rows, ignore_conflicts=True)
    stored = ReceivedTrace.objects.filter(workspace=workspace_id, trace_id__in=spans_by_trace)
    updates = []
    external_traces = {}
    refused = 0
    for row in stored.select_for_update().order_by("trace_id"):
        known_ids = {span["id"] for span in row.spans}
        new_spans = [span for span in spans_by_trace[row.trace_id].values() if span["id"] not in known_ids]
        if _is_too_large(row.spans + new_spans):
            row.is_cut = True  # the stored trace now lacks spans
            refused += len(new_spans)
        else:
            row.spans += new_spans
        was_judged = row.judged_steps is not None
        if was_judged and any(span.get("meaning") not in _HARMLESS_WHEN_LATE for span in new_spans):
            row.has_late_spans = True
        # Spans that an earlier release stored are converted as they are read.
        trace = Trace(received=[in_todays_format(span) for span in row.spans])
        updates.append(_trace_columns(row, trace))
        if not is_own(row.trace_id) and trace.of_kind("agent", *CALL_KINDS):
            external_traces[row.trace_id] = trace
    update_rows(ReceivedTrace, updates)
    stored.update(received_at=Now())
    _list_as_jobs(workspace_id, external_traces)
    return refused


def _is_too_large(spans: list[Span]) -> bool:
    return len(spans) > MOST_SPANS or len(jsontext.dumps(spans)) > MOST_CHARACTERS


def _trace_columns(row: ReceivedTrace, trace: Trace) -> dict[str, object]:
    return {
        "id": row.id,
        "spans": row.spans,
        "is_cut": row.is_cut,
        "has_late_spans": row.has_late_spans,
        "agents_with_models": _count_agents_with_models(trace),
        "model_calls": len(trace.model_calls),
        "tool_calls": len(trace.tool_calls),
        "tool_errors": sum("error" in span for span in trace.tool_calls),
        **_usage_columns(trace),
    }


def _count_agents_with_models(trace: Trace) -> int:
    """Counts the agents that called a model.

    A root is a received span whose parent is not among the received ones. That parent is usually Setpoint's own span
    for its HTTP request to the agent. Roots with the same `parentId` therefore count as one agent.
    """
    tree = SpanTree(parents_first(trace.received))
    roots = tree.roots()
    return len({roots[model["id"]]["parentId"] for model in tree.of_kind("model")})


def _usage_columns(trace: Trace) -> dict[str, object]:
    if not trace.model_calls:
        return {"input_tokens": None, "output_tokens": None, "cost": None}
    input_tokens, output_tokens = trace.tokens or (None, None)
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost": trace.cost}


def _list_as_jobs(workspace_id: UUID, traces: dict[UUID, Trace]) -> None:
    """Creates or updates one production job for each trace."""
    agents = _find_agents(workspace_id, traces.values())
    listed = Job.objects.filter(workspace=workspace_id, external_trace__in=traces)
    job_ids = dict(listed.values_list("external_trace", "id"))
    inserts = []
    updates = []
    for trace_id, trace in traces.items():
        columns = _job_columns(trace, agents)
        if trace_id in job_ids:
            updates.append({"id": job_ids[trace_id], **columns})
        else:
            inserts.append(_new_job_columns(workspace_id, trace_id) | columns)
    insert_rows(Job, inserts)
    if updates:
        update_rows(Job, updates)


def _find_agents(workspace_id: UUID, traces: Iterable[Trace]) -> dict[str, tuple[UUID, str]]:
    """Returns {key: (id, name)} for the workspace's agents whose key is a possible agent name of one of the traces."""
    names = {name for trace in traces for name in _possible_agent_names(trace)}
    agents: dict[str, tuple[UUID, str]] = {}
    if names:
        for find in agent_finders:  # the `agents` app registers these, since this app may not import it
            agents.update(find(workspace_id, names))
    return agents


def _possible_agent_names(trace: Trace) -> list[str]:
    """Returns the names in the trace that may identify its agent, the likeliest first."""
    # "isUnnamed" marks a span whose name is not its agent's, and "isWorkflow" one that may only wrap other agents.
    # "agent" names the agent in frameworks that give agents no spans. "agentKey" is the attribute setpoint.agent.
    named_agents = [span for span in trace.of_kind("agent") if "isUnnamed" not in span]
    agents_without_workflows = [span["name"] for span in named_agents if "isWorkflow" not in span]
    agents_without_spans = [span["agent"] for span in trace.spans if span.get("agent")]
    top = trace.spans[0]

    names = [span.get("agentKey") for span in trace.spans]
    names += agents_without_workflows[:1]
    names += agents_without_spans[:1]
    if named_agents:
        names.append(named_agents[0]["name"])
    names += [top["attributes"].get("gen_ai.agent.name"), top.get("service"), top["name"]]
    return [_one_line(name) for name in names if isinstance(name, str)]


def _target_of(trace: Trace, agents: dict[str, tuple[UUID, str]]) -> tuple[UUID | None, str]:
    """Returns the id and name of the trace's agent. If the workspace has no such agent: None and the likeliest name."""
    names = _possible_agent_names(trace)
    for name in names:
        if name in agents:
            return agents[name]
    return None, names[0]


def _new_job_columns(workspace_id: UUID, trace_id: UUID) -> dict[str, object]:
    """Returns the columns of a new job that later spans do not change."""
    return {
        "id": new_id(),
        "external_trace": trace_id,
        "workspace_id": workspace_id,
        "traffic": Traffic.PRODUCTION.value,
        "target_type": EXTERNAL,
        "spans": [],
        "session": "",
        "robot": "",
    }


def _job_columns(trace: Trace, agents: dict[str, tuple[UUID, str]]) -> dict[str, object]:
    top = trace.spans[0]
    agent_id, name = _target_of(trace, agents)
    exchange = Exchange(trace)  # finds the question and the answer in the spans
    started_at = datetime.fromtimestamp(top["start"] / 1e6, UTC)
    has_failed = "error" in top
    return {
        "created_at": min(started_at, timezone.now()),
        "target_id": agent_id,
        "target_name": name,
        "status": Job.Status.FAILED.value if has_failed else Job.Status.COMPLETED.value,
        "inputs": exchange.inputs,
        "output": exchange.answer,
        "error": top.get("error"),
        "error_kind": ErrorKind.REPORTED.value if has_failed else "",  # by the agent, which Setpoint did not call
        "build": _one_line(str(top.get("build", ""))),
        "seconds": (top["end"] - top["start"]) / 1e6,
        **_usage_columns(trace),
    }


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, text[:200]))
