"""How commands print: tables on a terminal, tab-separated lines in a pipe, and JSON when asked."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from orchestrator.text import jsontext
from setpoint_sdk.printing import plain

# Exit statuses
PASSED = 0
NOT_PASSED = 1
COULD_NOT_RUN = 2
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_COLOURS = {
    "passed": "green",
    "improved": "green",
    "live": "green",
    "failed": "red",
    "regressed": "red",
    "error": "yellow",
    "ungraded": "yellow",
    "inconclusive": "yellow",
    "cancelled": "yellow",
}


def group(about: str) -> typer.Typer:
    return typer.Typer(help=about, no_args_is_help=True, rich_markup_mode=None)


def say(line: object = "", tone: str = "") -> None:
    typer.secho(plain(line), fg=_COLOURS.get(tone), bold=bool(tone))


def warn(line: str) -> None:
    indent = len(line) - len(line.lstrip(" "))
    typer.echo(" " * indent + plain(line, 2000), err=True)


def print_json(value: Any) -> None:

    typer.echo(jsontext.dumps(value, indent=2))


def show(value: Any, as_json: bool, line: str) -> None:
    """Prints the value as JSON, or else the line."""
    if as_json:
        print_json(value)
    else:
        say(line)


def facts(value: Any, as_json: bool, pairs: Mapping[str, object]) -> None:
    """Prints the value as JSON, or else the pairs as aligned `name: fact` lines."""
    if as_json:
        print_json(value)
        return
    width = max(map(len, pairs), default=0) + 2
    for name, fact in pairs.items():
        if fact not in (None, ""):
            typer.echo(f"{name}:".ljust(width) + plain(fact))


def listing(items: Sequence[Any], as_json: bool, columns: dict[str, Callable[[Any], object]]) -> None:
    """Prints the items as JSON, or else as a table. `columns` maps each header to the function that gives its cell."""
    if as_json:
        print_json(items)
        return
    rows = [[cell_of(item) for cell_of in columns.values()] for item in items]
    table(list(columns), rows)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[plain(cell, 300) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        lines = ["\t".join(row) for row in [headers, *cells]]
        typer.echo("\n".join(lines))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    drawn = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in cells:
        drawn.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    Console().print(drawn)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number done. A terminal shows a bar, and a log a line for each tenth."""
    if not sys.stderr.isatty():
        printed_tenths = {0}

        def print_each_tenth(done: int) -> None:
            tenth = done * 10 // total
            if tenth not in printed_tenths and total >= 100:
                printed_tenths.add(tenth)
                warn(f"{title}: {done:,} of {total:,}")

        yield print_each_tenth
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn(title), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)
