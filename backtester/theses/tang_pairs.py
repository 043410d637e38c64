"""Tang ch. 4: the spread of QQQ over SPY, and the formulas for what a spread earns."""

import math

import numpy as np
import pandas as pd

from backtester import evaluate_pair
from backtester.data import Prices
from backtester.models import pair_theory
from backtester.models.dlm import DLM
from backtester.models.ou import OU
from backtester.report import blocks, charts
from backtester.theses.findings import Experiment, Finding
from backtester.theses.markets import END, START, closes_of

SYMBOLS = ("QQQ", "SPY")
WARM_UP, PHI = 250, 0.9


def qqq_over_spy(prices: Prices) -> Experiment:
    from statsmodels.tsa.stattools import pacf

    closes = closes_of(prices)
    logs = closes.apply(np.log)
    fit = DLM(half_life=80, regressors=1, mean=(0, 1)).filter(logs["QQQ"], logs["SPY"])
    level, beta = fit.mean.T
    spread = (logs["QQQ"] - level - beta * logs["SPY"]).iloc[WARM_UP:]
    errors = ((logs["QQQ"] - fit.forecast.location) / fit.forecast.scale).iloc[WARM_UP:]
    partial = pd.DataFrame({"Correlation": pacf(errors, 20)[1:]}, range(1, 21))
    figures = [
        charts.lines("Fig. 4.1, left: the standardised error", {"Error": errors}),
        blocks.bars("Fig. 4.1, right: its partial autocorrelation", partial, x_title="Lag"),
    ]

    on_y, on_x = pair_theory.basket(pd.Series(beta, logs.index))
    following = closes.pct_change().shift(-1)
    profit = (-spread * on_y * (on_y * following["QQQ"] + on_x * following["SPY"])).dropna()
    before = spread.shift()
    phi, t = (spread * before).sum() / (before**2).sum(), profit.mean() / profit.sem()
    pair = evaluate_pair(prices, "QQQ", "SPY", cash_rate=0, start=START, end=END)
    verdict = "yes" if pair.tradable else "no"
    findings = [
        Finding(
            "Fig. 4.1",
            "The spread's lag-one coefficient",
            "just under 1",
            f"{phi:.3f}",
            0.95 < phi < 1,
        ),
        Finding("Fig. 4.1", "The profit of trading against it", "", f"t = {t:.1f}", None),
        Finding("Fig. 4.1", "Worth trading, after costs and at the next price", "", verdict, None),
    ]
    text = (
        f"An 80-day half-life, {START} to {END}, after {WARM_UP} days. The filter pulls its own "
        "residual towards zero, so two unrelated prices would look much the same."
    )
    return Experiment("Tang §4.1: QQQ over SPY", text, figures, findings)


def spread_formulas() -> Experiment:
    """Each formula beside a simulation of the thesis's own model."""
    from scipy.signal import lfilter

    random, noise = np.random.default_rng(0), math.sqrt(1 - PHI**2)
    spread = lfilter([noise], [1, -PHI], random.standard_normal(2_000_000))
    by_score, by_sign = -spread[:-1] * np.diff(spread), -np.sign(spread[:-1]) * np.diff(spread)
    bets = -(1 - PHI) * spread[:-1] / noise**2
    trend = 0.002 * math.sqrt(500) * random.standard_normal(len(spread))
    slope = np.polyfit(trend + 0.01 / noise * spread, trend + 0.015 / noise * spread, 1)[0]
    own, shared = 0.01**2 / noise**2, (1 - PHI) ** 2 * 500 * 0.002**2
    halving = lfilter([1], [1, -0.5], random.standard_normal(len(spread)))
    moves = (PHI - 1) * 0.01 + 0.01 * random.standard_normal(len(spread))  # from a spread of 1%
    findings = [
        compare_formula(
            "§4.4",
            "Global β after 500 bars, for a local 1.5",
            (1.5 * own - shared) / (own - shared),
            pair_theory.global_beta(1.5, PHI, 0.01, 0.002, 500),
            slope,
        ),
        compare_formula(
            "§4.5.1", "Mean profit", 1, pair_theory.zscore_profit(PHI, 1).mean, by_score.mean()
        ),
        compare_formula(
            "§4.5.1", "Its variance", 3, pair_theory.zscore_profit(PHI, 1).variance, by_score.var()
        ),
        compare_formula(
            "§4.5.2",
            "Mean profit of one unit",
            2 / math.sqrt(2 * math.pi),
            pair_theory.sign_profit(PHI, 1).mean,
            by_sign.mean(),
        ),
        compare_formula(
            "§4.6",
            "Kelly's bet against a 1% spread, with 1% shocks and β = 1",
            1 - PHI,
            -pair_theory.kelly_bet(0.01, 1, PHI, 0.01),
            -(moves / 2).mean() / (moves / 2).var(),
        ),
        compare_formula(
            "§4.6",
            "Its mean growth",
            (1 - PHI) ** 2 / (2 * noise**2),
            pair_theory.kelly_growth(PHI),
            (bets * np.diff(spread) - (bets * noise) ** 2 / 2).mean(),
        ),
        compare_formula(
            "§4.7", "The speed k at φ = 0.5", 0.375, OU(0, 0.5, 1).speed, OU.fit(halving).speed
        ),
    ]
    text = f"At φ = {PHI} and a spread of unit deviation, unless stated."
    return Experiment("Tang §4.4–4.7: what a spread earns", text, [], findings)


def compare_formula(place: str, claim: str, his: float, ours: float, simulated: float) -> Finding:
    shown = f"{ours:.4g} (simulated {simulated:.3g})"
    return Finding(place, claim, f"{his:.4g}", shown, math.isclose(his, simulated, rel_tol=0.03))
