"""Trusts a private certificate authority beside the system's. The server's own requests use this too."""

import os
import ssl

VARIABLE = "SETPOINT_CA_FILE"


def authority_file() -> str:
    return os.environ.get(VARIABLE, "")


def trusting_context() -> ssl.SSLContext:
    return with_authority(ssl.create_default_context())


def with_authority(context: ssl.SSLContext) -> ssl.SSLContext:
    """Makes the context trust the authority too. Raises ValueError if its file is missing, or holds no certificate."""
    file = authority_file()
    if file:
        try:
            context.load_verify_locations(file)
        except OSError as error:
            raise ValueError(f"{VARIABLE} must name a file of PEM certificates. {file}: {error}") from None
    return context
