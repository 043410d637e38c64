"""Prices from returns."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.history import PriceHistory, distinct, in_order
from backtester.data.options import AS_RETURNS
from backtester.data.wording import some

FIRST_PRICE = 100.0
TOTAL_LOSS = 1e-8  # what is left after a return of -100%, since a price is above zero
MISSING_PERCENT = (-99.99, -999.0)  # Kenneth French's codes


def compound(
    assets: list[PriceHistory], unit: str, accepted: Callable[[str], bool]
) -> list[PriceHistory]:
    """Turn the field "return" of one table's assets into closes.

    Each starts at 100 on the bar before its first return, so that this return is earned too.
    `accepted` says of a symbol whether its returns are real however large they are.
    """
    assets = [in_order(bars) for bars in assets]
    clocks = [bars.instants if bars.clock is None else bars.clock for bars in assets]
    clock = distinct(np.concatenate(clocks))
    if not len(clock):
        return [_price_index(bars, np.empty(0), clock) for bars in assets]
    clock = np.append(_bar_before(clock, assets[0].daily), clock)
    assets = [
        _price_index(bars, _gross(bars, unit, accepted(bars.symbol)), clock) for bars in assets
    ]
    if holed := [bars for bars in assets if len(bars.rows) and _has_holes(bars, clock)]:
        whose = some([bars.symbol for bars in holed], 1)
        note = f"Some dates have no return for {whose}. Nothing is earned on them."
        for bars in holed:
            bars.origin.notes.append(note)
    return assets


def _has_holes(bars: PriceHistory, clock: Ints) -> bool:
    first, last = np.searchsorted(clock, bars.instants[[0, -1]])
    return bool(last - first >= len(bars.rows))


def _gross(bars: PriceHistory, unit: str, accepted: bool) -> Floats:
    values = bars.fields["return"]
    if unit == "percent":
        values = np.where(np.isin(values, MISSING_PERCENT), np.nan, values / 100)
    with np.errstate(over="ignore"):
        gross = np.exp(values) if unit == "log" else values if unit == "gross" else 1 + values
    for bar in np.flatnonzero((gross < 0) | np.isinf(gross))[:1]:
        problem = f"a return of {gross[bar] - 1:+,.0%} is impossible. {AS_RETURNS}"
        raise bars.error(bar, "return", problem)
    large = np.abs(gross - 1) > 0.5
    if large.any() and large.mean() > 0.5 and not accepted:
        raise bars.error(
            int(large.argmax()),
            "return",
            f"most of {bars.symbol}'s returns are beyond 50% a bar. {AS_RETURNS} If they are "
            "prices, leave that out. If they are real, pass accept_jumps=True (--accept-jumps).",
        )
    return gross


def _price_index(bars: PriceHistory, gross: Floats, clock: Ints) -> PriceHistory:
    known = np.flatnonzero(~np.isnan(gross))
    bars, origin = bars.take(known), bars.origin
    bars.fields = {"close": FIRST_PRICE * np.maximum(gross[known], TOTAL_LOSS).cumprod()}
    origin.remarks.append(f"returns, compounded from {FIRST_PRICE:g}")
    origin.split_adjusted = origin.from_returns = True
    if not len(known):
        return bars
    first = np.searchsorted(clock, bars.instants[0])
    bars.instants, bars.rows = (
        np.append(clock[first - 1], bars.instants),
        np.append(bars.rows[0], bars.rows),
    )
    bars.fields["close"] = np.append(FIRST_PRICE, bars.fields["close"])
    return bars


def _bar_before(clock: Ints, daily: bool) -> int:
    """When the first return's period began, judging by the spacing of the later ones."""
    step = int(np.median(np.diff(clock[:200]))) if len(clock) > 1 else DAY
    first = pd.Timestamp(int(clock[0]))
    if months := round(step / DAY / 30.44) * (step > 25 * DAY):
        before = first - pd.DateOffset(months=months)
        return (before + pd.offsets.MonthEnd(0) if first.day > 24 else before).value
    if daily and step < 5 * DAY:
        has_weekends = (pd.DatetimeIndex(clock[:200]).day_of_week > 4).any()
        return (first - (pd.offsets.Day() if has_weekends else pd.offsets.BDay())).value
    return first.value - step
