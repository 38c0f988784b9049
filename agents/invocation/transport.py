"""Takes the providers' SDKs, which speak httpx, through the outbound guard."""

import httpx2

from orchestrator.outbound.client import Network, Reply
from orchestrator.outbound.guard import Destination

_SET_BY_THE_CHANNEL = frozenset({"host", "accept-encoding", "connection", "content-length"})


class GuardedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, network: Network, destination: Destination) -> None:
        self._network = network
        self._destination = destination

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = [item for item in request.headers.multi_items() if item[0] not in _SET_BY_THE_CHANNEL]
        channel = self._network.channel(self._destination)
        return as_response(await channel.send(request.method, str(request.url), headers, await request.aread()))


def as_response(reply: Reply) -> httpx2.Response:
    # The body is already decompressed.
    dropped = ("content-encoding", "set-cookie")
    kept = [(name, value) for name, value in reply.headers.items() if value.isascii() and name.lower() not in dropped]
    return httpx2.Response(reply.status, headers=kept, content=reply.body)
