"""The peers' side of benchmarks/engine.py. Each function gives (seconds, final equity)."""

from functools import partial

import numpy as np
from timing import median_time, random_walks, random_weights, rsi_weights

CAPITAL = 100_000.0


def vectorbt_equity(close, weights, fee, engine):
    import vectorbt

    shared = (
        {"group_by": True, "cash_sharing": True, "call_seq": "auto"} if close.shape[1] > 1 else {}
    )
    portfolio = vectorbt.Portfolio.from_orders(
        close,
        weights,
        size_type="targetpercent",
        fees=fee,
        init_cash=CAPITAL,
        engine=engine,
        **shared,
    )
    return float(np.ravel(portfolio.final_value())[0])


def faster_engine(work):
    timings = (median_time(partial(work, engine)) for engine in ("rust", "numba"))
    return min(timings, key=lambda timing: timing[0])


def rsi(bars, fee):
    close = random_walks(bars, 1)
    return faster_engine(lambda engine: vectorbt_equity(close, rsi_weights(close), fee, engine))


def given_weights(bars, assets, fee):
    close = random_walks(bars, assets)
    weights = random_weights(close)
    return faster_engine(lambda engine: vectorbt_equity(close, weights, fee, engine))


def given_weights_once(bars, assets, fee):
    close = random_walks(bars, assets)
    return vectorbt_equity(close, random_weights(close), fee, "rust")


def rotation(bars, assets, fee):
    close = random_walks(bars, assets)

    def weights():
        """Half in each of the two best at a month's last close, and no order on other days."""
        month = close.index.month.to_numpy()
        year = close[np.append(month[1:] != month[:-1], False)].pct_change(12).dropna()
        return ((year.rank(axis=1, ascending=False) <= 2) / 2).reindex(close.index)

    return faster_engine(lambda engine: vectorbt_equity(close, weights(), fee, engine))


def raptorbt_run(close, weight_of, fee):
    """raptorbt has no order for a target weight, so this sends the difference in quantity."""
    import raptorbt
    from raptorbt.strategy.orders import Market

    stamps, last = close.index.as_unit("ns").asi8, close.columns[-1]
    columns = {symbol: close[symbol].to_numpy().copy() for symbol in close}

    class Targets(raptorbt.Strategy):
        def on_bar(self, context):
            if context.symbol != last or (bar := context.idx) < 20:
                return
            equity = context.equity
            for asset, (symbol, prices) in enumerate(columns.items()):
                if change := weight_of(bar, asset) * equity / prices[bar] - held[symbol]:
                    order = Market(side="buy" if change > 0 else "sell", quantity=abs(change))
                    self.submit_order(order, symbol=symbol)
                    held[symbol] += change

    def run():
        held.update(dict.fromkeys(columns, 0.0))
        data = {
            symbol: dict.fromkeys(("open", "high", "low", "close"), prices)
            | {"timestamps": stamps, "volume": np.full(len(close), 1e12)}
            for symbol, prices in columns.items()
        }
        config = raptorbt.BacktestConfig(initial_capital=CAPITAL, fees=fee)
        result = raptorbt.run_portfolio_strategy(Targets, data, config, bar_stamp="close")
        return float(result.result.equity_curve()[-1])

    held = {}
    return run


def momentum(bars, assets, fee):
    close = random_walks(bars, assets)
    prices = close.to_numpy().T.tolist()

    def weight_of(bar, asset):
        return 0.9 / assets * (prices[asset][bar] > prices[asset][bar - 20])

    return median_time(raptorbt_run(close, weight_of, fee))


def momentum_in_backtrader(bars, assets, fee):
    import backtrader

    close = random_walks(bars, assets)

    class Momentum(backtrader.Strategy):
        def next(self):
            equity = self.broker.getvalue()
            for feed in self.datas if len(self) > 20 else ():
                weight = 0.9 / assets * (feed.close[0] > feed.close[-20])
                self.order_target_size(feed, weight * equity / feed.close[0])

    def run():
        cerebro = backtrader.Cerebro(stdstats=False)
        for symbol in close:
            frame = close[[symbol] * 4].set_axis(["open", "high", "low", "close"], axis=1)
            cerebro.adddata(backtrader.feeds.PandasData(dataname=frame))
        cerebro.broker = backtrader.brokers.BackBroker(cash=CAPITAL, coc=True)
        cerebro.broker.setcommission(commission=fee)
        cerebro.addstrategy(Momentum)
        cerebro.run()
        return cerebro.broker.getvalue()

    return median_time(run)
