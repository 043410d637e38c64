"""The clock: hands the tape's bars, in blocks, to the signal, the sizer and the accountant."""

from math import isnan

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Records, any_of
from backtester.contracts import Bars, BlockSignal, BlockSizer, Decisions, Legs, Views
from backtester.contracts.recorder import Recorder
from backtester.contracts.trade_log import Parts, Resize
from backtester.contracts.validation import on_eligible
from backtester.engine.account import NO_LEDGER, Account
from backtester.engine.blocks import NO_GROUPS
from backtester.engine.changes import changed_assets
from backtester.engine.groups import linked_assets
from backtester.engine.history import History
from backtester.engine.netting import JOINED, RESIZED
from backtester.engine.state import Codes
from backtester.errors import DataError
from backtester.market.tape import Tape
from backtester.memory import FEW_CELLS, Arena
from backtester.schedules import CalendarSchedule, Conditional, EveryBars

EVERY_BAR, NO_BETS = EveryBars(1), np.empty((0, 0))
BLOCK_CELLS = 2**17  # bars × assets: enough to hide Python's overhead, few enough to stay in cache


def first_scored_row(score: Floats) -> int | None:
    if score.size and not isnan(score.item(0)):
        return 0
    has_view = ~np.isnan(score.ravel())
    return int(has_view.argmax()) // score.shape[1] if any_of(has_view) else None


