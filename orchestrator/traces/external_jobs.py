"""Lists a trace that Setpoint did not start as a production job, and keeps that job's row in step with its spans.

The keys of a span are described in `spans.py`.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from operator import itemgetter
from uuid import UUID

from django.utils import timezone

from orchestrator.calls.failures import ErrorKind
from orchestrator.jobs.models import EXTERNAL, Job, Traffic
from orchestrator.jobs.search.changes import note_changed_jobs
from orchestrator.storage.bulk import stream_rows, update_rows
from orchestrator.storage.records import new_id
from orchestrator.traces.exchange import Exchange
from orchestrator.traces.queries import agent_finders
from orchestrator.traces.spans import END_USER_ATTRIBUTES, SESSION_ATTRIBUTES, Span
from orchestrator.traces.trace import Trace


def list_as_jobs(workspace_id: UUID, traces: dict[UUID, Trace]) -> list[UUID]:
    """Creates or updates one job for each trace. Returns the ids of the traces that now belong to another agent."""
    if not traces:
        return []
    names = {trace_id: _possible_agent_names(trace) for trace_id, trace in traces.items()}
    agents = _find_agents(workspace_id, names.values())
    listed = Job.objects.filter(workspace=workspace_id, external_trace__in=traces)
    job_ids = {}
    earlier_agent_ids = {}
    for trace_id, job_id, agent_id in listed.values_list("external_trace", "id", "target_id"):
        job_ids[trace_id] = job_id
        earlier_agent_ids[trace_id] = agent_id
    inserts = []
    updates = []
    moved = []
    for trace_id, trace in traces.items():
        agent_id, name = _target_among(names[trace_id], agents)
        columns = _job_columns(trace) | {"target_id": agent_id, "target_name": name}
        if trace_id in job_ids:
            updates.append({"id": job_ids[trace_id], "workspace_id": workspace_id, **columns})
        else:
            job_ids[trace_id] = new_id()
            inserts.append(_new_job_columns(workspace_id, trace_id, job_ids[trace_id]) | columns)
        if agent_id != earlier_agent_ids.get(trace_id):
            moved.append(trace_id)
    stream_rows(Job, inserts)
    if updates:
        update_rows(Job, updates)
    note_changed_jobs(workspace_id, job_ids.values())
    return moved


def usage_columns(trace: Trace) -> dict[str, object]:
    """The trace's tokens and cost. They are not known if it has no model call, or if spans were refused."""
    if trace.is_cut or not trace.model_calls:
        return {"input_tokens": None, "output_tokens": None, "cost": None}
    input_tokens, output_tokens = trace.tokens or (None, None)
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost": trace.cost}


def _find_agents(workspace_id: UUID, names_by_trace: Iterable[list[str]]) -> dict[str, tuple[UUID, str]]:
    """Returns {key: (id, name)} for the workspace's agents whose key is a possible agent name of one of the traces."""
    names = {name for of_one_trace in names_by_trace for name in of_one_trace}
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
    texts = [name for name in names if isinstance(name, str)]
    return [_one_line(name) for name in dict.fromkeys(texts)]


def _target_among(names: list[str], agents: dict[str, tuple[UUID, str]]) -> tuple[UUID | None, str]:
    """Returns the id and name of the trace's agent. If the workspace has no such agent: None and the likeliest name."""
    for name in names:
        if name in agents:
            return agents[name]
    return None, names[0]


def _new_job_columns(workspace_id: UUID, trace_id: UUID, job_id: UUID) -> dict[str, object]:
    """Returns the columns of a new job that later spans do not change."""
    return {
        "id": job_id,
        "external_trace": trace_id,
        "workspace_id": workspace_id,
        "traffic": Traffic.PRODUCTION.value,
        "target_type": EXTERNAL,
        "spans": [],
        "robot": "",
    }


def _job_columns(trace: Trace) -> dict[str, object]:
    top = trace.spans[0]
    exchange = Exchange(trace)  # finds the question and the answer in the spans
    started_at = datetime.fromtimestamp(top["start"] / 1e6, UTC)
    has_failed = "error" in top
    return {
        "created_at": min(started_at, timezone.now()),
        **session_and_end_user(trace.received),
        "status": Job.Status.FAILED.value if has_failed else Job.Status.COMPLETED.value,
        "inputs": exchange.inputs,
        "output": exchange.answer,
        "error": top.get("error"),
        "error_kind": ErrorKind.REPORTED.value if has_failed else "",  # by the agent, which Setpoint did not call
        "build": _one_line(str(top.get("build", ""))),
        "seconds": (top["end"] - top["start"]) / 1e6,
        **usage_columns(trace),
    }


def session_and_end_user(spans: Sequence[Span]) -> dict[str, str | None]:
    """Returns these two columns of the job, each from the earliest span that states it."""
    earliest_first = sorted(spans, key=itemgetter("start", "end", "id"))
    return {
        "session": _first_id(earliest_first, SESSION_ATTRIBUTES) or "",
        "end_user": _first_id(earliest_first, END_USER_ATTRIBUTES),
    }


def _first_id(spans: Sequence[Span], attribute_names: tuple[str, ...]) -> str | None:
    """Returns the first text or whole number in one of these attributes."""
    for span in spans:
        attributes = span.get("attributes", {})
        for name in attribute_names:
            if name not in attributes or type(attributes[name]) not in (str, int):
                continue
            text = _as_typed(str(attributes[name]))
            if text:
                return text
    return None


def _as_typed(sent_id: str) -> str:
    """Returns the id as the API reads it when someone gives it to delete that session's or end user's data."""
    without_control_characters = re.sub("[\\x00-\\x1f\\x7f\\ud800-\\udfff]", "", sent_id)
    return without_control_characters.strip()[:200].strip()


def _one_line(text: str) -> str:
    start = text[:200]
    return start if start.isprintable() else "".join(filter(str.isprintable, start))
