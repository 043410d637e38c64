"""Checking a bar that a user pushes, before anything has changed."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data.cleaning.adjustments import growth
from backtester.data.cleaning.jumps import UNIT_FLIP
from backtester.data.cleaning.periods import merged
from backtester.data.cleaning.splits import LONG_GAP, NEIGHBOURS, SMALLEST_MOVE, suspected_splits
from backtester.data.prices import Quotes
from backtester.errors import DataError, unknown_symbol
from backtester.market.tape import ABSENT, Tape

MEND = "Correct it, give its split, or make the stream with accept_jumps=True."
FIELDS = tuple(enumerate(Quotes._fields))
UNLABELLED = np.ndarray, list, float  # the usual types, which are quicker to test for than Mapping
SQUARED_MOVE = SMALLEST_MOVE**2


def as_quotes(given: tuple[Any, ...], symbols: tuple[str, ...]) -> Quotes:
    """One bar, from the user's value for each of the fields of `Quotes`."""
    rows: list[Any] = list(given)
    for place, name in FIELDS:
        if rows[place] is not None or name == "close":
            rows[place] = row_of(name, rows[place], symbols)
    return Quotes._make(rows)


def row_of(name: str, values: Any, symbols: tuple[str, ...]) -> Floats:
    """One number per asset, by label if there are labels."""
    if type(values) not in UNLABELLED and isinstance(values, Mapping | pd.Series):
        values = by_label(name, values, symbols)
    try:
        row = np.array(values, float, ndmin=2)
    except (TypeError, ValueError):
        raise DataError(f"its {name} must hold numbers, not {values!r:.60}.") from None
    if row.shape != (1, len(symbols)):
        raise DataError(f"its {name} has {row.size} number(s) for {len(symbols)} symbol(s).")
    if name in ABSENT:  # vendors write 0 or nothing where there is no event
        row[np.isnan(row) | (row == 0)] = ABSENT[name]
    return row


def by_label(name: str, values: Mapping[Any, Any] | pd.Series, symbols: tuple[str, ...]) -> Any:
    """In the order of `symbols`, with None for any that is left out."""
    if isinstance(values, pd.Series):
        labels, numbers = values.index.tolist(), values.tolist()
    elif name == "close" and not values:
        raise DataError("it has no close at all. Give NaN for an asset without a price.")
    else:
        labels, numbers = list(values), list(values.values())
    if tuple(labels) == symbols:
        return numbers
    labelled = dict(zip(map(str, labels), numbers, strict=True))
    if len(labelled) < len(labels):
        raise DataError(f"its {name} names an asset twice.")
    numbers = [labelled.pop(symbol, None) for symbol in symbols]
    if labelled:
        raise unknown_symbol(min(labelled), symbols, f"its {name}")
    return numbers


def is_ordinary(quotes: Quotes, closes: list[float], last: list[float]) -> bool:
    """Whether the bar is so like the `last` closes that no other check could find a fault in it."""
    _, opens, highs, lows, volume, dividends, splits = quotes
    for prices in opens, highs, lows:
        if prices is not None and not are_near(prices.tolist()[0], closes):
            return False
    if volume is not None and not all(0 <= shares < np.inf for shares in volume.tolist()[0]):
        return False
    return dividends is splits is None and are_near(closes, last)


def are_near(prices: list[float], others: list[float]) -> bool:
    """False if any is NaN."""
    for price, other in zip(prices, others):  # noqa: B905 (both take twice as long)
        if not other < SMALLEST_MOVE * price < SQUARED_MOVE * other:
            return False
    return True


def refuse_impossible(quotes: Quotes, symbols: tuple[str, ...]) -> None:
    for name, row in zip(Quotes._fields, quotes, strict=True):
        if row is None:
            continue
        may_be_zero = name in ("volume", "dividends")
        for symbol, value in zip(symbols, row[0].tolist(), strict=True):
            if value < 0 or value == np.inf or (value == 0 and not may_be_zero):
                raise DataError(f"{symbol}'s {name} cannot be {value:g}. Use NaN for none.")


class PendingActions(NamedTuple):
    """The dividends and splits of assets that have had no close since, as one row each."""

    dividends: Floats
    splits: Floats


