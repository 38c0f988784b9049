"""Decides which requests go through a proxy, and keeps those off private addresses too.

The proxy makes the connection, so the address cannot be checked at the socket. The name is looked up beforehand.

A `Destination` is a host and a port. It is `approved` if an administrator has allowed the workspace to call it. Its
`check` raises `NeedsApproval` for a private address that is not allowed, and `Blocked` for one that is never called.
"""

import asyncio
import time
from urllib.request import getproxies_environment

from yarl import URL

from orchestrator.outbound.guard import Blocked, Destination, NeedsApproval, is_address, is_loopback
from orchestrator.outbound.lookups import addresses_of

SECONDS_BETWEEN_LOOKUPS = 10
# Host names that are public wherever they are looked up. The agents app adds those of its model providers.
public_hosts: set[str] = set()


def proxy_for(scheme: str, destination: Destination) -> URL | None:
    """Returns the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose, if any.

    Raises Blocked if it cannot be used.
    """
    proxy_setting = getproxies_environment().get(scheme)
    if not proxy_setting:
        return None
    # Single sign-on uses the requests library. Using its rule here too makes NO_PROXY mean the same everywhere.
    from requests.utils import should_bypass_proxies

    if should_bypass_proxies(f"{scheme}://{destination}", None):
        return None
    try:
        proxy = URL(proxy_setting if "://" in proxy_setting else f"http://{proxy_setting}")
    except ValueError:
        proxy = URL()
    if is_loopback(destination.host) and not is_loopback(proxy.host or ""):
        return None  # to a proxy on another machine, this address would mean that machine
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise Blocked(f"{scheme.upper()}_PROXY must be a URL that starts with http:// or https://.")
    return proxy


class ProxyGuard:
    """Checks a destination before the proxy is asked for it."""

    def __init__(self, scheme: str, destination: Destination) -> None:
        self._scheme = scheme
        self._destination = destination
        self._checked_until = 0.0
        self._lookup = asyncio.Lock()

    async def check(self) -> None:
        async with self._lookup:
            if time.monotonic() >= self._checked_until:
                self._check_addresses(await look_up(self._destination.host))
                self._checked_until = time.monotonic() + SECONDS_BETWEEN_LOOKUPS

    def _check_addresses(self, addresses: list[str]) -> None:
        destination = self._destination
        for address in addresses:  # all of them, since the proxy may choose any
            destination.check(address)
        if destination.approved or destination.host in public_hosts:
            return
        if not addresses:
            raise NeedsApproval.unchecked(destination, "only the proxy can look its name up")
        # The proxy looks the name up again, and may get a private address.
        # With TLS no request reaches that host, since its certificate does not fit the name.
        if self._scheme == "http" and not is_address(destination.host) and not is_loopback(destination.host):
            reason = "the proxy looks its name up again, and there is no certificate to confirm it"
            raise NeedsApproval.unchecked(destination, reason)


async def look_up(host: str) -> list[str]:
    """Returns the host's addresses. Empty if this machine does not know the name."""
    if is_address(host):
        return [host]
    try:
        records = await addresses_of(host)
    except (OSError, UnicodeError):
        return []
    return [record["host"] for record in records]
