"""Use the everyday features once, so that their kernels are compiled. Run it from the root.

python -m scripts.everyday [JOB...]

The jobs share few kernels, so that they can run side by side, and the longest come first.
"""

import sys
import warnings

import numpy as np

import backtester as bt
from backtester import backtest, games, rules, signals, sizers
from backtester.data import Prices, sample
from backtester.models import DLM


def markets():
    """One asset and several, since the accountant is built apart for each."""
    close = sample("KO", "PEP", "XOM").close
    late = close.copy()
    late.iloc[:100, -1] = np.nan
    for table in (close[["KO"]], late, close):
        opens = table.shift().fillna(table)
        high, low = np.maximum(opens, table), np.minimum(opens, table)
        yield table
        yield Prices(table, open=opens, high=high, low=low, volume=table * 1e6)


def rising(close):
    return close > close.rolling(50).mean()


def trend(bars):
    return bars.close[-1] / bars.close[-21] - 1


def breakout(bars):
    ko = bars["KO"]
    return bt.Enter(stop_loss=0.05) if not ko.trade.side and ko.close[-1] > ko.close[-2] else None


trend.warmup = breakout.warmup = 21


def netting():
    for prices in markets():
        stopped = signals.Trades(rising, stop_loss=0.05, lookback=50)
        backtest(prices, signals.Blend([stopped, signals.Hold()])).decompose()


def trades():
    for prices in markets():
        backtest(prices, signals.Trades(rising, max_bars=10, lookback=50))
        stopped = signals.Trades(rising, stop_loss=0.05, take_profit=0.1, lookback=50)
        backtest(prices, stopped, sizers.RiskPerTrade(0.01))._repr_html_()
        backtest(prices, stopped).ledger  # noqa: B018
        backtest(prices, signals.Trades(rising, limit=lambda close: 0.99 * close, lookback=50))
        str(backtest(prices, breakout))
    for signal in (trend, breakout, stopped):
        stream = bt.Stream(prices.symbols, signal)
        for time, close in prices.close[:60].iterrows():
            stream.push(time, close)


def account_rules():
    taxes = rules.Taxes(short_term=0.3, long_term=0.15, dividends=0.15, interest=0.3)
    for prices in markets():
        backtest(prices, signals.RSI(), rules=[rules.StopLoss(0.05), taxes])
        backtest(prices, {"KO": 1}, rules=[rules.Deposits(100, "monthly"), rules.WholeShares()])
        backtest(prices, signals.Trades(rising, lookback=50), rules=[rules.WholeShares()])


def pages():
    for prices in markets():
        for signal in ({"KO": 0.6}, signals.RSI(), signals.Momentum(months=12)):
            result = backtest(prices, signal, rebalance="monthly")
            str(result)
            result._repr_html_()
            result._page()
        for skip in (0, 1):
            backtest(prices, signals.Momentum(months=12, skip=skip))
    ranked = signals.Rank(signals.Filter(signals.Momentum(), when=signals.MovingAverage()), top=2)
    str(backtest(prices, ranked))
    str(backtest(prices, signals.Drift()))
    str(backtest(prices, signals.Vectorized(rising)))
    str(backtest(prices, signals.Precomputed(rising(prices.close)), benchmark="KO"))
    str(backtest(prices, trend))
    str(bt.next_orders(prices, signals.RSI(), holdings={"KO": 10}, cash=1000))


def sizing():
    for name in sizers.__all__:
        if name not in ("FixedWeights", "RiskPerTrade", "VolatilityTarget"):
            for prices in markets():
                backtest(prices, signals.RSI(), getattr(sizers, name)(), rebalance="yearly")
    for signal in (signals.Hold(), signals.Drift(), signals.Rank(signals.Momentum(), top=2)):
        backtest(prices, signal, sizers.Kelly())._repr_html_()
    backtest(prices, signal, sizers.VolatilityTarget(sizers.EqualWeight()))


def research():
    for prices in markets():
        grid = {"period": [10, 20, 30]}
        str(bt.sweep(prices, signals.RSI, grid))
    str(bt.walk_forward(prices, signals.RSI, grid, train=504, test=504))
    str(bt.simulate(prices, {"KO": 0.6, "PEP": 0.4}, years=2, paths=20, seed=0))
    for method in ("cointegration", "distance"):
        str(bt.screen_pairs(prices, method=method))
    str(bt.evaluate_pair(prices, "KO", ["PEP", "XOM"]))
    bt.evaluate_pair(prices, "KO", "PEP")._repr_html_()
    DLM(half_life=80, regressors=1).update(1.0, 0.5)
    learners = [games.Laplace(), games.TauMixture(), games.MeanVariance(), games.ModelSelection()]
    for odds in ([2, 4, 4], [2.4, 3.2, 3]):  # fair, and with a take
        games.simulate_races([0.5, 0.3, 0.2], odds, learners, races=10, trials=10, seed=0)


JOBS = {job.__name__: job for job in (account_rules, netting, trades, sizing, pages, research)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", bt.BacktestWarning)
    for name in sys.argv[1:] or JOBS:
        JOBS[name]()
