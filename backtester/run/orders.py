"""`next_orders`: from what is held today to the trades that the strategy wants."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from os import PathLike
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Records
from backtester.contracts import Bars
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import load
from backtester.engine.account import Account, ledger_for_a_bar
from backtester.engine.ledger_events import LedgerEvent
from backtester.errors import BacktestError, DataError, ParameterError
from backtester.market.calendar import bar_name
from backtester.market.columns import Column
from backtester.market.tape import Tape
from backtester.options import RunOptions
from backtester.run.fixed import fixed_portfolio
from backtester.run.holdings import read_holdings
from backtester.run.notes import off_schedule
from backtester.run.options import Options
from backtester.run.setup import Setup


@dataclass(frozen=True)
class NextOrders:
    """The decision at the last close, priced at that close."""

    time: pd.Timestamp
    equity: float
    cash_after: float
    table: pd.DataFrame
    """By symbol, sales first: price, held, weight, target, order (in shares) and its value."""
    notes: tuple[str, ...]


def next_orders(
    prices: Any,
    signal: AnySignal,
    sizer: AnySizer | None = None,
    *,
    holdings: Mapping[str, float] | pd.Series | str | PathLike[str],
    cash: float | None = None,
    decimal: str | None = None,
    **options: Unpack[RunOptions],
) -> NextOrders:
    """The trades to place after the last bar, for an account with these shares and this cash.

    Args:
        prices: `Prices`, or anything that `load` takes, up to the latest close.
        signal: As in `backtest`.
        sizer: As in `backtest`. The default is `Proportional()`.
        holdings: Shares by symbol, or a file of them.
        cash: Money. The default is the "cash" row of `holdings`.
        decimal: The file's decimal mark, where its numbers leave that in doubt. By default it is
            inferred.
        options: Those of `backtest`, but `start`, `capital` and `benchmark`.

    Example:
        >>> from backtester import Costs, next_orders
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> orders = next_orders(sample(), Hold(), holdings={}, cash=9000, costs=Costs.none())
        >>> round(orders.table["value"].sum())
        9000
    """
    if idle := {"start", "capital", "benchmark"} & options.keys():
        raise ParameterError(f"{min(idle)} has no bearing on the next orders. Leave it out.")
    prices, checked = load(prices), Options(**options)
    shares, cash, read_notes = read_holdings(holdings, cash, prices.symbols, decimal)
    owned = {symbol for symbol, count in zip(prices.symbols, shares, strict=True) if count}
    if checked.universe and (watched := owned.intersection(checked.universe.watch)):
        raise ParameterError(
            f"{min(watched)} is held, but a watched asset is never traded. Leave it out of the "
            "holdings to keep it, or out of watch."
        )
    setup = Setup.of(prices, checked, fixed_portfolio(signal, sizer), keep=owned)
    shares = shares[np.isin(prices.symbols, setup.tape.symbols)]
    if any(rule.needs_history for rule in setup.options.config.rules):
        raise ParameterError(
            "Holdings do not tell when they were entered or what is due, so stops and deposits "
            "cannot apply. Leave them out, or follow the account with a Stream."
        )
    last, clock = setup.stop - 1, setup.clock(signal, sizer)
    clock.run(last, last)  # the history only teaches the signal and the sizer
    account = account_holding(setup.tape, last, shares, cash)
    before = holdings_table(account)
    clock.resume(account)
    equity, ledger = float(account.now["equity"]), ledger_for_a_bar(len(shares))
    clock.run(last, setup.stop, ledger)
    if clock.account is None:
        raise BacktestError(
            f"{clock.signal!r} under {clock.sizer!r} has made no decision by "
            f"{setup.tape.bar_name(last)}. Give it more history."
        )
    time = setup.tape.times(last, setup.stop)[0]
    table = table_of(before, account)
    notes = read_notes + setup.data_notes + setup.notes + clock.notes()
    notes += clock.signal.remarks(Bars(setup.tape, setup.stop))
    notes += old_prices(setup.tape, last, table.index) + held_back(account, ledger, time)
    notes += off_schedule(setup.tape, last)
    return NextOrders(time, equity, float(account.now["cash"]), table, tuple(notes))


def account_holding(tape: Tape, bar: int, held: Floats, cash: float) -> Account:
    """An account that opens with these holdings, and trades at that bar's close."""
    if len(stale := np.flatnonzero((held != 0) & ~tape.listed[bar])):
        symbol = tape.symbols[stale[0]]
        raise DataError(f"{symbol} is held, but has no recent price. Load newer prices for it.")
    return Account(at_last_prices(tape, bar), tape.config._replace(fill="close"), bar, cash, held)


def holdings_table(account: Account) -> pd.DataFrame:
    columns = {
        "price": account.tape.quoted_close[account.first],
        "held": account.held,
        "weight": account.position_values() / account.now["equity"],
    }
    return pd.DataFrame(columns, pd.Index(account.tape.symbols, name="symbol"))


def at_last_prices(tape: Tape, bar: int) -> Tape:
    """The tape with this bar's gaps closed. A market that is shut today still takes orders."""
    close, carried = tape.quoted_close.copy(), copy(tape)
    latest = pd.DataFrame(close[: bar + 1]).ffill().to_numpy()[-1]
    close[bar] = np.where(tape.listed[bar], latest, np.nan)
    carried.given = tape.given | {"close": Column(close)}
    return carried


def old_prices(tape: Tape, bar: int, symbols: pd.Index) -> list[str]:
    priced = ~np.isnan(tape.quoted_close[: bar + 1])
    return [
        f"{symbol} is priced at its last close, of {tape.bar_name(priced[:, i].nonzero()[0][-1])}."
        for i, symbol in enumerate(tape.symbols)
        if symbol in symbols and tape.listed[bar, i] and not priced[bar, i]
    ]


def table_of(before: pd.DataFrame, account: Account) -> pd.DataFrame:
    table = before.assign(target=account.blocks[-1].targets[0])
    table["order"] = account.holdings() - before["held"]
    table["value"] = table["order"] * table["price"] * account.multipliers()
    table = table[(table[["held", "target"]] != 0).any(axis=1)]
    return table.fillna({"value": 0.0}).sort_values("value", kind="stable")


def held_back(account: Account, ledger: Records, time: pd.Timestamp) -> list[str]:
    reasons = {
        LedgerEvent.WAIT: f"must wait for a price, for volume or for a sale after {bar_name(time)}",
        LedgerEvent.CUT: "is cut to what the account can pay for",
        LedgerEvent.REJECTED: "is too small for one share, or for its commission",
        LedgerEvent.IN_BAND: "is within the no-trade band",
        LedgerEvent.RESTING: "has a limit or a stop, so the table leaves its shares out",
    }
    names = (*account.tape.symbols, "every asset")
    return [
        f"The order for {names[line['asset']]} {reasons[line['event']]}."
        for line in ledger[: account.now["entries"]]
        if line["event"] in reasons
    ]
