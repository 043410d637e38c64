"""Every feature, through Python and the command line, on a small and a large ragged panel.

The small one is real: the ETFs in BACKTESTER_PRICES, or else the sample. Runs have the default
fill and costs. There is no peer here; it is for finding the slowest thing.
"""

import os
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, print_header, print_row, random_walks, warm_time

from backtester import (
    Costs,
    Result,
    Stream,
    backtest,
    compare,
    evaluate_pair,
    frontier,
    next_orders,
    quantile_returns,
    rules,
    safe_withdrawal_rate,
    screen_pairs,
    simulate,
    sweep,
    timing_luck,
    walk_forward,
)
from backtester import signals as s
from backtester import sizers as z
from backtester.data import Prices, load, sample
from backtester.testing import check_signal

GRID = {"n": range(5, 55, 5), "level": np.arange(10) / 20}
FIELDS = ("open", "high", "low", "close", "volume", "dividends")


def ragged(bars, assets):
    """Late listings, delistings, gaps, opens and quarterly dividends, on one market factor."""
    random, bar = np.random.default_rng(2), np.arange(bars)[:, None]
    close = random_walks(bars, assets, 3) * random_walks(bars, 1, 4).to_numpy() / 100
    listed, gone = (
        random.integers(-2 * bars, bars // 2, assets),
        random.integers(bars // 2, 4 * bars, assets),
    )
    close = close.where((bar >= listed) & (bar < gone) & (random.random(close.shape) > 0.002))
    opens = close * random.lognormal(0, 0.005, close.shape)
    high, low = np.maximum(opens, close) * 1.004, np.minimum(opens, close) * 0.996
    dividends = (close * 0.004 * (bar % 63 == 30)).fillna(0)
    return Prices(
        close, open=opens, high=high, low=low, volume=close * 0 + 1e6, dividends=dividends
    )


def small_panel():
    folder = os.environ.get("BACKTESTER_PRICES")
    return load(Path(folder, "market/multi_asset")) if folder else Prices(sample().close)


def write_files(prices, folder):
    """The same bars as a folder of CSVs, and as one wide CSV, long Parquet and workbook."""
    (folder / "each").mkdir()
    bars = pd.concat({name.title(): getattr(prices, name) for name in FIELDS}, axis=1)
    long = bars.stack().rename_axis(["Date", "Symbol"]).dropna(subset="Close")
    long["Adj Close"] = prices.adjusted_close.stack()
    for symbol, own in long.groupby("Symbol"):
        own.droplevel("Symbol").to_csv(folder / f"each/{symbol}.csv")
    long.to_parquet(folder / "long.parquet")
    prices.adjusted_close.to_csv(folder / "wide.csv", index_label="Date")
    prices.adjusted_close.to_excel(folder / "wide.xlsx", index_label="Date")


def trend(bars):
    return bars.last_close[-1] / bars.last_close[max(-61, -len(bars))] - 1


def half(forecast, portfolio):
    return forecast.score / (2 * len(forecast.score))


def strategies(prices):
    y, x = prices.symbols[:2]
    table = prices.adjusted_close.pct_change(20) / len(prices.symbols)
    signals = [s.Hold(), s.RSI(), s.Momentum(), s.Drift(), s.Precomputed(table), trend]
    signals += [s.Vectorized(lambda close: close.pct_change(20)), s.Rank(s.Momentum(), top=3)]
    signals += [s.Blend([s.RSI(), s.Momentum()]), s.Filter(s.RSI(), s.Momentum(200))]
    signals += [s.PairsSpread(y, x), s.RollingPairs()]
    signals += [s.Trades(lambda close: close > close.rolling(20).mean(), stop_loss=0.05)]
    signals += [s.Sleeves({"fade": (0.5, s.RSI()), "trend": (0.5, s.Momentum())})]
    for signal in signals:
        yield f"Signal: {getattr(signal, '__name__', type(signal).__name__)}", signal, None, {}
    sizers = [z.Threshold(), z.EntryExit(), z.EqualWeight()]
    sizers += [z.InverseVolatility(), z.RiskParity(), z.MinVariance(long_only=True)]
    sizers += [z.Kelly(), z.ConstrainedKelly(max_weight=0.2), z.EmpiricalKelly()]
    sizers += [z.HRP(), z.MinCVaR(), z.MaxSharpe()]
    sizers += [z.VolatilityTarget(z.EqualWeight()), half]
    for sizer in sizers:
        name = getattr(sizer, "__name__", type(sizer).__name__)
        yield f"Sizer, weekly: {name}", s.Drift(), sizer, {"rebalance": "weekly"}
    stops = [rules.StopLoss(0.1, 5), rules.TrailingStop(0.15, 5), rules.TakeProfit(0.3, 5)]
    yield "Rules: stops", s.RSI(), None, {"rules": stops}
    spending = [rules.Withdrawals(percent=0.04)]
    for name, own in (("withdrawals", []), ("withdrawals and taxes", [rules.Taxes(0.32, 0.15)])):
        options = {"rules": spending + own, "rebalance": "monthly"}
        yield f"Rules, monthly: {name}", s.RSI(), None, options
    real = [rules.WholeShares(), rules.NoTradeBand(0.001), rules.Deposits(500)]
    costs = Costs(commission_per_share=0.005, min_commission=1)
    yield (
        "Rules: whole shares, band, deposits",
        s.RSI(),
        None,
        {"rules": real, "costs": costs, "capital": 1e7},
    )


def in_python(prices, folder):
    for name in ("each", "wide.csv", "long.parquet", "wide.xlsx"):
        yield f"Read: {name}", lambda name=name: load(folder / name)
    for name, *strategy, options in strategies(prices):
        yield name, lambda a=strategy, o=options: backtest(prices, *a, **o).equity

    def run():
        return backtest(prices, s.RSI())

    def push_a_year():
        stream = Stream(prices.symbols, s.RSI())
        for now, close in zip(prices.time[:252], prices.quotes.close, strict=False):
            stream.push(now, close)

    yield "Stream: 252 bars", push_a_year
    yield "Run, and metrics", lambda: run().metrics
    yield "Run, and decomposition", lambda: run().decompose().terms
    yield "Run, and ledger", lambda: run().ledger
    yield "Run, and verdict", lambda: run().verdict
    yield "Run, and page", lambda: run().report(folder / "run.html")
    yield "Run, save and load", lambda: Result.load(run().save(folder / "run.zip")).equity
    yield "Run, and explain", lambda: str(run().explain(prices.time[len(prices) // 2]))
    yield "Run, and export to CSV", lambda: run().export(folder / "tables")
    yield "Run, and export to Parquet", lambda: run().export(folder / "tables", "parquet")
    yield (
        "Compare two sizers",
        lambda: str(compare(prices, s.RSI(), [z.Proportional(), z.EqualWeight()])),
    )
    yield "check_signal", lambda: check_signal(trend, prices)
    yield "evaluate_pair", lambda: evaluate_pair(prices, *prices.symbols[:2]).summary()
    yield "screen_pairs", lambda: screen_pairs(prices, progress=False)
    study = prices, lambda n, level: (s.RSI(n), z.Threshold(level)), GRID
    yield "Sweep: 100 settings", lambda: sweep(*study, progress=False).overfitting_probability
    yield "Walk-forward: 100 settings", lambda: walk_forward(*study, progress=False).equity
    yield "next_orders", lambda: str(next_orders(prices, s.RSI(), holdings={}, cash=1e6))
    yield "quantile_returns", lambda: str(quantile_returns(prices, s.Momentum(126)))
    yield "timing_luck", lambda: str(timing_luck(prices, s.Momentum(126), progress=False))
    lasting = prices[long_lived(prices)]
    yield "frontier", lambda: str(frontier(lasting))
    future = lasting, dict.fromkeys(lasting.symbols, 1 / len(lasting.symbols))
    terms = {"paths": 100, "rebalance": "monthly", "progress": False}
    yield "simulate: 100 futures", lambda: str(simulate(*future, **terms))
    yield "safe_withdrawal_rate: 100 futures", lambda: safe_withdrawal_rate(*future, **terms)


def long_lived(prices):
    """A frontier and a simulation use only the bars that all their assets share."""
    share = prices.close.notna().mean()
    return share.index[share > 0.9].tolist()


def on_the_command_line(prices, folder):
    y, x = long_lived(prices)[:2]
    for words in (
        "check each",
        "run each --signal RSI",
        "run each --signal Drift --sizer Kelly --rebalance monthly --report run.html",
        "compare each --sizer EqualWeight --sizer InverseVolatility --rebalance monthly",
        "orders each --cash 100000 --signal RSI",
        f"pair {y} {x} each",
        "screen each",
        "explain each --signal RSI",
        "quantiles each --signal Momentum(126)",
        "timing-luck each --signal Momentum(126)",
        f"simulate each --weights {y}=60,{x}=40 --years 10",
        "sweep each --signal RSI(n) --grid n=5:100:5",
        "walk-forward each --signal RSI(n) --grid n=5:100:5",
    ):
        name = words.replace(f" {y} {x}", "").replace(f"{y}=60,{x}=40", "A=60,B=40")
        yield f"`backtester {name.replace(' each', '')}`", command(words, folder)


def command(words, folder):
    line = [sys.executable, "-m", "backtester", *words.split()]
    return lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True)


def start_workers():
    """Or the first job to use every core would wait for them, and the second would not."""
    prices, began = sample(), time.monotonic()
    while time.monotonic() - began < 3:
        sweep(prices, s.RSI, {"period": range(5, 105)}, progress=False)


def times_on(prices, wanted):
    with tempfile.TemporaryDirectory() as scratch:
        write_files(prices, folder := Path(scratch))
        jobs = [*in_python(prices, folder), *on_the_command_line(prices, folder)]
        return {name: time_of(job) for name, job in jobs if wanted in name}


def time_of(job):
    try:
        return duration(warm_time(job, 0.2)[0])
    except Exception:
        traceback.print_exc()
        return "Failed"


def main(wanted=""):
    """Only the features whose name holds `wanted`."""
    warnings.simplefilter("ignore")
    panels = [small_panel(), ragged(5000, 160)]
    start_workers()
    small, large = (times_on(prices, wanted) for prices in panels)
    print_header("Feature", *(f"{len(p.symbols)} × {len(p):,}" for p in panels))
    for name in small:
        print_row(name, small[name], large[name])
    with tempfile.TemporaryDirectory() as scratch:
        for words in ("--help", "demo", "bet --p 0.55", "race --p 0.5,0.3,0.2 --odds 2.4,3.2,3"):
            if wanted in f"backtester {words}":
                print_row(f"`backtester {words.split()[0]}`", time_of(command(words, scratch)), "")


if __name__ == "__main__":
    main(*sys.argv[1:])
