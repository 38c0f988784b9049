"""Looks host names up, each in a thread of its own.

A lookup cannot be cancelled, and an event loop has only a few threads for them: uvloop runs two at a time. So two names
whose servers do not answer would hold up the calls to every other host.
"""

import asyncio
import socket
import threading
from concurrent.futures import Future

from aiohttp.abc import AbstractResolver, ResolveResult


class Resolver(AbstractResolver):
    """The resolver for aiohttp, which caches its results and asks for a name only once at a time."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return await addresses_of(host, port, family, socket.AI_ADDRCONFIG)

    async def close(self) -> None:
        pass


async def addresses_of(host: str, port: int = 0, family: int = socket.AF_UNSPEC, flags: int = 0) -> list[ResolveResult]:
    """Returns the host's addresses. Raises OSError or UnicodeError if it has none."""
    result: Future[list[ResolveResult]] = Future()
    result.set_running_or_notify_cancel()  # so that it can take its result after the caller has given up

    def look_up() -> None:
        try:
            result.set_result(_ask_the_system(host, port, family, flags))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=look_up, name="lookup", daemon=True).start()
    return await asyncio.wrap_future(result)


def _ask_the_system(host: str, port: int, family: int, flags: int) -> list[ResolveResult]:
    records = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM, flags=flags)
    return [
        ResolveResult(
            hostname=host,
            host=str(address[0]),
            port=port,
            family=address_family,
            proto=protocol,
            flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
        )
        for address_family, _, protocol, _, address in records
    ]
