"""Several signals in one account, of which some enter and exit at their own prices.

Each keeps its own part of an asset's position. A fill or a rebalance changes that part alone, and
the account trades to the sum. Where rules, rounding or the sizer make the sum differ, the parts
share the difference in proportion to their size.
"""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Record, Records
from backtester.compiled import inlined, step
from backtester.contracts.orders import Status
from backtester.contracts.trade_log import Moment, Pending, Resize, SignalTrades, TradeEvent
from backtester.engine.hooks import on_targets, with_extras
from backtester.engine.ledger import DUST, log_notice, weight
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.placing import is_outside_band
from backtester.engine.state import Codes, Extras, MarketData, OrderBlock, Phase

PART = np.dtype(
    [
        ("shares", "f8"),
        ("weight", "f8"),  # those shares, at the latest prices
        ("asked", "f8"),  # the weight that the sizer last gave it
        ("target", "f8"),  # the weight to which it was last traded
        ("planned", "f8"),  # the weight for its standing order, or NaN
        ("resized", "f8"),  # the weight that it takes at the next price, or NaN
        ("new", "f8"),  # during a fill: its weight afterwards
        ("kept", "f8"),  # during a fill: how much of `new` is already held
        ("moves", "?"),  # it is being traded, or has just been
    ],
    align=True,
)
NO_PARTS = np.empty(0, PART)
ROUNDING = 1e-9  # of the equity
NOT_RESIZED, RESIZED, JOINED = range(3)  # JOINED: the account opens during the trades
with_parts = with_extras  # these steps are likewise left out where the first argument is None


class Netting(NamedTuple):
    """One block of `SignalTrades` with `Parts`. Tables are decision × column."""

    bets: Floats
    resize: Codes
    wanted: Floats
    held: Floats
    pending: Codes
    has_orders: Flags
    column: Ints  # by line of the log
    moment: int  # at which the run's market orders fill
    standing: Floats  # the loop writes the weights that stand
    weights: Floats  # and those that are held
    state: Records = NO_PARTS

    @classmethod
    def of(cls, trades: SignalTrades, moment: Moment) -> "Netting":
        assert trades.parts
        bets, resize, has_orders = trades.parts
        tables = bets, resize, trades.wanted, trades.held, trades.pending
        column, written = trades.lines()["asset"].astype(np.int64), np.zeros((2, *bets.shape))
        return cls(*tables, has_orders, column, moment.value, *written)


@step
def without_dust(share: float) -> float:
    """Zero for what rounding leaves, which the rules would take for a position on that side."""
    return share if abs(share) > DUST else 0.0


@step
def new_target(held: float, planned: float, before: float, after: float) -> float:
    """The weight when the signal's size changes. Only the units that change are traded."""
    if before * after <= 0:
        return planned if after else 0.0
    kept = before / after
    return held / kept if kept >= 1 else held + planned * (1 - kept)


@step
def within_room(target: float, held: float, ceiling: float) -> float:
    """An addition buys nothing beyond the `ceiling`, and sells nothing to get under it."""
    most = max(abs(held), ceiling)
    return float(np.copysign(most, target)) if abs(target) > most * (1 + ROUNDING) else target


@with_parts(otherwise=lambda parts: False)
def is_netted(parts: Netting) -> bool:
    return True


@with_parts()
def begin_parts(
    parts: Netting, account: Record, book: Records, market: MarketData, phase: Phase
) -> None:
    """Before a phase, apply any stock split, and reconcile the parts that traded in the last."""
    has_moved = False
    for column, part in enumerate(parts.state):
        has_moved |= part.moves
        if phase == Phase.OPEN and len(market.splits):
            part.shares *= market.splits[account.bar, column % len(book)]
    if has_moved and account.equity > 0:
        reconcile(parts.state, account, book)


@with_parts(otherwise=lambda parts, moment: moment)
def with_resizes(parts: Netting, moment: int) -> int:
    """The earlier of this moment and that of any part's resizing."""
    for part in parts.state:
        if not np.isnan(part.resized):
            return min(moment, parts.moment)
    return moment


