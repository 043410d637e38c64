"""What cash earns when no rate is given."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester import Stream, backtest, next_orders
from backtester.data import load
from backtester.data.treasury_bills import BUNDLE
from backtester.research import sweep
from backtester.signals import Hold
from backtester.sizers import FixedWeights

QUOTED = pd.read_csv(BUNDLE, index_col=0, parse_dates=True)["TB3MS"]
pytestmark = pytest.mark.filterwarnings("error::backtester.BacktestWarning")


def no_view(bars):
    return [0.0] * len(bars.symbols)


def flat(start, periods=3, freq="D", symbol="A", **more):
    return pd.DataFrame({symbol: 10.0}, pd.date_range(start, periods=periods, freq=freq, **more))


def rates_paid(result):
    equity = result.equity
    years = equity.index.to_series().diff() / pd.Timedelta(days=365)
    return (equity.pct_change() / years).to_numpy()[1:]


def as_yield(percent):
    return 365 * percent / (36_000 - 91 * percent)


def test_a_months_mean_is_paid_in_the_next_month():
    """The rate fell from 1.52% in February 2020 to 0.29% in March."""
    result = backtest(flat("2020-03-30", 4), no_view)
    np.testing.assert_allclose(rates_paid(result), as_yield(np.array([1.52, 1.52, 0.29])))
    assert result.notes == ()
    assert "US 3-month T-bill rate" in str(result)


@pytest.mark.parametrize("freq", ["B", "W-FRI", "BME", "BYE", "7h"])
def test_every_length_of_bar_gets_the_last_finished_months_rate(freq):
    prices = flat("1975-01-20", 48, freq)
    months = (prices.index[:-1].to_period("M") - 1).to_timestamp()
    paid = rates_paid(backtest(prices, no_view))
    np.testing.assert_allclose(paid, as_yield(QUOTED[months]), rtol=1e-8)


def test_zero_is_zero():
    assert not rates_paid(backtest(flat("2023-06-01"), no_view, cash_rate=0)).any()


def test_before_the_history_cash_earns_nothing():
    result = backtest(flat("1934-01-31"), no_view)
    np.testing.assert_allclose(rates_paid(result), [0, as_yield(0.72)])
    assert "nothing before 1934-02-01" in result.notes[0]


def test_after_the_history_its_last_rate_is_carried_and_the_notes_say_how_long():
    prices = flat(QUOTED.index[-1] + pd.DateOffset(months=1, days=98))
    result = backtest(prices, no_view)
    np.testing.assert_allclose(rates_paid(result), as_yield(QUOTED.iloc[-1]))
    assert "carried for 100 days" in result.notes[0]
    swept = sweep(prices, lambda a: (Hold(), FixedWeights({"A": a})), {"a": [0.5]}, progress=False)
    assert result.notes[0] in swept.notes
    assert "carried for" in str(next_orders(prices, Hold(), holdings={"cash": 1}).notes)
    assert not next_orders(prices, {"A": 1}, holdings={"cash": 1}).notes
    days = pd.bdate_range(QUOTED.index[-60], prices.index[-1])  # it is a twentieth of these
    assert not backtest(pd.DataFrame({"A": 10.0}, days), lambda bars: [0.0]).notes


@pytest.mark.parametrize(
    ("symbol", "stated", "foreign"),
    [("A", "EUR", "EUR"), ("7203.T", None, "JPY"), ("CSPX.L", "USD", None), ("A", "$", None)],
)
def test_prices_in_another_currency_get_zero(symbol, stated, foreign):
    frame = flat("2023-06-01", symbol="close").assign(**{"currency": stated} if stated else {})
    prices = load({symbol: frame})
    result = backtest(prices, no_view)
    assert rates_paid(result).all() == (not foreign)
    assert [f"in {foreign}" in note for note in result.notes] == [True] * bool(foreign)
    assert Stream(symbol, no_view).prime(prices).result().equity.equals(result.equity)
    np.testing.assert_allclose(rates_paid(backtest(prices, no_view, cash_rate=0.03)), 0.03)


def test_streams_and_sweeps_earn_the_same():
    prices, half = flat("2022-01-01", 120), FixedWeights({"A": 0.5})
    result, stream = backtest(prices, Hold(), half), Stream("A", Hold(), half)
    for time, close in prices.iterrows():
        stream.push(time, close)
    np.testing.assert_array_equal(stream.result().equity, result.equity)
    swept = sweep(prices, lambda a: (Hold(), FixedWeights({"A": a})), {"a": [0.5]}, progress=False)
    assert swept.table["total_return"].item() == pytest.approx(result.metrics["total_return"])
    assert result.metrics["total_return"] > 0


def test_cash_keeps_up_with_a_real_t_bill_fund(real_prices):
    """BIL charges 0.14% a year."""
    fund = load(real_prices / "market/multi_asset/BIL.csv")
    cash, held = (backtest(fund, signal, end="2025").metrics.cagr for signal in (no_view, Hold()))
    assert 0 < cash - held < 0.0025


def test_the_script_refreshes_the_bundle_and_refuses_a_shorter_history(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "update_treasury_bills.py"
    update, bundle = runpy.run_path(str(script))["update"], tmp_path / "bundle.csv"
    bundle.write_text("".join(BUNDLE.read_text().splitlines(keepends=True)[:-2]))
    shorter = shutil.copy(bundle, tmp_path / "shorter.csv")
    assert "months added: 2" in update(BUNDLE, bundle)
    with pytest.raises(SystemExit, match="Nothing was changed"):
        update(shorter, bundle)
    assert bundle.read_text() == BUNDLE.read_text()
