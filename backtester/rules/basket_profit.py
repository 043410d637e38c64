"""The open profit of a pair or basket, which its stops watch in place of any one leg's price."""

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import inlined
from backtester.engine.ledger import DUST
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Extras

BASKET_FIELDS = (
    # Each leg's own, since it was opened or turned.
    ("leg_price", "f8"),  # of its last trade
    ("leg_profit", "f8"),  # up to that trade
    ("leg_peak", "f8"),  # its profit when the basket's was highest
    ("leg_size", "f8"),  # the most that it was worth at a trade; NaN once it has been stopped
    # Their sums, on a group's first asset.
    ("basket_legs", "i8"),
    ("basket_profit", "f8"),
    ("basket_peak", "f8"),
    ("basket_size", "f8"),
    ("seen_gain", "f8"),  # the two returns of `basket_returns`, at the last close
    ("seen_peak", "f8"),
)


@inlined
def note_trade(leg: Record, position: Record, before: float) -> None:
    leg.leg_profit += before * (position.price - leg.leg_price)
    if before * position.shares <= 0:
        leg.leg_profit = leg.leg_peak = leg.leg_size = leg.seen_gain = leg.seen_peak = 0.0
    leg.leg_price = position.price
    leg.leg_size = np.maximum(leg.leg_size, abs(position.shares) * position.price)


@inlined
def leg_profit(leg: Record, position: Record, price: float) -> float:
    return float(leg.leg_profit + position.shares * (price - leg.leg_price))


@inlined
def value_baskets(extras: Extras, book: Records, prices: Floats) -> None:
    """Sum each group's legs, and move its peak. The profit is NaN if a leg has no price."""
    for basket in extras.assets:
        basket.basket_legs = 0
        basket.basket_profit = basket.basket_peak = basket.basket_size = 0.0
    for asset in range(len(book)):
        position, leg, basket = book[asset], extras.assets[asset], extras.assets[book[asset].group]
        if position.shares:
            basket.basket_legs += 1
            basket.basket_profit += leg_profit(
                leg, position, prices[asset] if len(prices) else np.nan
            )
            basket.basket_peak += leg.leg_peak
            basket.basket_size += leg.leg_size
    for asset in range(len(book)):
        position, leg, basket = book[asset], extras.assets[asset], extras.assets[book[asset].group]
        if position.shares and basket.basket_profit > basket.basket_peak:
            leg.leg_peak = leg_profit(leg, position, prices[asset])


@inlined
def basket_returns(basket: Record, is_staggered: bool, at_close: bool) -> tuple[float, float]:
    """Its return and its best, as far as they can be acted on at these prices.

    Where legs close at different times, the earlier cannot be sold on the later one's price. So
    they are those of the last close.
    """
    now = basket.basket_profit / basket.basket_size, basket.basket_peak / basket.basket_size
    if not is_staggered or np.isnan(basket.basket_profit):
        return now
    seen = basket.seen_gain, basket.seen_peak
    if at_close:
        basket.seen_gain, basket.seen_peak = now
    return seen


@inlined
def basket_exit(given: Record, gain: float, peak: float) -> tuple[bool, LedgerEvent, float]:
    """Whether a return has reached a stop, and that stop's event and cooldown."""
    trail = (1 + peak) * (1 - given.trailing_stop) - 1
    if gain <= trail + DUST and not trail <= -given.stop_loss:
        return True, LedgerEvent.TRAILING_STOP, given.trailing_stop_cooldown
    if gain <= DUST - given.stop_loss:
        return True, LedgerEvent.STOP_LOSS, given.stop_loss_cooldown
    return gain >= given.take_profit - DUST, LedgerEvent.TAKE_PROFIT, given.take_profit_cooldown
