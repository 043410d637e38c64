"""Tang §3.7: Kelly against minimum variance on seven sector funds."""

import numpy as np
import pandas as pd

from backtester import Costs, backtest
from backtester.data import Prices
from backtester.models.growth import growth_cone, growth_rate
from backtester.report import blocks, charts, formats
from backtester.report.page import Table
from backtester.report.style import Chart
from backtester.signals import Precomputed
from backtester.sizers import AsWeights, Kelly, MinVariance
from backtester.theses.findings import Experiment, Finding, listed
from backtester.theses.markets import END, START, closes_of

SYMBOLS = ("VCR", "VDC", "VDE", "VFH", "VGT", "VHT", "VNQ")
HIS_KELLY = (0.80, 1.52, -0.39, -0.52, 1.18, 0.75, -0.74)
HIS_MIN_VARIANCE = (0.11, 0.92, 0.02, -0.16, -0.15, 0.29, -0.05)
RATE = 0.02
FINE = formats.fixed(".4f")
FIRST_ESTIMATE = 504  # bars: two years


def sector_funds(prices: Prices) -> Experiment:
    closes = closes_of(prices)
    returns = closes.pct_change().iloc[1:]
    kelly, least = solve_weights(Kelly(0.5, None), returns), solve_weights(MinVariance(), returns)
    # The thesis estimates from all fourteen years at once. A trader has only the past months.
    as_known = pd.DataFrame(
        {
            returns.index[bars - 1]: solve_weights(Kelly(0.5, None), returns.iloc[:bars])
            for bars in range(FIRST_ESTIMATE, len(returns), 21)
        }
    ).T
    curves = {
        "Half Kelly": log_growth(closes, kelly.to_frame(closes.index[0]).T),
        "Minimum variance": log_growth(closes, least.to_frame(closes.index[0]).T),
    }
    walked, funds = log_growth(closes, as_known), closes.apply(np.log)
    hindsight = curves["Half Kelly"][walked.index] - curves["Half Kelly"][walked.index[0]]

    book = returns @ kelly
    growth = growth_rate(1, book.mean() + (1 - kelly.sum()) * RATE / 252, book.var())
    cone = growth_cone(np.full(len(book), growth), np.full(len(book), book.var()))
    path = curves["Half Kelly"].iloc[1:]
    weights = {
        "Thesis, Kelly": HIS_KELLY,
        "Half Kelly": kelly,
        "Thesis, minimum variance": HIS_MIN_VARIANCE,
        "Minimum variance": least,
    }
    figures: list[Chart | Table] = [
        charts.lines("Fig. 3.1, left: log growth", funds),
        blocks.heat_map(
            "Fig. 3.1, right: covariance a year",
            252 * returns.cov(),
            show=formats.fixed(".3f"),
            centre=None,
        ),
        charts.lines("Fig. 3.2, left: log growth", dict(funds.items()) | curves, thin=SYMBOLS),
        charts.cone("Fig. 3.2, right: within its cone", {"Half Kelly": path}, cone),
        charts.lines(
            "Beside Fig. 3.2: half Kelly without hindsight",
            {"In sample": hindsight, "Walk-forward": walked},
            y_title="Log growth",
            caption="The same recipe, on the returns known at each month's start.",
        ),
        Table(
            "Weights",
            pd.DataFrame(weights, SYMBOLS),
            {"Half Kelly": FINE, "Minimum variance": FINE},
        ),
    ]

    ends = [curve.iloc[-1] for curve in curves.values()] + [funds.iloc[-1].max()]
    inside = path.between(cone.low, cone.high).mean()
    largest = [least.abs().max(), kelly.abs().max()]
    findings = [
        compare_weights(
            "Kelly weights, as A(m − r)", HIS_KELLY, solve_weights(Kelly(1, None), returns)
        ),
        compare_weights("The same, read as half Kelly", HIS_KELLY, kelly),
        compare_weights("Minimum-variance weights", HIS_MIN_VARIANCE, least),
        Finding(
            "§3.7",
            "The largest weight of minimum variance, and of Kelly",
            "the first is more extreme",
            listed(largest),
            largest[0] > largest[1],
        ),
        Finding(
            "Fig. 3.2",
            "Log growth of Kelly, minimum variance and the best fund",
            "Kelly's is highest",
            listed(ends),
            ends[0] == max(ends),
        ),
        Finding("Fig. 3.2", "Days within the 95% cone", "all", f"{inside:.1%}", inside > 0.95),
        Finding(
            "Fig. 3.2",
            f"Log growth from {walked.index[0]:%Y}: in sample, walk-forward, the best fund",
            "",
            listed(
                [
                    hindsight.iloc[-1],
                    walked.iloc[-1],
                    (funds.iloc[-1] - funds.loc[walked.index[0]]).max(),
                ]
            ),
            None,
        ),
    ]
    text = f"Daily returns with dividends from {START} to {END}, cash at 2%, and no costs."
    return Experiment("Tang §3.7: seven sector funds", text, figures, findings)


def solve_weights(sizer: Kelly | MinVariance, returns: pd.DataFrame) -> "pd.Series[float]":
    return pd.Series(sizer.solve(returns.mean(), returns.cov(), rate=RATE / 365))


def log_growth(closes: pd.DataFrame, weights: pd.DataFrame) -> "pd.Series[float]":
    """Log growth when each row of `weights` is held from its date, rebalanced at every close."""
    result = backtest(
        closes,
        Precomputed(weights),
        AsWeights(),
        fill="close",
        costs=Costs.none(),
        cash_rate=RATE,
        capital=1,
        start=weights.index[0],
    )
    return result.equity.apply(np.log)


def compare_weights(claim: str, his: tuple[float, ...], ours: "pd.Series[float]") -> Finding:
    """Prices of different vintages move the second decimal by one."""
    return Finding(
        "§3.7", claim, listed(his), listed(list(ours), ".4f"), np.allclose(ours, his, 0, 0.01)
    )
