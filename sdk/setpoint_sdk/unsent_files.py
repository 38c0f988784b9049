"""The file that keeps a run's outputs while they cannot be sent.

Each line is JSON. The first names the run, and the others are outputs. If the client came to its end, the last one has
the key `finish`, with the body of that request.
"""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from setpoint_sdk.errors import SetpointError
from setpoint_sdk.printing import warn
from setpoint_sdk.values import JSONObject

DID_NOT_END = "Its client ended before it had answered all cases."


class UnsentFile:
    def __init__(self, run: JSONObject) -> None:
        self.exists = False
        self.path = Path.cwd() / f"setpoint-unsent-{run['id']}.jsonl"
        self._run_id = run["id"]

    def create(self, lines: Iterable[str]) -> None:
        """Writes it in the working folder or, failing that, among the temporary files."""
        for folder in (self.path.parent, Path(tempfile.gettempdir())):
            self.path = folder / self.path.name
            try:
                self.path.touch(mode=0o600)
                self._write("w", [json.dumps({"runId": self._run_id}), *lines])
            except OSError as error:
                warn(f"The unsent results cannot be kept in {folder}: {error.strerror}.")
            else:
                self.exists = True
                return

    def append(self, lines: Iterable[str]) -> None:
        try:
            self._write("a", lines)
        except OSError:
            self.exists = False  # the lines are still in memory, and the next failed upload writes them all anew

    def remove(self) -> None:
        if self.exists:
            self.exists = False
            self.path.unlink(missing_ok=True)

    def _write(self, mode: str, lines: Iterable[str]) -> None:
        with self.path.open(mode, encoding="ascii") as file:
            file.writelines(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Unsent:
    run_id: str
    lines: list[str]
    finish: JSONObject

    @classmethod
    def read(cls, path: Path) -> "Unsent":
        try:
            # What follows the last line break is empty, or was cut off when the client died.
            head, *lines = path.read_text(encoding="ascii").split("\n")[:-1]
            run_id = json.loads(head)["runId"]
            last = json.loads(lines[-1]) if lines else {}
        except (ValueError, KeyError, TypeError):
            raise SetpointError(f"{path} is not a file of unsent results.") from None
        if "finish" in last:
            return cls(run_id, lines[:-1], last["finish"])
        return cls(run_id, lines, {"interrupted": DID_NOT_END})
