"""Shows on stderr how far a run has got: a bar in a terminal or a notebook, and a line for each tenth in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

BAR_WIDTH = 30
FEWEST_FOR_A_LOG = 100  # a smaller run writes no lines to a log


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number that are done."""
    display = _Bar(title, total) if sys.stderr.isatty() or "ipykernel" in sys.modules else _Lines(title, total)
    try:
        yield display.show
    finally:
        display.clear()


class _Bar:
    def __init__(self, title: str, total: int) -> None:
        self._title = title
        self._total = total
        self._started = time.monotonic()
        self._shown = ""

    def show(self, done: int) -> None:
        filled = BAR_WIDTH * done // self._total
        seconds = time.monotonic() - self._started
        bar = "#" * filled + "-" * (BAR_WIDTH - filled)
        self._replace(f"{self._title} [{bar}] {done:,}/{self._total:,} {seconds:.0f} s")

    def clear(self) -> None:
        self._replace("")

    def _replace(self, line: str) -> None:
        if line != self._shown:
            print(f"\r{line.ljust(len(self._shown))}\r{line}", end="", file=sys.stderr, flush=True)
            self._shown = line


class _Lines:
    def __init__(self, title: str, total: int) -> None:
        self._title = title
        self._total = total
        self._tenths = 0

    def show(self, done: int) -> None:
        tenths = done * 10 // self._total
        if tenths > self._tenths and self._total >= FEWEST_FOR_A_LOG:
            self._tenths = tenths
            print(f"{self._title}: {done:,} of {self._total:,}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Lines stay in the log."""
