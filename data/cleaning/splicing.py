"""A young asset's history, lengthened with the returns of a proxy."""

from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.data.cleaning.alignment import check_bar_lengths
from backtester.data.cleaning.history import MONEY, NO_EVENT, PriceHistory
from backtester.data.cleaning.markets import check_currencies
from backtester.errors import DataError

SPLICED = "is spliced from"


def spliced(young: PriceHistory, proxy: PriceHistory) -> PriceHistory:
    """The proxy's bars, scaled to meet the young asset's on the first bar that both have."""
    check_bar_lengths([young, proxy])
    check_currencies({h.symbol: h.origin.currency for h in (young, proxy) if h.origin.currency})
    if young.origin.exchange_rates is not None and not proxy.origin.currency:
        raise DataError(
            f"{young.symbol} is converted to {young.origin.currency}, and {proxy.symbol} is not. "
            "Load the two together."
        )
    _, own, theirs = np.intersect1d(young.instants, proxy.instants, True, return_indices=True)
    if not len(own):
        raise DataError(
            f"{young.symbol} and {proxy.symbol} have no bar in common, so they cannot be joined. "
            "Choose a proxy that overlaps it."
        )
    if proxy.instants[0] >= young.instants[0]:
        raise DataError(
            f"{proxy.symbol} begins on {proxy.when(0)}, which is no earlier than {young.symbol}. "
            "Choose an older proxy, or load more of its history."
        )
    early, late = (
        proxy.take(np.arange(theirs[0] + 1)),
        young.take(np.arange(own[0], len(young.rows))),
    )
    scale = late.fields["close"][0] / early.fields["close"][-1]
    scales = dict.fromkeys(MONEY, scale) | {"volume": 1 / scale}
    fields = {}
    for name in early.fields | late.fields:
        before, after = (
            part.fields.get(name, np.full(len(part.rows), NO_EVENT.get(name, np.nan)))
            for part in (early, late)
        )
        # The shared bar earns the proxy's return, so it has the proxy's dividend and split.
        parts = (before, after[1:]) if name in NO_EVENT else (before[:-1], after)
        fields[name] = np.append(parts[0] * scales.get(name, 1), parts[1])
    note = (
        f"Before {late.when(0)}, {young.symbol} {SPLICED} {proxy.symbol}: its returns from "
        f"{early.when(0)} are the proxy's."
    )
    origin = replace(young.origin, notes=[*young.origin.notes, note, *proxy.origin.notes])
    if origin.includes_dividends is not False and proxy.origin.includes_dividends is not True:
        origin.includes_dividends = proxy.origin.includes_dividends
    origin.lists_dividends &= not proxy.origin.hides_dividends
    instants = np.append(early.instants[:-1], late.instants)
    if young.origin.exchange_rates is not None or proxy.origin.exchange_rates is not None:
        first, second = _exchange_rates(early), _exchange_rates(late)
        joined = np.append(first[:-1] * second[0] / first[-1], second)
        origin.exchange_rates = pd.Series(joined, instants)
    rows = np.arange(len(instants)) + 1
    return replace(young, instants=instants, fields=fields, rows=rows, origin=origin)


def _exchange_rates(history: PriceHistory) -> Floats:
    rates = history.origin.exchange_rates
    return np.ones(len(history.rows)) if rates is None else np.array(rates[history.instants], float)
