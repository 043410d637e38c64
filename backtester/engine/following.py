"""Making the fills of a signal that enters and exits, at the weights that the sizer gave them.

The signal has already found where each of its orders fills, from prices alone. Between two fills
an asset's shares are left as they are.
"""

from typing import Any, NamedTuple

import numpy as np

from backtester.arrays import Floats, Record, Records
from backtester.compiled import step
from backtester.contracts.orders import Status
from backtester.contracts.trade_log import Moment, Pending, SignalTrades, TradeEvent
from backtester.engine.fills import fill, mark
from backtester.engine.hooks import on_targets, with_extras
from backtester.engine.ledger import log_notice, weight
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.netting import (
    JOINED,
    PART,
    ROUNDING,
    Netting,
    begin_parts,
    fill_parts,
    is_netted,
    is_same_signal,
    new_target,
    place_parts,
    with_resizes,
    within_room,
)
from backtester.engine.placing import next_decision, place_orders
from backtester.engine.state import WHOLE_ACCOUNT, Codes, Extras, MarketData, OrderBlock, Phase
from backtester.market.tape import Tape
from backtester.registers import rarely

FOLLOWED = np.dtype(
    [
        ("planned", "f8"),  # the weight for the signal's standing order, or NaN
        ("ceiling", "f8"),  # the weight beyond which an addition has no room
        ("target", "f8"),  # while the rules look at that weight: the position's own
        ("waiting", "?"),
    ],
    align=True,
)
NOT_FOLLOWED, AS_LOGGED = np.empty(0, FOLLOWED), np.empty(0)
with_signal = with_extras  # these steps are likewise left out where the first argument is None


class Following(NamedTuple):
    """One block of `SignalTrades`, with a decision on every bar."""

    weights: Floats  # the sizer's
    wanted: Floats
    held: Floats
    pending: Codes
    log: Records
    quoted: Floats  # by line of the log: its price as it was traded, if that may differ
    resizes: Codes  # by decision
    standing: Floats  # decision × asset: the loop writes the weights that stand
    gross_limit: float  # the sizer's
    assets: Records
    prices: Floats  # by asset, for the fills of one moment
    parts: Netting | None = None  # of several signals. `assets` and the tables are then by part

    @classmethod
    def of(
        cls,
        trades: SignalTrades,
        resizes: Codes,
        standing: Floats,
        gross_limit: float,
        weights: Floats,
        tape: Tape,
    ) -> "Following":
        log, parts = trades.lines(), None
        if len(trades.open) > weights.shape[1]:
            at_open = tape.config.fill == "next" and "open" in tape.given
            parts, log = Netting.of(trades, Moment.OPEN if at_open else Moment.CLOSE), log.copy()
            log["asset"] %= weights.shape[1]
        quoted = AS_LOGGED
        if tape.has_actions:
            quoted = log["price"] / tape.shares[log["bar"], log["asset"]]
        prices = np.empty(weights.shape[1])
        tables = weights, trades.wanted, trades.held, trades.pending
        return cls(
            *tables, log, quoted, resizes, standing, gross_limit, NOT_FOLLOWED, prices, parts
        )

    def started(self, state: Records) -> "Following":
        """Ready for its first bar, with the `state` that the last block left if that fits."""
        if len(state) != self.wanted.shape[1]:
            state = np.zeros(self.wanted.shape[1], PART if self.parts else FOLLOWED)
            state[["planned", "resized"] if self.parts else "planned"] = np.nan
        *tables, assets, prices, parts = self
        if parts:
            parts = parts._replace(state=state)
        return Following._make((*tables, assets if parts else state, prices, parts))

    @property
    def state(self) -> Records:
        return self.parts.state if self.parts else self.assets

    def for_another_account(self) -> "Following":
        """With its own room for what the loop writes."""
        if parts := self.parts:
            parts = parts._replace(standing=parts.standing.copy(), weights=parts.weights.copy())
        return self._replace(standing=self.standing.copy(), parts=parts)


