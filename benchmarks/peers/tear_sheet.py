"""quantstats' HTML report of the same returns."""

import logging
import tempfile
import warnings
from pathlib import Path

import matplotlib
import pandas as pd
import quantstats
from timing import median_time

matplotlib.use("Agg")
warnings.simplefilter("ignore")
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def report(time, returns, market):
    index = pd.DatetimeIndex(time)
    returns, market = pd.Series(returns, index, name="Run"), pd.Series(market, index, name="Market")
    with tempfile.TemporaryDirectory() as folder:
        page = str(Path(folder) / "page.html")
        seconds, _ = median_time(lambda: quantstats.reports.html(returns, market, output=page))
    stats = quantstats.stats
    return seconds, {
        "total_return": float(stats.comp(returns)),
        "volatility": float(stats.volatility(returns)),
        "sharpe": float(stats.sharpe(returns)),
        "sortino": float(stats.sortino(returns)),
        "max_drawdown": float(stats.max_drawdown(returns)),
        **{name: float(value) for name, value in stats.greeks(returns, market).items()},
    }
