"""Gives memory back to the system after a process has handled something large.

Python frees a finished request only at its next full garbage collection, and glibc keeps what each thread has freed.
"""

import ctypes
import gc
import platform
import resource
import threading
import time
from pathlib import Path

EVERY_SECONDS = 1
BUSY_CPU_SECONDS = 0.1  # a process that used more since the last look is busy
# How many bytes a process may grow by before it returns memory. That takes time, so a busy one does it less often.
GROWTH_WHEN_QUIET = 20 * 2**20
GROWTH_WHEN_BUSY = 150 * 2**20
# glibc's settings, by their numbers in malloc.h. Left alone, they grow until each thread keeps up to 64 MB that it has
# freed, which malloc_trim does not reach.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
KEPT_BY_A_THREAD = 2 * 2**20  # bytes


def start_returning_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        threading.Thread(target=_return_memory, name="memory", daemon=True).start()


def _return_memory() -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, KEPT_BY_A_THREAD)
    libc.mallopt(M_MMAP_THRESHOLD, KEPT_BY_A_THREAD)
    size_when_quiet = _resident_bytes()
    size_after_returning = size_when_quiet
    while True:
        cpu_before = time.process_time()
        time.sleep(EVERY_SECONDS)
        is_busy = time.process_time() - cpu_before > BUSY_CPU_SECONDS
        limit = size_after_returning + GROWTH_WHEN_BUSY if is_busy else size_when_quiet + GROWTH_WHEN_QUIET
        if _resident_bytes() > limit:
            gc.collect()
            libc.malloc_trim(0)
            size_after_returning = _resident_bytes()
            if not is_busy:
                size_when_quiet = size_after_returning
        size_when_quiet = min(size_when_quiet, _resident_bytes())


def _resident_bytes() -> int:
    pages = Path("/proc/self/statm").read_text().split()[1]
    return int(pages) * resource.getpagesize()
