import statistics
import time
from collections.abc import Callable


def report(label: str, action: Callable[[], object], rounds: int = 7) -> None:
    def once() -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    print(f"{label:52} {statistics.median(once() for _ in range(rounds)) * 1000:8,.0f} ms", flush=True)
