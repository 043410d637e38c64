"""Tax on gains, dividends and interest."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from backtester.arrays import DAY, Record, Records
from backtester.data.prices import Prices
from backtester.data.wording import some
from backtester.engine import hooks
from backtester.engine.account import Account
from backtester.engine.ledger import DUST, credit
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.payments import mark_first_prices, raise_cash
from backtester.engine.replay import tax_returns
from backtester.engine.rule import Rule
from backtester.engine.state import ENTRY, WHOLE_ACCOUNT, Extras, MarketData, Phase
from backtester.errors import DataError, number, one_of, refuse_unknown
from backtester.market.tape import Tape
from backtester.rules.tax_lots import LOT, LOT_RANGE, TAX_YEAR, Method, read_lines

EPOCH = date(1970, 1, 1)
INCOME = ("short_term", "long_term", "dividends", "interest")
SUMS = (*INCOME, "loss_carried", "tax", "paid", "tax_if_sold")
TAX_RETURN = np.dtype([("year", "i8"), *((name, "f8") for name in SUMS)])


class Taxes(Rule):
    """Taxes each calendar year's realised gains and income, and pays on the next year's first bar.

    Losses are set against gains, and what is left is carried forward. The cash is raised by selling
    the same share of every position. There are no brackets, allowances or wash sales.

    Args:
        short_term: The rate on gains held for a year or less, and on shorts: 0.32 is 32%.
        long_term: The rate on gains held for more than a year. The default is `short_term`.
        dividends: The rate on dividends. The default is `long_term`.
        interest: The rate on interest. The default is `short_term`.
        lots: Which shares a sale takes: "fifo", the default, "lifo", "highest_cost" or "average".
        bond_funds: The symbols whose dividends are taxed as interest. The default is none.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import Prices, sample
        >>> from backtester.rules import Taxes
        >>> prices = Prices(sample().close, includes_dividends=False)
        >>> result = backtest(prices, {"KO": 1}, rules=[Taxes(0.32, 0.15)], cash_rate=0)
        >>> gain = result.equity.iloc[-1] - result.capital
        >>> round(float((result.equity.iloc[-1] - result.liquidation_value) / gain), 6)
        0.15
    """

    account_fields = (("tax_owed", "f8"),)
    needs_history = True

    def __init__(
        self,
        short_term: float,
        long_term: float | None = None,
        dividends: float | None = None,
        interest: float | None = None,
        lots: str = "fifo",
        *,
        bond_funds: str | Iterable[str] = (),
    ) -> None:
        self.short_term = tax_rate("short_term", short_term)
        self.long_term = tax_rate("long_term", short_term if long_term is None else long_term)
        self.dividends = tax_rate("dividends", self.long_term if dividends is None else dividends)
        self.interest = tax_rate("interest", short_term if interest is None else interest)
        self.lots = one_of("Taxes' lots", lots, [method.name.lower() for method in Method])
        self.bond_funds = (bond_funds,) if isinstance(bond_funds, str) else tuple(bond_funds)

    def check_prices(self, prices: Prices, traded: Sequence[str]) -> list[str]:
        origins = {symbol: prices.origin_of(symbol) for symbol in traded}
        if hidden := [symbol for symbol, origin in origins.items() if origin.hides_dividends]:
            raise DataError(
                f"Taxes cannot tell gains from dividends in {some(hidden)}: the dividends are "
                "inside the adjusted prices. Give unadjusted closes with a column of dividends, as "
                "a download from Yahoo has, or Prices(close, dividends=...). For an asset that "
                "pays none, say that its closes are unadjusted: adjusted=False (--unadjusted)."
            )
        if unsure := [s for s, origin in origins.items() if origin.includes_dividends is None]:
            return [
                f"No dividends are listed for {some(unsure)}, so none are taxed. If those prices "
                "are adjusted, the tax is too low: give unadjusted closes and their dividends."
            ]
        return []

    def ledger_reader(self, symbols: Sequence[str]) -> "TaxRecords":
        refuse_unknown(self.bond_funds, symbols, "bond_funds")
        return TaxRecords(self, symbols)

    def notes(self, account: Account) -> list[str]:
        returns = tax_returns(account) if account.ruined else None
        if returns is None or not (owed := returns["tax_if_sold"].sum()):
            return []
        return [f"Nothing was left for {owed:,.2f} of tax that was still to pay."]


def tax_rate(name: str, rate: float) -> float:
    hint = "It is a fraction: 0.15 is 15%."
    return number(f"Taxes' {name}", rate, at_least=0, at_most=1, hint=hint)


@lru_cache(maxsize=1024)
def year_of(day: int) -> tuple[int, int, int]:
    """The year of a day counted from 1970, with its first day and that of the next year."""
    year = (EPOCH + timedelta(day)).year
    return year, (date(year, 1, 1) - EPOCH).days, (date(year + 1, 1, 1) - EPOCH).days


class TaxRecords:
    """One account's lots, and its tax returns so far."""

    def __init__(self, rates: Taxes, symbols: Sequence[str]) -> None:
        self.rates, self.year = rates, np.zeros(1, TAX_YEAR)
        self.ranges, self.lots = (
            np.zeros(len(symbols), LOT_RANGE),
            np.empty((len(symbols), 64), LOT),
        )
        self.ranges["pays_interest"] = [symbol in rates.bond_funds for symbol in symbols]
        self.method = Method[rates.lots.upper()].value
        self.year_ends = -(2**63)  # a local time
        self.losses = 0.0, 0.0  # carried forward: short-term and long-term, as negative gains
        self.returns: list[tuple[float, ...]] = []

    def begin(self, tape: Tape, bar: int, fields: Record) -> int:
        times = tape.local
        if (now := times.item(bar)) >= self.year_ends:
            if self.year_ends > -(2**63):
                fields["tax_owed"] += self.file_return()
            else:
                costs = tape.config.costs
                self.ranges["borrow_fee"] = costs.resolve(tape.symbols).borrow_fee
                self.ranges["withheld"] = 1 - costs.short_rebate
            year, first, stop = year_of(now // DAY)
            self.year[0] = 0, 0, 0, 0, year, first, stop - first, self.method
            self.year_ends = stop * DAY
        return int(times.searchsorted(self.year_ends))

    def read(self, tape: Tape, lines: Records) -> None:
        by_bar = tape.local, tape.rate
        while (done := read_lines(lines, *by_bar, self.ranges, self.lots, self.year)) < len(lines):
            lines, full = lines[done:], self.lots
            self.lots = np.empty((len(full), 4 * full.shape[1]), LOT)
            self.lots.view(np.uint8)[:, : full[0].nbytes] = full.view(np.uint8)

    def file_return(self) -> float:
        """Close the year, and return its tax."""
        short_gain, long_gain, dividends, interest, year, *_ = self.year.item()
        short, long = short_gain + self.losses[0], long_gain + self.losses[1]
        if short * long < 0:  # the loss is set against the gain, and the larger keeps its kind
            short, long = (short + long, 0.0) if abs(short) > abs(long) else (0.0, short + long)
        self.losses, rates = (min(short, 0.0), min(long, 0.0)), self.rates
        tax = rates.short_term * max(short, 0.0) + rates.long_term * max(long, 0.0)
        tax += rates.dividends * dividends + rates.interest * max(interest, 0.0)
        income = short_gain, long_gain, dividends, interest
        self.returns.append((year, *income, abs(sum(self.losses)), tax, 0.0, 0.0))
        return float(tax)

    def report(self, tape: Tape, account: Record, book: Records, fields: Record) -> Records:
        """A row for each year. `tax_if_sold` is what would be left to pay if all were sold now."""
        kept, sold = deepcopy(self), deepcopy(self)
        kept.file_return()
        sales = np.zeros(len(book), ENTRY)
        sales["bar"], sales["asset"] = account["bar"] - 1, np.arange(len(book))
        sales["shares"], sales["cash"] = -book["shares"], book["shares"] * book["price"]
        sold.read(tape, sales)
        table = np.array(kept.returns, TAX_RETURN)
        closed = table["tax"][:-1]
        later = closed[::-1].cumsum()[::-1] - closed
        table["tax_if_sold"][:-1] = np.clip(fields["tax_owed"] - later, 0, closed)
        table["paid"][:-1] = closed - table["tax_if_sold"][:-1]
        table["tax_if_sold"][-1] = sold.file_return()
        return table


@Taxes._at(hooks.before_fills)
def pay_tax(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    """At the bar's first prices, ahead of any withdrawal. What cannot be raised stays owed."""
    state = extras.account[0]
    if not state.tax_owed or not mark_first_prices(account, book, market, phase):
        return
    prices = (market.open if phase == Phase.OPEN else market.close)[account.bar]
    paid = raise_cash(extras, account, book, prices, ledger, state.tax_owed)
    credit(account, ledger, LedgerEvent.TAX, WHOLE_ACCOUNT, -paid)
    state.tax_owed -= paid
    account.taxes += paid
    account.equity -= paid
    if account.equity < 10 * DUST * paid:
        account.equity, account.cash, account.depleted = 0.0, 0.0, state.has_withdrawn
