"""Makes and recognises the ids of Setpoint's own traces: UUIDs that have a fixed pattern of bits, the mark.

An evaluation's job is stored after its answer, and the agent's spans may arrive before that. Without the mark they
would be taken for production traffic.
"""

from uuid import UUID

from setpoint_sdk.tracing import ids


def new_trace_id() -> UUID:
    return UUID(int=ids.new_trace_id())


def is_own(trace_id: UUID) -> bool:
    return trace_id.version == 7 and trace_id.int & ids.MARK_MASK == ids.MARK
