"""The client for all outgoing calls. It checks addresses, pools connections, follows no redirect and caps replies.

A `Destination` is a host and a port. Its `check` raises `Blocked` for an address that may not be called, such as a
private one that nobody approved. With a proxy, a `ProxyGuard` makes that check before the request is sent.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus

import aiohttp
from yarl import URL

from orchestrator.outbound.guard import Blocked, Destination
from orchestrator.outbound.lookups import Resolver
from orchestrator.outbound.proxies import ProxyGuard, proxy_for
from setpoint_sdk.certificates import VARIABLE, authority_file, trusting_context

MAX_REPLY_BYTES = 8 * 2**20
CONNECT_SECONDS = 10


class Unreachable(Exception):
    """No connection was made, so the request was not sent."""


class Interrupted(Exception):
    """The request may have arrived, but no whole reply came back."""


class ReplyTooLarge(Exception):
    pass


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes
    charset: str | None
    # For each chunk: the number of bytes received so far, and the seconds since the request was sent.
    arrivals: list[tuple[int, float]] = field(default_factory=list)

    def seconds_until(self, length: int) -> float | None:
        """Returns the seconds from sending the request until so many bytes of the body had arrived."""
        return next((seconds for arrived, seconds in self.arrivals if arrived >= length), None)


@dataclass(frozen=True)
class _Route:
    session: aiohttp.ClientSession
    proxy_guard: ProxyGuard | None  # None if it connects directly


class Channel:
    """The connections to one destination. Callers set the deadline."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        # aiohttp reports a refused address as a failure to connect. These two tell the cases apart.
        self._refusal: Blocked | None = None
        self._ever_admitted = False
        self._routes: dict[str, _Route] = {}  # by scheme

    async def send(
        self, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes, *, read: bool = True
    ) -> Reply:
        """Sends one request. With `read=False`, the reply's body is not read, and is returned empty."""
        route = self._route(url.partition(":")[0].lower())
        if route.proxy_guard:
            await route.proxy_guard.check()
        request = route.session.request(method, url, headers=list(headers), data=body or None, allow_redirects=False)
        started = time.perf_counter()
        try:
            async with request as response:
                if route.proxy_guard and response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
                    raise self._proxy_refusal(response.status)
                reply = Reply(response.status, response.headers, b"", response.charset)
                if read:
                    await _read_body(response, reply, started)
                return reply
        except aiohttp.ClientHttpProxyError as error:
            raise self._proxy_refusal(error.status) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            if self._refusal and not self._ever_admitted:
                raise Blocked(str(self._refusal)) from None
            way = " through the proxy" if route.proxy_guard else ""
            raise Unreachable(f"Could not connect to {self._destination}{way}: {_cause(error)}.") from None
        except aiohttp.InvalidURL:
            raise Blocked(f"{self._destination.host} is not a valid host.") from None
        except aiohttp.ClientError as error:
            raise Interrupted(f"{self._destination} sent no complete reply ({type(error).__name__}).") from None

    async def close(self) -> None:
        await asyncio.gather(*(route.session.close() for route in self._routes.values()))

    def _route(self, scheme: str) -> _Route:
        if scheme not in self._routes:
            proxy = proxy_for(scheme, self._destination)
            if proxy:
                # The sockets need no check: they go to the proxy, whose address is the operator's choice.
                self._routes[scheme] = _Route(_session(proxy, None), ProxyGuard(scheme, self._destination))
            else:
                self._routes[scheme] = _Route(_session(None, self._guarded_socket), None)
        return self._routes[scheme]

    def _proxy_refusal(self, status: int) -> Exception:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED):
            return Blocked(f"The proxy refused {self._destination} (HTTP {status}). Check its rules and its password.")
        return Unreachable(f"The proxy could not connect to {self._destination} (HTTP {status}).")

    def _guarded_socket(self, info: aiohttp.AddrInfoType) -> socket.socket:
        # The address checked here is the one that the socket connects to, so DNS cannot change it in between.
        family, kind, protocol, _, address = info
        try:
            self._destination.check(str(address[0]))
        except Blocked as refusal:
            self._refusal = refusal
            raise
        self._ever_admitted = True
        return socket.socket(family, kind, protocol)


class Network:
    """The channels of one event loop."""

    def __init__(self) -> None:
        self._channels: dict[Destination, Channel] = {}

    def channel(self, destination: Destination) -> Channel:
        if destination not in self._channels:
            self._channels[destination] = Channel(destination)
        return self._channels[destination]

    async def close(self) -> None:
        await asyncio.gather(*(channel.close() for channel in self._channels.values()))


def _session(proxy: URL | None, socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, resolver=Resolver(), socket_factory=socket_factory, ssl=_tls()),
        proxy=proxy,
        cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would carry state from one case, or tenant, to the next
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
    )


@cache
def _tls() -> ssl.SSLContext | bool:
    return trusting_context() if authority_file() else True


async def _read_body(response: aiohttp.ClientResponse, reply: Reply, started: float) -> None:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        reply.arrivals.append((len(body), time.perf_counter() - started))
        if len(body) > MAX_REPLY_BYTES:
            raise ReplyTooLarge(f"The reply is larger than {MAX_REPLY_BYTES // 2**20} MiB.")
    reply.body = bytes(body)


def _cause(error: aiohttp.ClientError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        # VARIABLE is the name of the environment variable for a file of trusted certificates.
        return f"TLS failed ({error.certificate_error}). A private certificate authority goes into {VARIABLE}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "the proxy itself cannot be reached"
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed ({error.os_error})"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host name is not known"
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return f"no answer within {CONNECT_SECONDS} s"
    return "nothing accepts connections there"
