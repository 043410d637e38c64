"""One trade, and what it costs."""

import numpy as np

from backtester.arrays import Record, Records
from backtester.compiled import step
from backtester.engine.hooks import after_trade, cap_shares, with_extras
from backtester.engine.ledger import DUST, credit, exchange
from backtester.engine.ledger_events import LedgerEvent
from backtester.engine.state import Extras

Charges = tuple[float, float, float, float]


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
    commission, slippage, impact, _ = charges(extras, account, asset, shares, position.price)
    before = position.shares
    exchange(account, position, ledger, event, asset, shares)
    credit(account, ledger, LedgerEvent.COMMISSION, asset, -commission)
    credit(account, ledger, LedgerEvent.SLIPPAGE, asset, -slippage)
    credit(account, ledger, LedgerEvent.IMPACT, asset, -impact)
    account.traded += abs(shares) * position.price
    account.costs += commission + slippage + impact
    account.equity -= commission + slippage + impact
    after_trade(extras, position, asset, before)


@step
def flat_charges(
    extras: Extras | None, account: Record, asset: int, shares: float, price: float
) -> Charges:
    return (
        abs(shares) * (price * account.commission),
        abs(shares) * (price * account.slippage),
        0.0,
        account.commission + account.slippage,
    )


@with_extras(otherwise=flat_charges)
def charges(extras: Extras, account: Record, asset: int, shares: float, price: float) -> Charges:
    """Commission, slippage and impact, and what one more unit of value would add to them."""
    if not account.restricts_orders:
        return flat_charges(extras, account, asset, shares, price)
    value = abs(shares) * price
    if not value:
        return 0.0, 0.0, 0.0, 0.0
    costs = extras.assets[asset]
    contracts = abs(shares) / costs.multiplier
    commission = value * costs.commission + contracts * costs.per_contract
    impact = 0.0
    if costs.impact:
        impact = value * costs.impact * np.sqrt(contracts / extras.volume[account.bar, asset])
    slippage = value * costs.slippage
    marginal = (commission * (commission > costs.minimum) + slippage + 1.5 * impact) / value
    return max(commission, costs.minimum), slippage, impact, marginal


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