class Clock:
    """Every part carries its state from block to block, so their size changes nothing."""

    arena: Arena | None = None  # of a long run

    def __init__(self, tape: Tape, signal: BlockSignal, sizer: BlockSizer, capital: float) -> None:
        self.tape, self.signal, self.sizer, self.capital = tape, signal, sizer, capital
        signal.start(Bars(tape, 0))
        sizer.start(Bars(tape, 0))
        self.bar, self.recorder = 0, Recorder(tape)
        self.first_view: int | None = None
        self.account: Account | None = None
        self.resumed: Account | None = None  # to take over, in place of a new one
        self.last_bets = NO_BETS  # of a netted signal, under "on_change"
        self.anchor = 0  # the bar on which this clock's schedule began
        self.views: list[Views] = []  # on every bar since the first view
        self.last_legs: Ints | None = None
        self.last_views: Views | None = None  # of the block before, under "on_change"

    def resume(self, account: Account, last_legs: Ints | None = None) -> None:
        """Trade this account on from where it stands, with a schedule that begins there.

        `last_legs` are the baskets that it holds, which must be closed together.
        """
        self.resumed, self.last_legs = account, last_legs

    def run(self, start: int, stop: int, ledger: Records = NO_LEDGER) -> None:
        """Advance to bar `stop`. The account opens on bar `start`, or as soon after as it can."""
        size = BLOCK_CELLS // len(self.tape.symbols) or 1
        if (stop - self.bar) * len(self.tape.symbols) > FEW_CELLS:
            self.arena = Arena()
        while (first := self.bar) < stop:
            self.bar = stop if stop - first <= size else first + size
            self.tick(Bars(self.tape, self.bar), first, start, ledger)

    def tick(self, bars: Bars, first: int, start: int, ledger: Records) -> None:
        stop = len(bars)
        views = on_eligible(self.recorder.during(self.signal.on_block, bars, first), bars)
        if self.first_view is None:
            if (skipped := first_scored_row(views.score)) is None:
                return
            self.first_view = first = first + skipped
            views = views.take(slice(skipped, None)) if skipped else views
        if self.arena:
            views = views._replace(score=self.arena.keep(views.score))
        self.views.append(views)
        changed = self.changes(views) if self.tape.config.rebalance.waits_for_change else None

        if self.account and self.account.ruined:
            return  # the signal goes on, so that it is judged the same whichever sizer ran
        if self.account is None:
            opening = max(first, start, self.sizer.warmup - 1)
            if first < opening:
                early = self.decisions(views, bars, self.first_view, first, min(opening, stop))
                if len(early.due):
                    self.sizer.warm_up(early)
            if opening >= stop:
                return
            self.account = self.resumed or self.open_account(opening)
            self.anchor = self.account.stop
            self.sizer.take_over(self.account.book["shares"])

        decisions = self.decisions(views, bars, self.anchor, self.account.stop, stop)
        unchanged = trades = None
        if own := decisions.views.trades:
            if own.parts:
                own = own._replace(parts=self.on_schedule(own.parts, decisions.due, changed))
                decisions = decisions._replace(views=decisions.views._replace(trades=own))
            standing = (self.arena or np).empty((len(decisions.due), len(self.tape.symbols)))
            trades = own, self.resizes(self.account.stop, stop), standing, self.sizer.gross_limit
        elif changed is not None:
            decisions, unchanged = self.on_change(decisions, changed[-len(decisions.due) :])
        for ranking in self.recorder.rankings:
            ranking.keep(decisions.due)
        plan = self.sizer.plan(decisions) if len(decisions.due) else np.empty((0, 0))
        if self.arena and isinstance(plan, np.ndarray):
            plan = self.arena.keep(plan)
        held, bands = self.held_views(decisions), self.tape.config.rebalance.bands
        groups, due = self.groups(held.legs), decisions.due
        self.account.advance(stop, due, plan, groups, ledger, bands, unchanged, trades, held)

    def resizes(self, first: int, stop: int) -> Codes:
        """A signal that enters and exits is heard on every bar. A schedule resizes its trades."""
        resizes, schedule = np.zeros(stop - first, np.int8), self.tape.config.rebalance
        if not (isinstance(schedule, Conditional) or schedule == EVERY_BAR):
            resizes[schedule.due(self.tape, self.anchor, first, stop) - first] = RESIZED
        if first == self.anchor:
            resizes[0] = JOINED
        return resizes

    def on_schedule(self, parts: Parts, bars: Ints, changed: Flags | None) -> Parts:
        """A copy for the sizer to write to, which is resized only where the schedule says so."""
        assert self.account
        schedule, is_first = self.tape.config.rebalance, bars[0] == self.anchor
        is_due = np.full(
            parts.bets.shape, isinstance(schedule, Conditional) or schedule == EVERY_BAR
        )
        if changed is not None:
            before = parts.bets[:1] if is_first else self.last_bets
            is_due = np.diff(parts.bets, axis=0, prepend=before) != 0
            is_due &= np.tile(changed[-len(bars) :], is_due.shape[1] // changed.shape[1])
            self.last_bets = parts.bets[-1:]
        resize = parts.resize * (is_due | (parts.resize == Resize.NOW))
        if is_first and not self.may_wait():
            resize[0, ~parts.has_orders] = Resize.NOW
        return parts._replace(bets=parts.bets.copy(), resize=resize)

    def may_wait(self) -> bool:
        """Whether the account opens with given holdings, on a day that no calendar names."""
        assert self.account
        if self.account.held is None or not self.account.held.any():
            return False
        schedule, bar = self.tape.config.rebalance, self.anchor
        if isinstance(schedule, CalendarSchedule):
            return not len(schedule.bars(self.tape, 0, bar, bar + 1))
        return not isinstance(schedule, EveryBars)

    def changes(self, views: Views) -> Flags:
        before, self.last_views = self.last_views, views
        return changed_assets(views, before, len(self.tape.symbols))

    def on_change(self, every_bar: Decisions, changed: Flags) -> tuple[Decisions, Flags]:
        """The decisions on which a view changed, and the assets that each of them leaves alone."""
        assert self.account
        due, views, bars = every_bar
        if due[0] == self.anchor and self.account.held is None:
            changed[0] = True
        elif due[0] == self.anchor:  # given holdings stand if they are on their view's side
            wanted = views.take(slice(1)).proportional(len(bars.symbols))[0]
            changed[0] |= np.sign(wanted) != np.sign(self.account.holdings())
        rows = np.flatnonzero(changed.any(axis=1) | (due == self.anchor))
        return Decisions(due[rows], views.take(rows), bars), ~changed[rows]

    def open_account(self, bar: int) -> Account:
        return Account(self.tape, self.tape.config, bar, self.capital)

    def decisions(self, views: Views, bars: Bars, anchor: int, first: int, stop: int) -> Decisions:
        rebalance = EVERY_BAR if views.trades else self.tape.config.rebalance
        schedule = rebalance if self.account else rebalance.for_warmup()
        due = schedule.due(self.tape, anchor, first, stop)
        if len(due) == len(views.score):
            return Decisions(due, views, bars)
        offset = len(bars) - len(views.score)
        every_bar = len(due) == stop - first
        rows = slice(first - offset, stop - offset) if every_bar else due - offset
        return Decisions(due, views.take(rows), bars)

    def held_views(self, decisions: Decisions) -> Views:
        """The views as the account holds them, with each pair or basket whole."""
        return decisions.views

    def groups(self, legs: Legs | None) -> Ints:
        if legs is None or not len(legs.asset):
            return NO_GROUPS
        previous, self.last_legs = self.last_legs, legs.asset[-1]
        return linked_assets(legs.asset, previous, len(self.tape.symbols))

    def history(self, start: int) -> History:
        """The run so far. If the signal has had no view at all, the account has sat in cash."""
        if self.account and self.first_view is not None:
            views, forecasts = self.views.copy(), self.sizer.forecasts.copy()
            return History(self.account.frozen(), views, self.first_view, forecasts)
        first = max(start, self.signal.warmup - 1, self.sizer.warmup - 1)
        if first >= self.bar:
            slow = max(self.signal, self.sizer, key=lambda component: component.warmup)
            raise DataError(
                f"{slow!r} needs {slow.warmup} bars before its first decision, and the run has "
                f"{self.bar}. Give it more history, or a shorter warm-up."
            )
        account = self.open_account(first)
        no_views = np.full((self.bar - first, len(self.tape.symbols)), np.nan)
        account.advance(self.bar, np.array([first]), np.zeros_like(no_views[:1]), NO_GROUPS)
        return History(account, [Views(no_views)], first)

    def notes(self) -> list[str]:
        """Whatever did not go as the strategy meant it to."""
        if self.account is None:
            return [f"{self.signal!r} never had a view, so nothing was traded."]
        notes = list(self.sizer.notes.values())
        if failures := self.account.now["failures"]:
            notes.append(
                f"The solver found no weights for {self.sizer!r} on {failures} bar(s), and the "
                "book was held. The ledger lists them."
            )
        notes += self.account.notes()
        if self.account.ruined:
            end = "money ran out" if self.account.now["depleted"] else "account was ruined"
            notes.append(f"The {end} on {self.tape.bar_name(self.account.stop - 1)}.")
        return notes
