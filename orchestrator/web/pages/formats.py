"""Template filters for figures and users' values."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.timesince import timesince
from pydantic.alias_generators import to_snake

from orchestrator.text import jsontext
from orchestrator.text.figures import percent
from orchestrator.text.file_references import IN_TEXT

register = template.Library()
NOTHING = "–"
MOST_INDENTATION = 10_000_000  # spaces; indenting deep JSON can make it a hundred times as long


register.filter(percent)


@register.filter
def money(dollars: Decimal | None) -> str:
    if dollars is None:
        return "Unknown"
    if dollars >= Decimal("0.1") or dollars == 0:
        return f"${dollars:,.2f}"
    three_digits = Decimal(f"{dollars:.3g}").normalize()
    return f"${three_digits:f}"


@register.filter
def duration(seconds: float | Decimal | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def ago(moment: datetime) -> SafeString:
    recent = (timezone.now() - moment).total_seconds() < 60
    words = "just now" if recent else f"{timesince(moment, depth=1)} ago"
    return format_html('<time datetime="{}" title="{} UTC">{}</time>', moment.isoformat(), f"{moment:%F %T}", words)


@register.filter
def sentence(name: str) -> str:
    """Turns a setting's name into a label: `maxTokens` and `max_tokens` give "Max tokens"."""
    return "URL" if name == "url" else to_snake(name).replace("_", " ").capitalize()


@register.filter
def pretty(value: Any) -> str:
    """JSON indented for reading. Other text is left as it is, and so is JSON that is both large and deep."""
    structured = jsontext.structure(value) if isinstance(value, str) else value
    if isinstance(value, str) and structured is None:
        return value
    text = jsontext.as_text(value)
    most_indentation = 2 * text.count(",") * jsontext.depth_of(structured)
    return text if most_indentation > MOST_INDENTATION else jsontext.dumps(structured, indent=2)


@register.filter
def pairs(value: Any) -> list[tuple[str, Any]]:
    """Returns an object's keys with their values.

    In a template, `value.items` would find a user's own key of that name.
    """
    return list(value.items()) if isinstance(value, dict) else []


@register.filter
def notices(spans: Iterable[Mapping[str, Any]]) -> list[str]:
    """Returns the notices of all these spans, each once. A notice tells of a setting that a model did not take."""
    return list(dict.fromkeys(notice for span in spans for notice in span.get("notices", ())))


@register.filter
def excerpt(value: Any) -> str:
    text = "" if value is None else jsontext.as_text(value)
    return text if len(text) <= 160 else f"{text[:160]}…"


@register.filter
def gist(value: Any) -> str:
    """Returns the start of a value, with an object's fields as `name value` in place of JSON's punctuation."""
    fields = jsontext.structure(value) if isinstance(value, str) and len(value) < 10_000 else value
    if not isinstance(fields, dict) or not fields:
        return excerpt(value)
    shown = []
    for name, item in islice(fields.items(), 8):
        shown.append((name[:60], "null" if item is None else IN_TEXT.sub("(a file)", excerpt(item))))
    return format_html_join(" ", '<span class="muted">{}</span> {}', shown)
