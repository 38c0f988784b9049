"""What is said of a run or a comparison in a terminal. The server words it, so that every client says the same."""

from dataclasses import dataclass

from setpoint_sdk.connection import Connection
from setpoint_sdk.printing import plain
from setpoint_sdk.values import JSONObject

MOST_CHARACTERS_IN_A_CELL = 300


@dataclass(frozen=True)
class Line:
    text: str
    tone: str = ""  # such as "passed", "failed" or "error"
    link: str = ""


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]


Block = Line | Table


def run_summary(connection: Connection, run: JSONObject, baseline_option: str) -> list[Block]:
    """`baseline_option` is how this client's user names a baseline."""
    summary = connection.get(f"/evaluations/runs/{run['id']}/summary")
    blocks = _blocks(summary)
    for change in summary["acceptable"]:
        if run["fromSuite"] and run["git"] and not run["tags"]:  # a line in the repository also reaches its other jobs
            blocks.append(Line(f"To accept {change}, add `accept: {run['number']}` to the suite's gate."))
        else:
            blocks.append(Line(f"To accept {change}, run again with {baseline_option}{run['number']}."))
    return [*blocks, page_line(connection, summary["url"])]


def comparison_summary(connection: Connection, baseline_id: str, run_ids: str, most_cases: int) -> list[Block]:
    """`run_ids` is one id, or several with commas between them."""
    summary = connection.get("/evaluations/compare/summary", baseline=baseline_id, candidate=run_ids, limit=most_cases)
    return [*_blocks(summary), page_line(connection, summary["url"])]


def choice_summary(connection: Connection, query: JSONObject) -> list[Block]:
    summary = connection.get("/evaluations/choice/summary", **query)
    return [*_blocks(summary), page_line(connection, summary["url"])]


def playground_summary(connection: Connection, playground_id: str, **query: str) -> list[Block]:
    summary = connection.get(f"/evaluations/playgrounds/{playground_id}/summary", **query)
    return [*_blocks(summary), page_line(connection, summary["url"])]


def page_line(connection: Connection, path: str) -> Line:
    return Line(connection.page(path), link=connection.url + path)


def as_text(blocks: list[Block]) -> str:
    lines = []
    for block in blocks:
        if isinstance(block, Table):
            lines += _aligned(block)
        else:
            lines.append(plain(block.text))
    return "\n".join(lines)


def _blocks(summary: JSONObject) -> list[Block]:
    blocks: list[Block] = []
    for block in summary["blocks"]:
        if "rows" in block and blocks and isinstance(blocks[-1], Table):
            blocks.append(Line(""))  # or the two would read as one table
        blocks.append(Table(**block) if "rows" in block else Line(**block))
    return blocks


def _aligned(table: Table) -> list[str]:
    rows = [[plain(cell, MOST_CHARACTERS_IN_A_CELL) for cell in row] for row in [table.headings, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return lines
