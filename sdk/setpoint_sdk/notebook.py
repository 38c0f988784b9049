"""Shows summaries and lists as HTML, in a notebook. It sets no text or background colour, so it suits any theme."""

from html import escape

from setpoint_sdk.summaries import MOST_CHARACTERS_IN_A_CELL, Block, Line, Table

_BARS = {"passed": "#1a9c4b", "failed": "#d93030", "error": "#d98a00", "inconclusive": "#d98a00"}
# These classes keep MathJax from reading "$5 and $6" as a formula, in JupyterLab and in the classic notebook.
_NO_FORMULAS = "tex2jax_ignore mathjax_ignore"


def as_html(blocks: list[Block]) -> str:
    parts = [_table(block) if isinstance(block, Table) else _line(block) for block in blocks]
    return f'<div class="{_NO_FORMULAS}">{"".join(parts)}</div>'


def _line(line: Line) -> str:
    if not line.text:
        return ""
    text = escape(line.text)
    if line.link:
        text = f'<a href="{escape(line.link)}" target="_blank" rel="noopener">{text}</a>'
    style = "margin:.3em 0"
    if line.tone in _BARS:
        style += f";font-weight:600;padding-left:.6em;border-left:4px solid {_BARS[line.tone]}"
    return f'<p style="{style}">{text}</p>'


def _table(table: Table) -> str:
    head = _row("th", table.headings)
    body = "".join(_row("td", row) for row in table.rows)
    return f'<table style="margin:.6em 0"><thead>{head}</thead><tbody>{body}</tbody></table>'


def _row(tag: str, cells: list[str]) -> str:
    shown = [escape(_shortened(cell)) for cell in cells]
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{cell}</{tag}>' for cell in shown) + "</tr>"


def _shortened(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS_IN_A_CELL else f"{text[:MOST_CHARACTERS_IN_A_CELL]}…"
