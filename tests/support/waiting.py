import time

SHORTEST_PAUSE = 0.02
LONGEST_PAUSE = 0.4


def until(condition, seconds=30):
    """The condition's first truthy value.

    A condition that takes long, such as a request, is tried less often. That leaves the cores to the awaited work.
    """
    deadline = time.monotonic() + seconds
    while True:
        asked_at = time.monotonic()
        if value := condition():
            return value
        answered_at = time.monotonic()
        assert answered_at < deadline, f"Still not true after {seconds} s"
        time.sleep(min(max(4 * (answered_at - asked_at), SHORTEST_PAUSE), LONGEST_PAUSE))
