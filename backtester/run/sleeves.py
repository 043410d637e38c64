"""Running `Sleeves`: each has a paper account, and the real one holds the sum of their targets."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import pandas as pd

from backtester.arrays import Floats, Ints, Records
from backtester.contracts import Bars, BlockSignal, Decisions, Views
from backtester.contracts.trade_log import SignalTrades
from backtester.contracts.validation import on_eligible
from backtester.engine.account import NO_LEDGER, Account
from backtester.engine.claims import bets_on
from backtester.engine.clock import Clock
from backtester.engine.history import History, stacked
from backtester.errors import ParameterError
from backtester.market.listings import NEVER
from backtester.run.start import FixedPortfolioClock
from backtester.signals.adapters.mixing import side_by_side
from backtester.signals.adapters.netting import net, netted, on_schedule, scaled, with_orders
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
                f"The sizer of the sleeve {self.name!r} places limit or stop orders. They are for "
                "an account's whole position, which other sleeves share. Give the prices to its "
                "signal, as in Trades(limit=...)."
            )
        decided = np.vstack([self.standing, *block.targets])
        lived = np.arange(first, self.account.stop - self.account.ruined)
        targets[: len(lived)] = decided[block.decision_bars.searchsorted(lived, side="right")]
        self.standing = decided[-1]
        return targets

    def parts(self, targets: Floats, bars: Bars) -> SignalTrades:
        """The block's `targets`, as the parts that the real account holds."""
        trades = self.playback.views.trades
        if not (trades and trades.parts):
            return with_orders(trades, targets) if trades else on_schedule(targets, bars)
        bets, first = np.zeros(trades.wanted.shape), trades.bars[0]
        if self.account and self.account.stop > first:
            block = self.account.blocks[-1]
            assert block.signal
            rows = block.decision_bars - first
            standing = block.signal.parts.standing if block.signal.parts else block.targets
            bets[rows] = standing[: len(rows)]
        return trades._replace(parts=trades.parts._replace(bets=bets))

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
        self.bets: list[Views] = []  # for each block, with every sleeve's pairs kept whole
        self.columns: list[int] = []  # how many of the account's parts are each sleeve's

    def __repr__(self) -> str:
        return self.name

    def on_block(self, bars: Bars, first: int) -> Views:
        opening = max(self.earliest, *[clock.read_views(bars, first) for clock in self.clocks])
        own = [clock.targets(bars, first, opening) for clock in self.clocks]
        targets = [share * each for share, each in zip(self.shares, own, strict=True)]
        weights = reduce(net, targets, np.zeros(targets[0].shape))
        weights[: max(opening - first, 0)] = np.nan
        bars.blank_unlisted(weights)
        self.bets.append(self.with_legs(targets) or Views(weights))
        if not any(clock.playback.views.trades for clock in self.clocks):
            return Views(weights, are_weights=True)
        sleeves = zip(self.shares, self.clocks, own, strict=True)
        parts = [scaled(clock.parts(each, bars), share) for share, clock, each in sleeves]
        self.columns = [len(each.open) for each in parts]
        return Views(weights, are_weights=True, trades=netted(parts))

    def with_legs(self, targets: list[Floats]) -> Views | None:
        """Each sleeve's targets as bets on its own views. None if no view has legs."""
        views = [clock.playback.views for clock in self.clocks]
        if not any(own.legs for own in views):
            return None
        parts = [
            Views(bets_on(own, held), legs=own.legs) if own.legs else Views(held)
            for own, held in zip(views, targets, strict=True)
        ]
        return Views(np.hstack([part.score for part in parts]), legs=side_by_side(parts))

    def remarks(self, bars: Bars) -> list[str]:
        return [remark for clock in self.clocks for remark in clock.remarks(bars)]

    def profits(self, history: History) -> pd.DataFrame:
        """Each sleeve's share of equity at the last rebalance, grown as its paper account grew.

        Where a band, a rule or a sizer kept the real position from their sum, the difference goes
        to the sleeves that hold the asset. What is left of the account's profit is shared.
        """
        earned, positions = {}, {}
        starts = earning_since(history)
        for share, clock in zip(self.shares, self.clocks, strict=True):
            value, weights = paper_record(clock, history.bars)
            scale = ratio(share * history.opening[starts], value[starts])
            earned[clock.name] = scale * np.diff(value)
            positions[clock.name] = (scale * value[:-1])[:, None] * weights
        returns = np.nan_to_num(history.asset_returns)
        for name, surplus in zip(
            earned, self.surpluses(history, [*positions.values()]), strict=True
        ):
            earned[name] += np.vecdot(surplus, returns)
        total = np.diff(history.equity, prepend=history.capital) - history.deposits
        return pd.DataFrame(earned | {SHARED: total - sum(earned.values())}, history.time)

    def surpluses(self, history: History, positions: list[Floats]) -> list[Floats]:
        """What the account held for each sleeve before each bar, beyond these `positions`."""
        netting = [b.signal.parts for b in history.account.blocks if b.signal and b.signal.parts]
        weights = np.concatenate([each.weights for each in netting]) if netting else history.weights
        real = history.equity[:-1, None] * weights[: len(history.equity) - 1]
        real = np.vstack([np.zeros(real.shape[1]), real])
        if netting:  # the account knows each sleeve's part
            parts = np.split(real, np.cumsum(self.columns)[:-1], axis=1)
            owned = [
                part.reshape(len(real), -1, len(history.symbols)).sum(axis=1) for part in parts
            ]
            return [own - position for own, position in zip(owned, positions, strict=True)]
        per_unit = ratio(real - sum(positions), np.sum(np.abs(positions), axis=0))
        return [np.abs(position) * per_unit for position in positions]


def earning_since(history: History) -> Ints:
    """For each row, the first row on which the targets then held were earning."""
    is_late = history.fill == "next" and history.signal_gaps is None  # filled a close later
    starts = np.append(0, history.decisions[1:] + 1 + is_late)
    return starts[starts.searchsorted(np.arange(len(history.equity)), side="right") - 1]


def paper_record(clock: PaperClock, bars: slice) -> tuple[Floats, Floats]:
    """Its equity before the first of `bars` and after each, and its weights before each."""
    rows, cash = np.arange(bars.start, bars.stop + 1), np.zeros(len(clock.standing))
    if clock.account is None:
        return np.ones(len(rows)), np.tile(cash, (len(rows) - 1, 1))
    paper, rows = clock.history(bars.start), rows - clock.account.first
    value = np.append(clock.capital, paper.equity).take(rows, mode="clip")
    weights = np.vstack([cash, paper.weights[: len(paper.weights) - paper.ruined], cash])
    return value, weights.take(rows[:-1], axis=0, mode="clip")


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero where `bottom` is not positive."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)


class SleevesClock(Clock):
    signal: NettedSleeves

    def run(self, start: int, stop: int, ledger: Records = NO_LEDGER) -> None:
        self.signal.earliest = start
        super().run(start, stop, ledger)

    def held_views(self, decisions: Decisions) -> Views:
        bets = self.signal.bets[-1].take(decisions.due - len(decisions.bars))
        return bets._replace(trades=decisions.views.trades)

    def history(self, start: int) -> History:
        history = super().history(start)
        if any(block.legs for block in self.signal.bets):
            history.baskets = stacked(self.signal.bets).take(history.decisions + history.bars.start)
        return history