@with_signal()
def follow_signal(
    signal: Following,
    extras: Extras | None,
    account: Record,
    book: Records,
    market: MarketData,
    ledger: Records,
    phase: Phase,
) -> None:
    """Before a phase, make the signal's fills up to it. Those at its prices are left to it."""
    last = Moment.OPEN if phase == Phase.OPEN else Moment.CLOSE
    begin_parts(signal.parts, account, book, market, phase)
    if phase == Phase.INTRABAR:
        show_triggers(extras, signal, account)
    while phase == Phase.OPEN or phase == Phase.CLOSE:
        moment = with_resizes(signal.parts, next_moment(signal, account))
        if moment > last.value or account.equity <= 0:
            break
        take_prices(signal, account, market, moment)
        mark(account, book, signal.prices)
        if account.equity > 0:
            take_fills(signal, account, book, ledger, moment)
        if moment == last.value or account.equity <= 0:
            break
        fill(extras, account, book, signal.prices, ledger, LedgerEvent.TRADE)


@with_signal(otherwise=lambda signal, account: False)
def fills_on_this_bar(signal: Following, account: Record) -> bool:
    return next_moment(signal, account) < Moment.DECISION.value


@step
def next_moment(signal: Following, account: Record) -> int:
    """Move to the log's next fill, and return its moment if it is before this bar's decision."""
    while 0 <= account.line < len(signal.log):
        line = signal.log[account.line]
        if line.bar > account.bar:
            break
        if line.bar == account.bar and is_fill(line):
            return int(line.moment)
        account.line += 1
    return Moment.DECISION.value


@step
def is_fill(line: Record) -> bool:
    return bool(line.event >= TradeEvent.FILL.value and line.moment < Moment.DECISION.value)


@step
def moment_end(signal: Following, account: Record, moment: int) -> int:
    end = account.line
    while end < len(signal.log):
        if signal.log[end].bar != account.bar or signal.log[end].moment > moment:
            break
        is_inside = Moment.OPEN.value < moment < Moment.CLOSE.value
        if is_inside and not is_same_signal(signal.parts, account.line, end, len(signal.prices)):
            break  # two signals may fill one asset at different prices
        end += 1
    return int(end)


@step
def quoted_price(signal: Following, line: int) -> float:
    return float(signal.quoted[line] if len(signal.quoted) else signal.log[line].price)


@step
def take_prices(signal: Following, account: Record, market: MarketData, moment: int) -> None:
    """Inside a bar, the assets that do not trade have none."""
    for asset in range(len(signal.prices)):
        signal.prices[asset] = np.nan
        if moment == Moment.OPEN.value:
            signal.prices[asset] = market.open[account.bar, asset]
        elif moment == Moment.CLOSE.value:
            signal.prices[asset] = market.close[account.bar, asset]
    if Moment.OPEN.value < moment < Moment.CLOSE.value:
        for line in range(account.line, moment_end(signal, account, moment)):
            signal.prices[signal.log[line].asset] = quoted_price(signal, line)


@step
def take_fills(
    signal: Following, account: Record, book: Records, ledger: Records, moment: int
) -> None:
    end = moment_end(signal, account, moment)
    fill_parts(signal.parts, account, book, ledger, signal.log, (account.line, end), moment)
    for number in range(account.line, 0 if is_netted(signal.parts) else end):
        line = signal.log[number]
        if is_fill(line):
            asset = line.asset if len(book) > 1 else 0
            aim(signal, account, book, ledger, asset, line.before, line.after)
    account.line = end


