"""`History`: a finished run as plain arrays, each worked out when first read."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Ints, Records
from backtester.contracts import Legs, Views
from backtester.contracts.rankings import Ranking
from backtester.contracts.trade_log import TRADE_LOG, SignalTrades
from backtester.engine import replay
from backtester.engine.account import Account
from backtester.engine.claims import implied_bets
from backtester.engine.ledger_events import NAMES
from backtester.engine.signal_fills import name_exits, no_trades, signal_fills, standing_parts
from backtester.market import calendar

MOST_KEPT_CELLS = 2**19  # bars × assets, of a run whose ledger is kept for its summaries


class History:
    """Rows are the bars from the account's first to its last, and columns are assets.

    Arrays named `signal_` start on the same bar, and go on to the last even if the account was
    ruined before it. `rows` of them are the account's.
    """

    events = NAMES
    currency_returns: Floats | None = None  # the exchange rates' part, on converted prices
    records: Mapping[str, Floats] = {}  # what the signal recorded, by name
    rankings: Sequence[Ranking] = ()
    sleeves: pd.DataFrame | None = None  # each sleeve's profit by bar, in a run of `Sleeves`

    def __init__(
        self,
        account: Account,
        views: list[Views],
        first_view: int,
        forecasts: Sequence[tuple[Ints, Views]] = (),
    ) -> None:
        self.account, self.tape = account, account.tape
        self.views, self.first_view, self.forecasts = views, first_view, forecasts
        self.bars = slice(account.first, account.stop)
        signal_stop = max(first_view + sum(len(block.score) for block in views), account.stop)
        self.signal_bars = slice(account.first, signal_stop)
        self.rows = slice(0, account.stop - account.first)
        self.symbols, self.config = self.tape.symbols, account.config
        self.capital, self.fill = account.capital, account.config.fill

    @cached_property
    def time(self) -> pd.DatetimeIndex:
        return self.tape.times(self.bars.start, self.bars.stop)

    @cached_property
    def bars_per_year(self) -> float:
        """What the data really has, unless the user stated it."""
        return self.config.bars_per_year or calendar.bars_per_year(
            self.tape.local[: self.bars.stop]
        )

    @cached_property
    def priced(self) -> Flags:
        """False on a bar where no asset has a price, unless it is the first or the last."""
        priced = np.ones(self.bars.stop - self.bars.start, bool)
        if self.tape.has_gaps:
            priced[1:-1] = ~np.isnan(self.tape.quoted_close[self.bars][1:-1]).all(axis=1)
        return priced

    @cached_property
    def members(self) -> Flags | None:
        """Where an asset may be traded, if any is watched or there is a universe."""
        return None if self.config.universe is None else self.tape.eligible[self.bars]

    @cached_property
    def priced_per_year(self) -> float:
        if self.config.bars_per_year or self.priced.all():
            return self.bars_per_year
        return calendar.bars_per_year(self.tape.local[self.bars][self.priced])

    @cached_property
    def equity(self) -> Floats:
        return self.account.equity()

    @cached_property
    def opening(self) -> Floats:
        """The stake on which each bar's return was made: the last equity, and any deposit.

        A deposit buys in at the bar's first prices, so it counts at what it was worth before them.
        """
        opening: Floats = np.append(self.capital, self.equity[:-1])
        if not self.has_deposits:
            return opening
        return opening * self.deposit_growth()

    def deposit_growth(self) -> Floats:
        """The factor by which each bar's deposit enlarged the account."""
        growth: Floats = 1 + np.maximum(self.total("dilution"), 0)
        return growth

    @cached_property
    def closing(self) -> Floats:
        """What that stake became: the equity, and any withdrawal, as if it had stayed to the close.

        So the costs of raising a withdrawal fall on the whole account, and not on what is left.
        """
        if not self.has_deposits:
            return self.equity
        kept = 1 + np.minimum(self.total("dilution"), 0)
        closing: Floats = np.divide(self.equity, kept, out=-self.deposits, where=kept > 0)
        return closing + self.tax_on_stake() - self.taxes

    @property
    def has_deposits(self) -> bool:
        return any(rule.moves_capital for rule in self.config.rules)

    @cached_property
    def deposits(self) -> Floats:
        """The cash added on each bar."""
        return self.total("deposit") if self.has_deposits else np.zeros(len(self.equity))

    @cached_property
    def value(self) -> Floats:
        """The time-weighted value: what the equity would be without deposits."""
        if not self.has_deposits:
            return self.equity
        return self.capital * np.cumprod(self.closing / self.opening)

    @cached_property
    def price_level(self) -> Floats:
        """As known at each close, from 1 at the first. NaN if that one is not known."""
        bars = np.arange(self.bars.start, self.bars.stop)
        levels = self.config.inflation.levels(self.tape.local, bars)
        return np.divide(levels, levels.item(0))

    @cached_property
    def inflation_notes(self) -> list[str]:
        return self.config.inflation.notes(int(self.tape.local[self.bars.stop - 1]))

    @cached_property
    def without_rules(self) -> "History | None":
        """The same orders with no stop, band or margin call. Ruin may end it earlier."""
        account = replay.without_rules(self.account)
        return History(account, self.views, self.first_view) if account else None

    @property
    def ruined(self) -> bool:
        return not self.closing[-1] > 0

    @property
    def depleted(self) -> bool:
        """Whether a withdrawal took all that was left."""
        return not (self.equity[-1] > 0 or self.ruined)

    @cached_property
    def bar_totals(self) -> tuple[Records, Floats]:
        return replay.bar_totals(self.account)

    def total(self, name: str) -> Floats:
        return np.asarray(self.bar_totals[0][name], float)

    @cached_property
    def weights(self) -> Floats:
        return self.bar_totals[1]

    @cached_property
    def traded(self) -> Floats:
        """The value bought and sold on each bar."""
        return self.total("traded")

    @cached_property
    def costs(self) -> Floats:
        """Commission, slippage and impact paid on each bar."""
        return self.total("costs")

    @cached_property
    def financing(self) -> Floats:
        """Margin spread and borrow fees paid on each bar."""
        return self.total("financing")

    @cached_property
    def taxes(self) -> Floats:
        """The tax that each bar's return bears.

        A year's tax is paid later, by the money that stayed. The share of it that belongs to the
        money withdrawn that year counts as withdrawn too.
        """
        taxes = self.tax_on_stake()
        if self.has_deposits and len(bars := np.flatnonzero(taxes)):
            units, years = np.cumprod(np.append(1.0, 1 + self.total("dilution"))), self.time.year
            taxes[bars] *= np.minimum(units[bars] / units[years.searchsorted(years[bars] - 1)], 1)
        return taxes

    def tax_on_stake(self) -> Floats:
        """The tax paid on each bar, scaled up as `opening` is by a deposit that follows it."""
        taxes = self.total("taxes")
        return taxes * self.deposit_growth() if self.has_deposits else taxes

    @cached_property
    def tax_returns(self) -> Records | None:
        return replay.tax_returns(self.account)

    @cached_property
    def ledger(self) -> Records:
        """Entries whose `bar` is a row of this history."""
        ledger = replay.whole_ledger(self.account)
        ledger["bar"] -= self.bars.start
        if self.trade_log is not None:
            name_exits(ledger, self.trade_log, self.tape.shares[self.signal_bars])
        return ledger

    def ledger_parts(self) -> Iterator[Records]:
        """`ledger` in whole bars, each part valid until the next. A large one is not kept."""
        is_small = len(self.equity) * len(self.symbols) <= MOST_KEPT_CELLS
        if is_small or "ledger" in vars(self) or self.trade_log is not None:
            yield self.ledger
            return
        for lines in replay.ledger_by_block(self.account):
            lines["bar"] -= self.bars.start
            yield lines

    @cached_property
    def decisions(self) -> Ints:
        """The rows on which the sizer set targets."""
        return (
            np.concatenate([block.decision_bars for block in self.account.blocks]) - self.bars.start
        )

    @cached_property
    def last_decision(self) -> Ints:
        """For each row, which of `decisions` stands."""
        return self.decisions.searchsorted(np.arange(len(self.equity)), side="right") - 1

    @cached_property
    def targets(self) -> Floats:
        """The weights last decided. Where no order was placed, those that stood."""
        blocks = [block.targets for block in self.account.blocks if len(block.targets)]
        targets = np.concatenate(blocks)
        return targets if len(targets) == len(self.equity) else targets[self.last_decision]

    @cached_property
    def holdings(self) -> Floats:
        """What each position is worth at the last close, even in ruin."""
        return replay.replay(self.account).position_values()

    @cached_property
    def signal_time(self) -> pd.DatetimeIndex:
        if self.signal_bars == self.bars:
            return self.time
        return self.tape.times(self.signal_bars.start, self.signal_bars.stop).as_unit(
            self.time.unit
        )

    @cached_property
    def signal_per_year(self) -> float:
        if self.config.bars_per_year or self.signal_bars.stop == self.bars.stop:
            return self.bars_per_year
        return calendar.bars_per_year(self.tape.local[: self.signal_bars.stop])

    @cached_property
    def signal_bets(self) -> Floats:
        """The signal's own book at each close: what `Proportional` would hold."""
        assets = len(self.symbols)
        if (parts := self.signal_parts) is not None:
            return np.asarray(parts.reshape(len(parts), -1, assets).sum(axis=1))
        return np.concatenate([views.proportional(assets) for views, _ in self.each_block()])

    @cached_property
    def signal_decisions(self) -> Ints:
        """The rows on which the signal's own book is traded. No sizer may have a say in them."""
        first, stop = self.signal_bars.start, self.signal_bars.stop
        if stop == self.bars.stop:
            return self.decisions
        after_ruin = self.config.rebalance.due(self.tape, first, self.bars.stop - 1, stop)
        return np.union1d(self.decisions, after_ruin - first)

    @cached_property
    def scheduled_bets(self) -> Floats:
        """`signal_bets` as of the last decision."""
        bets, decisions = self.signal_bets, self.signal_decisions
        if len(decisions) == len(bets):
            return bets
        return np.repeat(bets[decisions], np.diff(decisions, append=len(bets)), axis=0)

    @cached_property
    def signal_returns(self) -> Floats:
        """Each asset's total return as it was marked: zero in a gap, and NaN while unlisted."""
        return self.since_last_close(self.tape.last_close)

    @cached_property
    def signal_cash_returns(self) -> Floats:
        """Like `signal_returns`, its first row is of the bar before the first bet."""
        return self.tape.cash_returns[self.signal_bars]

    @cached_property
    def signal_gaps(self) -> Floats | None:
        """The part of each of `signal_returns` up to the open. None if the data has no opens."""
        if not len(self.tape.quoted_or_empty("open")):
            return None
        gaps = self.since_last_close(self.tape.first_price)
        return np.where(np.isnan(gaps), self.signal_returns, gaps) if self.tape.has_gaps else gaps

    @cached_property
    def signal_unpriced(self) -> Flags | None:
        """Where a listed or halted asset has no price to trade at. None if that never happens.

        A halt is known by its end. That is hindsight, but it only attributes what has happened.
        """
        if not self.tape.has_gaps:
            return None
        bars, tape = self.signal_bars, self.tape
        missing = np.isnan(tape.quoted_close[bars])
        has_ended = np.logical_and.accumulate(missing[::-1])[::-1] & ~tape.listed[bars]
        unpriced = missing & ~has_ended & ~np.isnan(tape.filled_close[bars])
        return unpriced if unpriced.any() else None

    @cached_property
    def signal_trades(self) -> list[SignalTrades]:
        """By block, the signal's own trades. It is empty unless the signal enters and exits."""
        if not any(views.trades for views in self.views):
            return []
        return [views.trades or no_trades(views.score) for views, _ in self.each_block()]

    @cached_property
    def trade_log(self) -> Records | None:
        """The signal's own orders, fills and stop levels, as in `TRADE_LOG`. `bar` is a row."""
        if not self.signal_trades:
            return None
        # As bytes, since NumPy copies records a field at a time.
        parts = [trades.lines().view(np.uint8) for trades in self.signal_trades]
        log: Records = np.concatenate(parts).view(TRADE_LOG)
        log["bar"] -= self.bars.start
        return log

    @cached_property
    def signal_fills(self) -> Records | None:
        """As in `SIGNAL_FILL`."""
        if self.trade_log is None:
            return None
        resized = [
            block.bars.start + block.signal.resizes.nonzero()[0]
            if block.signal
            else block.decision_bars
            for block in self.account.blocks
        ]
        rows, close = np.concatenate(resized) - self.bars.start, self.tape.filled_close
        fills = signal_fills(self.signal_trades, self.trade_log, rows, close[self.signal_bars])
        return (
            np.concatenate([fills, self.netting[1]], dtype=fills.dtype) if self.netting else fills
        )

    @cached_property
    def netting(self) -> tuple[Floats, Records] | None:
        """As `standing_parts` gives them, if the signal nets several."""
        assets = len(self.symbols)
        if not any(views.trades and len(views.trades.open) > assets for views in self.views):
            return None
        return standing_parts(
            [views for views, _ in self.each_block()], self.account.blocks, assets
        )

    @cached_property
    def signal_parts(self) -> Floats | None:
        """`signal_bets` by part."""
        return self.netting and self.netting[0]

    def since_last_close(self, prices: Floats) -> Floats:
        """Each bar's return from the last close, however old, on the signal's bars."""
        marks = self.tape.filled_close[self.signal_bars]
        returns = np.full(marks.shape, np.nan)
        np.divide(prices[self.signal_bars][1:], marks[:-1], out=returns[1:])
        returns -= 1
        return returns

    @property
    def signal(self) -> Floats:
        """`scheduled_bets` on the account's bars."""
        return self.scheduled_bets[self.rows]

    @cached_property
    def promised(self) -> Floats:
        """The next excess return forecast for the targets, by the signal or else by the sizer.

        It is NaN where neither made a forecast.
        """
        promised = np.full(self.signal_bars.stop - self.signal_bars.start, np.nan)
        row = 0
        for views, means in self.each_block():
            rows, row = np.arange(row, row + len(views.score)), row + len(views.score)
            if means is not None:
                by_asset = implied_means(views, means, len(self.symbols))
                targets = self.targets.take(rows, axis=0, mode="clip")
                promised[rows] = (by_asset * targets).sum(axis=1)
        by_decision = np.full(len(self.decisions), np.nan)
        last = self.bars.start + self.decisions.max(initial=-1)
        for due, views in self.forecasts:
            assert views.mean is not None
            made = due <= last  # ruin ends the account before the sizer's block
            by_asset = implied_means(views, views.mean, len(self.symbols))[made]
            rows = due[made] - self.bars.start
            by_decision[self.decisions.searchsorted(rows)] = np.vecdot(by_asset, self.targets[rows])
        promised = promised[self.rows]
        if not self.forecasts:
            return promised
        return np.where(np.isnan(promised), by_decision[self.last_decision], promised)

    @cached_property
    def baskets(self) -> Views | None:
        """The scores and legs at each of `decisions`. None unless a view has several legs."""
        if not any(views.legs and views.legs.asset.shape[-1] > 1 for views in self.views):
            return None
        return stacked([views for views, _ in self.each_block()]).take(self.decisions)

    @cached_property
    def barred_views(self) -> Ints | None:
        """Rows of (decision, view), as in `baskets`, for the views that a stop kept out."""
        found, first = [], 0
        for block in self.account.blocks:
            if len(block.claims):
                found.append(np.argwhere(block.claims["is_barred"][..., 0]) + np.array([first, 0]))
            first += len(block.targets)
        return np.concatenate(found) if found else None

    @cached_property
    def rule_levels(self) -> Floats | None:
        """Time × asset × (stop, target): those of the rules after each bar, as traded prices."""
        return replay.exit_levels(self.account)

    @cached_property
    def scored(self) -> Views:
        """The signal's scores on each of the account's bars, with their legs if they have any."""
        blocks = [views for views, _ in self.each_block()]
        if any(views.legs for views in blocks):
            return stacked(blocks).take(self.rows)
        return Views(np.concatenate([views.score for views in blocks])[self.rows])

    @cached_property
    def closes(self) -> Floats:
        """On the total-return scale, as signals see them."""
        return self.tape.last_close[self.bars]

    @cached_property
    def adjustment(self) -> Floats:
        """What turns a price as it was traded into one on the scale of `closes`."""
        return self.tape.shares[self.bars]

    def each_block(self) -> Iterator[tuple[Views, Floats | None]]:
        """The views on the signal's bars, and their mean excess returns if they have any."""
        bar = self.first_view
        for block in self.views:
            first, stop = max(bar, self.signal_bars.start), bar + len(block.score)
            if first < stop:
                views = block.take(slice(first - bar, stop - bar))
                if views.mean is None:
                    yield views, None
                else:
                    yield views, views.mean - self.tape.rate_per_bar[first:stop, None] * views.net
            bar += len(block.score)

    @property
    def asset_returns(self) -> Floats:
        """The first row's were not the account's to earn."""
        return self.signal_returns[self.rows]

    @cached_property
    def benchmark_marks(self) -> Floats:
        """The total-return prices of its assets on the signal's bars. NaN where unknown."""
        if self.config.universe is not None:
            return self.config.universe.benchmark_marks(self.tape, self.signal_bars)
        return self.tape.last_close[self.signal_bars]

    @cached_property
    def cash_returns(self) -> Floats:
        return np.append(0.0, self.tape.cash_returns[self.bars][1:])


def stacked(blocks: list[Views]) -> Views:
    """Their scores and legs, padded to one count of views and of legs."""
    legs = [views.legs or Legs.single(*views.score.shape) for views in blocks]
    _, most_views, most_legs = np.max([each.asset.shape for each in legs], axis=0)
    parts = []
    for views, (asset, weight) in zip(blocks, legs, strict=True):
        room = (0, 0), (0, most_views - asset.shape[1]), (0, most_legs - asset.shape[2])
        parts.append(
            (np.pad(views.score, room[:2]), np.pad(asset, room, "edge"), np.pad(weight, room))
        )
    score, asset, weight = map(np.concatenate, zip(*parts, strict=True))
    return Views(score, legs=Legs(asset, weight))


def implied_means(views: Views, means: Floats, assets: int) -> Floats:
    """The smallest means per asset that give each view its own."""
    if views.legs is None:
        return views.to_assets(means, assets)
    known = ~np.isnan(means + views.score)
    bets = implied_bets(views.legs, known, means)
    return views.to_assets(np.where(known, bets, np.nan), assets)
