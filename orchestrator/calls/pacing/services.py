"""Names the services that calls go to, and keeps what each event loop has learned about their limits."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from orchestrator.calls.pacing.pace import Pace
from orchestrator.calls.pacing.stated import Allowance, StatedLimits
from orchestrator.outbound.client import Network

ServiceKey = tuple[str, ...]  # such as its address, its credentials and a model's name

_paces: WeakKeyDictionary[Network, dict[ServiceKey, Pace]] = WeakKeyDictionary()
_allowances: WeakKeyDictionary[Network, dict[StatedLimits, Allowance]] = WeakKeyDictionary()


@dataclass(frozen=True)
class PacedService:
    """A model, an HTTP agent, a tool or a node. Requests with equal keys share a rate, and are down together."""

    name: str  # for users, so it holds no secret
    key: ServiceKey = field(repr=False)
    limits: StatedLimits | None = None

    def pace(self, network: Network) -> Pace:
        paces = _paces.setdefault(network, {})
        if self.key not in paces:
            for key in [key for key, pace in paces.items() if pace.is_unused]:
                del paces[key]
            paces[self.key] = Pace()
        return paces[self.key]

    def allowance(self, network: Network) -> Allowance | None:
        if self.limits is None:
            return None
        allowances = _allowances.setdefault(network, {})
        if self.limits not in allowances:
            allowances[self.limits] = Allowance(self.limits)
        return allowances[self.limits]


def all_paces() -> list[tuple[ServiceKey, Pace]]:
    """Returns the paces of this process. It works on copies, so that any thread may call it."""
    networks = [reference() for reference in _paces.keyrefs()]
    return [entry for network in networks if network for entry in _paces[network].copy().items()]
