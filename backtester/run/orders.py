"""`next_orders`: from what is held today to the trades that the strategy wants."""

from collections.abc import Mapping
from copy import copy
from dataclasses import asdict, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Records
from backtester.contracts.signal import AnySignal
from backtester.contracts.sizer import AnySizer
from backtester.data import load
from backtester.engine.account import Account, ledger_for_a_bar
from backtester.engine.clock import Clock
from backtester.errors import BacktestError, DataError, ParameterError
from backtester.events import RestingOrder
from backtester.market.columns import Column
from backtester.market.tape import Tape
from backtester.options import RunOptions
from backtester.report.files import Place, write_csv
from backtester.report.orders_page import orders_page
from backtester.report.page import Page, Printable
from backtester.run.fixed import fixed_portfolio
from backtester.run.holdings import read_holdings
from backtester.run.named_assets import NamedAssets
from backtester.run.new_cash import (
    SMALLEST_ORDER,
    can_wait,
    invest_spare_cash,
    reopened,
    standing_targets,
)
from backtester.run.notes import cautions
from backtester.run.options import Options
from backtester.run.order_notes import (
    held_back_notes,
    rebalance_note,
    stale_price_notes,
    standing_target_notes,
)
from backtester.run.resting_orders import resting_orders
from backtester.run.setup import Setup
from backtester.writing import ORDERS_TABLE


@dataclass(frozen=True, repr=False)
class NextOrders(Printable):
    """The decision at the last close, priced at that close."""

    time: pd.Timestamp
    equity: float
    cash_after: float
    positions: pd.DataFrame
    """By symbol, sales first: price, held, weight, target, order (in shares) and its value."""
    notes: tuple[str, ...]
    resting: pd.DataFrame
    """By symbol, the limit and stop orders to have in place, as `events.RestingOrder` has them."""

    @property
    def table(self) -> pd.DataFrame:
        """The `positions` that have an order."""
        return self.positions[self.positions["order"] != 0]

    def to_csv(self, path: Place) -> Path:
        """Write `table`, and return its path.

        Args:
            path: The file. It may replace only an earlier list of orders.

        Example:
            >>> from backtester import next_orders
            >>> from backtester.data import sample
            >>> orders = next_orders(sample(), {"KO": 1}, holdings={}, cash=9000)
            >>> orders.to_csv("orders.csv").name
            'orders.csv'
        """
        write_csv(self.table, path, ORDERS_TABLE)
        return Path(path)

    def _page(self) -> Page:
        totals = self.equity, self.cash_after
        return orders_page(self.time, self.table, self.resting, *totals, self.notes)


