"""`frontier`: the portfolios that would have been best over a past period."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from backtester.contracts import Bars
from backtester.data import load
from backtester.errors import (
    BacktestError,
    BacktestWarning,
    DataError,
    ParameterError,
    number,
    whole,
)
from backtester.market.calendar import bar_name, bars_per_year
from backtester.market.dated import When
from backtester.report.files import Place, as_json
from backtester.report.page import Page, Reportable
from backtester.research.frontier_page import FrontierTables, frontier_page, sentences
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.sizers import ConstrainedKelly, MaxSharpe, MinVariance
from backtester.sizers.optimization.limits import WeightLimits

MIN_RETURNS, MOST_POINTS = 12, 1000


class PastMoments(NamedTuple):
    """Annual figures, from the bars on which every asset has a price."""

    mean: pd.Series
    cov: pd.DataFrame
    rate: float
    time: pd.DatetimeIndex
    years: float
    notes: list[str]

    def measure(self, weights: pd.DataFrame) -> pd.DataFrame:
        """Each row's figures. What is not invested earns the cash rate, or is borrowed at it."""
        excess = weights @ (self.mean - self.rate)
        variance = ((weights @ self.cov) * weights).sum(axis=1).clip(lower=0)
        return pd.DataFrame(
            {
                "mean": self.rate + excess,
                "volatility": variance**0.5,
                "sharpe": excess / variance.where(variance > 0) ** 0.5,
                "growth": self.rate + excess - variance / 2,
                "cash": (1 - weights.sum(axis=1)).round(9) + 0.0,
            }
        )