def on_priced_assets(
    quotes: Quotes, pending: PendingActions | None
) -> tuple[Quotes, PendingActions | None]:
    """Blank the fields of an asset without a close. Its dividends and splits wait for the next."""
    if pending is None and not math.isnan(sum(quotes.close[0].tolist())):
        return quotes, None
    if pending is None and all(field is None for field in quotes[1:]):
        return quotes, None
    missing = np.isnan(quotes.close)
    splits = np.ones(missing.shape) if quotes.splits is None else quotes.splits
    paid = np.zeros(missing.shape) if quotes.dividends is None else quotes.dividends
    if pending is not None:
        paid, splits = paid + pending.dividends / splits, splits * pending.splits
    fields = quotes._replace(dividends=paid, splits=splits)._asdict()
    kept = {
        name: np.where(missing, ABSENT.get(name, np.nan), row)
        for name, row in fields.items()
        if row is not None
    }
    waiting = PendingActions(np.where(missing, paid, 0.0), np.where(missing, splits, 1.0))
    is_waiting = waiting.dividends.any() or (waiting.splits != 1).any()
    return Quotes(**kept), waiting if is_waiting else None


def with_later_row(bars: Quotes, row: Quotes) -> Quotes:
    """The last of `bars`, updated by another row for its period wherever that has a value."""
    fields = {}
    for name, earlier, later in zip(Quotes._fields, bars, row, strict=True):
        if given := [values[-1] for values in (earlier, later) if values is not None]:
            both = pd.DataFrame(given).ffill().bfill().to_numpy()
            fields[name] = merged(name, both, np.array([0]), np.array([len(both) - 1]))
    return Quotes(**{name: np.ascontiguousarray(values) for name, values in fields.items()})


def with_pending(quotes: Quotes, pending: PendingActions | None) -> Quotes:
    """Many bars, with what was pending added to each asset's first close among them."""
    if pending is None:
        return quotes
    shape = quotes.close.shape
    splits = np.ones(shape) if quotes.splits is None else quotes.splits.copy()
    paid = np.zeros(shape) if quotes.dividends is None else quotes.dividends.copy()
    priced = ~np.isnan(quotes.close)
    bar, asset = np.nonzero(priced & (priced.cumsum(axis=0) == 1))
    paid[bar, asset] += pending.dividends[0, asset] / splits[bar, asset]
    splits[bar, asset] *= pending.splits[0, asset]
    return quotes._replace(dividends=paid, splits=splits)


def first_bar(quotes: Quotes) -> Quotes:
    """The first closes and events of many bars. `load` has checked all but the move to those."""
    events = (None if rows is None else rows[:1] for rows in (quotes.dividends, quotes.splits))
    return Quotes(quotes.close[:1], None, None, None, None, *events)


def refuse_jumps(quotes: Quotes, instant: int, last: list[float], tape: Tape, splits: bool) -> None:
    """Refuse what `load` would: a change of unit and, with `splits`, an unlisted split."""
    for name in ("open", "high", "low"):
        if (row := getattr(quotes, name)) is not None:
            ratios = (row / quotes.close)[0].tolist()
            for symbol, ratio in zip(tape.symbols, ratios, strict=True):
                if ratio > UNIT_FLIP or ratio < 1 / UNIT_FLIP:
                    raise DataError(f"{symbol}'s {name} is in another unit than its close. {MEND}")
    worth = quotes.close if quotes.dividends is None else quotes.close + quotes.dividends
    worth = worth if quotes.splits is None else worth * quotes.splits
    for asset, (close, before) in enumerate(zip(worth[0].tolist(), last, strict=True)):
        is_large = close > SMALLEST_MOVE * before or before > SMALLEST_MOVE * close
        if is_large and (likeness := likeness_of(quotes, instant, tape, asset, splits)):
            raise DataError(
                f"{tape.symbols[asset]} moves from {before:g} to {close:g}, like {likeness}. {MEND}"
            )


def likeness_of(quotes: Quotes, instant: int, tape: Tape, asset: int, splits: bool) -> str | None:
    """The mistake that an asset's move to this bar looks like, judged beside its recent bars."""
    bars = np.flatnonzero(~np.isnan(tape.quoted_close[:, asset]))[-NEIGHBOURS - 1 :]
    instants, fields = np.append(tape.instants[bars], instant), {}
    for name, row in quotes._asdict().items():
        if row is not None or name in tape.given:
            none = ABSENT.get(name, np.nan)
            past = tape.given[name].rows[bars, asset] if name in tape.given else [none] * len(bars)
            fields[name] = np.append(past, none if row is None else row[0, asset])
    if instant - instants[-2] <= LONG_GAP and not 1 / UNIT_FLIP <= growth(fields)[-1] <= UNIT_FLIP:
        return "a change of unit"
    for suspect in suspected_splits(fields, instants) if splits else ():
        if (
            suspect.bar == len(bars)
            and suspect.clear
            and suspect.neighbours >= 10
            and not (suspect.flat or suspect.after_halt)
        ):
            return "a split (give splits=1 with the bar if it was none)"
    return None
