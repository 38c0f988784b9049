"""Finds the server's address and token, in the environment or in the login that `sp login` stored."""

import json
import os
from pathlib import Path

from setpoint_sdk.errors import SetpointError


def home_folder() -> Path:
    """The folder of this user's own installation and login. It may not exist yet."""
    import platformdirs

    return Path(os.environ.get("SETPOINT_HOME") or platformdirs.user_data_dir("setpoint")).expanduser().resolve()


def login_file() -> Path:
    return home_folder() / "login.json"


def credentials(url: str | None = None, token: str | None = None) -> tuple[str, str] | None:
    """Returns the URL and the token, or None if no server is configured.

    The arguments override the environment, which overrides a stored login.
    """
    configured_url = os.environ.get("SETPOINT_URL")
    is_another_server = url is not None and configured_url is not None and _tidy(url) != _tidy(configured_url)
    if token is None and not is_another_server:  # a token goes only to the server that it was configured with
        token = os.environ.get("SETPOINT_TOKEN")
    if url is None:
        url = configured_url
    stored = {} if url and token else _stored_login()
    if url is None and token is None and not stored:
        return None
    url = _tidy(stored.get("url", "") if url is None else url)
    if token is None and url == stored.get("url"):
        token = stored.get("token", "")
    token = (token or "").strip()
    if not url or not token:  # such as a CI secret that a fork's job does not get
        if is_another_server:
            raise SetpointError(f"Give a token for {url}. SETPOINT_TOKEN belongs to another server.")
        missing = "SETPOINT_TOKEN" if url else "SETPOINT_URL"
        raise SetpointError(f"{missing} is empty or not set. Set both, or use `sp login`.")
    return url, token


def _tidy(url: str) -> str:
    return url.strip().rstrip("/")


def _stored_login() -> dict[str, str]:
    if not login_file().exists():
        return {}
    try:
        return dict(json.loads(login_file().read_text()))
    except (ValueError, TypeError):
        raise SetpointError(f"{login_file()} is damaged. Run `sp login` again.") from None
