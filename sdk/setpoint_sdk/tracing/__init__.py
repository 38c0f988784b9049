"""Traces an agent's own code, and captures each case's OpenTelemetry spans. OpenTelemetry is imported on first use."""

from setpoint_sdk.tracing.decorators import agent, model, record_usage, retriever, tool
from setpoint_sdk.tracing.setup import capture_from, send_to_setpoint
from setpoint_sdk.tracing.turns import outside_cases

__all__ = [
    "agent",
    "capture_from",
    "model",
    "outside_cases",
    "record_usage",
    "retriever",
    "send_to_setpoint",
    "tool",
]
