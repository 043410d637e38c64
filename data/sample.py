"""Real prices that ship with the package. sample.LICENSE credits their source."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from backtester.data.loading import load
from backtester.data.prices import Prices


def sample(*symbols: str | Iterable[str]) -> Prices:
    """Adjusted daily closes, 2014 to 2022, of five factor ETFs and six stocks.

    Args:
        *symbols: The assets to keep, one by one, in a list or as "KO,PEP". By default, all of them.

    Example:
        >>> from backtester.data import sample
        >>> prices = sample("KO", "PEP")
        >>> prices.symbols, prices.time[-1].year
        (('KO', 'PEP'), 2022)
    """
    close = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col=0, parse_dates=True)
    prices = load(close, adjusted=True)
    lists = [
        given.replace(",", " ").split() if isinstance(given, str) else given for given in symbols
    ]
    return prices[[symbol for listed in lists for symbol in listed]] if symbols else prices
