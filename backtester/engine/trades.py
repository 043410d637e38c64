"""One trade, and what it costs."""

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import step
from backtester.engine.hooks import after_trade, cap_shares, with_extras
from backtester.engine.ledger import DUST, exchange, log_cash
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Extras

Charges = tuple[float, float, float, float, float]


@step
def trade(
    extras: Extras | None,
    account: Record,
    position: Record,
    ledger: Records,
    event: LedgerEvent,
    asset: int,
    shares: float,
) -> None:
    cost, commission, slippage, impact, _ = charges(extras, account, asset, shares, position.price)
    before = position.shares
    exchange(account, position, ledger, event, asset, shares)
    log_cash(account, ledger, LedgerEvent.COMMISSION, asset, -commission)
    log_cash(account, ledger, LedgerEvent.SLIPPAGE, asset, -slippage)
    log_cash(account, ledger, LedgerEvent.IMPACT, asset, -impact)
    account.traded += abs(shares) * position.price
    account.cash -= cost
    account.costs += cost
    account.equity -= cost
    after_trade(extras, position, asset, before)


@step
def flat_charges(
    extras: Extras | None, account: Record, asset: int, shares: float, price: float
) -> Charges:
    marginal, value = account.commission + account.slippage, abs(shares) * price
    cost = abs(shares) * (price * marginal)
    return cost, value * account.commission, value * account.slippage, 0.0, marginal


@with_extras(otherwise=flat_charges)
def charges(extras: Extras, account: Record, asset: int, shares: float, price: float) -> Charges:
    """The total, its commission, slippage and impact, and the cost of one more unit of value."""
    if not account.restricts_orders:
        return flat_charges(extras, account, asset, shares, price)
    value = abs(shares) * price
    if not value:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    costs = extras.assets[asset]
    contracts = abs(shares) / costs.multiplier
    commission = value * costs.commission + contracts * costs.per_contract
    impact = 0.0
    if costs.impact:
        impact = value * costs.impact * np.sqrt(contracts / extras.volume[account.bar, asset])
    slippage = value * costs.slippage
    marginal = (commission * (commission > costs.minimum) + slippage + 1.5 * impact) / value
    commission = max(commission, costs.minimum)
    return commission + slippage + impact, commission, slippage, impact, marginal


@step
def tradable_shares(extras: Extras, account: Record, asset: int) -> float:
    """The shares that this bar's volume still allows."""
    if not extras.assets[asset].needs_volume:
        return np.inf
    volume = extras.volume[account.bar, asset] * extras.assets[asset].multiplier
    if not volume > 0:
        return 0.0
    shares = cap_shares(extras, np.inf, asset, volume)
    return shares if shares > DUST * volume else 0.0
