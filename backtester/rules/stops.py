"""Stop-loss, trailing stop and take-profit. They share one walk through each bar's prices."""

from typing import ClassVar

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined
from backtester.data.prices import some
from backtester.engine import hooks
from backtester.engine.account import Account
from backtester.engine.hooks import round_shares
from backtester.engine.ledger import DUST, first_leg, log_notice
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.resting import bar_range, withdraw_order
from backtester.engine.rule import FRACTION, Rule
from backtester.engine.state import Extras, MarketData, Phase
from backtester.engine.trades import tradable_shares, trade
from backtester.errors import number, whole
from backtester.market.tape import Tape
from backtester.rules.basket_profit import (
    BASKET_FIELDS,
    basket_exit,
    basket_returns,
    note_trade,
    value_baskets,
)

NAMES = ("stop_loss", "trailing_stop", "take_profit")


class ExitRule(Rule):
    """Closes a position inside the bar, and locks the sizer out of that side.

    A pair or basket is one position. Its legs' highs and lows are not simultaneous, so it is
    watched at each open and close, and closed there.
    """

    account_fields = (
        *((name + part, "f8") for name in NAMES for part in ("", "_cooldown")),
        ("has_baskets", "?"),
    )
    asset_fields = (
        *((name, "f8") for name in NAMES),  # the prices that close the position, or NaN
        ("locked_side", "f8"),  # on which it was stopped, and may not be entered
        ("locked_until", "f8"),  # a bar
        *BASKET_FIELDS,
    )
    bar_fields = (("is_staggered", "?"),)
    overrules = needs_history = acts_intrabar = True
    field: ClassVar[str]
    furthest: ClassVar[float] = 0.999

    def __init__(self, distance: float, cooldown: int | None = None) -> None:
        name = type(self).__name__
        self.distance = number(name, distance, above=0, at_most=self.furthest, hint=FRACTION)
        self.cooldown = None if cooldown is None else whole("cooldown", cooldown, at_least=0)

    def configure(self, account: Record, assets: Records) -> None:
        for name in NAMES:
            account[name], assets[name] = account[name] or np.nan, np.nan
        account[self.field] = self.distance
        account[f"{self.field}_cooldown"] = np.inf if self.cooldown is None else self.cooldown

    def schedule(self, rows: Records, tape: Tape, opened: int, bars: range) -> None:
        rows["is_staggered"] = tape.has_staggered_closes

    def notes(self, account: Account) -> list[str]:
        assert account.extras
        assets = account.extras.assets
        stuck = (assets["locked_side"] != 0) & np.isinf(assets["locked_until"])
        for block in account.blocks if stuck.any() else ():
            if len(block.targets):
                stuck &= (block.targets * assets["locked_side"] > 0).all(axis=0)
        if not stuck.any():
            return []
        symbols = some([account.tape.symbols[asset] for asset in np.flatnonzero(stuck)])
        return [
            f"After a stop, {symbols} stayed out for good, since the target never left that side. "
            "Give the stop a cooldown=, in bars."
        ]


class StopLoss(ExitRule):
    """Closes a position that has lost `distance` since entry.

    Args:
        distance: A fraction of the price at which the position was opened. For a pair or basket,
            the legs' combined profit as a fraction of their combined size.
        cooldown: The bars after which it may be entered again on that side. By default, not until
            its target has been zero or on the other side.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import StopLoss
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[StopLoss(0.1, 20)])
        >>> bool((result.ledger["event"] == "stop_loss").any())
        True
    """

    field = "stop_loss"


class TrailingStop(ExitRule):
    """Closes a position that is `distance` off its best price since entry.

    Args:
        distance: A fraction of that best price. For a pair or basket, of its best worth: the legs'
            combined size and profit.
        cooldown: The bars after which it may be entered again on that side. By default, not until
            its target has been zero or on the other side.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import TrailingStop
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[TrailingStop(0.2, 20)])
        >>> bool((result.ledger["event"] == "trailing_stop").any())
        True
    """

    field = "trailing_stop"


class TakeProfit(ExitRule):
    """Closes a position that has gained `distance` since entry.

    Args:
        distance: A fraction of the price at which the position was opened. For a pair or basket,
            the legs' combined profit as a fraction of their combined size.
        cooldown: The bars after which it may be entered again on that side. By default, not until
            its target has been zero or on the other side.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import TakeProfit
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[TakeProfit(0.5, 20)])
        >>> bool((result.ledger["event"] == "take_profit").any())
        True
    """

    field, furthest = "take_profit", 100.0


@ExitRule._at(hooks.after_trade)
def set_levels(extras: Extras, position: Record, asset: int, before: float) -> None:
    """Measure from the price at which the position was opened, or turned."""
    note_trade(extras.assets[asset], position, before)
    if before * position.shares <= 0:
        distances, levels, side = extras.account[0], extras.assets[asset], np.sign(position.shares)
        levels.stop_loss = position.price * (1 - side * distances.stop_loss)
        levels.trailing_stop = position.price * (1 - side * distances.trailing_stop)
        levels.take_profit = position.price * (1 + side * distances.take_profit)


@ExitRule._at(hooks.on_corporate_action)
def adjust_levels(
    extras: Extras,
    account: Record,
    book: Records,
    ledger: Records,
    asset: int,
    split: float,
    dividend: float,
) -> None:
    levels = extras.assets[asset]
    levels.stop_loss = levels.stop_loss / split - dividend
    levels.trailing_stop = levels.trailing_stop / split - dividend
    levels.take_profit = levels.take_profit / split - dividend
    levels.leg_price = levels.leg_price / split - dividend


