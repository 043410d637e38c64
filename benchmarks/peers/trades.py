"""The peers' side of benchmarks/trades.py. Each function gives (seconds, final equity)."""

import warnings

import numpy as np
from peers.engine import faster_engine
from timing import crossings, median_time, random_bars

CAPITAL, FEE = 100_000.0, 1e-4


def in_vectorbt(bars, entries, exits, stop, target, engine):
    import vectorbt

    prices = {name: bars[name] for name in ("open", "high", "low")}
    terms = {"fees": FEE, "init_cash": CAPITAL, "engine": engine, "freq": "D"}
    return vectorbt.Portfolio.from_signals(
        bars["close"], entries, exits, **prices, sl_stop=stop, tp_stop=target, **terms
    )


def vectorbt_bracket(count, stop, target):
    bars = random_bars(count)
    given = bars, *crossings(bars["close"]), stop, target
    return faster_engine(lambda engine: float(in_vectorbt(*given, engine).final_value()))


def vectorbt_brackets(count, stops, targets):
    bars = random_bars(count)
    grid = (values.reshape(1, -1) for values in np.meshgrid(stops, targets, indexing="ij"))
    given = bars, *crossings(bars["close"]), *grid

    def run(engine):
        book = in_vectorbt(*given, engine)
        book.sharpe_ratio()
        return book.final_value().to_numpy()

    return faster_engine(run)


def raptorbt_bracket(count, stop, target):
    import raptorbt

    bars = random_bars(count)
    prices = [bars[name].to_numpy().copy() for name in ("open", "high", "low", "close")]
    signals = [each.to_numpy().copy() for each in crossings(bars["close"])]
    stamps, volume = bars.index.as_unit("ns").asi8, np.full(count, 1e12)

    def run():
        config = raptorbt.BacktestConfig(initial_capital=CAPITAL, fees=FEE)
        config.set_fixed_stop(stop)
        config.set_fixed_target(target)
        result = raptorbt.run_single_backtest(stamps, *prices, volume, *signals, config=config)
        return float(result.equity_curve()[-1])

    return median_time(run)


def backtesting_py(count):
    """Long from a rise over 20 bars until a fall, a loss of 2% at a close, or ten bars."""
    from backtesting import Backtest, Strategy

    warnings.simplefilter("ignore")

    class Rise(Strategy):
        def init(self):
            pass

        def next(self):
            close = self.data.Close
            if len(close) < 21:
                return
            if not self.position:
                if close[-1] > close[-21]:
                    self.buy(size=0.9)
                return
            trade = self.trades[0]
            is_old = len(close) - trade.entry_bar >= 10
            if close[-1] < close[-21] or close[-1] < 0.98 * trade.entry_price or is_old:
                self.position.close()

    bars = random_bars(count).rename(columns=str.title)
    return median_time(lambda: Backtest(bars, Rise, cash=1e9).run()["Equity Final [$]"] / 1e4)


def backtrader(count):
    import backtrader

    class Rise(backtrader.Strategy):
        held = 0

        def next(self):
            close = self.data.close
            if len(self) < 21:
                return
            if not self.position:
                self.held = 0
                if close[0] > close[-20]:
                    self.buy(size=0.9 * self.broker.getvalue() / close[0])
                return
            self.held += 1
            if close[0] < close[-20] or close[0] < 0.98 * self.position.price or self.held >= 10:
                self.close()

    bars = random_bars(count)

    def run():
        cerebro = backtrader.Cerebro(stdstats=False)
        cerebro.adddata(backtrader.feeds.PandasData(dataname=bars))
        cerebro.broker.setcash(CAPITAL)
        cerebro.addstrategy(Rise)
        cerebro.run()
        return cerebro.broker.getvalue()

    return median_time(run)
