"""Time and peak memory at the usual size and at ten times it, each in a fresh process.

Here a job is a default run from a DataFrame, its metrics and its decomposition. The other modules
add their own. Memory includes the input and the libraries.
"""

import sys
import time
from importlib import import_module
from subprocess import CalledProcessError

from timing import duration, in_fresh_process, print_header, print_row, random_walks

from backtester import backtest
from backtester.signals import RSI, Drift
from backtester.sizers import ConstrainedKelly, Proportional

JOBS = {
    "RSI": (RSI(), Proportional(), "bar"),
    "Drift under ConstrainedKelly, monthly": (Drift(), ConstrainedKelly(long_only=True), "monthly"),
}


def job(name, bars, assets):
    signal, sizer, rebalance = JOBS[name]

    def analysed(close):
        result = backtest(close, signal, sizer, rebalance=rebalance)
        return result.metrics, result.decompose().terms

    analysed(random_walks(300, min(assets, 2)))  # loads the kernels
    close = random_walks(bars, assets)
    began = time.perf_counter()
    analysed(close)
    return time.perf_counter() - began


def large_jobs():
    sizes = [("RSI", bars, 1) for bars in (10**6, 10**7)]
    sizes += [(name, 5040, assets) for name in JOBS for assets in (300, 3000)]
    for name, bars, assets in sizes:
        yield f"{name}, {assets:,} × {bars:,}", "scale:job", name, bars, assets


def main(wanted=""):
    """Only the jobs whose name holds `wanted`."""
    print_header("Job", "Time", "Peak memory")
    for module in ("scale", "report", "sizers", "pairs", "sweeps", "games", "futures"):
        for name, *call in import_module(module).large_jobs():
            if wanted in name:
                try:
                    seconds, megabytes = in_fresh_process(*call)
                    print_row(name, duration(seconds), f"{megabytes:,.0f} MB")
                except CalledProcessError:
                    print_row(name, "Failed", "")


if __name__ == "__main__":
    main(*sys.argv[1:])
