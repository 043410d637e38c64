"""Reading what an account holds."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data import read_table
from backtester.data.readers.vocabulary import plain
from backtester.errors import DataError, ParameterError, number, unknown_symbol

SYMBOL = ("symbol", "ticker", "asset", "instrument", "security")
SHARES = ("shares", "quantity", "qty", "units", "contracts", "position", "held", "holding")


def read_holdings(
    source: Any, cash: float | None, symbols: tuple[str, ...], decimal: str | None = None
) -> tuple[Floats, float]:
    """Shares by asset, and cash. Several rows for one symbol are lots, and add up."""
    if isinstance(source, str | PathLike):
        rows = rows_of_file(source, decimal)
    elif isinstance(source, Mapping | pd.Series):
        rows = [("holdings", str(symbol), shares) for symbol, shares in source.items()]
    else:
        raise ParameterError('holdings must be a file, or like {"SPY": 10, "cash": 500}.')
    places = {symbol.upper(): place for place, symbol in enumerate(symbols)}
    places |= {symbol: place for place, symbol in enumerate(symbols)}
    shares, balances = np.zeros(len(symbols)), []
    for where, symbol, amount in rows:
        amount = number(f"In {where}, the amount of {symbol}", amount)
        if (place := places.get(symbol, places.get(symbol.upper()))) is not None:
            shares[place] += amount
        elif plain(symbol) == "cash":
            balances.append(amount)
        elif amount:
            raise unknown_symbol(symbol, symbols, where)
    if (cash is None) != bool(balances):
        raise DataError(
            "State the account's cash once, even if it is 0: in a row named cash, or with cash= "
            "(--cash on the command line)."
        )
    return shares, sum(balances) if cash is None else number("cash", cash)


def rows_of_file(path: str | PathLike[str], decimal: str | None) -> list[tuple[str, str, Any]]:
    table = read_table(path, decimal=decimal)
    headers = {plain(str(header)): header for header in table.columns}
    found = [next((headers[n] for n in names if n in headers), None) for names in (SYMBOL, SHARES)]
    if None in found:
        raise DataError(
            f"{path} needs a column headed symbol and one headed shares. "
            f"It has {', '.join(map(str, table.columns))}."
        )
    symbols, amounts = table[found[0]], table[found[1]]
    if (empty := amounts.isna() | (amounts == "")).any():
        raise DataError(
            f"{path}, row {empty.idxmax()}, column {found[1]!r} is empty. Give the shares or, "
            "for cash, its amount."
        )
    numbers = pd.to_numeric(amounts, errors="coerce")
    return [
        (f"{path}, row {row}", as_symbol(symbol), amount if np.isfinite(amount) else text)
        for row, symbol, amount, text in zip(table.index, symbols, numbers, amounts, strict=True)
    ]


def as_symbol(cell: Any) -> str:
    """A column of codes such as 7203 is read as numbers."""
    return f"{cell:.0f}" if isinstance(cell, float) else str(cell)
