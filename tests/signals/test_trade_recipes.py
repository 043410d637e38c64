"""The recipes for trades, against the same strategies in backtesting.py, on real prices."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, backtest
from backtester.sizers import RiskPerTrade

backtesting = pytest.importorskip("backtesting")
pytestmark = pytest.mark.filterwarnings("ignore")

EXAMPLES = Path(__file__).parents[2] / "examples"


def recipe(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.fixture(scope="module", params=["core/SPY", "multi_asset/TLT"])
def frame(request, real_prices):
    file = real_prices / "market" / f"{request.param}.csv"
    return pd.read_csv(file, index_col=0, parse_dates=True)[["Open", "High", "Low", "Close"]]


def our_fills(frame, signal, sizer=None):
    ledger = backtest(frame, signal, sizer, costs=Costs.none(), cash_rate=0).ledger
    fills = ledger[ledger["event"].isin(["trade", "stop_loss", "trailing_stop", "take_profit"])]
    return set(zip(fills["time"], np.sign(fills["shares"]), fills["price"].round(5), strict=True))


def their_fills(frame, decide):
    """`decide(strategy, bar)` is called at each close, and trades one share at a time."""

    class Strategy(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            decide(self, len(self.data) - 1)

    run = backtesting.Backtest(frame, Strategy, cash=1e9).run()
    strategy, fills = run["_strategy"], set()
    for trade in (*strategy.closed_trades, *strategy.trades):
        fills.add((trade.entry_time, np.sign(trade.size), round(trade.entry_price, 5)))
        if trade.exit_price:
            fills.add((trade.exit_time, -np.sign(trade.size), round(trade.exit_price, 5)))
    return fills


def cancel_entries(strategy):
    for order in strategy.orders:
        if not order.is_contingent:
            order.cancel()


def test_the_crossover(frame):
    lead = (frame.Close.rolling(50).mean() - frame.Close.rolling(200).mean()).to_numpy()

    def decide(strategy, bar):
        if lead[bar] * lead[bar - 1] < 0:
            strategy.position.close()
            (strategy.buy if lead[bar] > 0 else strategy.sell)(size=1)

    ours = our_fills(frame, recipe("sma_crossover")["crossover"])
    assert len(ours) > 15
    assert ours == their_fills(frame, decide)


def test_connors_rsi(frame):
    names = recipe("connors_rsi")
    buys, sells = (names[name](frame.Close).to_numpy() for name in ("oversold", "bounced"))

    def decide(strategy, bar):
        if strategy.position and sells[bar]:
            strategy.position.close()
        elif not strategy.position and buys[bar]:
            strategy.buy(size=1)

    ours = our_fills(frame, names["connors"])
    assert len(ours) > 100
    assert ours == their_fills(frame, decide)


def test_the_dip(frame):
    close = frame.Close.to_numpy()
    rising = close > frame.Close.rolling(200).mean().to_numpy()

    def decide(strategy, bar):
        cancel_entries(strategy)
        if strategy.trades and bar - strategy.trades[0].entry_bar == 4:
            strategy.position.close()
        elif not strategy.trades and rising[bar]:
            strategy.buy(size=1, limit=0.98 * close[bar])

    ours = our_fills(frame, recipe("limit_dip")["dip"])
    assert len(ours) > 100
    assert ours == their_fills(frame, decide)


def test_the_bracket(frame):
    """Its levels are prices, given with the order. Ours are distances from the fill."""
    names = recipe("bracket")
    atr = names["atr"](frame.High, frame.Low, frame.Close).to_numpy()
    breaks = (frame.Close > frame.High.shift().rolling(50).max()).to_numpy()
    fill = frame.Open.shift(-1).ffill().to_numpy()

    def decide(strategy, bar):
        if not strategy.position and breaks[bar]:
            stop, target = fill[bar] - 2 * atr[bar], fill[bar] + 4 * atr[bar]
            # It refuses levels beyond the last close, so after a wide gap they are set afterwards.
            strategy.buy(size=1)._replace(sl_price=stop, tp_price=target)

    ours = our_fills(frame, names["bracket"], RiskPerTrade())
    assert len(ours) > 100
    assert ours == their_fills(frame, decide)


def test_the_turtle(frame):
    """It does not stop a trade out on the bar of a stop entry. We do, assuming the worse."""
    opens, high, low, close = frame.to_numpy().T
    ranges = np.maximum(frame.High, frame.Close.shift()) - np.minimum(
        frame.Low, frame.Close.shift()
    )
    n = ranges.rolling(20).mean().to_numpy()
    stopped_at_once, bars_in_doubt = set(), set()

    def decide(strategy, bar):
        cancel_entries(strategy)
        trades = strategy.trades
        if trades and trades[-1].entry_bar == bar:
            for trade in trades:
                trade.sl = trades[-1].entry_price - 2 * n[bar - 1]
        if bar < 20 or bar + 1 == len(frame):
            return
        if trades and close[bar] < low[bar - 10 : bar].min():
            strategy.position.close()
        elif len(trades) < 4:
            price = (
                trades[-1].entry_price + n[bar] / 2 if trades else high[bar - 19 : bar + 1].max()
            )
            price = max(price, close[bar])
            fill = max(price, opens[bar + 1])
            if trades and opens[bar + 1] <= trades[-1].sl:
                return  # an addition ends with its trade
            if high[bar + 1] >= price and low[bar + 1] <= fill - 2 * n[bar]:
                when, stop = frame.index[bar + 1], round(fill - 2 * n[bar], 5)
                stopped_at_once.update({(when, 1, round(fill, 5)), (when, -1, stop)})
                bars_in_doubt.add(when)
                strategy.position.close()
            else:
                strategy.buy(size=1, stop=price)

    theirs = {fill for fill in their_fills(frame, decide) if fill[0] not in bars_in_doubt}
    ours = our_fills(frame, recipe("turtle_breakout")["Turtle"](), RiskPerTrade(0.001))
    assert len(theirs) > 300 > 30 * len(bars_in_doubt)
    assert ours == theirs | stopped_at_once
