"""Performance metrics, as pure functions of arrays. docs/reference/results.md defines each."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from backtester.analysis.benchmark import between_marks, equal_weight_growth
from backtester.analysis.intervals import margin, regression
from backtester.analysis.weights import gross_of
from backtester.arrays import Floats, Ints, for_kernel
from backtester.compiled import kernel, step, summing_kernel
from backtester.engine.history import History
from backtester.market.calendar import YEAR
from backtester.registers import rarely

ROUNDING = 1e-14  # a return this small is rounding error
TAIL = 0.05


class Performance(NamedTuple):
    total_return: float
    cagr: float
    volatility: float
    sharpe: float
    sortino: float
    max_drawdown: float
    calmar: float


class Timeline(NamedTuple):
    """The bars between which returns are measured. A bar without any price is skipped."""

    rows: Ints | slice
    cash: Floats  # the return on cash from each of those bars to the next
    years: float
    per_year: float


def timeline_of(history: History) -> Timeline:
    years, per_year = years_of(history.time), history.priced_per_year
    if history.priced.all():
        return Timeline(slice(None), for_kernel(history.cash_returns), years, per_year)
    rows = np.flatnonzero(history.priced)
    cash = np.multiply.reduceat(1 + history.cash_returns, np.append(0, rows[:-1] + 1)) - 1
    return Timeline(rows, cash, years, per_year)


def performance(values: Floats, capital: float, timeline: Timeline) -> Performance:
    """From the account's value at each close."""
    return Performance(*performance_and_excess(values, capital, timeline)[0])


def performance_and_excess(
    values: Floats, capital: float, timeline: Timeline
) -> tuple[tuple[float, ...], Floats]:
    """The fields of `Performance`, and the returns over cash. A sweep asks it of every setting."""
    rows, cash, years, per_year = timeline
    values = for_kernel(values[rows])
    excess = np.empty(max(len(values) - 1, 1))
    return compute_performance(values, float(capital), cash, years, float(per_year), excess), excess


@kernel
def compute_performance(
    values: Floats, capital: float, cash: Floats, years: float, per_year: float, excess: Floats
) -> tuple[float, ...]:
    compute_returns(values, capital, excess)
    deviation, mean, risk, shortfall = subtract_cash(excess, cash[-len(excess) :])
    growth, root = values[-1] / capital, math.sqrt(per_year)
    annual, drawdown = cagr(growth, years), deepest_drawdown(values, capital)
    sharpe, sortino = ratio(mean, risk) * root, ratio(mean, shortfall) * root
    return growth - 1, annual, deviation * root, sharpe, sortino, drawdown, ratio(annual, -drawdown)


@summing_kernel
def subtract_cash(returns: Floats, cash: Floats) -> tuple[float, float, float, float]:
    """In place. Return the volatility before; then the mean, deviation and downside deviation."""
    bars = len(returns)
    mean = excess_mean = squares = excess_squares = shortfalls = 0.0
    for bar in range(bars):
        mean += returns[bar]
        excess_mean += returns[bar] - cash[bar]
    mean, excess_mean = mean / bars, excess_mean / bars
    for bar in range(bars):
        squares += (returns[bar] - mean) ** 2
        returns[bar] = excess = returns[bar] - cash[bar]
        excess_squares += (excess - excess_mean) ** 2
        shortfalls += excess * excess if excess < 0 else 0.0
    deviation, risk = math.sqrt(squares / (bars - 1)), math.sqrt(excess_squares / (bars - 1))
    return deviation, excess_mean, risk, math.sqrt(shortfalls / bars)


@kernel
def deepest_drawdown(values: Floats, capital: float) -> float:
    peak, lowest = capital, 1.0
    for bar in range(len(values)):
        peak = max(peak, values[bar])
        if rarely(values[bar] < lowest * peak):
            lowest = values[bar] / peak
    return lowest - 1


