"""Two values as one text, with what was removed and added marked word by word."""

import re
from itertools import groupby
from typing import Any

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from rapidfuzz.distance import Indel

from orchestrator.pages.formats import pretty

MOST_WORDS = 20_000
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)


def diff(before: Any, after: Any) -> SafeString:
    texts = ["" if value is None else pretty(value) for value in (before, after)]
    old, new = (_TOKEN.findall(text) for text in texts)
    if max(len(old), len(new)) > MOST_WORDS:
        old, new = texts[:1], texts[1:]
    parts = []
    for is_equal, group in groupby(Indel.opcodes(old, new), lambda step: step.tag == "equal"):
        steps = list(group)
        removed = "".join(old[steps[0].src_start : steps[-1].src_end])
        added = "".join(new[steps[0].dest_start : steps[-1].dest_end])
        if is_equal:
            parts.append(escape(removed))
        else:
            parts += [
                format_html("<{0}>{1}</{0}>", tag, text) for tag, text in (("del", removed), ("ins", added)) if text
            ]
    return format_html('<pre class="diff" tabindex="0">{}</pre>', mark_safe("".join(parts)))
