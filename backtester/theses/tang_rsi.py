"""Tang §2.7.1: RSI on VOO, with its return split into the signal's part and the sizing's."""

import math

import numpy as np

from backtester import Costs, backtest
from backtester.data import Prices
from backtester.games import recover_edge
from backtester.games.bet_pages import density_chart, spread_chart
from backtester.report import charts
from backtester.signals import RSI
from backtester.theses.findings import Experiment, Finding, listed, published
from backtester.theses.markets import END, closes_of

SYMBOLS = ("VOO",)
YEAR = 252


def rsi_on_voo(prices: Prices) -> Experiment:
    """His figures match closes without dividends, which a mostly short strategy has to pay."""
    closes, total = closes_of(prices, dividends=False), closes_of(prices)
    bare, paid = (
        backtest(table, RSI(20), fill="close", costs=Costs.none(), cash_rate=0, capital=1)
        for table in (closes, total)
    )
    game, paid_game = (recover_edge(table["VOO"], stakes=1) for table in (closes, total))
    voo, position = closes["VOO"], paid.targets["VOO"]
    split = paid.decompose()

    curves = {"VOO": voo, "RSI": bare.equity, "RSI, paying dividends": paid.equity}
    figures = [
        charts.lines("Fig. 2.6: the growth of 1", curves, log_y=True),
        charts.lines("Fig. 2.6: the position, 1 − 2·RSI", {"Position": position}, y_format=".0%"),
        density_chart("Fig. 2.7: VOO's mean return a year", game.edge.times(YEAR), {"Zero": 0}),
        spread_chart("Fig. 2.7: its volatility", game, {}, lambda v: np.sqrt(YEAR * v)),
        density_chart("Fig. 2.7: its Kelly fraction", game.kelly, {"Fully invested": 1}),
    ]

    growth, interval = math.log(voo.iloc[-1]), game.kelly.interval()
    largest = position.iloc[:-1].abs().max()  # the terms are of his position over this
    tilt, timing, margin = largest * np.array([split.value("tilt"), *split.estimate("timing")])
    findings = [
        published("§2.7.1", "VOO's multiple", "2.4", voo.iloc[-1]),
        published("§2.7.1", "The same, read as 1 + log growth", "2.4", 1 + growth),
        published("§2.7.1", "VOO's log growth a year", "11%", growth * YEAR / len(voo)),
        published(
            "§2.7.1", "RSI's return, without dividends", "10%", bare.equity.iloc[-1] - 1, 0.01
        ),
        published("§2.7.1", "RSI's return, paying them", "10%", paid.equity.iloc[-1] - 1, 0.01),
        published("Fig. 2.7", "VOO's mean return a year", "10%", YEAR * game.edge.mean, 0.01),
        published("Fig. 2.7", "Its volatility", "16%", math.sqrt(YEAR * game.variance), 0.01),
        published("Fig. 2.7", "Its Kelly fraction", "4", game.kelly.mean),
        Finding(
            "Fig. 2.7",
            "The fraction's 95% interval",
            "0.85, 7.72",
            listed(interval),
            np.allclose(interval, (0.85, 7.72), rtol=0.1),
        ),
        Finding(
            "Fig. 2.7",
            "The fraction and its interval, with dividends",
            "",
            f"{paid_game.kelly.mean:.2f} ({listed(paid_game.kelly.interval())})",
            None,
        ),
        Finding(
            "§2.7.1",
            "The signal did the harm",
            "so concluded",
            f"mean position {position.mean():.3f}, tilt {tilt:+.4f}, "
            f"timing {timing:+.4f} ± {margin:.3f}",
            tilt < 0 and timing < margin,
        ),
    ]
    text = f"{voo.index[0]:%Y-%m-%d} to {END}, with fills at the close and no costs or interest."
    return Experiment("Tang §2.7: RSI on VOO", text, figures, findings)
