"""Runs users' Python in Monty, an interpreter that has no files, network or environment.

Monty runs in child processes, which its pool reuses and replaces. A session is one use of such a process, and shares no
state with any other. The library is imported on first use, since most installations never need it.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_monty import Monty, MontyRuntimeError, MontySession, MontySyntaxError

MOST_SECONDS = 5.0
MOST_MEMORY_MIB = 128
MOST_NESTED_CALLS = 500
MOST_PRINTED_BYTES = 2**20
# The interpreter stops itself at its time limit. If it has not done so this much later, its process is killed.
GRACE_SECONDS = 1.0
# Callers limit how many sessions they have at once. The pool must allow more, so that none has to wait for another.
MOST_PROCESSES = 64
LONGEST_MESSAGE = 300

_pool: "Monty | None" = None
_pool_lock = threading.Lock()


class CodeError(Exception):
    """The code raised an exception, reached a limit, or crashed the interpreter."""

    def __init__(self, kind: str, message: str, lines: tuple[int, ...] = ()) -> None:
        super().__init__(kind, message)
        self.kind = kind  # the name of an exception's class, such as KeyError
        self.message = message[:LONGEST_MESSAGE]
        self.lines = lines  # of the calls that led to it, the innermost last


class OutOfTime(CodeError):
    def __init__(self) -> None:
        super().__init__("TimeoutError", f"The code took more than {MOST_SECONDS:g} s.")


class OutOfMemory(CodeError):
    def __init__(self, lines: tuple[int, ...]) -> None:
        super().__init__("MemoryError", f"The code needed more than {MOST_MEMORY_MIB} MiB of memory.", lines)


class SandboxFailed(CodeError):
    """The interpreter crashed, or could not be started."""

    def __init__(self, problem: str) -> None:
        super().__init__("RuntimeError", problem)


@dataclass
class Session:
    """Runs pieces of code, each of which sees the names that the earlier ones defined."""

    _session: "MontySession"
    printed: str = ""  # by the latest piece, also if it failed

    def run(self, code: str, variables: Mapping[str, object] | None = None) -> object:
        """Returns the value of the code's last expression. Raises CodeError."""
        import pydantic_monty as monty

        output = monty.CollectString(MOST_PRINTED_BYTES)
        try:
            return self._session.feed_run(code, inputs=dict(variables or {}), print_callback=output)
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            raise _as_code_error(error) from None
        finally:
            self.printed = output.output


@contextmanager
def new_session(seconds: float = MOST_SECONDS) -> Iterator[Session]:
    """A session with all limits set. Raises CodeError if the interpreter crashes or has to be killed."""
    import pydantic_monty as monty

    limits = monty.ResourceLimits(
        max_feed_duration_secs=seconds,
        max_memory=MOST_MEMORY_MIB * 2**20,
        max_recursion_depth=MOST_NESTED_CALLS,
    )
    # Sleeping would not count towards the time limit. With a fixed seed, an answer always gets the same verdict.
    policy = monty.OSPolicy(sleep="zero", random_start={"seed": 0})
    try:
        with _started_pool().checkout(limits=limits, os_policy=policy) as session:
            yield Session(session)
    except monty.MontyCrashedError as error:
        if error.timed_out:
            raise OutOfTime from None
        raise SandboxFailed(f"The sandbox crashed: {error}") from None
    except (OSError, RuntimeError) as error:
        raise SandboxFailed(f"The sandbox could not be started: {error}") from None


def _started_pool() -> "Monty":
    """The pool of this process. It is never closed: its children end when their pipes close."""
    import pydantic_monty as monty

    global _pool
    with _pool_lock:
        if _pool is None:
            pool = monty.Monty(
                min_processes=0,
                max_processes=MOST_PROCESSES,
                checkout_timeout=MOST_SECONDS,
                feed_duration_limit_grace=GRACE_SECONDS,
                request_timeout=MOST_SECONDS + GRACE_SECONDS,
            )
            _pool = pool.__enter__()
        return _pool


def _as_code_error(error: "MontyRuntimeError | MontySyntaxError") -> CodeError:
    exception = error.exception()
    message = error.display("msg")
    # Code that `eval` or `exec` runs has line numbers of its own.
    lines = tuple(frame.line for frame in error.traceback() if frame.filename != "<string>")
    if isinstance(exception, TimeoutError) and "time limit" in message:
        return OutOfTime()
    if isinstance(exception, MemoryError) and message.endswith(f"> {MOST_PRINTED_BYTES} bytes"):
        return CodeError("MemoryError", f"The code printed more than {MOST_PRINTED_BYTES // 2**20} MiB.", lines)
    if isinstance(exception, MemoryError) and "memory limit" in message:
        return OutOfMemory(lines)
    return CodeError(type(exception).__name__, message, lines)
