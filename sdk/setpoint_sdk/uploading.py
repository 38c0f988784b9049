"""Sends a run's outputs to the server in batches. A `line` is one output as JSON, in ASCII."""

import json
import threading
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice

from setpoint_sdk.connection import Connection
from setpoint_sdk.errors import SetpointError, Unreachable
from setpoint_sdk.printing import warn
from setpoint_sdk.unsent_files import UnsentFile
from setpoint_sdk.values import JSONObject

MOST_OUTPUTS = 1000  # in one batch
MOST_BYTES = 4 * 2**20  # in one batch, unless one output alone has more
SECONDS_BETWEEN_BATCHES = 0.2
FEWEST_TO_HURRY = 200  # this many outputs do not wait for that time to pass
SECONDS_BETWEEN_SIGNS_OF_LIFE = 10  # the server takes a minute of silence for the client's death
LONGEST_PAUSE_SECONDS = 2  # between two tries
REFUSED_FOR_ITS_CONTENT = (400, 413)


def first_batch(lines: Iterable[str]) -> list[str]:
    batch: list[str] = []
    size = 0
    for line in islice(lines, MOST_OUTPUTS):
        size += len(line)
        if batch and size > MOST_BYTES:
            break
        batch.append(line)
    return batch


def send_batch(connection: Connection, run_id: str, lines: list[str]) -> JSONObject:
    """Returns the server's receipt. An output that the server refuses becomes an error, and holds up no other."""
    try:
        return _post(connection, run_id, lines)
    except SetpointError as refusal:
        if refusal.status not in REFUSED_FOR_ITS_CONTENT or not lines:
            raise
        if len(lines) == 1:
            return _send_as_error(connection, run_id, lines[0], refusal)
    middle = len(lines) // 2
    send_batch(connection, run_id, lines[:middle])
    return send_batch(connection, run_id, lines[middle:])


def _post(connection: Connection, run_id: str, lines: list[str]) -> JSONObject:
    """It needs no Idempotency-Key, since the server ignores an output that it already has."""
    body = f'{{"outputs": [{",".join(lines)}]}}'
    headers = {"Content-Type": "application/json"}
    return dict(connection.call_once("POST", f"/evaluations/runs/{run_id}/outputs", content=body, headers=headers))


def _send_as_error(connection: Connection, run_id: str, line: str, refusal: SetpointError) -> JSONObject:
    output = json.loads(line)
    place = {key: output[key] for key in ("name", "position", "attempt") if key in output}
    error = json.dumps(place | {"error": f"The server refused this output. {refusal.message}"})
    try:
        return _post(connection, run_id, [error])
    except SetpointError as again:
        if again.status not in REFUSED_FOR_ITS_CONTENT:
            raise
        warn(f"An output fits no case of the run, and is left out. {again.message}")
        return _post(connection, run_id, [])


class Uploader:
    """Sends from a thread of its own, so that nobody waits for the network.

    From the first upload that fails, whatever is unsent is also kept in a file, until all of it has been sent.
    """

    def __init__(self, connection: Connection, run_id: str, file: UnsentFile) -> None:
        self.was_cancelled = False  # by someone else, such as on the run's page
        self.has_failed_fast = False  # the run can no longer pass
        self.refusal: SetpointError | None = None  # after which nothing more is sent
        self._connection = connection
        self._run_id = run_id
        self._file = file
        self._lock = threading.Lock()  # for `_unsent` and the file
        self._unsent: deque[str] = deque()
        self._wake = threading.Event()
        self._is_draining = False
        self._is_stopped = False
        self._last_reply_at = time.monotonic()
        self._thread = threading.Thread(target=self._keep_sending, name="setpoint-uploader", daemon=True)
        self._thread.start()

    def add(self, line: str) -> None:
        with self._lock:
            self._unsent.append(line)
            if self._file.exists:
                self._file.append([line])
            if len(self._unsent) == FEWEST_TO_HURRY:
                self._wake.set()

    def wind_down(self) -> None:
        """Lets the thread end once all is sent."""
        self._is_draining = True
        self._wake.set()

    def drain(self, patience: float) -> bool:
        """Waits until all is sent, and returns True; or until the server has not answered for `patience` seconds."""
        began = time.monotonic()
        self.wind_down()
        while self._thread.is_alive() and time.monotonic() - max(began, self._last_reply_at) < patience:
            self._thread.join(0.05)
        return not self._unsent

    def give_up(self) -> None:
        """Stops sending, and makes sure that the file has whatever is unsent."""
        self._is_stopped = True
        self._save()

    def _keep_sending(self) -> None:
        failures = 0
        while not self._is_stopped and (self._unsent or not self._is_draining):
            if failures:
                time.sleep(min(failures * SECONDS_BETWEEN_BATCHES, LONGEST_PAUSE_SECONDS))
            elif not self._is_draining and len(self._unsent) < FEWEST_TO_HURRY:
                self._wake.wait(SECONDS_BETWEEN_BATCHES)
                self._wake.clear()
            try:
                self._send_some()
                failures = 0
            except Unreachable as error:
                failures += 1
                if failures == 1:
                    warn(f"{error.message} The results are kept, and are sent when it is back.")
                self._save()
            except SetpointError as refusal:
                self.refusal = refusal
                self.give_up()

    def _send_some(self) -> None:
        with self._lock:
            batch = first_batch(self._unsent)
        if not batch and time.monotonic() - self._last_reply_at < SECONDS_BETWEEN_SIGNS_OF_LIFE:
            return
        receipt = send_batch(self._connection, self._run_id, batch)
        self.was_cancelled = receipt["status"] == "cancelled"
        self.has_failed_fast |= bool(receipt.get("failedFast"))
        self._last_reply_at = time.monotonic()
        with self._lock:
            for _ in batch:
                self._unsent.popleft()
            if not self._unsent and not self._is_stopped:
                self._file.remove()

    def _save(self) -> None:
        with self._lock:
            if not self._file.exists:
                self._file.create(self._unsent)
