"""Reads sessions, and sends feedback. The Python client and `sp` share these."""

from urllib.parse import quote

from setpoint_sdk.connection import Connection
from setpoint_sdk.values import JSONObject, given


def read_session(connection: Connection, session_id: str) -> JSONObject:
    """The API's session, with the turns of all its pages."""
    path = f"/sessions/{_as_a_segment(session_id)}"
    session: JSONObject = connection.get(path)
    while session["next"]:
        page = connection.get(path, offset=len(session["turns"]))
        session["turns"] += page["turns"]
        session["next"] = page["next"]
    return session


def send_feedback(
    connection: Connection, trace_id: str, name: str, value: object, comment: str | None, negative: bool | None
) -> JSONObject:
    body = {"name": name, "value": value, **given(comment=comment, negative=negative)}
    sent: JSONObject = connection.post(f"/traces/{_as_a_segment(trace_id)}/feedback", body)
    return sent


def _as_a_segment(text: str) -> str:
    """Dots are encoded too, or an id such as ".." would lead to another path."""
    return quote(text, safe="").replace(".", "%2E")
