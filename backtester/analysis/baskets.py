"""Pairs and baskets as positions: their names, their parts of the ledger, and their prices."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis.timing_luck import fill_prices
from backtester.arrays import Flags, Floats, Ints, Records
from backtester.contracts import Legs, Views
from backtester.engine.history import History, implied_bets
from backtester.engine.ledger_events import COSTS

FLAT = 1e-9  # of the shares traded
NO_BET = 1e-7  # of the largest bet; a smaller one is rounding
CELLS_AT_ONCE = 2**22  # of decision × leg × leg


class LegLedger(NamedTuple):
    """The lines of one asset that belong to one basket, and what that leg is worth at the end."""

    basket: tuple[int, ...]
    asset: int
    lines: Records
    final_value: float


def distinct_baskets(legs: Legs) -> tuple[list[tuple[int, ...]], Ints]:
    """The assets of each basket, and which of them each view is, by decision × view."""
    is_new = np.append(True, (legs.asset[1:] != legs.asset[:-1]).any(axis=(1, 2)))
    numbers: dict[tuple[int, ...], int] = {}
    which = [
        [numbers.setdefault(tuple(dict.fromkeys(view)), len(numbers)) for view in decision]
        for decision in legs.asset[is_new].tolist()
    ]
    return list(numbers), np.array(which)[is_new.cumsum() - 1]


def basket_name(history: History, basket: tuple[int, ...]) -> str:
    return ":".join(history.symbols[asset] for asset in basket)


def leg_ledgers(history: History, views: Views) -> Iterator[LegLedger]:
    """The ledger by basket. A shared asset is divided as the baskets' bets made up its target."""
    assert views.legs is not None
    ledger, (baskets, which) = history.ledger, distinct_baskets(views.legs)
    decision, view, leg = np.nonzero(views.legs.weight * views.side[..., None])
    assets, owners = views.legs.asset[decision, view, leg], which[decision, view]
    bets = None
    for asset in np.union1d(ledger["asset"][ledger["shares"] != 0], assets).tolist():
        lines, mine = ledger[ledger["asset"] == asset], assets == asset
        sharing, column = np.unique(owners[mine], return_inverse=True)
        if len(sharing) < 2:
            basket = baskets[sharing[0]] if len(sharing) else (asset,)
            yield LegLedger(basket, asset, lines, history.holdings[asset])
            continue
        if bets is None:
            bets = bets_on(views, history.targets[history.decisions])
        claims, cells = np.zeros((len(which), len(sharing))), (decision[mine], view[mine])
        weights = bets[cells] * views.legs.weight[(*cells, leg[mine])]
        np.add.at(claims, (decision[mine], column), weights)
        crossed = np.abs(claims.sum(axis=1)) <= NO_BET * np.abs(claims).sum(axis=1)
        parts = divided(history, lines, claims * ~crossed[:, None]) if len(lines) else ()
        for owner, (own, share) in zip(sharing, parts, strict=False):
            yield LegLedger(baskets[owner], asset, own, share * history.holdings[asset])
        linked = [leg for owner in sharing for leg in baskets[owner]]
        is_held = np.count_nonzero(history.weights[:, linked], axis=1) > 0
        for owner, claim in zip(sharing, claims.T * crossed, strict=True):
            if claim.any():
                yield crossed_leg(history, baskets[owner], asset, claim, is_held)


def bets_on(views: Views, targets: Floats) -> Floats:
    """The bets, decision × view, that add up to the `targets`. A sizer reports only their sum.

    Where several would do, they are the nearest to being in proportion to the scores.
    """
    assert views.legs is not None
    scores = np.nan_to_num(views.score)
    book = views.to_assets(scores, targets.shape[1])
    scale = np.vecdot(book, targets) / np.maximum(np.vecdot(book, book), np.finfo(float).tiny)
    bets, rest = scale[:, None] * scores, targets - scale[:, None] * book
    unexplained = np.flatnonzero(np.abs(rest).sum(axis=1) > FLAT * np.abs(targets).sum(axis=1))
    size = max(1, CELLS_AT_ONCE // math.prod(views.legs.asset.shape[1:]) ** 2)
    for first in range(0, len(unexplained), size):
        rows = unexplained[first : first + size]
        legs = views.legs.take(rows)
        on_legs = np.take_along_axis(rest[rows, None], legs.asset, axis=-1)
        bets[rows] += implied_bets(legs, scores[rows] != 0, np.vecdot(on_legs, legs.weight))
    return np.where(np.abs(bets) > NO_BET * np.abs(bets).max(axis=1, keepdims=True), bets, 0.0)


def divided(history: History, lines: Records, claims: Floats) -> Iterator[tuple[Records, float]]:
    """One asset's lines for each column of `claims`, and that column's share of it at the end."""
    net = claims.sum(axis=1, keepdims=True)
    shares = pd.DataFrame(claims / np.where(net, net, np.nan)).ffill().fillna(1 / claims.shape[1])
    side = "right" if history.fill == "close" else "left"
    deciding = np.maximum(history.decisions.searchsorted(lines["bar"], side) - 1, 0)  # type: ignore[call-overload]
    is_trade = (lines["shares"] != 0) & ~np.isnan(lines["price"])
    last_trade = np.maximum.accumulate(np.where(is_trade, np.arange(len(lines)), 0))
    share = shares.to_numpy()[deciding[last_trade]]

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
    history: History, basket: tuple[int, ...], asset: int, claim: Floats, is_held: Flags
) -> LegLedger:
    """The trades of a leg that others cancel exactly, so that the account never makes them."""
    prices, delay = fill_prices(history, asset), int(history.fill != "close")
    decided = history.decisions[history.decisions + delay < len(prices)]
    bars, price = decided + delay, prices[decided]
    held = is_held[bars] * claim[: len(bars)] * history.equity[decided] / price
    lines = np.zeros(len(bars), history.ledger.dtype)
    lines["bar"], lines["shares"], lines["price"] = bars, np.diff(held, prepend=0), price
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
