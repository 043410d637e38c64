"""What happens between trades: dividends, the cost of shorts, bands and changes of view."""

import numpy as np
import pandas as pd
import pytest

from backtester import BacktestWarning, Costs, Forecast, Stream, backtest, next_orders
from backtester.data import Prices
from backtester.errors import ParameterError
from backtester.events import Targets
from backtester.rules import StopLoss, WholeShares
from backtester.schedules import Bands
from backtester.signals import Hold, Precomputed
from backtester.sizers import AsWeights, Kelly
from tests.markets import FREE, lines, market, replay, walks


def traded(result):
    return [(row, symbol) for row, symbol, *_ in lines(result, "trade")]


@pytest.mark.parametrize("rebalance", ["once", "bar", "monthly"])
def test_buying_and_holding_equals_the_adjusted_close(rebalance):
    prices = market(300, 1, seed=3)
    result = backtest(prices, Hold(), rebalance=rebalance, costs=Costs.none(), cash_rate=0.05)
    held = prices.adjusted_close["A"][1:]
    assert len(lines(result, "reinvestment")) > 2
    np.testing.assert_allclose(result.equity[1:] / result.equity.iloc[1], held / held.iloc[0])


@pytest.mark.parametrize("options", [{"dividends": "cash"}, {"rules": [WholeShares()]}])
def test_dividends_can_stay_in_cash(options):
    close = pd.DataFrame({"A": [10.0, 8, 16]}, pd.date_range("2024-01-01", periods=3))
    prices = Prices(close, dividends=close.assign(A=[0, 2.0, 0]))
    assert replay(prices, {"A": 1}, rebalance="once", **options).equity.tolist() == [
        1000,
        1000,
        1800,
    ]
    assert replay(prices, {"A": 1}, rebalance="once").equity.tolist() == [1000, 1000, 2000]


@pytest.mark.parametrize(
    ("rate", "rebate", "earned"), [(0.05, 0, -0.01), (0.05, 0.5, 0.015), (-0.02, 0, -0.03)]
)
def test_a_short_s_proceeds_earn_only_the_rebate(rate, rebate, earned):
    flat = pd.DataFrame(10.0, pd.to_datetime(["2023-01-01", "2023-01-02"]), ["A", "B"])
    costs = Costs(0, 0, 0, 0.01, short_rebate=rebate)
    result = replay(flat, {"A": 1, "B": -1}, costs=costs, cash_rate=rate)
    assert result.returns.iloc[1] * 365 == pytest.approx(earned)


def test_kelly_weighs_the_interest_that_a_short_forgoes():
    def bet(rebate):
        options = {"cash_rate": 0.05, "bars_per_year": 250}
        options["costs"] = Costs(0, 0, 0, 0, short_rebate=rebate)
        view = Forecast([-0.0001], [0.001])
        return backtest(walks(25, 1, 0), lambda bars: view, Kelly(1), **options).targets.iloc[0, 0]

    assert [bet(1), bet(0)] == pytest.approx([-0.3, -0.1], rel=1e-3)


@pytest.mark.parametrize(("absolute", "relative"), [(0.05, 0.25), (0.02, None), (None, 0.1)])
def test_bands_equal_a_plain_loop(absolute, relative):
    close, targets = walks(700, 3, 1, 0.02), np.array([0.6, 0.33, 0.07])
    widths = np.minimum(absolute or 9, (relative or 9) * targets)
    values, equity, dates = 1000 * targets, [1000], [close.index[0]]
    for time, growth in (close / close.shift())[1:].iterrows():
        values = values * growth.to_numpy()
        equity.append(values.sum())
        if (abs(values / equity[-1] - targets) > widths).any():
            values, dates = equity[-1] * targets, [*dates, time]
    weights = dict(zip("ABC", targets, strict=True))
    options = FREE | {"rebalance": Bands(absolute, relative), "capital": 1000}
    result = backtest(close, weights, **options)
    np.testing.assert_allclose(result.equity, equity)
    assert result.decisions.tolist() == dates
    assert 3 < len(dates) < 200
    terms = result.decompose().terms
    assert terms[["timing", "leverage_timing", "allocation"]].abs().max() < 1e-12

    stream = Stream(list("ABC"), weights, **options)
    events = [event for time, row in close[:200].iterrows() for event in stream.push(time, row)]
    told = [event.time for event in events if isinstance(event, Targets)]
    assert told == [time for time in dates if time in close.index[:200]]


