"""Pairs and baskets as positions: their names, their parts of the ledger, and their prices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis.fill_returns import fill_prices
from backtester.arrays import Flags, Floats, Records
from backtester.contracts import Views
from backtester.engine.claims import NO_BET, bets_on, distinct_baskets
from backtester.engine.history import History
from backtester.engine.ledger_events import COSTS

FLAT = 1e-9  # of the shares traded
STOPS = ("stop_loss", "trailing_stop", "take_profit")


class LegLedger(NamedTuple):
    """The lines of one asset that belong to one basket, and what that leg is worth at the end."""

    basket: tuple[int, ...]
    asset: int
    lines: Records
    final_value: float


def basket_name(history: History, basket: tuple[int, ...]) -> str:
    return ":".join(history.symbols[asset] for asset in basket)


def leg_ledgers(history: History, views: Views) -> Iterator[LegLedger]:
    """The ledger by basket. A shared asset is divided as the baskets' bets made up its target."""
    assert views.legs is not None
    ledger, (baskets, which) = history.ledger, distinct_baskets(views.legs)
    decision, view, leg = np.nonzero(views.legs.weight * views.side[..., None])
    assets, owners = views.legs.asset[decision, view, leg], which[decision, view]
    bets, is_kept = None, np.ones(which.shape, bool)
    for asset in np.union1d(ledger["asset"][ledger["shares"] != 0], assets).tolist():
        lines, mine = ledger[ledger["asset"] == asset], assets == asset
        sharing, column = np.unique(owners[mine], return_inverse=True)
        if len(sharing) < 2:
            basket = baskets[sharing[0]] if len(sharing) else (asset,)
            yield LegLedger(basket, asset, lines, history.holdings[asset])
            continue
        if bets is None:
            bets = bets_on(views, history.targets[history.decisions])
            if history.barred_views is not None:
                is_kept[tuple(history.barred_views.T)] = False
        claims, cells = np.zeros((len(which), len(sharing))), (decision[mine], view[mine])
        weights = bets[cells] * views.legs.weight[(*cells, leg[mine])]
        np.add.at(claims, (decision[mine], column), weights)
        claims = adding_up(claims, history.targets[history.decisions, asset])
        claims[decision[mine], column] *= is_kept[cells]
        parts = divided(history, lines, claims) if lines["shares"].any() else ()
        for owner, (own, share) in zip(sharing, parts, strict=False):
            yield LegLedger(baskets[owner], asset, own, share * history.holdings[asset])
        linked = [leg for owner in sharing for leg in baskets[owner]]
        is_held = np.count_nonzero(history.weights[:, linked], axis=1) > 0
        stops = lines[are_stops(history, lines)]
        for owner, claim in zip(sharing, claims.T * are_crossed(claims), strict=True):
            if claim.any():
                yield crossed_leg(history, baskets[owner], asset, claim, is_held, stops)


def adding_up(parts: Floats, totals: Floats) -> Floats:
    """Share each row's gap from its total among the `parts`, in proportion to their size."""
    gap, gross = totals - parts.sum(axis=1), np.abs(parts).sum(axis=1)
    mended: Floats = parts + np.abs(parts) * (gap / np.where(gross, gross, 1.0))[:, None]
    return mended


def are_crossed(claims: Floats) -> Flags:
    """The rows whose claims cancel."""
    crossed: Flags = np.abs(claims.sum(axis=1)) <= NO_BET * np.abs(claims).sum(axis=1)
    return crossed


def are_stops(history: History, lines: Records) -> Flags:
    is_stop: Flags = np.isin(history.events, STOPS)[lines["event"]]
    return is_stop


def claims_by_line(history: History, lines: Records, is_trade: Flags, claims: Floats) -> Floats:
    """The claims that stand after each trade. A stop ends that of the view which it closed."""
    trades, before = lines[is_trade], (lines["shares"].cumsum() - lines["shares"])[is_trade]
    is_stop = are_stops(history, trades)
    at_decision = ~is_stop & (history.fill == "close")
    deciding = np.maximum(history.decisions.searchsorted(trades["bar"] + at_decision) - 1, 0)
    standing, after = claims[deciding], before + trades["shares"]
    for stop in np.flatnonzero(is_stop):
        bar, shares, price = trades[["bar", "shares", "price"]][stop]
        asked = claims[deciding[stop]] * history.equity[bar - 1] / price
        is_held = abs(before[stop]) > FLAT * abs(shares) and standing[stop - 1].sum() != 0
        held = standing[stop - 1] / standing[stop - 1].sum() * before[stop] if is_held else asked
        view = np.abs(held + shares).argmin()
        later = slice(stop + 1, deciding.searchsorted(deciding[stop], "right"))
        is_kept = (np.arange(len(held)) != view) | (asked * held < 0)  # it may be being turned
        standing[later] = adding_up(asked * is_kept * (standing[later] != 0), after[later])
        standing[stop] = adding_up((held * (np.arange(len(held)) != view))[None], after[[stop]])
    by_line: Floats = standing[np.maximum(is_trade.cumsum() - 1, 0)]
    return by_line


