"""Each view's part of the positions, and a basket's open profit, which its stops watch.

The account nets the views that share an asset. `Extras.legs` keeps them apart: it has a row for
each asset held alone, and then one for each leg of each basket.
"""

from typing import Any

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import inlined, step
from backtester.engine.ledger import log_notice
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import WHOLE_ACCOUNT, Extras, MarketData

ROUNDING = 1e-9  # of the equity, or of the shares that an asset's legs hold

ASSET_FIELDS = (
    ("claimed", "f8"),  # the sum of its legs' absolute claims
    ("net_shares", "f8"),  # of its legs, within `divide_positions`
    ("gross_shares", "f8"),
)
LEG_FIELDS = (
    ("claim", "f8"),  # its part of the asset's target
    ("shares", "f8"),
    ("wanted", "f8"),  # its shares, within `divide_positions`
    ("price", "f8"),  # when its shares last changed
    ("profit", "f8"),  # up to then, since its view was opened or turned
    ("size", "f8"),  # the most that it was worth at a trade; NaN once it has been stopped
    # On a view's first leg.
    ("is_new", "?"),  # the last fill opened or turned it
    ("peak", "f8"),  # the basket's highest profit
    ("seen_gain", "f8"),  # the two returns of `basket_returns`, at the last close
    ("seen_peak", "f8"),
)


@step
def end_of_view(legs: Records, first: int) -> int:
    end = first + 1
    while end < len(legs) and legs[end].first == first:
        end += 1
    return end


@inlined
def latest_claims(extras: Extras, account: Record) -> Any:
    return extras.claims[account.decision - 1 : account.decision].flat


@inlined
def take_claims(extras: Extras, account: Record, book: Records) -> None:
    """Give each leg its part of the targets that have just been set."""
    for row, leg in enumerate(extras.legs):
        leg.claim = book[row].target if row < len(book) and not len(extras.claims) else 0.0
        extras.assets[leg.asset].claimed = 0.0
    for claim in latest_claims(extras, account):
        extras.legs[claim.leg].claim += claim.weight
    for leg in extras.legs:
        extras.assets[leg.asset].claimed += abs(leg.claim)


@step
def is_only_claim(extras: Extras, leg: Record) -> bool:
    return bool(extras.assets[leg.asset].claimed - abs(leg.claim) < ROUNDING)


@step
def drop_claim(extras: Extras, position: Record, leg: Record) -> None:
    position.target = 0.0 if is_only_claim(extras, leg) else position.target - leg.claim
    extras.assets[leg.asset].claimed -= abs(leg.claim)
    leg.claim = 0.0


@inlined
def trades_whole(extras: Extras, book: Records, first: int) -> bool:
    """False for a basket of which the decision leaves a leg alone, as "on_change" may."""
    is_whole = True
    for leg in extras.legs[first : end_of_view(extras.legs, first)]:
        is_whole &= book[leg.asset].waiting or not book[leg.asset].target
    return is_whole or first < len(book)


@step
def gross_target(book: Records) -> float:
    gross = 0.0
    for asset in range(len(book)):
        gross += abs(book[asset].target)
    return gross


@step
def cut_to_gross(
    extras: Extras, account: Record, book: Records, ledger: Records, asked: float
) -> None:
    """Dropping a view that offset others raises the gross target. Cut it back to `asked`, or 1."""
    most, gross = max(asked, 1.0), gross_target(book)
    if gross > most + ROUNDING:
        for leg in extras.legs:
            leg.claim *= most / gross
        for asset in range(len(book)):
            book[asset].target *= most / gross
            book[asset].waiting |= book[asset].target != 0
            extras.assets[asset].claimed *= most / gross
        account.waiting = True
        log_notice(account, ledger, LedgerEvent.CUT, WHOLE_ACCOUNT)


@step
def divide_positions(extras: Extras, book: Records, equity: float) -> None:
    """Make each asset's legs add up to its position, sharing any gap in proportion to their size.

    After a fill, which is when `equity` is not NaN, the legs that traded start from their claims.
    """
    for state in extras.assets:
        state.net_shares = state.gross_shares = 0.0
    for leg in extras.legs:
        position, state = book[leg.asset], extras.assets[leg.asset]
        is_crossed = not (position.shares or position.waiting)  # its legs may cancel exactly
        is_left = position.shares != 0 and state.claimed < ROUNDING  # a sale is not yet complete
        leg.wanted = leg.shares
        if equity > 0 and position.price > 0 and (position.ready or is_crossed) and not is_left:
            leg.wanted = leg.claim * equity / position.price
        state.net_shares += leg.wanted
        state.gross_shares += abs(leg.wanted)
    for row, leg in enumerate(extras.legs):
        position, state = book[leg.asset], extras.assets[leg.asset]
        share = abs(leg.wanted) / state.gross_shares if state.gross_shares else row < len(book)
        shares = leg.wanted + share * (position.shares - state.net_shares)
        shares = position.shares if share == 1 else shares
        shares = shares if abs(shares) > ROUNDING * state.gross_shares else 0.0
        if row == leg.first:
            leg.is_new = equity > 0 and shares != 0 and shares * leg.shares <= 0
        if extras.legs[leg.first].is_new:
            leg.shares = leg.profit = leg.size = leg.peak = leg.seen_gain = leg.seen_peak = 0.0
        if (equity > 0 and position.ready) or shares != leg.shares:
            move_leg(leg, shares, position.price)
            if equity > 0:
                leg.size = np.maximum(leg.size, abs(shares) * position.price)


@step
def move_leg(leg: Record, shares: float, price: float) -> None:
    leg.profit += leg.shares * (price - leg.price)
    leg.shares, leg.price = shares, price


@inlined
def adjust_legs(extras: Extras, market: MarketData, bar: int) -> None:
    """Adjust their shares and levels for this bar's splits and dividends."""
    for leg in extras.legs:
        split = market.splits[bar, leg.asset] if len(market.splits) else 1.0
        dividend = market.dividends[bar, leg.asset] if len(market.dividends) else 0.0
        if split != 1 or dividend:
            leg.shares, leg.price = leg.shares * split, leg.price / split - dividend
            leg.stop_price = leg.stop_price / split - dividend
            leg.target_price = leg.target_price / split - dividend


@inlined
def basket_returns(
    legs: Records, prices: Floats, is_staggered: bool, at_close: bool
) -> tuple[float, float]:
    """Its return and its best, as far as they can be acted on. NaN if it is flat, or has no price.

    Where legs close at different times, the earlier cannot be sold on the later one's price. So
    they are those of the last close.
    """
    basket, profit, size, is_held = legs[0], 0.0, 0.0, False
    for leg in legs:
        profit += leg.profit + (leg.shares * (prices[leg.asset] - leg.price) if leg.shares else 0.0)
        size, is_held = size + leg.size, is_held or leg.shares != 0
    if not (is_held and size > 0) or np.isnan(profit):
        return np.nan, np.nan
    basket.peak = max(basket.peak, profit)
    now, seen = (profit / size, basket.peak / size), (basket.seen_gain, basket.seen_peak)
    if at_close:
        basket.seen_gain, basket.seen_peak = now
    return seen if is_staggered else now
