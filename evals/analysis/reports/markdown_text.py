"""Puts users' text into Markdown so that it stays text."""

from orchestrator.text import jsontext
from setpoint_sdk.markdown import MOST_CHARACTERS, code_span


def code(text: str, most: int = MOST_CHARACTERS) -> str:
    return code_span(jsontext.encodable(text[: most + 1000]), most)


def cell(text: str) -> str:
    return code(text).replace("|", "\\|")