@with_parts(otherwise=lambda parts, first, line, assets: True)
def is_same_signal(parts: Netting, first: int, line: int, assets: int) -> bool:
    return bool(parts.column[first] // assets == parts.column[line] // assets)


@step
def reconcile(state: Records, account: Record, book: Records) -> None:
    """Make each asset's parts add up to its position. Any gap goes to those that just traded."""
    for asset in range(len(book)):
        position = book[asset]
        held = position.target if position.waiting else weight(account, position)
        per_share = (position.price or 1.0) / account.equity
        total = gross = moved = 0.0
        for part in state[asset :: len(book)]:
            part.weight = part.shares * per_share
            total, gross = total + part.weight, gross + abs(part.weight)
            moved += abs(part.weight) * part.moves
        is_closed = not held and abs(total) > ROUNDING
        for part in state[asset :: len(book)]:
            size = abs(part.weight) * (part.moves or not moved)
            part.weight += (held - total) * size / (moved or gross or 1.0)
            part.new = part.weight = 0.0 if is_closed else part.weight
            part.shares, part.moves = part.weight / per_share, False


@with_parts()
def fill_parts(
    parts: Netting,
    account: Record,
    book: Records,
    ledger: Records,
    log: Records,
    lines: tuple[int, int],
    moment: int,
) -> None:
    """Set the targets for these fills of the log, and for the resizing that is due with them."""
    reconcile(parts.state, account, book)
    for line in range(*lines):
        if log[line].event >= TradeEvent.FILL.value:
            take_fill(parts.state[parts.column[line]], log[line].before, log[line].after)
    set_targets(parts.state, account, book, ledger, moment >= parts.moment)


@step
def take_fill(part: Record, before: float, after: float) -> None:
    new = new_target(part.new, part.planned, before, after)
    if not np.isnan(new):  # else its order was never sized
        part.new, part.target, part.moves = new, new, True
        if not np.isnan(part.resized):
            part.resized = new_target(part.resized, part.planned, before, after)


@step
def set_targets(
    state: Records, account: Record, book: Records, ledger: Records, resizes: bool
) -> None:
    """Sum the parts into targets. Purchases are cut if they would borrow more than was asked."""
    asked = kept = bought = 0.0
    for part in state:
        smaller = part.new if abs(part.new) < abs(part.weight) else part.weight
        part.kept = smaller if part.new * part.weight > 0 else 0.0
        if resizes and not np.isnan(part.resized):
            part.new, part.kept, part.resized, part.moves = part.resized, 0.0, np.nan, True
        asked += max(part.asked, 0.0)
        kept, bought = kept + part.kept, bought + part.new - part.kept
    room = max(max(asked, 1.0) - kept, 0.0)
    afforded = room / bought if bought > room + ROUNDING else 1.0
    for asset in range(len(book)):
        position, target, moves, is_cut = book[asset], 0.0, False, False
        for part in state[asset :: len(book)]:
            is_cut |= afforded < 1 and part.new != part.kept
            part.new = part.kept + afforded * (part.new - part.kept)
            part.shares = part.new * account.equity / (position.price or 1.0)
            target, moves = target + part.new, moves or part.moves
        if moves or not position.waiting:
            position.target = without_dust(target)
        if moves:
            position.waiting = position.target != 0 or position.shares != 0
            position.announced = False
            account.waiting |= position.waiting
        if is_cut:
            log_notice(account, ledger, LedgerEvent.CUT, asset)


@with_parts()
def place_parts(
    parts: Netting,
    extras: Extras,
    account: Record,
    book: Records,
    orders: OrderBlock,
    ledger: Records,
    decision: tuple[int, int, int],
    weights: Floats,
    standing: Floats,
) -> None:
    """Share the sizer's `weights` among the parts, and note each one's order or resizing.

    `decision` is its row, its `Status`, and how the schedule resizes open trades.
    """
    row, status, resizes = decision
    state, is_placed = parts.state, status == Status.PLACED.value
    reconcile(state, account, book)
    for asset in range(len(book)):
        book[asset].group = orders.groups[row, asset] if len(orders.groups) else asset
        if is_placed:
            share_out(
                state[asset :: len(book)], parts.bets[row, asset :: len(book)], weights[asset]
            )
        if resizes == JOINED:
            take_up_holdings(parts, account, book, row, asset)
    is_due = not orders.absolute_band or any_outside_band(parts, account, book, orders, ledger, row)
    has_orders = False
    for column, part in enumerate(state):
        resize, is_trade = parts.resize[row, column], parts.has_orders[column]
        wanted, held = parts.wanted[row, column], parts.held[row, column]
        joins = resizes == JOINED and is_trade and not part.weight
        is_resized = resizes == RESIZED or joins or resize == Resize.NOW.value
        is_resized |= resize == Resize.ON_SCHEDULE.value and is_due
        is_ordered = is_placed and parts.pending[row, column] != Pending.NONE.value
        part.planned = part.asked if is_ordered else np.nan
        if is_placed and (is_resized or resize) and (held * wanted > 0 or not held):
            part.target = part.asked * held / (wanted or 1.0)
            part.resized = part.target if is_resized else np.nan
        has_orders |= is_ordered or not np.isnan(part.resized)
        parts.standing[row, column] = part.asked if is_ordered else part.target
        parts.weights[row, column] = part.weight
    for asset in range(len(book)):
        standing[asset] = 0.0
        for column in range(asset, len(state), len(book)):
            standing[asset] += parts.standing[row, column]
    if has_orders:
        apply_rules(parts, extras, account, book, ledger, row)
    if account.fills_at_close:
        for column, part in enumerate(state):
            if parts.pending[row, column] == Pending.MARKET.value:
                take_fill(part, parts.held[row, column], parts.wanted[row, column])
        set_targets(state, account, book, ledger, True)
        for column, part in enumerate(state):
            parts.weights[row, column] = part.new


@inlined
def share_out(own: Records, bets: Floats, total: float) -> None:
    """Divide one asset's `total` weight among its parts."""
    net = gross = 0.0
    for bet in bets:
        net, gross = net + bet, gross + abs(bet)
    for place, part in enumerate(own):
        part.asked = without_dust(bets[place] + (total - net) * abs(bets[place]) / (gross or 1.0))


@inlined
def take_up_holdings(parts: Netting, account: Record, book: Records, row: int, asset: int) -> None:
    """Holdings do not say whose they are, so open trades own what the other parts do not ask for.

    Less than half of their size is taken for the others' drift. Beside a hedge or a trade that is
    being closed, whose size is in doubt, they own what the sizer asks.
    """
    state, position = parts.state, book[asset]
    others = staying = leaving = 0.0
    for column in range(asset, len(state), len(book)):
        others += 0.0 if parts.has_orders[column] else state[column].asked
        staying += open_weight(parts, row, column)
        leaving += abs(parts.held[row, column]) * is_leaving(parts, row, column)
    left = weight(account, position) - others
    scale = left / staying if staying else 1.0
    if scale <= 0 or (others and scale < 0.5):
        scale = 0.0
    elif others * staying < 0 or (leaving and scale > 1):
        scale = 1.0
    for column in range(asset, len(state), len(book)):
        part, held = state[column], parts.held[row, column]
        part.target = scale * open_weight(parts, row, column)
        if not parts.has_orders[column]:
            part.target = part.asked
        elif is_leaving(parts, row, column) and (left - scale * staying) * held > 0:
            part.target = (left - scale * staying) * abs(held) / leaving
        part.shares = part.target * account.equity / (position.price or 1.0)
        part.resized, part.moves = np.nan, not parts.has_orders[column]
    reconcile(state[asset :: len(book)], account, book[asset : asset + 1])


@step
def open_weight(parts: Netting, row: int, column: int) -> float:
    """What the sizer asks for the units that a trade holds and keeps."""
    held, wanted = parts.held[row, column], parts.wanted[row, column]
    stays = parts.has_orders[column] and held * wanted > 0
    return float(parts.state[column].asked * held / wanted) if stays else 0.0


@step
def is_leaving(parts: Netting, row: int, column: int) -> bool:
    is_open = parts.has_orders[column] and parts.held[row, column] != 0
    return bool(is_open and not open_weight(parts, row, column))


@inlined
def any_outside_band(
    parts: Netting, account: Record, book: Records, orders: OrderBlock, ledger: Records, row: int
) -> bool:
    found = False
    for column, part in enumerate(parts.state):
        is_watched = parts.resize[row, column] == Resize.ON_SCHEDULE.value
        if is_watched and is_outside_band(orders, part.asked, part.weight):
            found = True
            log_notice(account, ledger, LedgerEvent.OUT_OF_BAND, column % len(book))
    return found


@inlined
def apply_rules(
    parts: Netting, extras: Extras, account: Record, book: Records, ledger: Records, row: int
) -> None:
    """Pass each asset's net order to the rules, and make the same change to its parts' orders."""
    state = parts.state
    for asset in range(len(book)):
        position, first = book[asset], state[asset]
        first.kept = position.target if position.waiting else np.nan  # restored below
        position.target, position.waiting = net_order(parts, row, asset, len(book))
    on_targets(extras, account, book, ledger)
    for asset in range(len(book)):
        position, (shown, _) = book[asset], net_order(parts, row, asset, len(book))
        factor = position.target / shown if shown else 1.0
        is_withdrawn = position.target and not position.waiting
        for column in range(asset, len(state), len(book)):
            rests = parts.pending[row, column] == Pending.RESTING.value
            state[column].resized *= np.nan if is_withdrawn else factor
            state[column].planned *= np.nan if is_withdrawn and not rests else factor
        position.waiting = not np.isnan(state[asset].kept)
        position.target = state[asset].kept if position.waiting else weight(account, position)


@step
def net_order(parts: Netting, row: int, asset: int, assets: int) -> tuple[float, bool]:
    """An asset's weight after its market orders or, with none, its resting ones; and if it has any.

    A part that a stop has closed counts at its target, which is what keeps it locked out.
    """
    at_market = at_rest = 0.0
    is_traded = is_ordered = False
    for column in range(asset, len(parts.state), assets):
        part = parts.state[column]
        rests = parts.pending[row, column] == Pending.RESTING.value
        is_changed = not (np.isnan(part.resized) and np.isnan(part.planned))
        after = part.asked if is_changed else part.weight or part.target
        at_market, at_rest = at_market + (part.weight if rests else after), at_rest + after
        is_traded |= is_changed and not rests and (after != 0 or part.weight != 0)
        is_ordered |= is_changed
    return without_dust(at_market if is_traded else at_rest), is_ordered
