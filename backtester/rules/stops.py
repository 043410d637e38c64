"""Stop-loss, trailing stop and take-profit, on each view as a whole."""

from typing import ClassVar

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined, step
from backtester.data.wording import some
from backtester.engine import hooks
from backtester.engine.account import Account
from backtester.engine.hooks import round_shares
from backtester.engine.ledger import DUST, log_notice
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.resting import bar_range, withdraw_order
from backtester.engine.rule import FRACTION, Rule
from backtester.engine.state import Extras, MarketData, Phase
from backtester.engine.trades import tradable_shares, trade
from backtester.errors import number, whole
from backtester.market.exits import Path, exit_along, follow_with_stop, worst_path
from backtester.market.tape import Tape
from backtester.rules.legs import (
    ASSET_FIELDS,
    LEG_FIELDS,
    adjust_legs,
    basket_returns,
    cut_to_gross,
    divide_positions,
    drop_claim,
    end_of_view,
    gross_target,
    is_only_claim,
    latest_claims,
    move_leg,
    take_claims,
    trades_whole,
)

NAMES = ("stop_loss", "trailing_stop", "take_profit")


class ExitRule(Rule):
    """Closes a position inside the bar, and locks the sizer out of that side.

    A pair or basket is one position. Its legs' highs and lows are not simultaneous, so it is
    watched at each open and close, and closed there.
    """

    account_fields = tuple((name + part, "f8") for name in NAMES for part in ("", "_cooldown"))
    asset_fields = ASSET_FIELDS
    leg_fields = (
        *LEG_FIELDS,
        *((name, "f8") for name in ("stop_price", "target_price", "trail")),  # of an asset alone
        ("is_trailing", "?"),
        # On a view's first leg.
        ("locked_side", "f8"),  # on which it was stopped, and may not be entered
        ("locked_until", "f8"),  # a bar
        ("was_not_long", "?"),  # at some decision; for the note on a view that stays out
        ("was_not_short", "?"),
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
            account[name] = account[name] or np.nan
        account[self.field] = self.distance
        account[f"{self.field}_cooldown"] = np.inf if self.cooldown is None else self.cooldown

    def schedule(self, rows: Records, tape: Tape, opened: int, bars: range) -> None:
        rows["is_staggered"] = tape.has_staggered_closes

    def notes(self, account: Account) -> list[str]:
        assert account.extras
        legs, names = account.extras.legs, np.array(account.tape.symbols)
        has_left = np.where(legs["locked_side"] > 0, legs["was_not_long"], legs["was_not_short"])
        stuck = (legs["locked_side"] != 0) & np.isinf(legs["locked_until"]) & ~has_left
        if not stuck.any():
            return []
        views = [names[legs["asset"][legs["first"] == first]] for first in np.flatnonzero(stuck)]
        symbols = some([":".join(view) for view in views])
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


@ExitRule._at(hooks.on_filled)
def set_levels(extras: Extras, account: Record, book: Records) -> None:
    """Measure from the price at which an asset's own position was opened, or turned."""
    divide_positions(extras, book, account.equity)
    for asset in range(len(book)):
        leg, given = extras.legs[asset], extras.account[0]
        if leg.is_new:
            side, price = np.sign(leg.shares), book[asset].price
            leg.stop_price = price * (1 - side * given.stop_loss)
            leg.target_price = price * (1 + side * given.take_profit)
            leg.trail, leg.is_trailing, leg.is_new = -given.trailing_stop, False, False
            follow_with_stop(leg, side, price)
    write_levels(extras, account, book)


@step
def write_levels(extras: Extras, account: Record, book: Records) -> None:
    for asset in range(len(book) if len(extras.levels) else 0):
        leg, levels = extras.legs[asset], extras.levels[account.bar - account.first, asset]
        levels[0] = leg.stop_price if is_watched(leg) else np.nan
        levels[1] = leg.target_price if is_watched(leg) else np.nan


@step
def is_watched(leg: Record) -> bool:
    return bool(leg.shares != 0 and leg.size > 0)


@ExitRule._at(hooks.on_targets)
def enforce_lockouts(extras: Extras, account: Record, book: Records, ledger: Records) -> None:
    take_claims(extras, account, book)
    asked = gross_target(book)
    for asset in range(len(book)):
        book[asset].flag = False
    for row, leg in enumerate(extras.legs):
        view, position = extras.legs[leg.first], book[leg.asset]
        if row == leg.first:
            leg.was_not_long |= leg.claim <= 0
            leg.was_not_short |= leg.claim >= 0
            has_cooled = account.bar >= leg.locked_until and trades_whole(extras, book, row)
            if leg.claim * leg.locked_side <= 0 or has_cooled:
                leg.locked_side = 0.0
        if view.locked_side and leg.claim:
            drop_claim(extras, position, leg)
            position.waiting = position.waiting if position.target else position.shares != 0
            position.flag = True
    for asset in range(len(book)):
        if book[asset].flag:
            log_notice(account, ledger, LedgerEvent.BARRED, asset)
    for claim in latest_claims(extras, account):
        claim.is_barred = extras.legs[claim.first].locked_side != 0
    cut_to_gross(extras, account, book, ledger, asked)


@ExitRule._at(hooks.before_fills)
def watch_levels(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    if phase == Phase.OPEN and len(market.splits) + len(market.dividends):
        adjust_legs(extras, market, account.bar)
    if len(extras.legs) > len(book) and phase != Phase.INTRABAR:
        watch_baskets(extras, account, book, market, ledger, phase)
    for asset in range(len(book)):
        leg, position = extras.legs[asset], book[asset]
        if len(extras.legs) == len(book):
            leg.shares = position.shares
        if not is_watched(leg) or (phase == Phase.CLOSE and np.isnan(extras.triggers[asset])):
            continue
        side = np.sign(leg.shares)
        path = price_path(extras, market, account.bar, asset, position.price, side, phase)
        price, is_target = exit_along(leg, side, path, True)
        if not np.isnan(price):
            event = exit_event(is_target, leg.is_trailing)
            position.price = price
            stop_out(extras, account, book, ledger, asset, event)
    write_levels(extras, account, book)


@inlined
def price_path(
    extras: Extras, market: MarketData, bar: int, asset: int, last: float, side: float, phase: Phase
) -> Path:
    """A fill inside the bar splits the path: up to its price, and from there to the close."""
    if phase == Phase.OPEN:
        start = market.open[bar, asset] if len(market.open) else np.nan
        return start, start, start, start
    prices, trigger = bar_range(extras, market, bar, asset, last), extras.triggers[asset]
    path = worst_path(side, prices, trigger if phase == Phase.CLOSE else np.nan)
    if phase == Phase.CLOSE or np.isnan(trigger):
        return path
    return path[0], trigger if side * (trigger - path[0]) <= 0 else path[1], trigger, trigger


@inlined
def watch_baskets(
    extras: Extras,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    divide_positions(extras, book, np.nan)
    prices, given = (market.open if phase == Phase.OPEN else market.close), extras.account[0]
    end = len(book)
    while len(prices) and end < len(extras.legs):
        first, end = end, end_of_view(extras.legs, end)
        legs, is_late = extras.legs[first:end], extras.bars[0].is_staggered
        gain, peak = basket_returns(legs, prices[account.bar], is_late, phase == Phase.CLOSE)
        trail = (1 + peak) * (1 - given.trailing_stop) - 1
        is_trailing = gain <= trail + DUST and not trail <= -given.stop_loss
        is_stopped = is_trailing or gain <= DUST - given.stop_loss
        if is_stopped or gain >= given.take_profit - DUST:
            for leg in legs:
                if leg.shares:
                    book[leg.asset].price = prices[account.bar, leg.asset]
            stop_out(extras, account, book, ledger, first, exit_event(not is_stopped, is_trailing))


@step
def exit_event(is_target: bool, is_trailing: bool) -> LedgerEvent:
    stop = LedgerEvent.TRAILING_STOP if is_trailing else LedgerEvent.STOP_LOSS
    return LedgerEvent.TAKE_PROFIT if is_target else stop


@step
def stop_out(
    extras: Extras, account: Record, book: Records, ledger: Records, first: int, event: LedgerEvent
) -> None:
    """Close a view at its positions' prices, and lock it out unless it is already being turned."""
    view, given = extras.legs[first], extras.account[0]
    position = book[view.asset]
    wanted = position.target if is_only_claim(extras, view) else view.claim
    is_turning = position.waiting and wanted * view.shares < 0
    if not is_turning:
        cooldown = given.stop_loss_cooldown
        cooldown = given.trailing_stop_cooldown if event == LedgerEvent.TRAILING_STOP else cooldown
        cooldown = given.take_profit_cooldown if event == LedgerEvent.TAKE_PROFIT else cooldown
        view.locked_side, view.locked_until = np.sign(view.shares), account.bar + cooldown
        if extras.assets[view.asset].order_target * view.shares >= 0:
            withdraw_order(extras, account, ledger, LedgerEvent.CANCELLED, view.asset)
    legs, is_alone = extras.legs[first : end_of_view(extras.legs, first)], first < len(book)
    has_baskets = len(extras.legs) > len(book)
    asked = gross_target(book) if has_baskets else 0.0
    for leg in legs[: len(legs) * (not is_turning)]:
        drop_claim(extras, book[leg.asset], leg)
    for asset in range(first, first + 1) if is_alone else range(len(book)):  # in asset order
        for leg in legs:
            if leg.asset == asset:
                close_leg(extras, account, book[asset], ledger, leg, event)
    view.size = np.nan
    if has_baskets:
        divide_positions(extras, book, np.nan)
        cut_to_gross(extras, account, book, ledger, asked)


@inlined
def close_leg(
    extras: Extras,
    account: Record,
    position: Record,
    ledger: Records,
    leg: Record,
    event: LedgerEvent,
) -> None:
    """Close as much of it as the volume allows. The rest waits."""
    shares = min(abs(leg.shares), tradable_shares(extras, account, leg.asset))
    left = np.copysign(abs(leg.shares) - shares, leg.shares)
    if left or leg.shares != position.shares:
        shares = round_shares(extras, shares, leg.asset)
    extras.assets[leg.asset].unbought = 0.0
    if shares:
        trade(extras, account, position, ledger, event, leg.asset, -np.copysign(shares, leg.shares))
    move_leg(leg, left, position.price)
    is_unfilled = position.waiting and (position.target != 0 or position.shares != 0)
    position.waiting = is_unfilled or left != 0
    account.waiting |= position.waiting
