"""Money taken out."""

import numpy as np
import pandas as pd

from backtester.errors import ParameterError, number
from backtester.market.dated import When
from backtester.rules.cash_flows import CashFlows


class Withdrawals(CashFlows):
    """Takes cash on the first bar of each new period, by selling in proportion.

    The last takes what is left, and ends the run on `result.depleted_on`.

    Args:
        amount: Money, each time. A Series gives the amounts by date. Give this or `percent`.
        every: "weekly", "monthly", "quarterly", "yearly" or a number of bars. The default is
            "yearly". A Series does not use it.
        percent: A fraction of the equity, each time: 0.04 is 4%.
        indexed: Whether the amount is in the money of the run's first bar, and grows with
            `inflation`. The default is False.
        start: The first date, month or year with a withdrawal. The default is the run's.
        end: The last. The default is the run's.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.rules import Withdrawals
        >>> spending = Withdrawals(60_000, "yearly", indexed=True)
        >>> result = backtest(sample(), {"KO": 1}, start="2015", rules=[spending])
        >>> str(result.depleted_on.date()), float(result.equity.iloc[-1])
        ('2017-01-03', 0.0)
    """

    sign = -1

    def __init__(
        self,
        amount: float | pd.Series | None = None,
        every: str | int = "yearly",
        *,
        percent: float | None = None,
        indexed: bool = False,
        start: When = None,
        end: When = None,
    ) -> None:
        if (amount is None) == (percent is None):
            raise ParameterError("Withdrawals takes an amount, or percent=, and not both.")
        self.percent = percent
        if percent is not None:
            hint = "It is a fraction: 0.04 is 4%."
            self.share = number("Withdrawals' percent", percent, above=0, at_most=1, hint=hint)
            if indexed:
                raise ParameterError(
                    "A percent follows the equity, so it cannot be indexed. For 4% of the capital, "
                    "raised with inflation, give that amount: Withdrawals(40_000, indexed=True)."
                )
        super().__init__(amount, every, indexed, start, end)
        if amount is not None and np.min(amount) < 0:
            raise ParameterError("Withdrawals are positive amounts. Deposits pays money in.")
