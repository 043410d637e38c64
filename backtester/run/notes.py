"""What a run did as it was told, and its user is unlikely to have meant."""

import numpy as np

from backtester.contracts import Bars
from backtester.data.prices import some
from backtester.engine.clock import Clock


def cautions(clock: Clock) -> list[str]:
    remarks = clock.signal.remarks(Bars(clock.tape, clock.bar))
    return [*remarks, *views_lost_in_gaps(clock)]


def views_lost_in_gaps(clock: Clock) -> list[str]:
    """A score that goes missing with its price sells on each holiday, and buys back after it."""
    tape, bar = clock.tape, clock.first_view
    if bar is None or not tape.has_gaps or any(views.legs for views in clock.views):
        return []
    missing = np.isnan(tape.quoted_close[bar : clock.bar])
    blind = np.concatenate([np.isnan(views.score) for views in clock.views])
    dropped, regained = (missing & blind)[:-1], ~(missing | blind)[1:]
    lost = (dropped & regained & tape.listed[bar : clock.bar - 1]).sum(axis=0)
    symbols = [symbol for symbol, gaps in zip(tape.symbols, lost, strict=True) if gaps > 1]
    if not symbols:
        return []
    return [
        f"{clock.signal!r} drops its view on {some(symbols)} on bars without a price, which "
        "closes the position. Give it a score there too, as from bars.last_close."
    ]
