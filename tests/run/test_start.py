"""What a run takes from its bars: when it starts, when it fills and how many make a year."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import (
    BacktestWarning,
    Costs,
    DataError,
    Stream,
    backtest,
    next_orders,
    simulate,
    sweep,
)
from backtester.signals import (
    Blend,
    Expected,
    Fallback,
    Filter,
    Hold,
    Momentum,
    PairsSpread,
    Rank,
    Sleeves,
)
from backtester.sizers import FixedWeights
from tests.markets import walks

SIXTY = FixedWeights({"A": 0.6, "B": 0.4})


def listing_on(*bars):
    close = walks(100, len(bars), 0)
    return close.where(np.arange(100)[:, None] >= bars)


def streamed(close, *strategy, **options):
    stream = Stream(close.columns, *strategy, **options)
    for time, row in close.iterrows():
        stream.push(time, row)
    return stream.result()


@pytest.mark.parametrize("run", [backtest, streamed])
class TestStart:
    def test_a_fixed_portfolio_waits_for_all_of_its_assets(self, run):
        close = listing_on(0, 40, 0)
        with pytest.warns(BacktestWarning, match="starts on 2015-02-26, with the first price of B"):
            result = run(close, Hold(), SIXTY, rebalance="once", fill="close")
        assert result.equity.index[0] == close.index[40]
        assert result.weights.iloc[0].tolist() == approx([0.6, 0.4])

    def test_any_other_run_waits_for_half(self, run):
        close = listing_on(0, 30, 50, 70, 90)
        with pytest.warns(BacktestWarning, match="half of the assets are listed"):
            assert run(close, Hold()).equity.index[0] == close.index[50]

    def test_start_overrules_it(self, run):
        result = run(listing_on(0, 40, 50), Hold(), SIXTY, start="2015")
        assert (len(result.equity), result.notes) == (100, ())

    @pytest.mark.parametrize(("sizer", "share"), [(SIXTY, 0.4), (None, 0.5)])
    def test_a_blank_first_cell_loses_no_asset(self, run, sizer, share):
        result = run(listing_on(0, 1), Hold(), sizer, rebalance="once", start="2015")
        assert result.weights["B"].iloc[2] == approx(share)
        assert len(result.decisions) == 2

    def test_a_portfolio_that_never_has_all_its_prices_is_refused(self, run):
        with pytest.raises(DataError, match=r"no price for B by .* set start="):
            run(listing_on(0, 100), Hold(), SIXTY)


@pytest.mark.parametrize("run", [backtest, streamed])
@pytest.mark.parametrize("freq", ["W-FRI", "W-MON", "MS", "BME"])
def test_long_bars_without_opens_fill_at_the_deciding_close(run, freq):
    close = walks(30, 1, 0).set_axis(pd.date_range("2015-01-01", periods=30, freq=freq))
    result = run(close, Hold(), costs=Costs.none(), cash_rate=0)
    assert result.assumptions["fill"] == "close"
    np.testing.assert_allclose(result.equity, 100_000 * close["A"] / close["A"].iloc[0])
    assert list(result.equity.index) == list(backtest(close, Hold()).equity.index)
    assert run(close, Hold(), fill="next").assumptions["fill"] == "next"


@pytest.mark.parametrize("run", [backtest, streamed])
def test_daily_bars_after_a_few_long_ones_fill_at_the_next_price(run):
    close = walks(60, 1, 0).iloc[[0, 5, 10, 15, *range(20, 60)]]
    result = run(close, Hold())
    assert (result.assumptions["fill"], result.weights.iloc[0, 0]) == ("next", 0)
    assert list(result.equity.index) == list(close.index)


def test_long_bars_with_opens_fill_at_the_open():
    close = walks(200, 1, 0)["A"][1::5]
    assert (
        backtest(pd.DataFrame({"Open": close, "Close": close}), Hold()).assumptions["fill"]
        == "next"
    )


@pytest.mark.parametrize(("closed", "expected"), [([5], 313), ([6], 313), ([4, 5], 252), ([], 365)])
def test_bars_in_a_year_follow_the_days_in_a_week(closed, expected):
    days, seen = pd.date_range("2020-01-01", periods=200), []
    close = pd.DataFrame({"A": 1.0}, days[~days.day_of_week.isin(closed)])
    result = backtest(close, lambda bars: seen.append(bars.bars_per_year[-1]) or [1])
    assert [seen[-1], result.history.bars_per_year] == approx([expected] * 2, abs=1)


def test_one_special_session_does_not_make_a_six_day_week():
    days = pd.bdate_range("2020-01-01", periods=99).union([pd.Timestamp("2020-01-11")])
    assert backtest(pd.DataFrame({"A": 1.0}, days), Hold()).history.bars_per_year == 252


NAMING_A_AND_B = [
    Filter({"A": 0.5, "B": 0.5}, when=Momentum(5)),
    Fallback(Filter(Rank(Momentum(5), top=1, among=["A", "B"]), when=Momentum(5)), to="B"),
    Sleeves({"one": (0.5, {"A": 1}), "other": (0.5, Hold(), FixedWeights({"B": 1}))}),
]


@pytest.mark.parametrize("signal", [*NAMING_A_AND_B, Expected({"A": 0.07, "B": 0.04})])
def test_assets_that_a_strategy_cannot_hold_are_not_in_its_benchmark(signal):
    close = walks(100, 4, 0)
    result = backtest(close, signal)
    expected = close.loc[result.equity.index, ["A", "B"]].pct_change().mean(axis=1)
    assert result.benchmark.pct_change()[1:].to_numpy() == approx(expected[1:].to_numpy())
    assert result.assumptions["benchmark"] == "equal weights in A, B"
    swept = sweep(close, lambda: signal, {"rebalance": ["bar", 5]})
    assert swept.table.loc[0, "alpha"] == approx(result.metrics["alpha"])


def test_a_part_that_may_pick_any_asset_keeps_the_whole_benchmark():
    signal = Fallback(Rank(Momentum(5), top=1), to="B")
    assert backtest(walks(100, 4, 0), signal).assumptions["benchmark"] == "equal weights"


@pytest.mark.parametrize("signal", NAMING_A_AND_B)
def test_a_strategy_that_waits_for_a_young_fund_says_so(signal):
    close = listing_on(0, 40, 0)
    with pytest.warns(BacktestWarning, match=f"waits for B, whose .* {close.index[40].date()}"):
        assert backtest(close, signal).equity.index[0] >= close.index[40]


def with_b_ending(bars=200, last=149):
    close = walks(bars, 3, 0)
    close.iloc[last + 1 :, 1] = np.nan
    return close


NEEDING_B = [{"A": 0.2, "B": 0.8}, PairsSpread("A", "B", rule="sign"), *NAMING_A_AND_B]


@pytest.mark.parametrize("signal", NEEDING_B)
def test_a_run_ends_with_an_asset_that_the_strategy_needs(signal):
    close = with_b_ending()
    with pytest.warns(BacktestWarning, match="ends on 2015-07-29, with the last price of B"):
        result = backtest(close, signal)
    assert result.equity.equals(backtest(close[:150], signal).equity)
    swept = sweep(close, lambda: signal, {"rebalance": ["bar", 5]})
    assert swept.table.loc[0, "cagr"] == approx(result.metrics["cagr"])
    with pytest.raises(DataError, match="needs B, whose prices end on 2015-07-29"):
        next_orders(close, signal, holdings={}, cash=1000)


def test_a_holiday_at_the_end_or_a_weight_of_zero_ends_nothing():
    assert len(backtest(with_b_ending(last=197), {"A": 0.2, "B": 0.8}).equity) == 200
    assert len(backtest(with_b_ending(), {"A": 1, "B": 0}).equity) == 200


def test_a_run_that_goes_on_says_what_it_sold():
    result = backtest(with_b_ending(), {"A": 0.2, "B": 0.8}, end="2030")
    assert len(result.equity) == 200
    assert "The prices of B end while held" in result.notes[0]


def test_futures_hold_a_fund_whose_file_ends_early():
    close, weights = with_b_ending(1100, 999), {"A": 0.2, "B": 0.8}
    terms = {"years": 2, "paths": 5, "progress": False}
    with pytest.warns(BacktestWarning, match="with the last price of B"):
        future = simulate(close, weights, **terms)
    assert future.outcomes.equals(simulate(close[:1000], weights, **terms).outcomes)
    with pytest.raises(DataError, match="needs B"):
        simulate(close, weights, end="2030", **terms)


@pytest.mark.parametrize("run", [backtest, streamed])
def test_other_files_set_neither_a_pairs_dates_nor_its_benchmark(run):
    close, pair = walks(300, 5, 0), PairsSpread("A", "B", rule="sign")
    close.iloc[:150, 2:] = close.iloc[250:, 2:] = np.nan
    result, alone = run(close, pair), backtest(close[["A", "B"]], pair)
    assert result.equity.to_numpy() == approx(alone.equity.to_numpy())
    assert result.benchmark.to_numpy() == approx(alone.benchmark.to_numpy())


def test_several_pairs_go_on_when_a_leg_of_one_ends():
    pairs = [PairsSpread("A", leg, rule="sign") for leg in "BC"]
    assert backtest(with_b_ending(), Blend(pairs)).equity.index[-1] == walks(200, 1, 0).index[-1]
