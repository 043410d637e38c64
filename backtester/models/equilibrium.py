"""The market's risk premium, which is the prior for every expected return.

The market is equal weights in the listed assets. Each asset is expected to earn its beta's share of
the market's premium, as in Black and Litterman's equilibrium.
"""

from typing import Any

from backtester.compiled import step
from backtester.errors import number

MARKET_SHARPE = 0.4  # a year; an assumption, near the long-run figure for stocks
MARKET_SHARPE_DEVIATION = 0.15  # of the prior, which so weighs as much as 44 years of returns


def checked_market_sharpe(market_sharpe: float) -> float:
    hint = "It is the annual Sharpe ratio expected of equal weights: 0.4 by default."
    return number("market_sharpe", market_sharpe, at_least=0, at_most=3, hint=hint)


@step
def posterior_sharpe(prior: float, earned: Any, bars: Any, per_year: Any) -> Any:
    """The market's Sharpe ratio for one bar, from an annual `prior`.

    `earned` is the sum, over `bars` bars, of its excess returns at unit volatility.
    """
    prior_bars = per_year / MARKET_SHARPE_DEVIATION**2
    return (prior / per_year**0.5 * prior_bars + earned) / (prior_bars + bars)
