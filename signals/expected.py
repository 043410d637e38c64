"""Your own expected returns, alone or blended with the equilibrium (Black and Litterman, 1992)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.contracts import Bars, BlockSignal, Decisions, Views
from backtester.errors import ParameterError, number
from backtester.models.equilibrium import MARKET_SHARPE, checked_market_sharpe
from backtester.sizers.estimation.equilibrium import Equilibrium, market_from_covariance
from backtester.sizers.estimation.matrices import (
    covariance_of,
    dense,
    diagonal,
)
from backtester.sizers.estimation.window import RiskEstimator
from backtester.sizers.optimization.inputs import read_inputs, symbols_of
from backtester.sizers.optimization.limits import by_symbol, is_labelled

BySymbol = Mapping[str, float] | pd.Series


class Expected(BlockSignal):
    """Forecasts the annual returns that you state, with risk estimated from the past.

    At full confidence, assets that are not named have no view. Below it, every asset starts from
    its share of the market's premium, and moves with the named ones as far as it is correlated.

    Args:
        returns: By symbol, the expected total return in a year, as an arithmetic mean: 0.07 is 7%.
        confidence: From 0 to 1, for all the returns or by symbol. A lone view moves its asset this
            share of the way from the equilibrium. Default 1, which takes the returns as they are.
        volatility: By symbol, an annual volatility to use in place of the estimate. Default None.
        market_sharpe: The annual Sharpe ratio expected of equal weights in the listed assets,
            before any of their returns are seen. Only the blend uses it. Default 0.4.
        window: The returns that risk is estimated on, in bars. A stated window is waited for.
            The default, None, is a year of daily bars or five of monthly ones, from the 20th on.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Expected
        >>> from backtester.sizers import Kelly
        >>> signal = Expected({"KO": 0.07}, volatility={"KO": 0.16})
        >>> result = backtest(sample("KO"), signal, Kelly(0.5), rebalance="yearly", cash_rate=0.04)
        >>> round(float(result.targets["KO"].iloc[-1]), 3)
        0.586
    """

    def __init__(
        self,
        returns: BySymbol,
        confidence: float | BySymbol = 1.0,
        *,
        volatility: BySymbol | None = None,
        market_sharpe: float = MARKET_SHARPE,
        window: int | None = None,
    ) -> None:
        self.returns = fractions("returns", returns, -1, 1)
        self.volatility = (
            None if volatility is None else fractions("volatility", volatility, 1e-4, 3)
        )
        self.confidence: float | dict[str, float]
        if is_labelled(confidence):
            self.confidence = fractions("confidence", confidence, 0, 1)
            if unknown := self.confidence.keys() - self.returns.keys():
                raise ParameterError(f"confidence names {min(unknown)!r}, but returns does not.")
            self.blends = min(self.confidence.values()) < 1
        else:
            hint = "It is a fraction: 0.5 is half way."
            self.confidence = number("confidence", confidence, at_least=0, at_most=1, hint=hint)
            self.blends = self.confidence < 1
        self.market_sharpe, self.window = checked_market_sharpe(market_sharpe), window
        self.estimator = RiskEstimator(window, None)
        self.warmup = self.estimator.warmup

    def _stated(self, symbols: Sequence[str]) -> tuple[Floats, Floats, Floats]:
        """By asset: the return and the volatility, or NaN, and the confidence, or zero."""
        returns = by_symbol("Expected", self.returns, symbols, np.nan)
        confidence = by_symbol("confidence", self.confidence, symbols, 1.0) * ~np.isnan(returns)
        return returns, by_symbol("volatility", self.volatility or {}, symbols, np.nan), confidence

    def start(self, bars: Bars) -> None:
        self.stated = self._stated(bars.symbols)
        self.equilibrium = Equilibrium(len(bars.symbols), self.market_sharpe)

    def on_block(self, bars: Bars, first: int) -> Views:
        wanted = bars.listed[first:] & bars.eligible[first:]
        wanted &= self.blends | ~np.isnan(self.stated[0])
        every_bar = Decisions(np.arange(first, len(bars)), Views(np.where(wanted, 1, np.nan)), bars)
        moments = [self._moments(batch) for batch in self.estimator.batches(every_bar)]
        excess, variance = np.concatenate(moments, axis=1)
        return Views(excess / variance, excess + bars.rate_per_bar[first:, None], variance)

    def _moments(self, batch: Decisions) -> Floats:
        """One bar's excess return and variance, 2 × bar × asset."""
        returns, volatility, confidence = self.stated
        risk, per_year = self.estimator.measure(batch), batch.bars.bars_per_year[batch.due, None]
        stated = volatility / np.sqrt(per_year)
        risk.volatility = np.where(np.isnan(stated), risk.volatility, stated)
        excess = (returns - batch.bars.cash_rate[batch.due, None]) / per_year
        if self.blends:
            correlation, _ = risk.solvable_correlation(None)
            prior = self.equilibrium.estimate(batch, risk, correlation).sharpe_ratios
            sharpe = posterior(
                prior, excess / risk.volatility, confidence * risk.known, dense(correlation)
            )
            excess = sharpe * risk.volatility
        return np.where(
            risk.known & (batch.due >= self.warmup - 1)[:, None],
            (excess, risk.volatility**2),
            np.nan,
        )

    def solve(self, cov: Any, rate: float = 0.0) -> pd.Series:
        """Each asset's expected annual return, without a backtest.

        Args:
            cov: The annual covariance matrix of the returns, with the symbols as its labels.
            rate: The annual return on cash. Default 0.
        """
        moments, held, labels, _ = read_inputs(None, cov, rate, None)
        returns, stated, confidence = self._stated(symbols_of(labels, len(held)))
        if self.blends:
            assert moments.correlation is not None
            volatility = np.where(np.isnan(stated), moments.volatility, stated)
            _, loadings = market_from_covariance(volatility, moments.known, moments.correlation)
            prior, views = self.market_sharpe * loadings, (returns - rate) / volatility
            sharpe = posterior(prior, views, confidence[None], dense(moments.correlation))
            returns = rate + (sharpe * volatility)[0]
        return pd.Series(returns, labels)


def posterior(prior: Floats, views: Floats, confidence: Floats, correlation: Floats) -> Floats:
    """Black and Litterman's mean, in Sharpe ratios.

    A view's error has (1 − confidence) / confidence times the prior's variance, so τ cancels.
    """
    named = np.flatnonzero(confidence.any(axis=0))
    roots, loadings = np.sqrt(confidence[:, named]), correlation[:, :, named]
    spread = covariance_of(roots, loadings[:, named])
    diagonal(spread)[:] = 1.0
    surprise = np.where(roots > 0, roots * (views - prior)[:, named], 0.0)
    pull = roots[..., None] * np.linalg.solve(spread, surprise[..., None])
    return prior + (loadings @ pull)[..., 0]  # type: ignore[no-any-return]


def fractions(name: str, given: Any, lowest: float, highest: float) -> dict[str, float]:
    if not is_labelled(given) or not len(given):
        raise ParameterError(f'Expected takes its {name} by symbol, as in {{"SPY": 0.07}}.')
    bounds: dict[str, Any] = {"at_least": lowest, "at_most": highest, "hint": "0.07 is 7%."}
    return {str(key): number(f"{name} for {key}", x, **bounds) for key, x in given.items()}
