"""What a program calls once, when it starts, to say where its spans go."""

import logging
import os
import threading
from typing import TYPE_CHECKING

from setpoint_sdk.credentials import credentials
from setpoint_sdk.errors import SetpointError

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

log = logging.getLogger("setpoint_sdk.tracing")

COMMAND_ENDPOINT = "SETPOINT_TRACES_ENDPOINT"  # `sp` sets it for a suite's command, and takes its spans there

_is_sending = threading.Lock()  # it is never released once spans are being sent


def send_to_setpoint(agent: str | None = None, *, url: str | None = None, token: str | None = None) -> bool:
    """Sends this process's spans to Setpoint in the background, as production traffic of the agent with this key.

    It never raises. If it cannot send, it logs why and returns False. Once it has worked, further calls do nothing.
    In a suite's command, the spans go to the case instead.
    """
    if not _is_sending.acquire(blocking=False):
        return True
    try:
        _start_sending(agent, url, token)
    except Exception as error:
        _is_sending.release()
        advice = " Install opentelemetry-sdk." if isinstance(error, ImportError) else ""
        log.warning("No spans are sent to Setpoint: %s%s", error, advice)
        return False
    return True


def _start_sending(agent: str | None, url: str | None, token: str | None) -> None:
    from setpoint_sdk.tracing.exporter import Exporter, SendingProcessor
    from setpoint_sdk.tracing.providers import add_processor, global_provider

    resource = {"setpoint.agent": agent} if agent else {}
    if os.environ.get(COMMAND_ENDPOINT):
        exporter = Exporter(os.environ[COMMAND_ENDPOINT], {}, resource)
    else:
        server = credentials(url, token)
        if server is None:
            raise SetpointError("No server is configured. Set SETPOINT_URL and SETPOINT_TOKEN.")
        url, token = server
        exporter = Exporter(f"{url}/v1/traces", {"Authorization": f"Bearer {token}"}, resource)
    add_processor(global_provider(), SendingProcessor(exporter))


def capture_from(provider: "TracerProvider") -> None:
    """Lets cases have the spans of a tracer provider that is not the global one."""
    from setpoint_sdk.tracing.providers import collect_from

    collect_from(provider)
