"""How many shares each waiting target comes to, and how many of them can be paid for."""

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import inlined, step
from backtester.engine.hooks import round_shares, with_extras
from backtester.engine.ledger import DUST, first_leg, investable
from backtester.engine.state import Extras
from backtester.engine.trades import charges, tradable_shares
from backtester.registers import rarely

NEWTON_STEPS = 20  # whole shares can make the solution alternate between two values for ever


@inlined
def equity_after_costs(extras: Extras | None, account: Record, book: Records) -> float:
    """Solve E = equity − the cost of trading to target × E, and leave those orders in the book.

    This is Newton's method. Flat costs are linear once each trade's side is known, so one step
    nearly always lands on the answer. Where there is none, it settles on an E that is affordable.
    """
    is_flat = not restricts_orders(extras, account)
    if len(book) == 1 and is_flat:
        equity = size_lone_order(account, book[0])
        if not rarely(not equity > 0):
            return equity
    equity = first_step(account, book) if is_flat else 0.0
    if not equity > 0:
        equity = max(investable(account), 0.0)
    for attempt in range(10 * NEWTON_STEPS):
        surplus, slope = size_orders(extras, account, book, equity)
        if abs(surplus) <= DUST * equity or (surplus > 0 and attempt >= NEWTON_STEPS) or not equity:
            break
        equity += surplus * (1 / slope)
        if rarely(not (slope > 0 and equity > 0)):
            equity = 0.0
            size_orders(extras, account, book, equity)
            break
    return equity


@inlined
def first_step(account: Record, book: Records) -> float:
    """Newton's, under flat costs. It works in values, which spares a division for each asset."""
    equity, rate = investable(account), account.commission + account.slippage
    traded = bought = 0.0  # the value, and the net weight that is bought
    for asset in range(len(book) if rate else 0):
        position = book[asset]
        if position.ready:
            gap = position.target * equity - position.shares * position.price
            traded += abs(gap)
            bought += np.copysign(1.0, gap) * position.target
    slope = 1 + rate * bought
    return float(equity - rate * traded / slope) if slope > 0 else 0.0


@inlined
def size_lone_order(account: Record, position: Record) -> float:
    """The closed form for one position. It returns the equity left, or zero where there is none.

    The gap is the order if trading were free. With costs it is gap / (1 ± drag), by the gap's sign,
    written here so that no division waits for the cash that the last bar left.
    """
    rate = account.commission + account.slippage
    drag, per_cash = rate * position.target, position.target / position.price
    if rarely(not position.ready or drag * drag >= 1):
        return 0.0
    gap = position.shares * (position.target - 1) - account.owed * per_cash
    gap += account.cash * per_cash
    scale = 1 / (1 - drag * drag)
    position.order = gap * scale - abs(gap) * (drag * scale)
    return float(investable(account) - abs(position.order) * (position.price * rate))


@with_extras(otherwise=lambda extras, account: False)
def restricts_orders(extras: Extras, account: Record) -> bool:
    return bool(account.restricts_orders)


@step
def size_orders(
    extras: Extras | None, account: Record, book: Records, equity: float
) -> tuple[float, float]:
    """Order the targets' shares of `equity`. Return the money left over, and how fast it falls."""
    restrict_orders(extras, account, book, equity)
    surplus, slope = investable(account) - equity, 1.0
    for asset in range(len(book)):
        position = book[asset]
        if not position.ready:
            position.order = 0.0
            continue
        position.order = restricted_order(extras, account, position, equity)
        cost, marginal = cost_of(extras, account, position, asset)
        surplus -= cost
        slope += np.copysign(marginal, position.order) * position.target
    return surplus, slope


@step
def free_order(extras: Extras | None, account: Record, position: Record, equity: float) -> float:
    return float(position.target / position.price * equity - position.shares)


@with_extras(otherwise=free_order)
def restricted_order(extras: Extras, account: Record, position: Record, equity: float) -> float:
    if not account.restricts_orders:
        position.order = free_order(extras, account, position, equity)
        return float(position.order) if is_a_trade(position) else 0.0
    return float(position.order)


@step
def is_a_trade(position: Record) -> bool:
    return bool(abs(position.order) > DUST * abs(position.shares))


@step
def cost_of(
    extras: Extras | None, account: Record, position: Record, asset: int
) -> tuple[float, float]:
    """Its order's cost, and that of one more unit of value if it can grow."""
    cost, _, _, _, marginal = charges(extras, account, asset, position.order, position.price)
    return cost, 0.0 if is_fixed(extras, position) else marginal


