"""A file of symbols and their groups, such as sectors."""

from os import PathLike

from backtester.data.options import LoadOptions
from backtester.data.readers.files import find_file, read_tables
from backtester.data.readers.records import COMMENTS
from backtester.data.readers.table import as_text, respelled
from backtester.data.readers.vocabulary import HEADERS, plain
from backtester.data.wording import some
from backtester.errors import DataError

# Headers, as `plain` writes them. Earlier ones win.
SYMBOLS = HEADERS["symbol"].split()
GROUPS = ("group", "sector", "gicssector", "industry", "assetclass", "category")


def read_groups(path: str | PathLike[str]) -> list[tuple[str, str]]:
    """Each symbol and its group. Columns that their headers do not name are taken in that order."""
    table = read_tables(find_file(path), LoadOptions(dated=False))[0]
    words = {plain(h): i for i, h in enumerate(table.headers) if h and plain(h) not in COMMENTS}
    named = [[word for word in known if word in words][:1] for known in (SYMBOLS, GROUPS)]
    others = [word for word in words if [word] not in named]
    if len(words) != 2 and not all(named):
        raise DataError(
            f"{table.name} has the columns {some(table.headers)}. A file of groups has two, the "
            "symbol and its group, or has them under the headers symbol and group."
        )
    symbol, group = (as_text(table.columns[words[(own or others).pop(0)]]) for own in named)
    return list(zip(symbol.to_pylist(), respelled(group), strict=True))
