"""Says which parts of a job and its spans can be searched."""

from collections.abc import Iterable, Iterator, Sequence

from orchestrator.jobs.models import Job
from orchestrator.jobs.search.terms import terms_of_texts, tool_term, workspace_term
from orchestrator.text import jsontext
from orchestrator.traces.spans import Span, tool_name

MOST_TERMS = 100_000  # of one job. Those of its inputs and its answer come first.


def terms_of_job(job: Job, spans: Sequence[Span]) -> list[str]:
    tools = {tool_name(span) for span in spans if span["kind"] == "tool" or "tool" in span}
    values: list[object] = [*job.inputs.values(), job.output, job.error, *tools]
    for span in spans:
        values += _values_of_span(span)
    texts = dict.fromkeys(_texts_in(values))  # each model call repeats the conversation so far
    return [workspace_term(job.workspace_id), *map(tool_term, tools), *terms_of_texts(texts)[:MOST_TERMS]]


def _values_of_span(span: Span) -> list[object]:
    values = [span.get("input"), span.get("output"), span.get("error")]
    for message in span.get("messages", []):
        values += [message["content"], message.get("reasoning")]
        for call in message.get("toolCalls", []):
            values += [call["name"], call.get("arguments")]
        for result in message.get("toolResults", []):
            values.append(result.get("result"))
    return values


def _texts_in(values: Iterable[object]) -> Iterator[str]:
    """Yields the texts, numbers and keys in these JSON values, at any depth."""
    remaining = list(values)[::-1]
    while remaining:
        value = remaining.pop()
        if isinstance(value, str) and "\\" in value:
            value = jsontext.structure_or_text(value)  # JSON in a text may spell a letter as \u00e9
        if isinstance(value, dict):
            remaining += [*value, *value.values()]
        elif isinstance(value, list):
            remaining += reversed(value)
        elif value is not None:
            yield str(value)
