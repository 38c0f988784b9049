import socket
import tracemalloc
from types import SimpleNamespace

import pytest

PART = b"x" * 2**16
PARTS = 1000


@pytest.mark.parametrize("client_reads", [True, False])
def test_a_long_reply_neither_piles_up_in_memory_nor_waits_for_the_client(client_reads):
    from waitress.adjustments import Adjustments

    from setpoint.operations.web import MOST_UNSENT_BYTES, Channel

    ours, theirs = socket.socketpair()
    server = SimpleNamespace(active_channels={}, pull_trigger=lambda: None)
    channel = Channel(server, ours, "client", Adjustments(outbuf_high_watermark=MOST_UNSENT_BYTES), map={})
    tracemalloc.start()
    try:
        for _ in range(PARTS):
            channel.write_soon(PART)
            if client_reads:
                assert theirs.recv(len(PART), socket.MSG_WAITALL) == PART
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        channel.handle_close()
        theirs.close()
    assert peak < len(PART) * PARTS / 3
