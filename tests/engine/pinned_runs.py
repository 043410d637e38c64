"""Runs whose ledgers are stored in pinned_ledgers.npz, as release 0.1.0 wrote them.

Each states its options and brings its own signal and sizer, so that no default reaches it. That
release paid dividends in cash and the whole cash rate on shorts' proceeds, so they ask for both.
To store them again: `python -m tests.engine.pinned_runs`.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from backtester import Costs, Forecast, backtest, rules
from backtester.data import Prices
from backtester.sizers import AsWeights

STORE = Path(__file__).with_name("pinned_ledgers.npz")
BARS, TIME = 40, pd.bdate_range("2021-01-04", periods=40)
FLAT = Costs(3, 2, 0.02, 0.01, short_rebate=1)
UNEVEN = Costs(
    1, 2, 0.02, 0.01, commission_per_share=0.01, min_commission=4, impact_bps=50,
    per_asset={"A": {"slippage_bps": 9, "borrow_fee": 0.2}}, short_rebate=1,
)  # fmt: skip


def market(symbols="ABC", gaps=True, opens=True):
    random = np.random.RandomState(7)  # NumPy never changes this generator's stream

    def noise(size):
        return pd.DataFrame(random.normal(0, size, (BARS, len(symbols))), TIME, list(symbols))

    close = 50 * np.exp(noise(0.025).cumsum())
    first = close.shift().fillna(close) * np.exp(noise(0.012))
    high = np.maximum(first, close) * np.exp(noise(0.01).abs())
    low = np.minimum(first, close) * np.exp(-noise(0.01).abs())
    splits, dividends, priced = close * 0 + 1, close * 0, close > 0
    splits.iloc[11, 0], splits.iloc[23, -1] = 1.5, 0.5
    dividends.iloc[8, 0], dividends.iloc[17, -1], dividends.iloc[29] = 0.4, 0.3, 0.2
    if gaps:
        priced.iloc[[7, 19, 20], 1] = priced.iloc[[13, 31], 2] = False
        first.iloc[[4, 25], 0] = np.nan
    fields = {"close": close} | ({"open": first, "high": high, "low": low} if opens else {})
    fields = {name: (rows / splits.cumprod()).where(priced) for name, rows in fields.items()}
    volume = (3000 + noise(600)).round().where(priced)
    return Prices(**fields, volume=volume, dividends=dividends, splits=splits)


def waves(gross, long_only=False):
    def signal(bars):
        weights = np.sin(len(bars) / 6 + 2 * np.arange(len(bars.symbols)))
        weights = np.abs(weights) if long_only else weights
        return gross * weights / np.abs(weights).sum()

    return signal


def pair(bars):
    return Forecast(score=[np.sign(np.sin(len(bars) / 4)), 0.3], legs=PAIR)


PAIR = [{"A": 0.5, "B": -0.4}, {"C": 1.0}]


def halfway(forecast, portfolio):
    return (forecast.score + portfolio.weights) / 2


STOPS = [rules.StopLoss(0.03), rules.TrailingStop(0.04, 2), rules.TakeProfit(0.05, 0)]
DATED = pd.Series([5000.0, -9000.0, -1e6], TIME[[5, 16, 27]])
EVERY_RULE = [
    *STOPS,
    rules.NoTradeBand(0.03),
    rules.MaintenanceMargin(0.45),
    rules.VolumeCap(0.1),
    rules.WholeShares(),
    rules.Multipliers({"B": 5}),
    rules.Deposits(700, 6),
]
RUNS = {
    "long": {"signal": waves(1, long_only=True)},
    "levered": {"signal": waves(2.5), "fill": "close"},
    "ruined": {"signal": waves(90), "rebalance": 7},
    "closes_only": {"prices": {"opens": False}, "rules": STOPS},
    "one_asset": {"prices": {"symbols": "A", "gaps": False}, "rebalance": 1},
    "one_asset_stopped": {"prices": {"symbols": "A", "gaps": False}, "rules": STOPS},
    "uneven_costs": {"costs": UNEVEN},
    "uneven_costs_at_close": {"costs": UNEVEN, "fill": "close", "signal": waves(1, True)},
    "stop_loss": {"rules": STOPS[:1]},
    "trailing_stop": {"rules": STOPS[1:2]},
    "take_profit": {"rules": STOPS[2:], "fill": "close"},
    "band": {"rules": [rules.NoTradeBand(0.1)]},
    "margin": {"rules": [rules.MaintenanceMargin(0.4)], "signal": waves(3)},
    "volume_cap": {"rules": [rules.VolumeCap(0.03)], "signal": waves(1, True)},
    "whole_contracts": {"rules": [rules.WholeShares(), rules.Multipliers({"B": 200})]},
    "deposits": {"rules": [rules.Deposits(DATED), rules.Deposits(300, 4)]},
    "pair": {"signal": pair},
    "pair_stopped": {"signal": pair, "rules": [*STOPS, rules.VolumeCap(0.1)]},
    "pausing": {"sizer": halfway},
    "pausing_with_rules": {"sizer": halfway, "rules": EVERY_RULE, "fill": "close"},
    "everything": {"rules": EVERY_RULE, "costs": UNEVEN, "signal": waves(2.4)},
}


def outcome(name):
    options = {"fill": "next", "rebalance": 3, "costs": FLAT, "cash_rate": 0.03, "capital": 4e4}
    options |= {"dividends": "cash"} | RUNS[name]
    prices = market(**options.pop("prices", {}))
    signal, sizer = options.pop("signal", waves(1)), options.pop("sizer", AsWeights())
    with warnings.catch_warnings(action="ignore"):
        result = backtest(prices, signal, sizer, start=TIME[0].date(), **options)
    ledger = result.ledger
    lines = [
        f"{time:%m-%d} {event} {symbol}" for time, event, symbol in ledger.iloc[:, :3].to_numpy()
    ]
    return {
        "lines": np.array(lines, "S"),
        "amounts": ledger[["shares", "price", "cash"]].to_numpy(),
        "equity": result.equity.to_numpy(),
    }


if __name__ == "__main__":
    arrays = {f"{name}.{part}": rows for name in RUNS for part, rows in outcome(name).items()}
    np.savez_compressed(STORE, **arrays)