def metrics(history: History) -> pd.Series:
    table = measure(history.value, history)
    table["leverage"] = gross_of(history.weights).mean()
    years = (len(history.equity) - 1) / history.bars_per_year
    table["turnover"] = ratio((history.traded / history.opening).sum(), years)
    if history.deposits.any():
        table["money_weighted_return"] = money_weighted_return(history)
    return pd.Series(table, dtype=float, name="metrics")


def measure(values: Floats, history: History) -> dict[str, float]:
    """The metrics of any path on the run's bars: the account's own, or the benchmark's."""
    timeline = timeline_of(history)
    core, per_year = performance(values, history.capital, timeline), timeline.per_year
    returns = returns_of(values[timeline.rows], history.capital)
    cash = timeline.cash[-len(returns) :]
    market = returns_of(benchmark_growth(history)[timeline.rows], 1)
    marks = history.benchmark_marks[history.rows][timeline.rows]
    own, market, riskless = (between_marks(each, marks) for each in (returns, market, cash))
    alpha, beta = regression(own - riskless, market - riskless)
    marks_per_year = per_year * len(own) / len(returns)
    half_width = sharpe_margin(returns - cash) * math.sqrt(per_year)
    return core._asdict() | {
        "sharpe_low": core.sharpe - half_width,
        "sharpe_high": core.sharpe + half_width,
        "expected_shortfall": expected_shortfall(returns),
        "alpha": alpha.value * marks_per_year,
        "alpha_margin": alpha.margin * marks_per_year,
        "beta": beta.value,
    }


def benchmark_growth(history: History) -> Floats:
    return equal_weight_growth(history.benchmark_marks[history.rows])


def returns_of(values: Floats, capital: float) -> Floats:
    """From close to close. What the first fill cost belongs to the first return."""
    returns = np.empty(max(len(values) - 1, 1))
    compute_returns(for_kernel(values), float(capital), returns)
    return returns


@kernel
def compute_returns(values: Floats, capital: float, returns: Floats) -> None:
    returns[0] = values[min(1, len(values) - 1)] / capital - 1
    later = values[2:]
    for bar in range(len(later)):
        returns[bar + 1] = later[bar] / values[bar + 1] - 1


def money_weighted_return(history: History) -> float:
    """The annual rate at which the capital and the deposits would grow to the final equity."""
    from scipy.optimize import brentq

    paid = np.append(history.capital, history.deposits[1:])
    bars, years = np.flatnonzero(paid), years_of(history.time)
    left = (history.time[-1] - history.time[bars]) / (history.time[-1] - history.time[0])

    def surplus(log_growth: float) -> float:
        return float(paid[bars] @ np.exp(log_growth * left.to_numpy()) - max(history.equity[-1], 0))

    return cagr(np.exp(brentq(surplus, -500, 500)), years) if surplus(-500) < 0 else -1.0


def years_of(time: pd.DatetimeIndex) -> float:
    return (time[-1] - time[0]).value / YEAR if len(time) else 0.0


@step
def ratio(gain: float, risk: float) -> float:
    """gain / risk: zero if the gain is zero, and NaN if only the risk is."""
    if abs(gain) < ROUNDING:
        return 0.0
    return float(gain / risk) if risk > ROUNDING else math.nan


@step
def cagr(growth: float, years: float) -> float:
    if growth <= 0:
        return -1.0
    rate = ratio(math.log(growth), years)
    return math.expm1(rate) if rate < 700 else math.nan  # a few minutes' gain can overflow


def sharpe_margin(excess: Floats) -> float:
    """Per bar, by the delta method, so that skew, fat tails and autocorrelation all count."""
    mean = excess.mean()
    shocks = excess - mean
    variance = shocks @ shocks / len(shocks)
    if variance < ROUNDING**2:
        return math.nan
    influence = (shocks * (-mean / variance / 2) + 1) * shocks
    return margin(influence) / math.sqrt(variance) / len(excess)


def expected_shortfall(returns: Floats) -> float:
    """The mean of the worst 5% of the bars."""
    worst = math.ceil(round(TAIL * len(returns), 9))
    return float(np.partition(returns, worst - 1)[:worst].mean())
