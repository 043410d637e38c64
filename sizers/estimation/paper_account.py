"""A frictionless account that fills when the real one would, for learning what a bet earns."""

import numpy as np

from backtester.arrays import Floats, Ints, Record, Records, for_kernel
from backtester.compiled import kernel, step
from backtester.contracts import Decisions

TOTALS = ("earned", "bars", "variance", "premium")
ACCOUNT = np.dtype(
    [
        ("bar", "i8"),  # the next to book
        *((name, "f8") for name in TOTALS),
        *((f"{when}_{name}", "f8") for when in ("ordered", "held") for name in TOTALS[2:]),
    ],
    align=True,
)
POSITION = np.dtype([(name, "f8") for name in ("ordered", "held", "price")])


class PaperAccount:
    def __init__(self, assets: int) -> None:
        self.account, self.positions = np.zeros(1, ACCOUNT), np.zeros(assets, POSITION)

    def follow(
        self, decisions: Decisions, weights: Floats, variance: Floats, premium: Floats
    ) -> Floats:
        """Order these weights, whose variance and expected excess return are given for one bar.

        Return the totals known at each decision, 4 × decision: the excess return earned from fill
        to fill, the bars with a bet, and the sums of `variance` and `premium` over those bars.
        """
        bars, totals = decisions.bars, np.empty((len(TOTALS), len(weights)))
        at_close = bars.config.fill == "close"
        prices = bars.first_price if bars.config.fill == "next" else bars.close
        market = (prices, bars.cash_returns, at_close)
        orders = (decisions.due, for_kernel(weights), for_kernel(variance), for_kernel(premium))
        follow_orders(self.account, self.positions, market, orders, totals)
        return totals


@kernel
def follow_orders(
    accounts: Records,
    positions: Records,
    market: tuple[Floats, Floats, bool],
    orders: tuple[Ints, Floats, Floats, Floats],
    totals: Floats,
) -> None:
    (prices, cash_returns, at_close), (due, weights, variance, premium) = market, orders
    account = accounts[0]
    for decision in range(len(due)):
        for bar in range(account.bar, due[decision] + 1):
            earn(account, positions, prices[bar], cash_returns[bar])
            fill(account, positions, prices[bar])
        account.bar = due[decision] + 1
        totals[0, decision], totals[1, decision] = account.earned, account.bars
        totals[2, decision], totals[3, decision] = account.variance, account.premium

        account.ordered_variance, account.ordered_premium = variance[decision], premium[decision]
        for asset in range(len(positions)):
            positions[asset].ordered = weights[decision, asset]
        if at_close:
            fill(account, positions, prices[due[decision]])


@step
def earn(account: Record, positions: Records, prices: Floats, cash_return: float) -> None:
    """Book the return from the last fill to this one."""
    has_bet = False
    for asset in range(len(positions)):
        position = positions[asset]
        if position.held:
            has_bet = True
            moved = prices[asset] / position.price - 1
            account.earned += position.held * ((moved if moved == moved else 0.0) - cash_return)
    if has_bet and account.held_variance > 0:
        account.bars += 1
        account.variance += account.held_variance
        account.premium += account.held_premium


@step
def fill(account: Record, positions: Records, prices: Floats) -> None:
    """Fill the latest orders, wherever there is a price. A delisted asset's position is dropped."""
    for asset in range(len(positions)):
        position = positions[asset]
        if not np.isnan(prices[asset]):
            position.held, position.price = position.ordered, prices[asset]
            account.held_variance = account.ordered_variance
            account.held_premium = account.ordered_premium
        elif not position.ordered:
            position.held = 0.0