def next_orders(
    prices: Any,
    signal: AnySignal,
    sizer: AnySizer | None = None,
    *,
    holdings: Mapping[str, float] | pd.Series | str | PathLike[str],
    cash: float | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    **options: Unpack[RunOptions],
) -> NextOrders:
    """The trades to place after the last bar, for an account with these shares and this cash.

    They rebalance if the schedule has called for it within the last month. Otherwise spare cash
    buys what is furthest below its target, and nothing is sold. The notes say which applies.

    Args:
        prices: `Prices`, or anything that `load` takes, up to the latest close.
        signal: As in `backtest`.
        sizer: As in `backtest`. The default is `Proportional()`.
        holdings: Shares by symbol, or a file of them.
        cash: Money. The default is the "cash" row of `holdings`.
        decimal: The file's decimal mark, where its numbers leave that in doubt. By default it is
            inferred.
        encoding: The file's encoding. By default UTF-8, UTF-16 and Windows-1252 are recognised.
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
    notes = drop_cash_flows(checked)
    currency = next(
        (o.currency for o in prices.origins.values() if o.exchange_rates is not None), None
    )
    shares, cash, read_notes = read_holdings(
        holdings, cash, prices.symbols, decimal, encoding, currency=currency
    )
    owned = {symbol for symbol, count in zip(prices.symbols, shares, strict=True) if count}
    if checked.universe and (watched := owned.intersection(checked.universe.watch)):
        raise ParameterError(
            f"{min(watched)} is held, but a watched asset is never traded. Leave it out of the "
            "holdings to keep it, or out of watch."
        )
    setup = Setup.of(prices, checked, NamedAssets.of(signal, sizer), keep=owned)
    setup.refuse_ended(setup.tape.length if checked.end is None else setup.stop)
    shares = shares[np.isin(prices.symbols, setup.tape.symbols)]
    account = account_holding(setup.tape, setup.stop - 1, shares, cash)
    return orders_for(account, setup, signal, sizer, read_notes + notes)


def decide(clock: Clock, account: Account) -> Records:
    """Have the account trade on its first bar as the strategy wants, and return the ledger."""
    last, ledger = account.first, ledger_for_a_bar(len(account.book))
    clock.run(last, last)  # the history only teaches the signal and the sizer
    clock.resume(account)
    clock.run(last, last + 1, ledger)
    if clock.account is None:
        raise BacktestError(
            f"{clock.signal!r} under {clock.sizer!r} has made no decision by "
            f"{clock.tape.bar_name(last)}. Give it more history."
        )
    return ledger[: account.now["entries"]]


def orders_for(
    account: Account, setup: Setup, signal: object, sizer: object, given_notes: list[str]
) -> NextOrders:
    tape, last, clock = setup.tape, account.first, setup.clock(signal, sizer)
    opening = reopened(account)
    before = holdings_table(account)
    time = tape.times(last, last + 1)[0]
    ledger, notes = decide(clock, account), list[str]()
    targets, trades = account.blocks[-1].targets[0], clock.views[-1].trades
    resting = resting_table(resting_orders(account, trades, time))
    if trades:  # such a signal says when to trade, and holds in between
        notes += held_back_notes(account, ledger, time)
    else:
        standing = standing_targets(setup, signal, sizer, targets)
        if can_wait(opening, standing):
            account, targets, ledger, resting = opening, standing, ledger[:0], resting[:0]
        notes += [
            rebalance_note(tape, last, opening, account),
            *standing_target_notes(account, targets, standing),
        ]
        notes += held_back_notes(account, ledger, time)
        account, cash_notes = invest_spare_cash(account, targets, ledger)
        notes += cash_notes
    positions = table_of(before, account, targets)
    notes += given_notes + setup.data_notes + setup.notes + clock.notes() + cautions(clock)
    notes += stale_price_notes(tape, last, positions.index)
    if sizer is not None or not fixed_portfolio(signal, sizer):  # no rate moves plain weights
        notes += setup.rates.notes(tape.instants[[last]])
    equity, cash = float(opening.now["equity"]), float(account.now["cash"])
    return NextOrders(time, equity, cash, positions, tuple(filter(None, notes)), resting)


def resting_table(orders: list[RestingOrder]) -> pd.DataFrame:
    columns = [field.name for field in fields(RestingOrder)][1:]
    table = pd.DataFrame(map(asdict, orders), columns=columns).set_index("symbol")
    return table.astype({"expires": "Int64"})


def drop_cash_flows(options: Options) -> list[str]:
    """Take out the rules whose payments the account's cash already shows, with a note for each."""
    rules = options.config.rules
    if any(rule.needs_history and rule.overrules for rule in rules):
        raise ParameterError(
            "Holdings do not tell when they were entered, so stops cannot apply. Leave them out, "
            "or follow the account with a Stream."
        )
    options.config = options.config._replace(rules=tuple(r for r in rules if not r.needs_history))
    return [
        f"{rule!r} is left out: the cash is taken as it stands, with whatever was paid in or out."
        for rule in rules
        if rule.needs_history
    ]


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


def table_of(before: pd.DataFrame, account: Account, targets: Floats) -> pd.DataFrame:
    table = before.assign(target=targets)
    table["order"] = account.holdings() - before["held"]
    table["value"] = table["order"] * table["price"] * account.multipliers()
    is_dust = (table["value"].abs() < SMALLEST_ORDER) & (table["target"] != 0)
    table.loc[is_dust, ["order", "value"]] = 0.0
    table = table[(table[["held", "target"]] != 0).any(axis=1)]
    return table.fillna({"value": 0.0}).sort_values("value", kind="stable")
