"""Bets in words, tables and charts: for a page, and for the terminal."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.games.bets import Bet
from backtester.models.posterior import GamePosterior, Mixture
from backtester.report import charts, formats
from backtester.report.page import Page, Section, Table
from backtester.report.style import Chart

GROWTH = formats.fixed("+.4%")
SHARE = formats.fixed(".2%")
COLUMNS = {
    "fraction": ("Stake", SHARE),
    "growth": ("Growth a bet", GROWTH),
    "approximate_growth": ("Approx.", GROWTH),
    "simulated_growth": ("Simulated", GROWTH),
    "chance_of_loss": ("Ends down", formats.percent),
    "chance_of_halving": ("Ever halves", formats.percent),
    "median_drawdown": ("Median drawdown", formats.percent),
}


def bet_page(bet: Bet, table: pd.DataFrame, bets: int, trials: int, seed: int) -> Page:
    """`table` is what `bet.compare` gave for these arguments."""
    fractions = {str(name): float(f) for name, f in table["fraction"].items()}
    opening = [
        f"A stake of 1 earns {bet.mean:+.4g} on average, with a variance of {bet.variance:.4g}."
    ]
    opening.append(
        f"Kelly stakes {SHARE(bet.kelly)} of wealth. Above {SHARE(bet.break_even)} it shrinks."
        if bet.kelly
        else "There is no edge, so Kelly stakes nothing."
    )
    compared = Table(
        f"Over {bets:,} bets",
        table.rename(columns={name: title for name, (title, _) in COLUMNS.items()}),
        dict(COLUMNS.values()),
        f"Halving and drawdown are from {trials:,} bankrolls, with the same luck at each stake.",
        wide=True,
    )
    paths = {name: bet.simulate(f, bets, 1, seed, log=True)[0] for name, f in fractions.items()}
    one_path = charts.lines("One run of luck", paths, x_title="Bets", y_title="Log wealth")
    growth = growth_chart("Growth by stake", bet, max(fractions.values()))
    section = Section("The stakes", [compared, growth, one_path])
    return Page("Sizing a bet", repr(bet), opening, sections=[section])


def growth_chart(title: str, bet: Bet, reach: float = 0.0) -> Chart:
    """Exact growth beside the approximation from two moments, to a little past where it ends."""
    end = min(
        1.15 * max(bet.break_even, reach) or 0.1 * bet.ruin_fraction, 0.99 * bet.ruin_fraction
    )
    end = max(end, bet.break_even)
    stakes = np.linspace(0, end, 201)
    curves = {"Exact": bet.growth(stakes), "Approximate": bet.approximate_growth(stakes)}
    return charts.lines(
        title,
        pd.DataFrame(curves, stakes),
        marks={"Kelly": bet.kelly, "Growth ends": bet.break_even} if bet.kelly else {},
        x_title="Stake",
        x_format=".3~%",
        y_title="Log growth a bet",
        y_format=".3~%",
    )


def edge_table(posterior: GamePosterior) -> pd.DataFrame:
    rows = {
        "edge": (posterior.edge.mean, *posterior.edge.interval()),
        "variance": (posterior.variance, *posterior.variance_quantiles([0.025, 0.975])),
        "kelly": (posterior.kelly.mean, *posterior.kelly.interval()),
    }
    return pd.DataFrame(rows, ["mean", "low", "high"]).T


def edge_page(posterior: GamePosterior) -> Page:
    table = edge_table(posterior).rename(index=formats.words)
    items: list[Chart | Table] = [
        Table(
            "Per unit staked",
            table.set_axis(["Mean", "95% from", "to"], axis=1),
            caption="Kelly is edge / variance, which is close only where stakes are small.",
        ),
        density_chart("The edge", posterior.edge, {"No edge": 0.0}),
    ]
    chance = formats.chance(posterior.edge.chance_positive)
    opening = [f"The chance that this game has an edge is {chance}."]
    subtitle = f"{posterior.bars:,} bets"
    return Page(
        "The edge behind a bankroll", subtitle, opening, sections=[Section("The game", items)]
    )


def density_chart(title: str, belief: Mixture, marks: Mapping[str, float]) -> Chart:
    return _density(title, charts.density(belief), marks)


def spread_chart(
    title: str,
    posterior: GamePosterior,
    marks: Mapping[str, float],
    measure: Callable[[Floats], Floats] = np.asarray,
) -> Chart:
    """The posterior of the variance, or of a `measure` of it such as the volatility."""
    values, weights = measure(posterior.variances), posterior.edge.weights
    seen = weights > 1e-3 * weights.max()
    return _density(title, pd.Series(weights / np.gradient(values), values)[seen], marks)


def _density(title: str, heights: pd.Series, marks: Mapping[str, float]) -> Chart:
    curve = {"Posterior": heights}
    return charts.lines(title, curve, filled=curve, marks=marks, y_title="Posterior density")
