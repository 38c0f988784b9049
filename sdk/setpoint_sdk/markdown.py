"""Makes users' text safe in Markdown. The server's reports use this too."""

import re

MOST_CHARACTERS = 160  # of a name, a reason or another quoted text


def code_span(text: str, most: int = MOST_CHARACTERS) -> str:
    """The text as a short code span on one line.

    In it, text can neither mention people, nor be HTML or load an image, nor start one of GitLab's quick actions.
    """
    words = text[: most + 1000].split()
    line = "".join(filter(str.isprintable, " ".join(words)))
    line = line if len(line) <= most else f"{line[:most]}…"
    # In a table, a backslash before a bar would undo the bar's own escape.
    line = re.sub(r"\\+(?=\|)", lambda match: f"{match[0]} ", line.replace("`", "'"))
    return f"`{line or ' '}`"
