"""What is kept of one path's account, and the figures of many."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from backtester.analysis.metrics import deepest_drawdown
from backtester.arrays import Floats
from backtester.research.simulation.paths import MarketPath, years_between
from backtester.research.simulation.runner import Candidate, PathRunner

COLUMNS = "final", "final_nominal", "max_drawdown", "lowest", "depleted_after"
PERCENTILES = 5, 25, 50, 75, 95


def outcomes_of(candidates: Sequence[Candidate], runner: PathRunner, path: MarketPath) -> Floats:
    """A row for each strategy: `COLUMNS`, and then the real wealth at each step."""
    bars, start = path.months[runner.steps], int(path.months[0])
    rows = np.zeros((len(candidates), len(COLUMNS) + len(bars)))
    levels = path.levels[bars] / path.levels[start]
    for candidate, row in zip(candidates, rows, strict=True):
        history = runner.run(candidate, path, int(bars[-1]) + 1)
        equity, stop = history.equity, history.bars.stop
        wealth = np.maximum(equity.take(bars - start, mode="clip"), 0) / levels
        value, capital = history.value, history.capital
        lowest = (value / path.levels[start:stop]).min() * path.levels[start] / capital
        falls = max(deepest_drawdown(value, capital), -1), max(lowest, 0)
        lasted = np.nan if equity[-1] > 0 else years_between(history.tape, start, stop - 1)
        row[: len(COLUMNS)] = wealth[-1], max(equity[-1], 0), *falls, lasted
        row[len(COLUMNS) :] = wealth
    return rows


def summary_of(outcomes: pd.DataFrame) -> pd.Series:
    final, drawdown = outcomes["final"], outcomes["max_drawdown"]
    return pd.Series(
        {
            "success_rate": outcomes["depleted_after"].isna().mean(),
            "low_final": final.quantile(0.05),
            "median_final": final.median(),
            "high_final": final.quantile(0.95),
            "median_drawdown": drawdown.median(),
            "bad_drawdown": drawdown.quantile(0.05),
            "chance_of_halving": (outcomes["lowest"] <= 0.5).mean(),
        }
    )
