"""Several assets' bars on one clock."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, read_only
from backtester.data.cleaning.history import NO_EVENT, PriceHistory, distinct
from backtester.data.cleaning.periods import period_of
from backtester.data.options import check_cells
from backtester.data.readers.dates import USUAL_UNIT
from backtester.errors import DataError

LONGER_BARS = {"quarterly": 80 * DAY, "monthly": 25 * DAY, "weekly": 5 * DAY}


def align(histories: Sequence[PriceHistory]) -> tuple[pd.DatetimeIndex, dict[str, Floats]]:
    priced = [history for history in histories if len(history.rows)]
    if not priced:
        raise DataError(f"{histories[0].origin.source} holds no prices.")
    zone = _common_zone(priced)
    clocks = [history.clock for history in histories if history.clock is not None]
    instants = _union([history.instants for history in priced] + clocks)
    check_cells("The assets on one clock", len(instants), len(histories))
    bars = [
        slice(None) if len(h.rows) == len(instants) else np.searchsorted(instants, h.instants)
        for h in histories
    ]
    names = {name for history in priced for name in history.fields}
    stack = partial(_stack, histories, bars, len(instants))
    if len(histories) > 1 and len(instants) * len(histories) > 1 << 20:
        with ThreadPoolExecutor() as pool:
            stacks = list(pool.map(stack, names))
    else:
        stacks = list(map(stack, names))
    fields = {name: v for name, v in zip(names, stacks, strict=True) if _has_values(name, v)}
    coarse = instants // 1000  # pandas' usual unit, wherever it loses nothing
    exact = USUAL_UNIT == "us" and np.array_equal(coarse * 1000, instants)
    time = pd.DatetimeIndex(coarse.view("M8[us]") if exact else instants.view("M8[ns]"), copy=False)
    return time.tz_localize("UTC").tz_convert(zone) if zone else time, fields


def bar_length(instants: Ints, daily: bool) -> str | None:
    """Such as "daily" or "5-minute". None where the bars are too few or too irregular to say."""
    if daily and (period := period_of(instants)):
        return period.name
    gaps = np.sort(np.diff(instants[:500]))
    if len(gaps) < 3:
        return None
    short = int(gaps[len(gaps) // 10])
    if daily:
        regular = gaps[len(gaps) * 6 // 10] <= 1.5 * short
        longer = next((name for name, least in LONGER_BARS.items() if short >= least), None)
        return (longer if regular else None) if longer else "daily"
    if gaps[len(gaps) * 6 // 10] != short:
        return None
    units = {"hour": 3600, "minute": 60, "second": 1}
    unit = next(
        (unit for unit, seconds in units.items() if short % (seconds * 10**9) == 0), "second"
    )
    return f"{short / 1e9 / units[unit]:g}-{unit}"


def check_bar_lengths(histories: Sequence[PriceHistory]) -> None:
    priced = [history for history in histories if len(history.rows)]
    if len(priced) < 2:
        return
    lengths = [bar_length(history.instants, history.daily) for history in priced]
    if len({history.daily for history in priced}) > 1:
        lengths = [
            length or ("daily" if history.daily else "intraday")
            for length, history in zip(lengths, priced, strict=True)
        ]
    whose = {length: h.symbol for length, h in zip(lengths, priced, strict=True) if length}
    if len(whose) > 1:
        listed = ", ".join(f"{symbol} has {length} bars" for length, symbol in whose.items())
        raise DataError(
            f"Bars of different lengths cannot share a clock: {listed}. Resample them to one "
            "length, or test them apart."
        )


def _common_zone(histories: Sequence[PriceHistory]) -> str | None:
    whose = {history.zone: history.symbol for history in histories}
    if len(whose) == 1:
        return histories[0].zone
    if None in whose:
        raise DataError(
            f"{whose[None]}'s times have no zone, so they cannot be matched with the others'. "
            "Name it: timezone='America/New_York' (--timezone)."
        )
    return "UTC"


def _union(clocks: list[Ints]) -> Ints:
    longest = max(clocks, key=len)
    others = [clock for clock in clocks if clock is not longest]
    others = [clock for clock in others if not np.array_equal(clock, longest[-len(clock) :])]
    return distinct(np.concatenate([longest, *others])) if others else longest


def _stack(
    histories: Sequence[PriceHistory], bars: list[Ints | slice], size: int, name: str
) -> Floats:
    own = [history.fields.get(name, ()) for history in histories]
    if len(own) == 1 and len(own[0]) == size:
        return read_only(np.ascontiguousarray(own[0]).reshape(size, 1))
    stacked, block = np.empty((size, len(own))), np.empty((min(len(own), 32), size))
    for start in range(0, len(own), 32):  # a column at a time would miss the cache
        group = own[start : start + 32]
        for row, values, places in zip(block, group, bars[start:], strict=False):
            if len(values) < size:
                row[:] = NO_EVENT.get(name, np.nan)
            if len(values):
                row[places] = values
        stacked[:, start : start + 32] = block[: len(group)].T
    return read_only(stacked)


def _has_values(name: str, values: Floats) -> bool:
    if name in NO_EVENT:
        return bool((values != NO_EVENT[name]).any())
    return not (np.isnan(values[-1]).all() and np.isnan(values).all())
