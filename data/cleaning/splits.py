"""Splits that the source does not list: found in the prices, or stated by the user."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.adjustments import growth, whole_cents
from backtester.data.cleaning.history import PriceHistory
from backtester.data.cleaning.periods import period_of

USUAL_SPLITS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60])
RATIOS = np.array([1.5, *USUAL_SPLITS, *1 / USUAL_SPLITS])  # new shares for each old one
SMALLEST_MOVE = 1.38  # three for two, allowing for the day's own move
LONG_GAP = 35 * DAY  # across missing months, any move is possible
NEIGHBOURS = 20  # bars on each side that show an asset's ordinary moves

# How many standard deviations a move must be: in whole cents, and in the fractions of a cent that
# adjusting leaves. Crashes of a third and bids at double the price are as common as such splits.
SIGMAS = {"usual": (5.0, 9.0), "two for one": (5.0, 18.0), "rare": (18.0, 18.0)}
NEWS_VOLUME = 5.0  # times the usual value traded; a split hardly changes it


class SuspectedSplit(NamedTuple):
    bar: int
    ratio: float
    clear: bool  # False for a fall that the asset's ordinary moves could also explain
    after_halt: bool  # then a move of any size is ordinary
    neighbours: int  # the moves around it that show what is ordinary
    flat: bool  # whether most of those are zero


def suspected_splits(fields: dict[str, Floats], instants: Ints) -> Iterator[SuspectedSplit]:
    """Moves that match a usual ratio, and are far larger than those of the bars around them.

    Each bar needs a close. The other `fields` of `Quotes` are used if they are there.
    """
    moves = growth(fields)
    for move in np.flatnonzero((moves > SMALLEST_MOVE) | (moves < 1 / SMALLEST_MOVE)).tolist():
        start, stop = max(move - NEIGHBOURS, 0), move + NEIGHBOURS + 1
        others = np.sort(np.abs(np.log(np.delete(moves[start:stop], move - start))))
        sigma = others[3 * len(others) // 4] / 1.15 if len(others) else 0.0  # upper quartile
        ratio = float(RATIOS[np.abs(np.log(RATIOS * moves[move])).argmin()])
        size = abs(np.log(ratio))
        tolerance = min(max(4 * sigma, 0.07 * size), 0.2 * size, 0.2)
        miss = abs(np.log(ratio * moves[move]))
        close = fields["close"][start : stop + 1]
        as_traded = (whole_cents(close) | (close * 64 % 1 == 0)).mean() > 0.4
        kind = "rare" if ratio in (1.5, 0.5) else "two for one" if ratio == 2 else "usual"
        clear = miss <= tolerance and size >= sigma * SIGMAS[kind][not as_traded]
        if not (clear or (as_traded and ratio > 1 and miss <= 3 * sigma < size)):
            continue
        gaps = np.diff(instants[start : stop + 1])
        gap, usual = gaps[move - start], np.median(gaps)
        if gap > max(LONG_GAP, 3 * usual):
            continue
        if not _traded_as_news(fields, move + 1, ratio, usual < 5 * DAY):
            halt = gap > max(7 * DAY, 3 * usual)
            yield SuspectedSplit(move + 1, ratio, bool(clear), halt, len(others), not sigma)


def _traded_as_news(fields: dict[str, Floats], bar: int, ratio: float, daily: bool) -> bool:
    """A split is complete at the open, and brings no rush of trading."""
    if daily and "open" in fields and not np.isnan(opened := fields["open"][bar]):
        before, after = fields["close"][bar - 1 : bar + 1]
        # Some vendors copy the previous close into the open.
        if opened != before and abs(np.log(opened / before)) < abs(np.log(after / opened)):
            return True
    if "volume" not in fields:
        return False
    usual = np.median(fields["volume"][max(bar - NEIGHBOURS, 0) : bar])
    return bool(fields["volume"][bar] > NEWS_VOLUME * max(ratio, 1) * usual > 0)


def check_splits(bars: PriceHistory, stated: Ints, accepted: bool) -> None:
    """Refuse a move that looks like a split, but for those on the `stated` bars.

    It is only noted where it is not clear, after a halt, and among too few prices to judge by.
    """
    if bars.origin.split_adjusted:
        return
    found = [s for s in suspected_splits(bars.fields, bars.instants) if s.bar not in stated]
    clear = [s for s in found if s.clear and not s.after_halt]
    doubtful = [s for s in clear if s.neighbours >= (2 if s.flat else 3)]
    if bars.origin.in_memory:  # a program's short or flat table is a scenario
        doubtful = [s for s in doubtful if s.neighbours >= 10 and not s.flat]
    if doubtful and not accepted:
        others = ", ".join(bars.when(s.bar) for s in found if s not in doubtful)
        also = f" The moves of {others[:118]} may be splits too." * bool(others)
        raise bars.error(doubtful[0].bar, "close", _refusal(bars, doubtful[:12]) + also)
    bars.origin.notes += split_notes(bars, found)


def split_notes(bars: PriceHistory, accepted: list[SuspectedSplit]) -> list[str]:
    return [
        f"{bars.symbol} {_describe(bars, suspect)}. That was accepted as real. If it was a "
        "split, give it in splits= (--splits)."
        for suspect in sorted(accepted, key=lambda suspect: not suspect.clear)[:3]
    ]


def _describe(bars: PriceHistory, suspect: SuspectedSplit) -> str:
    before, after = bars.fields["close"][suspect.bar - 1 : suspect.bar + 1]
    ratio = _ratio_text(suspect.ratio).replace(":", "-for-")
    return (
        f"goes from {before:g} to {after:g} on {bars.when(suspect.bar)}, the size of a split "
        f"of {ratio}"
    )


def _ratio_text(ratio: float) -> str:
    return "3:2" if ratio == 1.5 else f"{ratio:g}:1" if ratio > 1 else f"1:{1 / ratio:g}"


def _refusal(bars: PriceHistory, suspects: list[SuspectedSplit]) -> str:
    ratios = {bars.when(suspect.bar)[:10]: _ratio_text(suspect.ratio) for suspect in suspects}
    flag = ",".join(f"{bars.symbol}@{date}={ratio}" for date, ratio in ratios.items())
    more = f", and has {len(suspects) - 1} more like it" * (len(suspects) > 1)
    return (
        f"{bars.symbol} {_describe(bars, suspects[0])}{more}. Look up each date, and give load "
        f"the true ratio, or 1 where the move is real: splits={ {bars.symbol: ratios} } "
        f"(--splits {flag!r}). If the prices are adjusted already, pass adjusted=True "
        "(--adjusted). If all such moves are real, pass accept_jumps=True (--accept-jumps)."
    )


def state_splits(bars: PriceHistory, ratios: Mapping[pd.Timestamp, float]) -> Ints:
    """Enter the user's splits, by ex-date, and return their bars. Dates out of range are unused."""
    if not ratios or len(bars.rows) < 2:
        return np.empty(0, np.int64)
    close = bars.fields["close"]
    splits = bars.fields.get("splits", np.ones(len(close))).copy()
    period = period_of(bars.instants) if bars.daily else None
    stated: dict[int, float] = {}
    for date, ratio in ratios.items():
        instant = (date.tz_localize(bars.zone) if bars.zone else date).value
        if period:  # the bar of the date's week or month, whichever day it is dated
            instant = int(period.first_day(period.number(np.array([instant])))[0])
        bar = int(np.searchsorted(bars.instants, instant))
        if 0 < bar < len(close):
            stated[bar] = stated.get(bar, 1.0) * ratio
    splits[list(stated)] = list(stated.values())
    bars.fields["splits"] = splits
    return np.array(list(stated), np.int64)
