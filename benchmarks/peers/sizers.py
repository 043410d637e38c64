"""The peers' side of benchmarks/sizers.py. Each returns its time, and the weights it decided."""

import time

import numpy as np
import pandas as pd
from timing import median_time


def least_variance(close, window, every):
    """Warm-started SLSQP, with exact gradients, feeding vectorbt."""
    import vectorbt as vbt
    from scipy.optimize import minimize

    assets = close.shape[1]
    budget = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": lambda w: np.ones(assets)}
    limits = {"bounds": [(0, None)] * assets, "constraints": budget, "options": {"ftol": 1e-12}}

    def backtest():
        returns, weights = close[1:] / close[:-1] - 1, np.full(close.shape, np.nan)
        latest = np.full(assets, 1 / assets)
        for bar in range(window, len(close), every):
            cov = np.cov(returns[bar - window : bar].T)
            cov /= cov.diagonal().mean()
            variance = lambda w: (w @ cov @ w, 2 * cov @ w)  # noqa: B023, E731
            weights[bar] = latest = minimize(variance, latest, jac=True, method="SLSQP", **limits).x
        portfolio = vbt.Portfolio.from_orders(
            pd.DataFrame(close),
            weights,
            size_type="targetpercent",
            group_by=True,
            cash_sharing=True,
            call_seq="auto",
        )
        return weights[window::every], portfolio.total_return() + 1

    return median_time(backtest, clock=time.process_time)


def hierarchical(close, window, every):
    from skfolio.optimization import HierarchicalRiskParity

    return walk_forward(HierarchicalRiskParity(), close, window, every)


def least_cvar(close, window, every):
    from skfolio import RiskMeasure
    from skfolio.optimization import MeanRisk

    return walk_forward(MeanRisk(risk_measure=RiskMeasure.CVAR), close, window, every)


def walk_forward(model, close, window, every):
    """skfolio's own loop. It restores the weights daily, so growth is worked out from them here."""
    from skfolio.model_selection import WalkForward, cross_val_predict

    returns = close[1:] / close[:-1] - 1
    folds = WalkForward(train_size=window, test_size=every, reduce_test=True)
    seconds, periods = median_time(
        lambda: cross_val_predict(model, returns, cv=folds), clock=time.process_time
    )
    weights, prices = np.array([period.weights for period in periods]), close[window::every]
    moves = np.vstack([prices, close[-1]])[1:] / prices
    return seconds, (weights, (weights * moves[: len(weights)]).sum(axis=1).prod())


def shrunk_means(returns):
    """`Drift`'s means, in pandas."""
    market, prior_bars = returns.mean(axis=1), returns.shape[1] * 252 / 0.5**2
    volatility = np.sqrt((market**2).ewm(halflife=63).mean())
    earned = (market / volatility.shift()).iloc[21:].reindex(market.index)
    weight = 252 / 0.15**2
    sharpe = (0.4 / 252**0.5 * weight + earned.cumsum()) / (weight + earned.notna().cumsum())
    covariance = returns.mul(market, axis=0).ewm(halflife=63).mean()
    equilibrium = covariance.mul(sharpe / volatility, axis=0)
    return (returns.cumsum() + prior_bars * equilibrium) / (returns.notna().cumsum() + prior_bars)


def penalised_kelly(close, window, penalty):
    """cvxportfolio's one-period policy, given `Drift`'s forecasts and the window's correlations."""
    import cvxportfolio as cvx
    import cvxpy as cp

    class Turnover(cvx.costs.Cost):
        def compile_to_cvxpy(self, z, **others):
            return cp.sum_squares(z[:-1])

    days = pd.date_range("1990-01-01", periods=len(close), freq="B")
    returns = pd.DataFrame(close, days).rename(columns=str).pct_change()
    mean = shrunk_means(returns)
    volatility = np.sqrt((returns**2).ewm(halflife=63).mean()).to_numpy()
    scales = volatility[:, :, None] * volatility[:, None, :]
    cov = returns.rolling(window).corr() * scales.reshape(-1, close.shape[1])

    start = time.process_time()
    ahead = returns.shift(-1).fillna(0).assign(cash=0.0)
    market = cvx.UserProvidedMarketData(ahead, cash_key="cash", min_history=pd.Timedelta(0))
    gain = cvx.ReturnsForecast(mean) - cvx.FullCovariance(cov) - penalty / 2 * Turnover()
    # In basis points, since the solver's tolerances are absolute.
    policy = cvx.SinglePeriodOptimization(1e4 * gain, [cvx.LeverageLimit(2)], solver="CLARABEL")
    result = cvx.MarketSimulator(market_data=market).backtest(policy, start_time=days[window])
    weights = result.w_plus.dropna().to_numpy()[:, :-1]
    return time.process_time() - start, (weights, result.v.iloc[-1] / result.v.iloc[0])
