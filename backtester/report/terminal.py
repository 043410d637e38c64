"""Tables for a terminal. Markup and escape codes in users' text are shown, never obeyed."""

import io
from collections.abc import Iterator

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from backtester.console import printable
from backtester.report.formats import Formats, cells

WIDTH = 80  # where there is no terminal to ask
GAP = 2
LONGEST_WORD = 28  # a longer one is folded
RULE = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def print_table(
    table: pd.DataFrame | pd.Series, formats: Formats | None = None, title: str = ""
) -> None:
    """Columns that do not fit go on in a further table, so no number is ever cut."""
    draw(Console(), table, formats, title)


def table_text(
    table: pd.DataFrame | pd.Series, formats: Formats | None = None, title: str = ""
) -> str:
    """The same as plain text, 80 columns wide."""
    page = io.StringIO()
    draw(
        Console(file=page, width=WIDTH, color_system=None, force_jupyter=False),
        table,
        formats,
        title,
    )
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def draw(
    console: Console, table: pd.DataFrame | pd.Series, formats: Formats | None, title: str
) -> None:
    rows = [[printable(cell) for cell in row] for row in cells(pd.DataFrame(table), formats)]
    widths = [width_of(column) for column in zip(*rows, strict=True)]
    if title:
        console.print(Text(printable(title), "bold"))
    for part, columns in enumerate(fitting(widths, console.width)):
        grid = Grid(box=RULE, show_edge=False, pad_edge=False, padding=(0, 0, 0, GAP - 1))
        for column in columns:
            grid.add_column(
                Text(rows[0][column]),
                justify="right" if column else "left",
                overflow="fold",
                width=widths[column],
            )
        for row in rows[1:]:
            grid.add_row(*(Text(row[column]) for column in columns))
        if part:
            console.print()
        console.print(grid)


def width_of(column: tuple[str, ...]) -> int:
    """A heading may wrap between its words; a value wraps only if it is very long."""
    return min(max(map(cell_len, [*column[0].split(), *column[1:], " "])), LONGEST_WORD)


def fitting(widths: list[int], room: int) -> Iterator[list[int]]:
    """Runs of columns that fit side by side, each led by the labels."""
    columns, used = [0], widths[0]
    for column, width in enumerate(widths[1:], 1):
        if used + GAP + width > room and len(columns) > 1:
            yield columns
            columns, used = [0], widths[0]
        columns.append(column)
        used += GAP + width
    yield columns
