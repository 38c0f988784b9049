"""Sends spans to Setpoint from a thread of its own. When the server is slow or away, spans are dropped."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence

import httpx2
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from setpoint_sdk.certificates import with_authority
from setpoint_sdk.tracing import otlp, turns

log = logging.getLogger("setpoint_sdk.tracing")

SECONDS_FOR_A_REQUEST = 5
PAUSES_SECONDS = (0, 1, 4)  # before each try
BYTES_IN_A_REQUEST = 4 * 2**20


class SendingProcessor(BatchSpanProcessor):
    """Leaves out the spans of an evaluation in this process, which are sent with its outputs."""

    def on_end(self, span: ReadableSpan) -> None:
        if turns.current.get() is None and span.context.trace_id not in turns.running:
            super().on_end(span)


class Exporter(SpanExporter):
    def __init__(self, url: str, headers: Mapping[str, str], resource: Mapping[str, str]) -> None:
        self._url = url
        self._headers = {"Content-Type": "application/json", **headers}
        self._resource = resource
        self._tls = with_authority(httpx2.create_ssl_context()) if url.startswith("https://") else False
        self._is_failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        bodies: list[list[str]] = [[]]
        size = 0
        for span in spans:
            text = otlp.encode_span(span, self._resource)
            if size and size + len(text) > BYTES_IN_A_REQUEST:
                bodies.append([])
                size = 0
            bodies[-1].append(text)
            size += len(text)
        were_sent = [self._send(otlp.as_export(body)) for body in bodies]
        return SpanExportResult.SUCCESS if all(were_sent) else SpanExportResult.FAILURE

    def _send(self, body: str) -> bool:
        for pause in PAUSES_SECONDS:
            if self._is_failing and not threading.main_thread().is_alive():
                return False  # the program is ending, and must not wait for a server that is away
            time.sleep(pause)
            try:
                reply = self._post(body)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                self._note_failure(type(error).__name__)
                continue
            if reply.is_success:
                self._is_failing = False
                return True
            self._note_failure(f"HTTP {reply.status_code}")
            if reply.status_code < 500 and reply.status_code != 429:
                break
        return False

    def _post(self, body: str) -> httpx2.Response:
        """Each request has its own connection, so that a forked process shares none."""
        is_local = httpx2.URL(self._url).host == "127.0.0.1"  # which no proxy could reach
        return httpx2.post(
            self._url,
            content=body,
            headers=self._headers,
            timeout=SECONDS_FOR_A_REQUEST,
            verify=self._tls,
            trust_env=not is_local,
        )

    def _note_failure(self, reason: str) -> None:
        if not self._is_failing:
            log.warning("Spans cannot be sent to Setpoint (%s). They are dropped while that lasts.", reason)
        self._is_failing = True
