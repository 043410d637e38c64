"""A file of symbols and their groups, such as sectors."""

from os import PathLike

import pandas as pd

from backtester.data.options import LoadOptions
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.records import COMMENTS
from backtester.data.readers.table import as_text, from_frame, respelled
from backtester.data.readers.vocabulary import HEADERS, plain
from backtester.data.wording import some
from backtester.errors import DataError

# Headers, as `plain` writes them. Earlier ones win.
SYMBOLS = HEADERS["symbol"].split()
GROUPS = ("group", "sector", "gicssector", "industry", "assetclass", "category")


def read_groups(source: pd.DataFrame | str | PathLike[str]) -> list[tuple[str, str]]:
    """Each symbol and its group. Columns that their headers do not name are taken in that order."""
    if isinstance(source, pd.DataFrame):
        table = from_frame(source, "The table of groups")
    else:
        table = read_tables(find_file(source), LoadOptions(dated=False))[0]
    words = {plain(h): i for i, h in enumerate(table.headers) if h and plain(h) not in COMMENTS}
    named = [[word for word in known if word in words][:1] for known in (SYMBOLS, GROUPS)]
    others = [word for word in words if [word] not in named]
    if len(words) != 2 and not all(named):
        raise DataError(
            f"{table.name} has the columns {some(table.headers)}. A file of groups has two, the "
            "symbol and its group, or has them under the headers symbol and group."
        )
    symbol, group = (words[(own or others).pop(0)] for own in named)
    symbols, groups = as_text(table.columns[symbol]), respelled(as_text(table.columns[group]))
    rows = list(zip(symbols.to_pylist(), groups, strict=True))
    if (
        table.headers[group] in groups
    ):  # the file has no header, and its first row was taken for one
        rows.insert(0, (table.headers[symbol], table.headers[group]))
    return rows
