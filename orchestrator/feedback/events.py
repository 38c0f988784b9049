"""Stores OpenTelemetry's evaluation events as feedback."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import UUID

from orchestrator.errors import Invalid, NotFound, Refusal
from orchestrator.feedback.actions import NewFeedback, give_feedback, score_of_word
from orchestrator.feedback.models import Feedback
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.redaction import without_keys_in_urls
from orchestrator.traces.evaluation_events import NAME_ATTRIBUTE, EvaluationEvent

MOST_EVENTS = 1000  # in one export
LONGEST_COMMENT = 5000


@dataclass
class Refusals:
    """The events of one export that were not stored."""

    reasons: list[str] = field(default_factory=list)  # one for each event

    @property
    def message(self) -> str:
        return f"Evaluation events that were not stored: {len(self.reasons):,}. {self.reasons[0]}"


def store_events(workspace_id: UUID, events: Iterable[EvaluationEvent]) -> Refusals:
    refusals = Refusals()
    for number, event in enumerate(events):
        try:
            if number >= MOST_EVENTS:
                raise Invalid(f"An export may have up to {MOST_EVENTS:,} of them.")
            if event.trace_id is None:
                raise Invalid("An event needs the id of the trace that it is about.")
            give_feedback(workspace_id, event.trace_id, _read(event.attributes), Feedback.Source.OTEL, event.span_id)
        except NotFound:
            continue  # a deleted trace's events are dropped without a word, as its spans are
        except Refusal as refusal:
            refusals.reasons.append(refusal.message)
    return refusals


def _read(attributes: JSONObject) -> NewFeedback:
    """A label such as "pass" or "fail" decides whether the feedback is negative, since a low score may be good."""
    score = attributes.get("gen_ai.evaluation.score.value")
    label = attributes.get("gen_ai.evaluation.score.label")
    if score is None and label is None:
        raise Invalid("An event needs gen_ai.evaluation.score.value or gen_ai.evaluation.score.label.")
    body: JSONObject = {"name": attributes.get(NAME_ATTRIBUTE), "value": label if score is None else score}
    score_of_label = score_of_word(label) if isinstance(label, str) else None
    if score_of_label is not None:
        body["negative"] = score_of_label == 0
    explanation = attributes.get("gen_ai.evaluation.explanation")
    if isinstance(explanation, str):
        # Keys in URLs are redacted, as they are in a span's attributes.
        body["comment"] = without_keys_in_urls(explanation.replace("\x00", ""))[:LONGEST_COMMENT]
    return NewFeedback.parse(body)
