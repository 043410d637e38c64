"""The note on when and why Kelly stopped betting on a signal that still had views."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Floats, Ints
from backtester.contracts import Decisions
from backtester.market.calendar import YEAR, bar_name
from backtester.sizers.estimation.forecaster import Moments

LONG_SPELL, LONG_LAST_SPELL = YEAR, YEAR / 4  # a shorter spell in cash is ordinary trading
REASONS = (
    "no view had enough returns that vary to estimate its risk",
    "the signal forecast no return over cash",
    "the scores had shown no edge after costs, and the market's premium was not on their side",
    "following the scores would have cost more in trading than they were expected to earn",
    "the expected returns did not cover the costs and fees, within the limits",
)


class Spell(NamedTuple):
    """Decisions in a row without a bet. It is dated by those on which the signal had a view."""

    first: int  # bars
    last: int
    length: int  # nanoseconds
    reason: int  # at the last


class IdleSpells:
    """Follows the decisions whose gross exposure is below `smallest`."""

    def __init__(self, smallest: float) -> None:
        self.smallest, self.has_bet = smallest, False
        self.has_held = False  # anything, however little
        self.first: int | None = None  # the bar of the run's first decision
        self.current: Spell | None = None
        self.longest = Spell(0, 0, 0, 0)

    def record(self, batch: Decisions, moments: Moments, weights: Floats) -> None:
        self.first = int(batch.due[0]) if self.first is None else self.first
        is_idle = np.abs(weights).sum(axis=1) < self.smallest
        self.has_held = self.has_held or bool(weights.any())
        bets_so_far, earlier = np.cumsum(~is_idle), self.current
        if bets_so_far[-1]:
            self.current, self.has_bet = None, True
        if not is_idle.any():
            return
        reasons = reasons_of(batch, moments)
        rows = np.flatnonzero(is_idle & (reasons >= 0))
        if not len(rows):
            return
        breaks = bets_so_far[rows[1:]] != bets_so_far[rows[:-1]]
        firsts, ends = batch.due[rows[np.append(True, breaks)]], rows[np.append(breaks, True)]
        if earlier and not bets_so_far[rows[0]]:
            firsts[0] = earlier.first
        lasts, instants = batch.due[ends], batch.bars.instants
        spells = np.stack(
            [firsts, lasts, instants[lasts] - instants[firsts], reasons[ends]], axis=1
        )
        longest = Spell(*spells[spells[:, 2].argmax()].tolist())
        self.longest = max(self.longest, longest, key=lambda spell: spell.length)
        if bets_so_far[rows[-1]] == bets_so_far[-1]:
            self.current = Spell(*spells[-1].tolist())

    def note(self, name: str, batch: Decisions) -> str | None:
        """On the spell that lasts to the end, or else on the longest, if it is long enough."""

        def day(bar: int) -> str:
            return bar_name(batch.bars.time[bar])

        if self.current and not self.has_bet:
            size = f" as much as {100 * self.smallest:g}% of the account" * self.has_held
            return f"{name} never bet{size}: {REASONS[self.current.reason]}."
        half_way = ((self.first or 0) + int(batch.due[-1])) / 2  # for a run that is itself short
        if (spell := self.current) and (
            spell.length >= LONG_LAST_SPELL or spell.first <= half_way <= spell.last
        ):
            return f"{name} stopped betting on {day(spell.first)}: {REASONS[spell.reason]}."
        if (spell := self.longest).length >= LONG_SPELL:
            dates = f"from {day(spell.first)} to {day(spell.last)}"
            return f"{name} did not bet {dates}: {REASONS[spell.reason]}."
        return None


def reasons_of(batch: Decisions, moments: Moments) -> Ints:
    """For each decision, the place in REASONS of why it would not bet, or −1 if it has no view."""
    is_forecast = batch.views.mean is not None
    has_view = (moments.side != 0) | (moments.known & is_forecast)
    side = moments.side if moments.keeps_sides else np.sign(moments.before_costs)
    conditions = [
        ~has_view.any(axis=1),
        ~(has_view & moments.known).any(axis=1),
        (side * moments.before_costs <= 1e-12).all(axis=1),
        (side * moments.excess <= 0).all(axis=1),
    ]
    return np.select(conditions, [-1, 0, 1 if is_forecast else 2, 3], 4)
