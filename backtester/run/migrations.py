"""Bringing a saved run up to date, one format at a time. Each step changes its arguments."""

from typing import Any

import numpy as np

from backtester.arrays import Floats
from backtester.market.inflation import US_CPI

SMALLEST_TRADE = 1e-7  # of equity: the price of a smaller one is lost in rounding


def from_format_1(about: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Format 1 began at the signal's first view, kept its raw scores, and had no opens or CPI."""
    decisions, bars = arrays["decisions"], len(arrays["equity"])
    every_bar = about["assumptions"]["rebalance"] in ("bar", 1)
    # Its schedule after ruin is not known, unless that was every bar.
    rows = slice(about["first_row"], None if every_bar else about["first_row"] + bars)
    for name in ("time", "returns", "cash_returns"):
        arrays[f"signal_{name}"] = arrays[f"own_{name}"][rows]
    arrays["benchmark"] = arrays["benchmark"][rows]
    arrays["signal_bets"] = proportional_book(about, arrays)[rows]
    arrays["signal_decisions"] = np.arange(len(arrays["signal_time"])) if every_bar else decisions
    arrays["scores"], about["records"] = arrays["own_signal"][rows][:bars], []
    growth = 1 + arrays["signal_returns"][:bars]
    growth[0] = np.where(np.isnan(growth[0]), np.nan, 1)
    arrays["closes"] = np.nancumprod(growth, axis=0) + 0 * growth  # from 1, as it kept no prices
    arrays["adjustment"] = np.full(growth.shape, np.nan)
    about["assumptions"]["short_rebate"] = 1  # shorts' proceeds earned the whole cash rate
    about["signal_per_year"] = about["own_per_year"]
    if about["assumptions"]["fill"] == "next":
        arrays["signal_gaps"] = gaps_from_trades(about, arrays)
    for prefix in ("", "unruled_") if "unruled_equity" in arrays else ("",):
        equity = arrays[f"{prefix}closing"] = arrays[f"{prefix}equity"]
        arrays[f"{prefix}taxes"] = np.zeros(len(equity))
    times = arrays["signal_time"].astype("M8[ns]").view("int64")
    inflation = US_CPI.for_assets(tuple(about["symbols"]), {})
    levels = inflation.levels(times, np.arange(bars))
    arrays["price_level"] = levels / levels[0]
    about["inflation_notes"] = inflation.notes(int(times[bars - 1]))


def proportional_book(about: dict[str, Any], arrays: dict[str, Any]) -> Floats:
    """A pair is one view. Any other signal is taken to have a view of each listed asset."""
    scores: Floats = arrays["own_signal"]
    is_forecast = not np.isnan(arrays["promised"]).all()
    if about["assumptions"]["signal"].startswith("Pairs"):
        gross = np.abs(scores).sum(axis=1, keepdims=True)
        return scores / np.maximum(gross, 1) if is_forecast else scores
    priced = ~np.isnan(arrays["own_returns"])
    priced[:-1] |= priced[1:]  # an asset's first return comes a bar after its first price
    views = np.maximum(priced.sum(axis=1, keepdims=True), 1)
    return (np.clip(scores, -1, 1) if is_forecast else scores) / views  # type: ignore[no-any-return]


def gaps_from_trades(about: dict[str, Any], arrays: dict[str, Any]) -> Floats | None:
    """The return up to each fill, from what each trade had gained by the close.

    A position ends a bar worth what it began with times the bar's growth, less its dividend, plus
    the trade times its growth since the fill. Where nothing traded, the gap is taken as zero.
    """
    ledger, equity, returns = arrays["ledger"], arrays["equity"], arrays["signal_returns"]
    events, values = np.array(about["events"])[ledger["event"]], arrays["weights"] * equity[:, None]

    def by_cell(chosen: Any, amounts: Floats) -> Floats:
        cells = np.zeros(values.shape)
        np.add.at(cells, (ledger["bar"][chosen], ledger["asset"][chosen]), amounts[chosen])
        return cells[1:]

    is_trade, growth = events == "trade", 1 + returns[1 : len(values)]
    bought, paid = by_cell(is_trade, -ledger["cash"]), by_cell(events == "dividend", ledger["cash"])
    priced_fills = by_cell(
        ~np.isnan(ledger["price"]) & (ledger["shares"] != 0), np.ones(len(ledger))
    )
    known = (np.abs(bought) > SMALLEST_TRADE * equity[1:, None]) & (priced_fills == 1)
    known &= (equity[1:, None] > 0) & ~np.isnan(growth)
    since_fill = (values[1:] + paid - values[:-1] * growth)[known] / bought[known]
    if np.allclose(since_fill, 1, rtol=0, atol=1e-6):  # every fill was at a close
        return None
    gaps = np.zeros(returns.shape)
    gaps[1 : len(values)][known] = growth[known] / since_fill - 1
    return gaps


MIGRATIONS = {1: from_format_1}
