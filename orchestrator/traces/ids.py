"""The ids of Setpoint's own traces carry a mark.

An evaluation's job is stored after its answer, and the agent's spans may arrive before that. Without the mark they
would be taken for production traffic.
"""

from uuid import UUID

from orchestrator.storage.records import new_id

_MASK, _MARK = 0xFFFFFF << 38, 0x5E7901 << 38  # in the UUID's random part, of which 38 bits are left


def new_trace_id() -> UUID:
    return UUID(int=new_id().int & ~_MASK | _MARK)


def is_own(trace_id: UUID) -> bool:
    return trace_id.version == 7 and trace_id.int & _MASK == _MARK