@step
def aim(
    signal: Following,
    account: Record,
    book: Records,
    ledger: Records,
    asset: int,
    before: float,
    after: float,
) -> None:
    """Set the target for a fill of the signal's, unless its order was never sized."""
    position, state = book[asset], signal.assets[asset]
    position.leaving = 0.0
    held = position.target if position.waiting else weight(account, position)
    target = new_target(held, state.planned, before, after)
    if np.isnan(target):
        return
    allowed = within_room(target, held, state.ceiling) if before * after > 0 else target
    if allowed != target:
        log_notice(account, ledger, LedgerEvent.CUT, asset)
        if allowed == held:  # its drift is no reason to raise the target, which permits a loan
            return
    position.target = allowed
    position.waiting, position.announced = position.target != 0 or position.shares != 0, False
    account.waiting |= position.waiting


@with_extras()
def show_triggers(extras: Extras, signal: Following, account: Record) -> None:
    """Tell the rules each asset's first fill inside this bar, so that a nearer stop comes first."""
    for asset in range(len(extras.triggers)):
        extras.triggers[asset] = np.nan
    if next_moment(signal, account) < Moment.CLOSE.value:
        for line in range(moment_end(signal, account, Moment.EXIT.value) - 1, account.line - 1, -1):
            extras.triggers[signal.log[line].asset] = quoted_price(signal, line)


@with_signal(otherwise=lambda signal, account, orders: next_decision(account, orders))
def next_busy_bar(signal: Following, account: Record, orders: OrderBlock) -> int:
    """The first, from this one on, that may have an order or a fill."""
    offset, decision = account.bar - account.decision, account.decision
    end = 0 if is_netted(signal.parts) else len(signal.resizes)
    next_moment(signal, account)
    if account.line < len(signal.log):
        end = min(end, signal.log[account.line].bar - offset)
    while 0 <= decision < end and not has_orders(signal, decision):
        decision += 1
    return int(decision + offset)


@step
def has_orders(signal: Following, decision: Any) -> bool:
    codes = signal.resizes[decision]
    for asset in range(signal.pending.shape[1]):
        codes |= signal.pending[decision, asset]
    return bool(codes)


@with_signal()
def keep_targets(signal: Following, account: Record, book: Records, decisions: int) -> None:
    """Take so many decisions, with no weight planned and the targets as they stand."""
    for asset in range(len(book)):
        book[asset].group, book[asset].leaving = asset, 0.0
        signal.assets[asset].planned = np.nan
    for decision in range(account.decision, account.decision + decisions):
        for asset in range(len(book)):
            signal.standing[np.uint64(decision), asset] = book[asset].target
    account.decision += decisions


def place_as_decided(signal: None, *arguments: Any) -> None:
    place_orders(*arguments)


@with_signal(otherwise=place_as_decided)
def place(
    signal: Following,
    extras: Extras | None,
    account: Record,
    book: Records,
    orders: OrderBlock,
    ledger: Records,
) -> None:
    """Note the sizer's weight for each of the signal's orders."""
    decision: Any = np.uint64(account.decision)
    if is_netted(signal.parts):
        account.decision += 1
        row = decision, checked_status(account, orders, ledger, decision), signal.resizes[decision]
        tables = signal.weights[decision], signal.standing[decision]
        place_parts(signal.parts, extras, account, book, orders, ledger, row, *tables)
        return
    keep_targets(signal, account, book, 1)
    if not has_orders(signal, decision):
        return
    status = checked_status(account, orders, ledger, decision)
    if status == Status.PLACED.value:
        plan_weights(signal, account, book, signal.weights[decision], ledger, decision)
        on_targets(extras, account, book, ledger)  # type: ignore[arg-type]
    for asset in range(len(book)):
        position, state = book[asset], signal.assets[asset]
        wanted, held = signal.wanted[decision, asset], signal.held[decision, asset]
        if status == Status.PLACED.value:
            is_allowed = position.waiting or not position.target  # a rule may have withdrawn it
            if is_allowed:
                state.planned = signal.standing[decision, asset] = position.target
            position.target, position.waiting = state.target, state.waiting
            if is_allowed and signal.resizes[decision] and (held * wanted > 0 or not held):
                resize(account, position, state.planned * held / (wanted or 1.0), signal, decision)
        pending = signal.pending[decision, asset]
        is_sure = pending == Pending.MARKET.value or held * wanted >= 0  # unlike a resting reversal
        if pending and is_sure and held and not position.waiting:  # purchases wait for this sale
            position.leaving = min(max(1 - wanted / held, 0.0), 1.0)
        if pending == Pending.MARKET.value and account.fills_at_close:
            aim(signal, account, book, ledger, asset, held, wanted)


