"""Money paid in."""

import pandas as pd

from backtester.market.dated import When
from backtester.rules.cash_flows import CashFlows


class Deposits(CashFlows):
    """Adds cash on the first bar of each new period, and keeps the book's weights.

    Args:
        amount: Money; a negative amount is a withdrawal. A Series gives the amounts by date.
        every: "weekly", "monthly", "quarterly", "yearly" or a number of bars. The default is
            "monthly". A Series does not use it.
        indexed: Whether the amount is in the money of the run's first bar, and grows with
            `inflation`. The default is False.
        start: The first date, month or year with a deposit. The default is the run's.
        end: The last. The default is the run's.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import Deposits
        >>> from backtester.signals import Hold
        >>> result = backtest(sample(), Hold(), rebalance=21, rules=[Deposits(500, "yearly")])
        >>> result.ledger.query("event == 'deposit'")["cash"].unique().tolist()
        [500.0]
    """

    sign = 1

    def __init__(
        self,
        amount: float | pd.Series,
        every: str | int = "monthly",
        *,
        indexed: bool = False,
        start: When = None,
        end: When = None,
    ) -> None:
        super().__init__(amount, every, indexed, start, end)