def test_orders_under_bands_wait_for_a_weight_to_leave_its_band():
    flat, options = walks(5, 2, 0) * 0 + 1, {"rebalance": Bands(), "costs": Costs.none()}

    def orders(**holdings):
        found = next_orders(flat, {"A": 0.6, "B": 0.4}, holdings=holdings, cash=0, **options)
        return found.table["order"].abs().sum()

    assert [orders(A=64, B=36), orders(A=66, B=34)] == pytest.approx([0, 12])


@pytest.mark.parametrize("widths", [(5, 25), (0, 0.25), (None, None)])
def test_bands_must_be_fractions(widths):
    with pytest.raises(ParameterError, match="Bands"):
        Bands(*widths)


def scores(close, **columns):
    return Precomputed(pd.DataFrame(columns, close.index, dtype=float), allow_lookahead=True)


@pytest.mark.parametrize("rules", [[], [StopLoss(0.9)]])
def test_a_view_is_traded_only_when_its_score_changes(rules):
    close = walks(6, 2, 0)
    signal = scores(close, A=[0.5, 0.5, 0.5, 0.5, 0, 0], B=[0, 0, -0.3, -0.3, -0.3, -0.3])
    result = backtest(close, signal, AsWeights(), rebalance="on_change", rules=rules, **FREE)
    assert traded(result) == [(0, "A"), (2, "B"), (4, "A")]
    assert result.decisions.tolist() == close.index[[0, 2, 4]].tolist()
    assert result.decompose().terms[["leverage_timing", "allocation"]].abs().max() < 1e-12


def test_a_new_view_does_not_borrow_because_another_has_grown():
    close = pd.DataFrame({"A": [1.0, 3], "B": 1.0}, pd.date_range("2024-01-01", periods=2))
    result = backtest(close, scores(close, A=1, B=[0, 1]), rebalance="on_change", **FREE)
    assert result.weights.iloc[-1].tolist() == pytest.approx([0.75, 0.25])
    assert lines(result, "cut") == [(1, "B", 0, 0, 0)]


def test_a_pair_is_held_while_only_its_hedge_ratio_moves():
    def pair(bars):
        legs = [{"A": 0.5, "B" if len(bars) < 5 else "C": -0.4 - len(bars) / 100}]
        return Forecast(score=[1.0], legs=legs)

    result = backtest(walks(8, 3, 0), pair, rebalance="on_change", **FREE)
    assert traded(result) == [(0, "A"), (0, "B"), (4, "A"), (4, "B"), (4, "C")]


def test_changes_of_view_are_the_same_in_a_stream_and_in_orders():
    close = walks(60, 3, 2)

    def signal(bars):
        return (len(bars) // np.array([7, 11, 60])) % 2 * 1.0 + [0, 0, 0.5]

    stream = Stream(list("ABC"), signal, rebalance="on_change")
    for time, row in close.iterrows():
        stream.push(time, row)
    pd.testing.assert_frame_equal(
        stream.result().ledger, backtest(close, signal, rebalance="on_change").ledger
    )
    holdings = {"B": 5, "C": 9}  # on bar 49 A turns on, B stays off, and C stays on, overweight
    table = next_orders(
        close[:49], signal, holdings=holdings, cash=900, rebalance="on_change"
    ).table
    assert np.sign(table["order"]).reindex(list("ABC"), fill_value=0).tolist() == [1, -1, 0]


def test_a_sizer_that_returns_none_leaves_the_book_alone():
    def once(forecast, portfolio):
        return None if portfolio.weights.any() else [0.5, 0.5]

    close = walks(30, 2, 0)
    held = backtest(close, Hold(), rebalance="once")
    np.testing.assert_allclose(backtest(close, Hold(), once).equity, held.equity)
    with pytest.warns(BacktestWarning, match="returned None every time"):
        backtest(close, Hold(), lambda forecast, portfolio: None)
