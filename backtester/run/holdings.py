"""Reading what an account holds."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data.readers.brokers.statement import Balance, Position, Statement, read_statement
from backtester.data.readers.vocabulary import plain
from backtester.errors import DataError, ParameterError, number, unknown_symbol
from backtester.market.symbols import plainly

GIVE_CASH = "with cash= (--cash)"


class Holdings(NamedTuple):
    shares: Floats  # by asset
    cash: float
    notes: list[str]  # on how they were read


def read_holdings(
    source: Any,
    cash: float | None,
    symbols: tuple[str, ...],
    decimal: str | None = None,
    encoding: str | None = None,
    currency: str | None = None,
) -> Holdings:
    """Several rows for one symbol are lots, and add up. `cash` replaces the cash of a file.

    `currency` is the account's, if the prices were converted to it.
    """
    keys = [plainly(symbol) for symbol in symbols]
    places = {key: place for place, key in enumerate(keys) if keys.count(key) == 1}
    exact = {symbol: place for place, symbol in enumerate(symbols)}

    def place_of(name: str) -> int | None:
        return exact.get(name, places.get(plainly(name)))

    if isinstance(source, str | PathLike):
        statement = read_statement(
            source, lambda name: place_of(name) is not None, decimal, encoding
        )
    elif isinstance(source, Mapping | pd.Series):
        statement = _from_mapping(source, cash_is_asset=plainly("cash") in places)
        if statement.balances and cash is not None:
            raise DataError("The cash is stated twice. Leave it out of holdings, or omit cash=.")
    else:
        raise ParameterError('holdings must be a file, or like {"SPY": 10, "cash": 500}.')
    shares = np.zeros(len(symbols))
    for where, names, amount in statement.positions:
        if found := [place for place in map(place_of, names) if place is not None]:
            shares[found[0]] += amount
        elif amount:
            raise DataError(
                f"{unknown_symbol(names[0], symbols, where)} Load its prices under that name, "
                "change the name to one of these, or leave the position out."
            )
    cash, notes = _cash(statement.balances, cash, currency)
    return Holdings(shares, cash, statement.notes + notes)


def _from_mapping(source: "Mapping[Any, Any] | pd.Series[Any]", cash_is_asset: bool) -> Statement:
    statement = Statement()
    for label, given in source.items():
        amount = number(f"In holdings, the amount of {label}", given)
        if plain(str(label)) == "cash" and not cash_is_asset:
            statement.balances.append(Balance("cash", amount))
        else:
            statement.positions.append(Position("holdings", (str(label),), amount))
    return statement


def _cash(
    balances: list[Balance], stated: float | None, currency: str | None
) -> tuple[float, list[str]]:
    """The cash, and a note wherever it is not simply the row that is named so."""
    total = sum(balance.amount for balance in balances)
    parts = "; ".join(f"{label} {amount:,.2f}" for label, amount, _ in balances[:12])
    if stated is not None:
        stated = number("cash", stated)
        differs = bool(balances) and abs(stated - total) >= 0.005
        return stated, [f"The stated cash of {stated:,.2f} replaces the file's: {parts}."] * differs
    if not balances:
        raise DataError(
            f"State the account's cash, even if it is 0: in a row named cash, or {GIVE_CASH}."
        )
    currencies = sorted({b.currency for b in balances if b.amount} - {""})
    if len({*currencies, currency} - {None}) > 1:
        raise DataError(
            f"The cash is in {' and '.join(currencies)}. State its total in the currency of the "
            f"prices, {GIVE_CASH}."
        )
    is_plain = len(balances) == 1 and plain(balances[0].label) == "cash"
    unit = "".join(f" {currency}" for currency in currencies)
    return total, [] if is_plain else [f"The cash of {total:,.2f}{unit} is from: {parts}."]
