"""Kelly, constrained Kelly, minimum variance and 60/40 on one set of funds, walk-forward.

    python examples/etf_portfolio.py
    python examples/etf_portfolio.py etfs/ DTB3.csv --stocks VTI --bonds AGG

Each month's weights come from the bars before it, and are filled at the next price. Dividends,
interest on cash, slippage, the margin spread and borrow fees are all booked.
"""

import argparse

import pandas as pd

from backtester import BacktestError, Costs, backtest
from backtester.data import load, sample
from backtester.report import charts, formats
from backtester.report.page import Page, Section, Table
from backtester.report.terminal import print_table
from backtester.signals import Drift, Hold
from backtester.sizers import ConstrainedKelly, FixedWeights, Kelly, MinVariance

FIGURES = {
    "cagr": formats.percent,
    "volatility": formats.percent,
    "sharpe": formats.decimal,
    "max_drawdown": formats.percent,
    "turnover": formats.decimal,
}


def run_all(prices, cash_rate, stocks, bonds):
    """From a year after most funds have listed. Without `bonds`, the 40% stays in cash."""
    cap = max(0.25, 2 / len(prices.symbols))
    strategies = {
        "60/40": (Hold(), FixedWeights({stocks: 0.6} | ({bonds: 0.4} if bonds else {}))),
        "Kelly": (Drift(), Kelly()),
        "Constrained Kelly": (
            Drift(),
            ConstrainedKelly(max_leverage=1, long_only=True, max_weight=cap),
        ),
        "Minimum variance": (Hold(), MinVariance(long_only=True, max_weight=cap)),
    }
    terms = {
        "rebalance": "monthly",
        "costs": Costs(commission_bps=1, slippage_bps=4),
        "cash_rate": cash_rate,
        "start": prices.close.apply(pd.Series.first_valid_index).median() + pd.DateOffset(years=1),
    }
    return {name: backtest(prices, *strategy, **terms) for name, strategy in strategies.items()}


def draw(results, figures, terms):
    growth = pd.DataFrame({name: run.equity / run.capital for name, run in results.items()})
    items = [
        charts.lines("Growth of one dollar", growth, log_y=True, wide=True),
        charts.lines("Drawdown", growth / growth.cummax() - 1, y_format=".0%", wide=True),
        Table("Figures", figures, FIGURES, wide=True),
    ]
    return Page(
        "Four ways to size a portfolio of funds",
        opening=[terms],
        notes=list(dict.fromkeys(note for run in results.values() for note in run.notes)),
        sections=[Section("Walk-forward, after costs", items)],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prices", nargs="?", help="a folder of prices; the default is the sample")
    parser.add_argument(
        "rates", nargs="?", default=0.01, help="a file of T-bill rates; or else 1%%"
    )
    parser.add_argument("--stocks", help="the 60%%; the default is SPY or VTI, or the first fund")
    parser.add_argument("--bonds", help="the 40%%; the default is AGG, BND or IEF, or cash")
    parser.add_argument("--page", default="etf_portfolio.html", help="where the charts go")
    given = parser.parse_args()

    prices = load(given.prices) if given.prices else sample("QUAL", "MTUM", "SIZE", "USMV", "VLUE")
    stocks = given.stocks or first_of(prices, "SPY", "VTI") or prices.symbols[0]
    bonds = given.bonds or first_of(prices, "AGG", "BND", "IEF")
    results = run_all(prices, given.rates, stocks, bonds)
    figures = pd.DataFrame({name: result.metrics for name, result in results.items()}).T[[*FIGURES]]
    terms = f"Rebalanced monthly. 60/40 is {stocks} and {bonds or 'cash'}."
    print_table(figures, FIGURES, terms)
    print("The charts are in", draw(results, figures, terms).write(given.page))


def first_of(prices, *symbols):
    return next((symbol for symbol in symbols if symbol in prices.symbols), None)


if __name__ == "__main__":
    try:
        main()
    except BacktestError as error:
        raise SystemExit(error) from None