class Frontier(FrontierTables, Reportable):
    """The efficient frontier of past returns. `frontier` makes one. All figures are annual.

    Attributes:
        table: A row for each point, from the least variance to the highest mean: its `mean`,
            `volatility`, `sharpe`, log `growth` and `cash`, as fractions.
        weights: Point × asset.
        portfolios: The figures of the marked portfolios, such as "Half Kelly".
        portfolio_weights: Portfolio × asset.
        assets: The figures of each asset alone.
        sentences: What it shows, in words.
        notes: What to know about the prices and the period.

    Example:
        >>> from backtester import frontier
        >>> from backtester.data import sample
        >>> found = frontier(sample("JPM", "KO", "PEP"), points=5)
        >>> found.weights.shape, found.portfolios["sharpe"].round(6).idxmax()
        ((5, 3), 'Maximum Sharpe')
    """

    def __init__(
        self, past: PastMoments, points: list[pd.Series], marked: dict[str, Any], limits: Any
    ) -> None:
        symbols = past.mean.index
        self.weights = pd.DataFrame(points).rename_axis("point")
        self.portfolio_weights = pd.DataFrame(marked, symbols).T.rename_axis("portfolio")
        self.table, self.portfolios = map(past.measure, (self.weights, self.portfolio_weights))
        self.assets = past.measure(pd.DataFrame(np.eye(len(symbols)), symbols, symbols))
        self.time, self.years, self.cash_rate = past.time, past.years, past.rate
        self.limits, self.notes = limits, tuple(past.notes)
        self.sentences = sentences(self)

    def report(self, path: Place = "frontier.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "frontier.html".
            title: The page's heading. The default is "Efficient frontier, in-sample".
        """
        return self._write(path, title)

    def to_dict(self) -> dict[str, Any]:
        """The sentences and every portfolio as plain values, ready for JSON."""

        def rows(figures: pd.DataFrame, weights: pd.DataFrame) -> dict[Any, Any]:
            return figures.assign(weights=pd.Series(weights.to_dict("index"))).to_dict("index")

        summary = {
            "start": self.time[0],
            "end": self.time[-1],
            "in_sample": True,
            "sentences": self.sentences,
            "cash_rate": self.cash_rate,
            "limits": self.limits,
            "notes": self.notes,
            "portfolios": rows(self.portfolios, self.portfolio_weights),
            "assets": self.assets,
            "points": list(rows(self.table, self.weights).values()),
        }
        return dict(as_json(summary))

    def _page(self) -> Page:
        return frontier_page(self)


def frontier(
    prices: Any,
    *,
    points: int = 21,
    max_leverage: float = 2.0,
    cash_rate: Any = None,
    start: When = None,
    end: When = None,
    **limits: Unpack[WeightLimits],
) -> Frontier:
    """The fully invested portfolios of least variance for each mean, with the Kelly portfolios.

    It is in-sample: the means and covariances are those of the very period that it describes.

    Args:
        prices: `Prices`, or anything that `load` takes.
        points: The portfolios along the frontier, from 2 to 1,000. Default 21.
        max_leverage: A cap on the sum of the absolute weights. Default 2.
        cash_rate: As in `backtest`; its mean over the period is used. The default is T-bills.
        start: The first date. The default is the first on which every asset has a price.
        end: The last date. The default is the last such.
        **limits: As the sizers take them: `long_only`, which is True here by default,
            `min_weight`, `max_weight`, `groups` and `equalities`.

    Example:
        >>> from backtester import frontier
        >>> from backtester.data import sample
        >>> found = frontier(sample("JPM", "KO", "PEP"), max_weight=0.5)
        >>> round(float(found.portfolio_weights.loc["Kelly without borrowing"].max()), 6)
        0.5
    """
    if unknown := limits.keys() - WeightLimits.__annotations__.keys():
        raise ParameterError(
            f"frontier has no option {min(unknown)!r}. It takes points, max_leverage, cash_rate, "
            f"start, end, {', '.join(WeightLimits.__annotations__)}."
        )
    points = whole("points", points, at_least=2, at_most=MOST_POINTS)
    cap = number("max_leverage", max_leverage, at_least=1, at_most=100)
    stated: dict[str, Any] = {"long_only": True, **limits, "max_leverage": cap}
    past = past_moments(Setup.of(load(prices), Options(cash_rate=cash_rate, start=start, end=end)))
    with warnings.catch_warnings(record=True, action="always", category=BacktestWarning) as caught:
        line = efficient_line(past, points, stated)
        marked = {"Minimum variance": line[0], **marked_portfolios(past, stated)}
    past.notes.extend(dict.fromkeys(str(warning.message) for warning in caught))
    return Frontier(past, line, marked, stated)


def past_moments(setup: Setup) -> PastMoments:
    bars = Bars(setup.tape, setup.stop)
    closes = bars.frame()[setup.first :]
    rows = setup.first + np.flatnonzero(closes.notna().all(axis=1))
    if len(rows) <= MIN_RETURNS:
        raise DataError(
            f"The assets share only {len(rows)} bars with a price, and a frontier needs more than "
            f"{MIN_RETURNS}. {closes.count().idxmin()} has the fewest: leave it out, or widen the "
            "dates."
        )
    returns = closes.dropna().pct_change()[1:]
    if len(flat := returns.columns[returns.std() < 1e-12]):
        raise DataError(f"{flat[0]}'s return never varies. Leave it out, and give it as cash_rate.")
    notes, time = setup.data_notes + setup.rates.notes(bars.instants[rows]), bars.time[rows]
    notes += setup.rates.check_cover(time, bars.instants[rows], bars.is_intraday)
    asked = closes if setup.options.start is not None else bars.frame()
    for verb, edge, outside in (("starts", 0, asked[: time[0]]), ("ends", -1, asked[time[-1] :])):
        if len(outside) > 5:
            notes.append(
                f"The period {verb} on {bar_name(time[edge])}, as the prices of "
                f"{outside.count().idxmin()} do. Leave it out for a longer one."
            )
    per_year = bars_per_year(setup.tape.local[rows])
    rate, years = float(bars.cash_rate[rows[:-1]].mean()), len(returns) / per_year
    return PastMoments(
        returns.mean() * per_year, returns.cov() * per_year, rate, time, years, notes
    )


def efficient_line(past: PastMoments, points: int, limits: dict[str, Any]) -> list[pd.Series]:
    """Evenly spaced in the mean, from the least variance to the highest mean."""
    lowest = MinVariance(**limits).solve(None, past.cov)
    # With next to no weight on risk, Kelly's book is that of the highest mean.
    risk_weight = 1e-5 * max(np.ptp(past.mean), 1e-3) / past.cov.to_numpy().max()
    highest = ConstrainedKelly(1, net_exposure=1, **limits).solve(past.mean, risk_weight * past.cov)
    if (highest - lowest) @ past.mean < 1e-9:
        return [lowest]
    scaled = past.mean / (limits["max_leverage"] * past.mean.abs().max())  # targets are within ±1
    targets = np.linspace(lowest @ scaled, highest @ scaled, points)[1:-1]
    between = [MinVariance(target_return=x, **limits).solve(scaled, past.cov) for x in targets]
    return [lowest, *between, highest]


def marked_portfolios(past: PastMoments, limits: dict[str, Any]) -> dict[str, Any]:
    moments, marked = (past.mean, past.cov, past.rate), {}
    with suppress(BacktestError):  # nothing beat cash, which the sentences say
        marked["Maximum Sharpe"] = MaxSharpe(**limits).solve(*moments)
    return marked | {
        "Half Kelly": ConstrainedKelly(0.5, **limits).solve(*moments),
        "Kelly": ConstrainedKelly(1, **limits).solve(*moments),
        "Kelly without borrowing": ConstrainedKelly(1, net_exposure=(None, 1), **limits).solve(
            *moments
        ),
        "Equal weights": 1 / len(past.mean),
    }
