"""Finds the question and the answer of a production run that Setpoint knows only from its spans.

A call here is a span of a model, a tool or a memory (`CALL_KINDS`). A span of the kind "other" is one of no more
specific kind, such as a web request or a step of a framework. A value is masked if the sender hid it behind a stand-in,
such as [REDACTED].
"""

from collections.abc import Iterable
from typing import Any

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.thinking import split_thinking
from orchestrator.traces.evidence import is_broken_json, is_only_a_mask
from orchestrator.traces.spans import CALL_KINDS, Span, StoredMessage, questions_of, replies_of
from orchestrator.traces.trace import Trace
from orchestrator.traces.tree import SpanTree

BARE_INPUT = "input"  # the input name for a question that is not a JSON object


class Exchange:
    """A trace's question and answer.

    They are taken from the outermost span that states them, or else from what the models were sent and replied.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        tree = SpanTree(trace.spans)
        within_a_tool = tree.nearest("tool")  # what goes on there is not said to the user
        spans = [span for span in tree.spans if span["id"] not in within_a_tool]
        self._models = [span for span in spans if span["kind"] == "model"]
        calls = [span for span in spans if span["kind"] in CALL_KINDS]
        if calls:
            self._around_first_call = _wrapping_spans(tree, calls[0])
            self._around_last_call = _wrapping_spans(tree, calls[-1])
        else:
            outer_spans = [span for span in spans if span["kind"] in ("agent", "other")]
            self._around_first_call = outer_spans
            self._around_last_call = outer_spans

    @property
    def inputs(self) -> JSONObject:
        question = _first_readable(_question(span) for span in self._around_first_call)
        if question is None:
            question = _first_readable(_last_user_message(model) for model in self._models)
        return as_inputs(question)

    @property
    def answer(self) -> str | None:
        """The answer, or None if it is not known. No other text takes the place of one that was not kept."""
        wrappers = self._around_last_call
        models = self._models
        if self._trace.is_cut:  # spans were refused, so only the root can say how the run ended
            wrappers = [span for span in wrappers[:1] if span["parentId"] is None or span["kind"] == "agent"]
            models = []
        answer = None
        for span in wrappers:
            if "lacksAnswer" in span:  # only an outline of the span was kept
                return None
            answer = _first_readable([_answer(span)])
            if answer is not None:
                break
        if answer is None and models:
            answer = _reply(models[-1])
        return None if answer is None else jsontext.as_text(answer)

    @property
    def conversation(self) -> list[StoredMessage]:
        """The messages that the first model call was sent, which hold the earlier turns."""
        for model in self._models:
            if "messages" in model:
                return [message for message in model["messages"] if "isReply" not in message]
        return []


def as_inputs(question: Any) -> JSONObject:
    if isinstance(question, str):
        question = jsontext.structure_or_text(question)
    if question is None:
        return {}
    return question if isinstance(question, dict) else {BARE_INPUT: question}


def _wrapping_spans(tree: SpanTree, call: Span) -> list[Span]:
    """Returns the call's ancestors that may state the question or the answer, the outermost first.

    A span with the key "repeats" is a second report of what another span records, and is left out.
    """
    ancestors = reversed(list(tree.ancestors(call)))
    return [span for span in ancestors if span["kind"] in ("agent", "other") and "repeats" not in span]


def _first_readable(values: Iterable[Any]) -> Any:
    """Returns the first value that is present, and is neither wholly masked nor a JSON object that was cut off."""
    for value in values:
        is_cut_object = is_broken_json(value) and value.startswith('{"')
        if value is not None and not is_only_a_mask(value) and not is_cut_object:
            return value
    return None


def _question(span: Span) -> Any:
    return span["input"] if "input" in span else _last_user_message(span)


def _answer(span: Span) -> Any:
    return span["output"] if "output" in span else _reply(span)


def _last_user_message(span: Span) -> str | None:
    questions = questions_of(span)
    return questions[-1]["content"] if questions else None


def _reply(span: Span) -> str | None:
    """Returns the text of the span's last reply, without the model's thinking.

    A reply that asks for a tool is no answer and gives None, unless the provider has already run that tool itself.
    """
    replies = replies_of(span)
    if not replies or replies[-1]["role"] != "assistant":
        return None
    last = replies[-1]
    if "toolCalls" in last and (span["kind"] != "model" or "toolResults" not in last):
        return None
    _, text = split_thinking(last["content"])
    return text or None
