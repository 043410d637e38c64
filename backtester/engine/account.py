"""`Account`: feeds the accountant block by block, and keeps what a replay needs."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records, for_kernel, read_only
from backtester.contracts import Plan, RunConfig
from backtester.contracts.costs import BASIS_POINT
from backtester.engine import rulebook
from backtester.engine.accountant import run_book, run_one_asset
from backtester.engine.state import (
    ACCOUNT,
    ENTRY,
    POSITION,
    TOTALS,
    Journal,
    Market,
    Orders,
    Rulebook,
    Run,
)
from backtester.market.tape import Tape

ALL_LISTED = read_only(np.empty((0, 0), bool))
NO_GROUPS = np.empty((0, 0), np.int64)
NO_PAUSE = np.empty(0)
NO_TOTALS, NO_WEIGHTS, NO_LEDGER = np.empty(0, TOTALS), np.empty((0, 0)), np.empty(0, ENTRY)


def ledger_for_a_bar(assets: int) -> Records:
    """With more lines than every rule at once can write."""
    return np.empty(64 * (assets + 1), ENTRY)


class Block(NamedTuple):
    """The bars of one advance, and their orders."""

    bars: range
    due: Ints | None  # None for every bar, which saves as much memory as the prices take
    targets: Floats
    groups: Ints

    @property
    def orders(self) -> Orders:
        due = np.arange(self.bars.start, self.bars.stop) if self.due is None else self.due
        return Orders(due, self.targets, self.groups, NO_PAUSE)


class Account:
    """The first pass writes down equity alone. All else comes from replaying the same orders."""

    def __init__(
        self, tape: Tape, config: RunConfig, first: int, capital: float, leaves_alone: bool
    ) -> None:
        self.tape, self.config, self.first, self.stop = tape, config, first, first
        self.capital, self.leaves_alone, costs = capital, leaves_alone, config.costs
        self.state, self.book = np.zeros(1, ACCOUNT), np.zeros(len(tape.symbols), POSITION)
        now = self.now
        now["commission"] = costs.commission_bps * BASIS_POINT
        now["slippage"] = costs.slippage_bps * BASIS_POINT
        now["margin_spread"], now["borrow_fee"] = costs.margin_spread, costs.borrow_fee
        now["fills_at_close"], now["leaves_alone"] = config.fill == "close", leaves_alone
        now["first"], now["bar"], now["cash"], now["equity"] = first, first, capital, capital
        self.rules = None
        if config.rules or not costs.are_flat:
            self.rules = (
                rulebook.terms_of(config.rules),
                rulebook.contracts_of(config, tape.symbols),
            )
        self.blocks: list[Block] = []
        self.closes, self.ruined = np.empty(tape.length - first), False  # equity, by bar

    @property
    def now(self) -> Record:
        return self.state[0]

    def advance(
        self, stop: int, due: Ints, plan: Plan, groups: Ints, ledger: Records = NO_LEDGER
    ) -> None:
        """Run the bars up to `stop`, with decisions on those that are `due`."""
        first, self.now["entries"] = self.stop, 0
        if stop - self.first > len(self.closes):  # only a stream outgrows it
            self.closes = np.resize(self.closes, 2 * (stop - self.first))
        journal = Journal(self.first, self.closes, NO_TOTALS, NO_WEIGHTS, ledger)
        if callable(plan):
            assets, equity = len(self.book), self.state["equity"]
            orders = Orders(due, np.zeros((len(due), assets)), groups, np.empty(assets))
            run_bars, decision = self.loop(orders, journal, stop), 0
            while run_bars():
                orders.targets[decision] = plan(decision, orders.held.copy(), equity.item())
                decision += 1
        else:
            orders = Orders(due, for_kernel(plan), groups, NO_PAUSE)
            self.loop(orders, journal, stop)()
        self.stop, self.ruined = int(self.now["bar"]), not self.now["equity"] > 0
        bars, used = range(first, self.stop), int(self.now["decision"])  # ruin leaves some unused
        kept = None if used == len(bars) else due[:used]
        self.blocks.append(Block(bars, kept, orders.targets[:used], groups[:used]))

    def loop(self, orders: Orders, journal: Journal, stop: int) -> Callable[[], bool]:
        """The compiled loop, bound to this account and these bars."""
        tape, rules = self.tape, None
        opens, dividends, splits = map(tape.quoted_or_empty, ("open", "dividends", "splits"))
        listed = tape.listed if tape.has_gaps else ALL_LISTED
        market = Market(
            tape.instants, tape.rate, tape.quoted_close, opens, dividends, splits, listed
        )
        if self.rules:
            high, low, volume = map(tape.quoted_or_empty, ("high", "low", "volume"))
            bars = slice(self.stop, stop)
            deposits = rulebook.deposits_due(self.config.rules, tape, self.first, bars)
            rules = Rulebook(*self.rules, high, low, volume, deposits, self.stop)
        self.now["decision"] = 0
        kernel = run_book if len(self.book) > 1 else run_one_asset
        return partial(kernel, self.state, self.book, Run(market, orders, journal, stop), rules)

    def multipliers(self) -> Floats:
        return self.rules[1]["multiplier"] if self.rules else np.ones(len(self.book))

    def holdings(self) -> Floats:
        """Shares, or contracts where there is a multiplier."""
        shares: Floats = self.book["shares"]
        return shares / self.multipliers()

    def frozen(self) -> Self:
        """The account so far, whatever bars come later."""
        frozen = copy(self)
        frozen.blocks = self.blocks.copy()
        return frozen

    def equity(self) -> Floats:
        return self.closes[: self.stop - self.first]

    def replay(self, totals: Records, weights: Floats, ledger: Records) -> "Account":
        again = Account(self.tape, self.config, self.first, self.capital, self.leaves_alone)
        journal = Journal(self.first, again.closes, totals, weights, ledger)
        for block in self.blocks:
            again.loop(block.orders, journal, block.bars.stop)()
            again.stop = block.bars.stop
        return again

    def bar_totals(self) -> tuple[Records, Floats]:
        """Each bar's totals, and the weights held at its close."""
        bars = self.stop - self.first
        totals, weights = np.empty(bars, TOTALS), np.empty((bars, len(self.book)))
        self.replay(totals, weights, NO_LEDGER)
        return totals, weights

    def ledger(self) -> Records:
        ledger = np.empty(self.replay(NO_TOTALS, NO_WEIGHTS, NO_LEDGER).now["entries"], ENTRY)
        self.replay(NO_TOTALS, NO_WEIGHTS, ledger)
        return self.in_contracts(ledger)

    def in_contracts(self, ledger: Records) -> Records:
        if self.rules:
            ledger["shares"] /= self.multipliers()[ledger["asset"]]
        return ledger

    def without_rules(self) -> "Account | None":
        """The same orders, with no stop, band or margin to overrule them. None if there is none."""
        kept = tuple(r for r in self.config.rules if not isinstance(r, rulebook.OVERRULING))
        if len(kept) == len(self.config.rules):
            return None
        config = self.config._replace(rules=kept)
        other = Account(self.tape, config, self.first, self.capital, self.leaves_alone)
        for block in self.blocks:
            if not other.ruined:
                other.advance(block.bars.stop, block.orders.due, block.targets, block.groups)
        return other
