"""The prices behind Tang's examples, from Yahoo or from a folder."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from backtester.data import Prices, load, yahoo
from backtester.data.readers.files import EXCEL, PARQUET, TEXT
from backtester.errors import DataError

START, END = "2010-01-04", "2023-11-30"
LISTED = {"VOO": "2010-09-09"}


def thesis_prices(symbols: Sequence[str], folder: Path | None) -> Prices:
    """Daily prices that cover the thesis's years, which they may overrun."""
    prices = yahoo(symbols, START, END) if folder is None else load(files_of(symbols, folder))
    for symbol, closes in prices.close.items():
        first = LISTED.get(str(symbol), START)
        days = pd.bdate_range(first, END)
        found = closes.reindex(days).notna()
        if not (found.iloc[0] and found.iloc[-1] and found.mean() > 0.95):
            raise DataError(
                f"The thesis needs {symbol}'s daily prices from {first} to {END}, and these have "
                f"{found.sum():,} of those days."
            )
    return prices


def closes_of(prices: Prices, dividends: bool = True) -> pd.DataFrame:
    """The growth of 1 over the thesis's years, by Yahoo's Adj Close or by its Close alone.

    Yahoo takes a dividend off the day before's close, where `Prices.adjusted_close` adds it to the
    day's own. The difference moves the third decimal of a Kelly weight.
    """
    before = prices.close.shift() / prices.splits - dividends * prices.dividends
    growth = (prices.close / before).loc[START:END]
    growth.iloc[0] = 1.0
    return growth.cumprod()


def files_of(symbols: Sequence[str], folder: Path) -> dict[str, Path]:
    """Files such as VOO.csv or voo.us.txt, at any depth. Of several, the one among the others."""
    found = [
        (re.split(r"[\W_]", file.name)[0].upper(), file)
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in (*TEXT, *EXCEL, *PARQUET)
    ]
    found = [(symbol, file) for symbol, file in found if symbol in symbols]
    symbols_in = Counter(parent for _, parent in {(symbol, file.parent) for symbol, file in found})
    found.sort(key=lambda one: (symbols_in[one[1].parent], one[1].stem.upper() == one[0]))
    files = dict(found)
    if missing := [symbol for symbol in symbols if symbol not in files]:
        raise DataError(f"{folder} has no file named after {', '.join(missing)}.")
    return {symbol: files[symbol] for symbol in symbols}
