"""Makes the ids of a case's trace. They do not come from `random`, which a task may seed."""

import os
import time

# With this mark, the server takes spans for an evaluation's and never for production traffic, whoever sends them.
# It takes 24 bits of a UUID's random part, and leaves the lowest 38 random.
MARK_MASK = 0xFFFFFF << 38
MARK = 0x5E7901 << 38


def new_trace_id() -> int:
    """Returns a version 7 UUID with the mark. It starts with the time, and becomes the id of the case's job."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    fraction = nanoseconds * 4096 // 1_000_000  # of the millisecond, in 12 bits
    version = 7
    variant = 2
    first_half = milliseconds << 16 | version << 12 | fraction
    second_half = variant << 62 | MARK | int.from_bytes(os.urandom(5)) >> 2
    return first_half << 64 | second_half


def new_span_id() -> int:
    return int.from_bytes(os.urandom(8)) or 1
