"""Running `Sleeves`: each has a paper account, and the real one holds the sum of their targets."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from backtester.analysis.weights import gross_of
from backtester.arrays import Floats, Records
from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.validation import on_eligible
from backtester.engine.account import NO_LEDGER, Account
from backtester.engine.clock import Clock
from backtester.engine.history import History
from backtester.errors import ParameterError
from backtester.market.listings import NEVER
from backtester.run.start import FixedPortfolioClock
from backtester.signals.sleeves import SHARED, Sleeves


class Playback(BlockSignal):
    """Hands a clock the views that were last put here."""

    views: Views

    def on_block(self, bars: Bars, first: int) -> Views:
        return self.views


class PaperClock(Clock):
    """One sleeve. Its views are read before it ticks, so that all sleeves can open on one bar."""

    def __init__(self, name: str, alone: Clock) -> None:
        self.name, self.alone, self.playback = name, alone, Playback()
        super().__init__(alone.tape, self.playback, alone.sizer, alone.capital)
        self.first_scored = NEVER
        self.standing = np.zeros(len(self.tape.symbols))

    def open_account(self, bar: int) -> Account:
        """The rules are the real account's."""
        return Account(self.tape, self.tape.config._replace(rules=()), bar, self.capital)

    def read_views(self, bars: Bars, first: int) -> int:
        """Take the signal's next block, and return the first bar on which the sleeve can decide."""
        views = self.playback.views = on_eligible(self.alone.signal.on_block(bars, first), bars)
        if self.first_scored == NEVER and (scored := ~np.isnan(views.score).all(axis=1)).any():
            self.first_scored = first + int(scored.argmax())
        listed = self.alone.all_listed() if isinstance(self.alone, FixedPortfolioClock) else 0
        return max(self.first_scored, self.sizer.warmup - 1, listed)

    def targets(self, bars: Bars, first: int, opening: int) -> Floats:
        """Run the block, and return the targets that stand at each of its bars."""
        self.bar, targets = len(bars), np.zeros((len(bars) - first, len(self.standing)))
        self.tick(bars, first, opening, NO_LEDGER)
        if self.account is None or self.account.stop <= first:
            return targets
        block = self.account.blocks[-1]
        if len(block.prices):
            raise ParameterError(
                f"The sleeve {self.name!r} places limit or stop orders, which cannot be netted "
                "with other sleeves' trades. Run it on its own."
            )
        decided = np.vstack([self.standing, *block.targets])
        lived = np.arange(first, self.account.stop - self.account.ruined)
        targets[: len(lived)] = decided[block.decision_bars.searchsorted(lived, side="right")]
        self.standing = decided[-1]
        return targets

    def remarks(self, bars: Bars) -> list[str]:
        notes = [*self.alone.signal.remarks(bars), *self.sizer.notes.values()]
        if self.first_scored == NEVER:
            notes.append("It never had a view, so no sleeve could start.")
        if self.account and self.account.ruined:
            when = self.tape.bar_name(self.account.stop - 1)
            notes.append(f"It was ruined on {when}, so later rebalances leave its share in cash.")
        return [f"The sleeve {self.name!r}: {note}" for note in notes]


class NettedSleeves(BlockSignal):
    """The weights that the sleeves add up to. It sees their accounts, and never the real one."""

    def __init__(self, sleeves: Sleeves, clock_of: Callable[[object, object], Clock]) -> None:
        self.name, given = repr(sleeves), sleeves.sleeves
        self.shares = np.array([sleeve.share for sleeve in given.values()])
        self.clocks = [PaperClock(name, clock_of(x.signal, x.sizer)) for name, x in given.items()]
        self.warmup = max(max(c.alone.signal.warmup, c.sizer.warmup) for c in self.clocks)
        self.earliest = 0  # the real account's start, on which their schedules must begin too

    def __repr__(self) -> str:
        return self.name

    def on_block(self, bars: Bars, first: int) -> Views:
        opening = max(self.earliest, *[clock.read_views(bars, first) for clock in self.clocks])
        weights = np.zeros((len(bars) - first, len(bars.symbols)))
        for share, clock in zip(self.shares, self.clocks, strict=True):
            weights += share * clock.targets(bars, first, opening)
        weights[: max(opening - first, 0)] = np.nan
        bars.blank_unlisted(weights)
        return Views(weights, are_weights=True)

    def remarks(self, bars: Bars) -> list[str]:
        return [remark for clock in self.clocks for remark in clock.remarks(bars)]

    def profits(self, history: History) -> pd.DataFrame:
        """Each sleeve's share of equity at the last rebalance, grown as its paper account grew.

        What is left of the account's profit is shared: the costs that netting saved, the effects
        of rules, and interest on cash that no sleeve has.
        """
        equity, count = history.equity, len(history.equity)
        is_late = history.fill == "next" and history.signal_gaps is None  # filled a close later
        starts = np.append(0, history.decisions[1:] + 1 + is_late)
        starts = starts[starts < count]
        period = starts.searchsorted(np.arange(count), side="right") - 1
        stake = (history.opening[starts] * leverage(history)[: len(starts)])[period]
        profits = {}
        for share, clock in zip(self.shares, self.clocks, strict=True):
            value = paper_values(clock, history.bars)
            base = value[starts][period]
            grown = np.divide(np.diff(value), base, out=np.zeros(count), where=base > 0)
            profits[clock.name] = share * stake * grown
        total = np.diff(equity, prepend=history.capital) - history.deposits
        return pd.DataFrame(profits | {SHARED: total - sum(profits.values())}, history.time)


def leverage(history: History) -> Floats:
    """At each decision, what a sizer over all the sleeves made of their gross exposure."""
    wanted, held = (gross_of(x[history.decisions]) for x in (history.signal_bets, history.targets))
    return np.divide(held, wanted, out=np.ones(len(held)), where=wanted > 0)


def paper_values(clock: PaperClock, bars: slice) -> Floats:
    """Its equity before the first of `bars` and at each of them. It stands still while closed."""
    if clock.account is None:
        return np.ones(bars.stop - bars.start + 1)
    values = np.append(clock.capital, clock.account.equity())
    return values.take(np.arange(bars.start, bars.stop + 1) - clock.account.first, mode="clip")


class SleevesClock(Clock):
    signal: NettedSleeves

    def run(self, start: int, stop: int, ledger: Records = NO_LEDGER) -> None:
        self.signal.earliest = start
        super().run(start, stop, ledger)
