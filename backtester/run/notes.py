"""Notes on what a run did that its user is unlikely to expect."""

import numpy as np

from backtester.contracts import Bars
from backtester.data.wording import some
from backtester.engine.clock import Clock
from backtester.signals import Precomputed, Vectorized
from backtester.signals.adapters.per_bar import PerBarSignal


def cautions(clock: Clock) -> list[str]:
    remarks = clock.signal.remarks(Bars(clock.tape, clock.bar))
    return [
        *remarks,
        *diluted_weights(clock),
        *views_lost_in_gaps(clock),
        *reversed_settlements(clock),
    ]


def diluted_weights(clock: Clock) -> list[str]:
    """Scores that always add up to one were probably meant as weights."""
    signal, is_default = clock.signal, getattr(clock.sizer, "is_default", False)
    is_labelled = isinstance(signal, PerBarSignal) and signal.names_assets
    if not (is_default and (is_labelled or isinstance(signal, Precomputed | Vectorized))):
        return []
    is_diluted = False
    for views in reversed(clock.views):
        if views.are_weights or views.mean is not None or views.legs:
            return []
        for score in views.score[-1:], views.score:  # one row settles it for most signals
            totals = np.nansum(score, axis=1)
            if not ((abs(totals - 1) < 0.011) | (np.nansum(abs(score), axis=1) == 0)).all():
                return []
        shared = score[(totals > 0) & ((~np.isnan(score)).sum(axis=1) > 1)]
        is_diluted |= bool(len(shared) if is_labelled else (shared % 1 > 0).any())
    return [
        f"The scores of {signal!r} add up to 1, like weights, but each was divided by the number "
        "of views, which leaves the rest in cash. To hold them as they stand, wrap them in "
        "Weights(...)."
    ] * is_diluted


def reversed_settlements(clock: Clock) -> list[str]:
    if clock.account is None or not clock.tape.has_gaps:
        return []
    book = clock.account.book
    restored = np.flatnonzero((book["settled_bar"] > 0) & (book["settled_shares"] == 0))
    if not len(restored):
        return []
    return [
        f"{some([clock.tape.symbols[asset] for asset in restored])} traded again after being "
        "settled as delisted. The holding was restored, and bears the move across the gap. The "
        "ledger has the dates."
    ]


def settlements(clock: Clock) -> list[str]:
    if clock.account is None or not clock.tape.has_gaps:
        return []
    sold = [clock.tape.symbols[i] for i in np.flatnonzero(clock.account.book["settled_shares"])]
    if not sold:
        return []
    return [
        f"The prices of {some(sold)} end while held, so the position is closed at the last one, as "
        "a delisting. Load newer prices if it still trades."
    ]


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
