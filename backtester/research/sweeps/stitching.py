"""One account, handed from each chosen setting to the next."""

from itertools import groupby

import numpy as np

from backtester.analysis.weights import gross_of
from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, Decisions, Views
from backtester.engine.account import Account
from backtester.engine.clock import Clock
from backtester.research.sweeps.recording import Recording
from backtester.research.sweeps.selection import CASH, Standings
from backtester.research.sweeps.study import Study
from backtester.research.sweeps.windows import Window
from backtester.run.setup import Setup


class Cash(BlockSignal):
    def on_block(self, bars: Bars, first: int) -> Views:
        return Views(np.zeros((len(bars) - first, len(bars.symbols))))


class Leg(Clock):
    """Its schedule begins where it takes over, so that a switch is traded at once."""

    switch: int

    def decisions(self, views: Views, bars: Bars, anchor: int, first: int, stop: int) -> Decisions:
        return super().decisions(views, bars, self.switch if self.account else anchor, first, stop)


class Yardstick:
    """Puts the legs' signals on one scale for the analysis. The sizers see them as they are.

    Otherwise a setting with large scores would pass for one with strong views.
    """

    size = 0.0  # of the signal so far, as scaled

    def scaled(self, views: Views, assets: int, switch: int, stop: int) -> Views:
        """A leg's own views. Its mean size before the switch is matched to the last leg's.

        A forecast has units of its own, so it is left as it is.
        """
        sizes = gross_of(views.take(slice(stop)).proportional(assets))
        before, so_far = (mean_size(sizes[:bar]) for bar in (switch, stop))
        is_free = views.mean is None and self.size and so_far
        factor = self.size / (before or so_far) if is_free else 1.0
        self.size = factor * so_far or self.size
        own = views.take(np.arange(switch, stop))  # a copy frees the rest
        return own._replace(score=own.score * factor)


def mean_size(sizes: Floats) -> float:
    """On the bars with a bet, so that neither a warm-up nor a rare signal counts as small."""
    return float(sizes.sum()) / max(int(np.count_nonzero(sizes)), 1)


def legs_of(windows: list[Window], standings: Standings, stop: int) -> list[tuple[int, int]]:
    """Each setting that decides in turn, and the bar on which it no longer does."""
    legs = []
    for window, number in zip(windows, standings.chosen.tolist(), strict=True):
        ends = stop if window is windows[-1] else window.test.last
        fails = min(standings.stops.get(number, ends), ends)
        legs += [(number, fails)] * (fails > window.test.first) + [(CASH, ends)] * (fails < ends)
    return [list(same)[-1] for _, same in groupby(legs, key=lambda leg: leg[0])]


def run_relay(study: Study, setup: Setup, windows: list[Window], standings: Standings) -> Clock:
    """Each leg's signal and sizer warm up on all earlier bars, then meet the book as it stands."""
    opens, tape, capital = windows[0].test.first, setup.tape, study.options.capital
    account = Account(tape, tape.config, opens, capital, standings.leaves_alone)
    legs = legs_of(windows, standings, setup.stop)
    last_turn = dict(legs)
    recordings: dict[int, Recording] = {}
    notes: dict[str, str] = {}
    views, last_legs, yardstick = [], None, Yardstick()
    for number, stop in legs:
        signal, sizer = (Cash(), None) if number == CASH else study.strategy(number)
        recording = recordings.pop(number, None) or Recording(signal, setup, last_turn[number])
        if stop < last_turn[number]:
            recordings[number] = recording
        leg = Leg(tape, recording, setup.clock(recording, sizer).sizer, capital)
        leg.opened, leg.switch, leg.last_legs = account, account.stop, last_legs
        leg.run(leg.switch, stop)
        views.append(yardstick.scaled(recording.views, len(tape.symbols), leg.switch, stop))
        last_legs, notes = leg.last_legs, notes | leg.sizer.notes
        if remarks := recording.signal.remarks(Bars(tape, stop)):
            notes["signal"] = " ".join(remarks)
        if account.ruined:
            break
    leg.views, leg.first_view, leg.sizer.notes = views, opens, notes
    return leg
