"""Sends the results that were kept in a file because the server was away."""

import os
from pathlib import Path

from setpoint_sdk.connecting import default_connection
from setpoint_sdk.connection import Connection
from setpoint_sdk.runs import Run
from setpoint_sdk.unsent_files import Unsent
from setpoint_sdk.uploading import MOST_OUTPUTS, first_batch, send_batch


def send_saved(path: str | os.PathLike[str], *, connection: Connection | None = None) -> Run:
    """Sends a file of unsent results to its run, removes the file, and returns the run once it is scored."""
    file = Path(path)
    unsent = Unsent.read(file)
    connection = connection or default_connection()
    sent = 0
    while sent < len(unsent.lines):
        batch = first_batch(unsent.lines[sent : sent + MOST_OUTPUTS])
        send_batch(connection, unsent.run_id, batch)
        sent += len(batch)
    run = connection.post(f"/evaluations/runs/{unsent.run_id}/finish", unsent.finish)
    file.unlink()
    return Run(connection, run).wait()