def divided(history: History, lines: Records, claims: Floats) -> Iterator[tuple[Records, float]]:
    """One asset's lines for each column of `claims`, and that column's share of it at the end."""
    is_trade = (lines["shares"] != 0) & ~np.isnan(lines["price"])
    last_trade = np.maximum.accumulate(np.where(is_trade, np.arange(len(lines)), 0))
    claims = claims_by_line(history, lines, is_trade, claims)
    net = np.where(are_crossed(claims), np.nan, claims.sum(axis=1))[:, None]
    share = pd.DataFrame(claims / net).ffill().fillna(1 / claims.shape[1]).to_numpy()

    # A trade moves each basket from its old share of the holding to its new one.
    traded = np.where(is_trade, lines["shares"], np.nan)[:, None]
    after = lines["shares"].cumsum()[:, None] / traded
    before, after = (np.where(np.abs(held) > FLAT, held, 0.0) for held in (after - 1, after))
    of_trade = after * share - before * np.roll(share, 1, axis=0)
    turnover = np.abs(of_trade[last_trade])
    is_cost = np.isin(np.array(history.events)[lines["event"]], COSTS)
    parts = np.where(is_trade[:, None], of_trade, share)
    parts[is_cost] = turnover[is_cost] / turnover[is_cost].sum(axis=1, keepdims=True)
    for part, last_share in zip(parts.T, share[-1], strict=True):
        own = lines.copy()
        own["shares"] *= part
        own["cash"] *= part
        yield own, last_share


def crossed_leg(
    history: History,
    basket: tuple[int, ...],
    asset: int,
    claim: Floats,
    is_held: Flags,
    stops: Records,
) -> LegLedger:
    """The trades of a leg that others cancel exactly, so that the account never makes them.

    Any of the asset's `stops` ends that, since it leaves the other legs with real shares.
    """
    prices, delay = fill_prices(history, asset), int(history.fill != "close")
    decided = history.decisions[history.decisions + delay < len(prices)]
    bars, price = decided + delay, prices[decided]
    held = is_held[bars] * claim[: len(bars)] * history.equity[decided] / price
    lines = np.zeros(len(bars), history.ledger.dtype)
    lines["bar"], lines["price"] = bars, price
    places, stops, at = (
        bars.searchsorted(stops["bar"], "right"),
        stops.copy(),
        (stops["bar"], asset),
    )
    grown = np.nancumprod(1 + history.asset_returns[:, asset])[stops["bar"]]  # as `prices` are
    stops["price"] *= grown * history.adjustment[at] / history.closes[at]
    lines, held = np.insert(lines, places, stops), np.insert(held, places, 0.0)
    lines["shares"] = np.diff(held, prepend=0)
    lines["cash"] = -lines["shares"] * lines["price"]
    return LegLedger(basket, asset, lines, held[-1:].sum() * prices[-1])


def basket_value(history: History, name: str) -> pd.Series:
    """The worth of 1 held long in a basket, at the weights last decided, while it is a view."""
    assert history.baskets is not None
    assert history.baskets.legs is not None
    legs = history.baskets.legs
    baskets, which = distinct_baskets(legs)
    chosen = np.array([basket_name(history, basket) == name for basket in baskets])[which]
    decided = legs.take((np.arange(len(which)), chosen.argmax(axis=1)))
    signed_gross = np.copysign(np.abs(decided.weight).sum(axis=1), decided.weight[:, 0])
    unit = np.where(chosen.any(axis=1) & (signed_gross != 0), signed_gross, np.nan)
    standing = history.last_decision[:-1]
    returns = np.take_along_axis(history.asset_returns[1:], decided.asset[standing], axis=1)
    earned = np.nansum(returns * decided.weight[standing], axis=1) / unit[standing]
    value = pd.Series(np.nancumprod(np.append(1.0, 1 + earned)), history.time, name=name)
    return value.where(
        ~np.isnan(unit[history.last_decision]) | ~np.isnan(np.append(np.nan, earned))
    )
