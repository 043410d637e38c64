"""Walk-forward's one account, traded in segments by each chosen setting in turn."""

from itertools import groupby

import numpy as np

from backtester.analysis.weights import gross_of
from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, Views
from backtester.contracts.recorder import Recorder
from backtester.engine.account import Account
from backtester.engine.clock import Clock
from backtester.research.sweeps.folds import Fold
from backtester.research.sweeps.recording import Recording
from backtester.research.sweeps.selection import CASH, Ranking
from backtester.research.sweeps.study import Strategy, Study
from backtester.run.setup import Setup


class CashSignal(BlockSignal):
    def __repr__(self) -> str:
        return "cash"

    def on_block(self, bars: Bars, first: int) -> Views:
        return Views(np.zeros((len(bars) - first, len(bars.symbols))))


IN_CASH = Strategy(CashSignal(), None, {})


class SignalScaler:
    """Puts the segments' signals on one scale for the analysis. The sizers see them as they are.

    Otherwise a setting with large scores would pass for one with strong views.
    """

    size = 0.0  # of the signal so far, as scaled

    def scaled(self, views: Views, assets: int, switch: int, stop: int) -> Views:
        """A segment's views, with their mean size before the switch matched to the last one's.

        Forecasts and weights have units of their own, so they are left as they are.
        """
        sizes = gross_of(views.take(slice(stop)).proportional(assets))
        before, so_far = (mean_size(sizes[:bar]) for bar in (switch, stop))
        is_free = views.mean is None and not views.are_weights and self.size and so_far
        factor = self.size / (before or so_far) if is_free else 1.0
        self.size = factor * so_far or self.size
        own = views.take(np.arange(switch, stop))  # a copy frees the rest
        return own._replace(score=own.score * factor)


def mean_size(sizes: Floats) -> float:
    """On the bars with a bet, so that neither a warm-up nor a rare signal counts as small."""
    return float(sizes.sum()) / max(int(np.count_nonzero(sizes)), 1)


def segments_of(windows: list[Fold], ranking: Ranking, stop: int) -> list[tuple[int, int]]:
    """Each setting that decides in turn, and the bar on which it no longer does."""
    segments = []
    for window, number in zip(windows, ranking.chosen.tolist(), strict=True):
        ends = stop if window is windows[-1] else window.test.last
        fails = min(ranking.stops.get(number, ends), ends)
        if fails > window.test.first:
            segments.append((number, fails))
        if fails < ends:
            segments.append((CASH, ends))
    return [list(same)[-1] for _, same in groupby(segments, key=lambda segment: segment[0])]


def stitch(study: Study, setup: Setup, windows: list[Fold], ranking: Ranking) -> Clock:
    """Each segment's signal and sizer warm up on all earlier bars, then take over the account."""
    opens, tape, capital = windows[0].test.first, setup.tape, setup.options.capital
    account = Account(tape, tape.config, opens, capital)
    segments = segments_of(windows, ranking, setup.stop)
    last_stop = dict(segments)
    recordings: dict[int, Recording] = {}
    notes: dict[str, str] = {}
    views, forecasts, last_legs, scaler = [], [], None, SignalScaler()
    recorder = Recorder(tape)
    for number, stop in segments:
        signal, sizer, options = IN_CASH if number == CASH else study.strategy(number)
        own = study.setup(options) if options else setup  # its tape has the segment's schedule
        recording = recordings.pop(number, None) or Recording(signal, own, last_stop[number])
        if stop < last_stop[number]:
            recordings[number] = recording
        clock = Clock(own.tape, recording, own.clock(recording, sizer).sizer, capital)
        clock.resume(account, last_legs)
        switch = account.stop
        clock.run(switch, stop)
        views.append(scaler.scaled(recording.views, len(tape.symbols), switch, stop))
        for name, rows in recording.recorder.between(switch, stop).items():
            recorder.table(name, stop, rows.shape[1:])[switch:stop] = rows
        forecasts += clock.sizer.forecasts
        last_legs, notes = clock.last_legs, notes | clock.sizer.notes
        if remarks := recording.signal.remarks(Bars(own.tape, stop)):
            notes["signal"] = " ".join(remarks)
        if account.ruined:
            break
    clock.views, clock.first_view, clock.sizer.notes = views, opens, notes
    clock.sizer.forecasts, clock.recorder = forecasts, recorder
    return clock