@step
def checked_status(account: Record, orders: OrderBlock, ledger: Records, decision: int) -> int:
    status = orders.status[decision] if len(orders.status) else Status.PLACED.value
    if status == Status.FAILED.value:
        account.failures += 1
        log_notice(account, ledger, LedgerEvent.SOLVER_FAILURE, WHOLE_ACCOUNT)
    return int(status)


@step
def resize(
    account: Record, position: Record, target: float, signal: Following, decision: int
) -> None:
    """An account that joins keeps the shares that it has on the trade's side."""
    position.target = target
    if not (signal.resizes[decision] == JOINED and position.shares * target > 0):
        position.waiting, position.announced = target != 0 or position.shares != 0, False
        account.waiting |= position.waiting


@step
def plan_weights(
    signal: Following, account: Record, book: Records, weights: Floats, ledger: Records, row: int
) -> None:
    """Make each new weight a target for now, cut to the room that the open trades leave.

    Those are not resized to make room, so without the cut the account would borrow unasked.
    """
    room, new = room_and_orders(signal, account, book, weights, row)
    for asset in range(len(book)):
        position = book[asset]
        if position.waiting:
            stays, added = exposures(signal, account, position, weights[asset], row, asset)
            held, wanted = signal.held[row, asset], signal.wanted[row, asset]
            position.target, most = weights[asset], added * (room / (new or 1.0))
            signal.assets[asset].ceiling = most
            if rarely(held * wanted > 0) and not signal.resizes[row]:  # it is cut when it fills
                signal.assets[asset].ceiling += abs(weight(account, position)) if room else 0.0
            elif new > room + ROUNDING and added:
                position.target = np.copysign(stays + most, position.target)
                log_notice(account, ledger, LedgerEvent.CUT, asset)


@step
def room_and_orders(
    signal: Following, account: Record, book: Records, weights: Floats, row: int
) -> tuple[float, float]:
    """Mark the positions with an order. Return the gross exposure that is free, and theirs."""
    asked = taken = new = 0.0
    for asset in range(len(book)):
        position, state = book[asset], signal.assets[asset]
        state.target, state.waiting = position.target, position.waiting
        position.waiting = signal.pending[row, asset] != 0 or signal.resizes[row] != 0
        asked += abs(weights[asset])
        if position.waiting:
            stays, added = exposures(signal, account, position, weights[asset], row, asset)
            taken, new = taken + stays, new + added
        else:
            taken += abs(position.target)
    account.most_invested = max(asked, signal.gross_limit)
    room = account.most_invested - taken
    return room * (room > ROUNDING), new


@step
def exposures(
    signal: Following, account: Record, position: Record, asked: float, row: int, asset: int
) -> tuple[float, float]:
    """Of a position with an order: what stays held whether or not that fills, and what it adds."""
    held, wanted = signal.held[row, asset], signal.wanted[row, asset]
    if not rarely(held * wanted) or signal.resizes[row]:
        return 0.0, abs(asked)
    worth, kept = max(abs(position.target), abs(weight(account, position))), held / wanted
    if kept > 0:
        return worth / max(kept, 1.0), abs(asked) * max(1 - kept, 0.0)
    stays = worth if signal.pending[row, asset] == Pending.RESTING.value else 0.0
    return stays, max(abs(asked) - stays, 0.0)
