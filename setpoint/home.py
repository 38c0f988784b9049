"""The data folder, and the secrets that are generated into it on first start."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from setpoint_sdk.credentials import home_folder


def data_folder() -> Path:
    folder = home_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def stored_secret(path: Path) -> str:
    """Returns the secret in the file, after generating one if the file does not exist."""
    if not path.exists():
        # Linked into place whole, so that processes that start together agree on one value.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, contextlib.suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def private_file(path: Path) -> Path:
    """Create the file, if it is missing, readable by its owner alone."""
    if not path.exists():
        path.touch(mode=0o600)
    return path
