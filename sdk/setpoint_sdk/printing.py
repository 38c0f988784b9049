"""Makes users' text safe to print."""

import sys


def plain(value: object, most: int = 1000) -> str:
    """Returns the value as one harmless line. An answer could hold a terminal's escape sequences, or CI commands."""
    if value is None:
        return ""
    one_line = " ".join(str(value).split())
    text = "".join(filter(str.isprintable, one_line))
    # GitHub Actions and Azure Pipelines obey these markers in a log.
    text = text.replace("##[", "## [").replace("##vso[", "## vso[")
    if text.startswith("::"):
        text = f"'{text}"
    return text if len(text) <= most else f"{text[:most]}…"


def warn(line: str) -> None:
    print(plain(line, 2000), file=sys.stderr, flush=True)
