"""The report against quantstats', and at scale."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import (
    in_peers,
    in_turns,
    median_time,
    print_ratio,
    random_walks,
    run_rows,
)

from backtester import backtest
from backtester.signals import RSI


def write_page(result):
    with tempfile.TemporaryDirectory() as folder:
        return result.report(Path(folder) / "page.html").stat().st_size


def against_quantstats():
    prices = random_walks(3500, 7)

    def whole_job():  # a result keeps its tables, so each timing includes a new run
        result = backtest(prices, RSI(20), bars_per_year=252, cash_rate=0)
        write_page(result)
        return result

    result = whole_job()
    returns, market = (
        path.pct_change().to_numpy()[1:] for path in (result.equity, result.benchmark)
    )
    (ours, result), (theirs, metrics) = in_turns(
        lambda: median_time(whole_job),
        in_peers("peers.tear_sheet:report", result.equity.index[1:].to_numpy(), returns, market),
    )
    np.testing.assert_allclose(result.metrics[list(metrics)], list(metrics.values()), rtol=1e-9)
    print_ratio("Run, metrics, decomposition and page, 7 × 3,500", ours, "quantstats", theirs, 3)


def large_page(bars, assets):
    write_page(backtest(random_walks(100, 2), RSI(20)))  # loads the kernels
    close, began = random_walks(bars, assets), time.perf_counter()
    size = write_page(result := backtest(close, RSI(20)))
    seconds = time.perf_counter() - began
    assert size < 10e6
    growth = np.log(result.equity.iloc[-1] / result.capital)
    assert np.isclose(result.decompose().terms.sum(), growth)
    return seconds


def large_jobs():
    for bars, assets in (10**6, 1), (10**7, 1), (5040, 300), (5040, 3000):
        yield f"RSI, with its page, {assets:,} × {bars:,}", "report:large_page", bars, assets


if __name__ == "__main__":
    run_rows([(against_quantstats,)], sys.argv[1:])