@with_extras(otherwise=lambda extras, position: False)
def is_fixed(extras: Extras, position: Record) -> bool:
    return bool(position.partial or extras.account[0].rounds)


@with_extras(otherwise=lambda extras, asset: 0.0)
def minimum_commission(extras: Extras, asset: int) -> float:
    return float(extras.assets[asset].minimum)


@with_extras()
def restrict_orders(extras: Extras, account: Record, book: Records, equity: float) -> None:
    """Round each order, and drop one that is smaller than its commission or on the wrong side."""
    if not account.restricts_orders:
        return
    for asset in range(len(book)):
        position, state = book[asset], extras.assets[asset]
        position.order, state.rejected, state.room = (
            free_order(extras, account, position, equity),
            False,
            1.0,
        )
        if not (position.ready and is_a_trade(position)):
            position.order = 0.0
        elif state.triggered and position.order * state.side < 0:  # the price overtook its target
            position.order, state.rejected = 0.0, True
        elif position.target:
            shares = round_shares(extras, position.shares + position.order, asset)
            position.order = shares - position.shares
            position.order *= is_a_trade(position)
            least = state.minimum * (1e-6 if account.owed else 1)  # a withdrawal needs every sale
            too_small = 0 < abs(position.order) * position.price < least
            state.rejected = too_small or not (position.shares or position.order)
            position.order *= not too_small
    cap_orders(extras, account, book)


@inlined
def cap_orders(extras: Extras, account: Record, book: Records) -> None:
    """A group's legs shrink together, to what the volume of the tightest allows."""
    for asset in range(len(book)):
        position, group = book[asset], extras.assets[book[asset].group]
        if position.order:
            room = tradable_shares(extras, account, asset) / abs(position.order)
            group.room = min(group.room, room)
    for asset in range(len(book)):
        position, room = book[asset], extras.assets[book[asset].group].room
        position.partial = position.ready and room < 1 - 1e-12
        if position.partial:
            position.order = round_shares(extras, position.order * room, asset)


@inlined
def may_outrun_cash(account: Record, book: Records, equity: float) -> bool:
    """Orders that bring every target to its exact weight are paid for by their sizing."""
    is_exact = equity > 0 and not account.restricts_orders
    net_target = 0.0
    for asset in range(len(book)):
        is_exact &= book[asset].ready or not book[asset].target
        net_target += book[asset].target
    return not is_exact or 0 < account.most_invested < net_target


@inlined
def funding(
    extras: Extras | None, account: Record, book: Records, equity: float
) -> tuple[float, bool]:
    """The share of the purchases that can be paid for now, and whether a waiting sale is why.

    The account may borrow only what its targets ask it to, and never against a waiting sale.
    """
    buys = False
    for asset in range(len(book)):
        book[asset].purchase = 0.0
        buys |= book[asset].order > 0
    if not buys or (account.owed and not equity):  # or everything is being closed
        return 1.0, False
    net_target = drift = unsold = 0.0
    for asset in range(len(book)):
        position = book[asset]
        first_leg(book, asset).purchase += position.order * position.price
        target = position.target * (1 - position.leaving)
        excess = (position.shares + position.order) * position.price - target * equity
        net_target += target
        if not (position.waiting or position.leaving):
            drift += excess
        elif position.partial or not position.ready:
            unsold += max(excess, 0.0)

    if account.most_invested:  # trades keep their shares, so their targets can drift past it
        net_target = min(net_target, account.most_invested)
    dust = 10 * DUST * equity  # rounding is neither a purchase nor a sale
    unsold *= unsold > dust
    cash, bill, minimums = account.cash - account.owed + max(net_target - 1, 0.0) * equity, 0.0, 0.0
    if net_target > 1 + 1e-9:
        cash += drift
        if not unsold:
            return 1.0, False
    for asset in range(len(book)):
        position = book[asset]
        first_leg(book, asset).purchase *= first_leg(book, asset).purchase > dust
        outlay = position.order * position.price + cost_of(extras, account, position, asset)[0]
        if first_leg(book, asset).purchase <= 0:
            cash -= outlay
        elif position.order:
            bill += outlay
            minimums += minimum_commission(extras, asset)  # these do not shrink with the purchase
    if bill <= max(cash, 0.0) + dust:
        return 1.0, False
    return max(cash - minimums, 0.0) / bill, unsold > 0