@ExitRule._at(hooks.on_targets)
def enforce_lockouts(extras: Extras, account: Record, book: Records, ledger: Records) -> None:
    for asset in range(len(book)):
        book[asset].flag = False
        extras.account[0].has_baskets |= book[asset].group != asset
    for asset in range(len(book)):
        position, state = book[asset], extras.assets[asset]
        if position.target * state.locked_side <= 0 or account.bar >= state.locked_until:
            state.locked_side = 0.0
        first_leg(book, asset).flag |= state.locked_side != 0
    for asset in range(len(book)):
        position = book[asset]
        if first_leg(book, asset).flag and position.target:
            position.target, position.waiting = 0.0, position.shares != 0
            log_notice(account, ledger, LedgerEvent.BARRED, asset)


@ExitRule._at(hooks.before_fills)
def watch_levels(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    """A price that runs through a level fills there. One that gaps over it fills where it lands."""
    has_baskets = len(book) > 1 and extras.account[0].has_baskets
    if has_baskets:
        watch_baskets(extras, account, book, market, ledger, phase)
    for asset in range(len(book)):
        position = book[asset]
        if not position.shares or (phase == Phase.CLOSE and np.isnan(extras.triggers[asset])):
            continue
        if has_baskets and extras.assets[position.group].basket_legs > 1:
            continue
        path = price_path(extras, market, account.bar, asset, position, phase)
        for turn in range(1 if phase == Phase.OPEN else len(path)):
            level, event, cooldown = level_reached(extras, position, asset, path[turn])
            if not np.isnan(level):
                lock_out(extras, account, book, ledger, asset, cooldown)
                close_out(
                    extras, account, position, ledger, event, asset, level if turn else path[0]
                )
                break


@inlined
def watch_baskets(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    prices = (market.open if phase == Phase.OPEN else market.close)[account.bar]
    value_baskets(extras, book, prices[: len(book) * (phase != Phase.INTRABAR)])
    for first in range(len(book)):
        basket = extras.assets[first]
        gain, peak = basket_returns(basket, extras.bars[0].is_staggered, phase == Phase.CLOSE)
        is_reached, event, cooldown = basket_exit(extras.account[0], gain, peak)
        if is_reached and basket.basket_legs > 1:
            lock_out(extras, account, book, ledger, first, cooldown)
            for leg in range(len(book)):
                if book[leg].group == first and book[leg].shares:
                    close_out(extras, account, book[leg], ledger, event, leg, prices[leg])


@inlined
def price_path(
    extras: Extras, market: MarketData, bar: int, asset: int, position: Record, phase: Phase
) -> tuple[float, float, float, float]:
    """From the open to the worse extreme, the better one, and the close.

    Where a resting order fills inside the bar, the path is walked up to its price before the fill,
    and on from there in the next phase.
    """
    if phase == Phase.OPEN:
        start = market.open[bar, asset] if len(market.open) else np.nan
        return start, start, start, start
    start, low, high, close = bar_range(extras, market, bar, asset, position.price)
    worse, better = (low, high) if position.shares > 0 else (high, low)
    trigger = extras.triggers[asset]
    if np.isnan(trigger):
        return start, worse, better, close
    is_adverse = position.shares * (trigger - start) <= 0
    if phase == Phase.INTRABAR:
        return start, trigger if is_adverse else worse, trigger, trigger
    return trigger, worse, close if is_adverse else better, close  # the better may have come first


@inlined
def level_reached(
    extras: Extras, position: Record, asset: int, price: float
) -> tuple[float, LedgerEvent, float]:
    """The level that this price reaches (or NaN), its event and its cooldown. Move the trail."""
    given, levels, side = extras.account[0], extras.assets[asset], np.sign(position.shares)
    level, event, cooldown = levels.stop_loss, LedgerEvent.STOP_LOSS, given.stop_loss_cooldown
    if np.isnan(level) or side * levels.trailing_stop > side * level:
        level, event = levels.trailing_stop, LedgerEvent.TRAILING_STOP
        cooldown = given.trailing_stop_cooldown
    if side * (price - level) <= DUST * price:
        return level, event, cooldown
    if side * (levels.take_profit - price) <= DUST * price:
        return levels.take_profit, LedgerEvent.TAKE_PROFIT, given.take_profit_cooldown
    trail = price * (1 - side * given.trailing_stop)
    if side * trail > side * levels.trailing_stop:
        levels.trailing_stop = trail
    return np.nan, event, cooldown


@inlined
def lock_out(
    extras: Extras, account: Record, book: Records, ledger: Records, asset: int, cooldown: float
) -> None:
    """Aim every leg of the asset's view at zero, unless it is already being turned."""
    for leg in range(len(book)):
        position, state = book[leg], extras.assets[leg]
        is_turning = position.waiting and position.target * position.shares < 0
        if position.group == book[asset].group and position.shares and not is_turning:
            position.target, position.waiting, account.waiting = 0.0, True, True
            state.locked_side, state.locked_until = np.sign(position.shares), account.bar + cooldown
            if state.order_target * position.shares >= 0:
                withdraw_order(extras, account, ledger, LedgerEvent.CANCELLED, leg)


@inlined
def close_out(
    extras: Extras,
    account: Record,
    position: Record,
    ledger: Records,
    event: LedgerEvent,
    asset: int,
    price: float,
) -> None:
    """Close as much of the position as the volume allows. The rest waits."""
    state = extras.assets[asset]
    shares = min(abs(position.shares), tradable_shares(extras, account, asset))
    if shares < abs(position.shares):
        shares = round_shares(extras, shares, asset)
    position.price, state.unbought = price, 0.0
    if shares:
        trade(
            extras, account, position, ledger, event, asset, -np.copysign(shares, position.shares)
        )
    position.waiting = position.target != 0 or position.shares != 0
    state.stop_loss = state.trailing_stop = state.take_profit = state.leg_size = np.nan
