from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal


@dataclass
class Budget:
    """One robot's spending on a run. Each call in flight is reckoned as dear as the dearest so far."""

    allowance: Decimal | None = None  # None without a cap
    _spent: Decimal = Decimal(0)
    _dearest: Decimal | None = None
    _in_flight: int = 0
    _lost_count: bool = False

    @property
    def exhausted(self) -> str | None:
        """Why nothing more may be spent."""
        if self.allowance is None:
            return None
        if self._lost_count:
            return "A model did not report its usage, so the spending cap cannot be kept."
        return "It reached its spending cap." if self._spent >= self.allowance else None

    def allows_a_call(self) -> bool:
        if self.allowance is None:
            return True
        if self.exhausted or (self._in_flight and self._dearest is None):
            return False
        return self._spent + self._in_flight * (self._dearest or 0) < self.allowance

    def reserve(self) -> None:
        self._in_flight += 1

    def settle(self, costs: Sequence[Decimal | None]) -> None:
        """None is a cost that is not known. A call that was never answered has no cost at all."""
        self._in_flight -= 1
        self._lost_count |= None in costs
        if known := [cost for cost in costs if cost is not None]:
            self._spent += sum(known)
            self._dearest = max(self._dearest or Decimal(0), Decimal(sum(known)))
