"""The accounting rules, on cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import Costs, DataError, Forecast, LookAheadError, backtest
from backtester.contracts import BlockSizer, Orders
from backtester.data import Prices
from backtester.engine import clock
from backtester.errors import BacktestWarning, ParameterError
from backtester.schedules import Monthly
from backtester.signals import Hold, Momentum
from backtester.sizers import AsWeights, Kelly, Proportional
from tests.markets import FREE, lines, one_asset, replay, table, walks

NAN = np.nan


class TestFills:
    def test_a_decision_fills_at_the_next_open(self):
        prices = one_asset([100, 110, 121], open=[100, 105, 121])
        result = replay(prices, {"A": [0, 1, 1]}, fill="next")
        assert lines(result, "trade") == [(2, "A", approx(1000 / 121), 121, -1000)]
        assert result.equity.tolist() == approx([1000, 1000, 1000])

    def test_without_opens_it_fills_at_the_next_close(self):
        result = replay(table(A=[100, 125, 150]), {"A": 1}, fill="next")
        assert result.equity.tolist() == approx([1000, 1000, 1200])

    def test_an_opening_fill_does_not_see_the_close_of_an_asset_without_an_open(self):
        close = table(A=[100, 100, 100], B=[100, 100, 300])
        prices = Prices(close, open=table(A=[100, 100, 100], B=[100, 100, NAN]))
        result = replay(prices, {"A": [0.2, 0.3, 0.3], "B": 0.5}, fill="next")
        assert lines(result, "trade")[2:] == [
            (2, "A", 1, 100, -100),  # 30% of 1,000, not of 2,000
            (2, "B", approx(1000 / 300 - 5), 300, 500),
        ]

    @pytest.mark.parametrize("order", [["A", "B"], ["B", "A"]])
    def test_sales_fund_purchases(self, order):
        close = table(A=[50, 50], B=[100, 100])[order]
        result = replay(close, {"A": [0, 1], "B": [1, 0]})
        assert sorted(lines(result, "trade")[1:]) == [
            (1, "A", 20, 50, -1000),
            (1, "B", -10, 100, 1000),
        ]

    def test_a_full_book_pays_its_fee_without_borrowing(self):
        result = replay(table(A=[100, 100]), {"A": 1}, costs=Costs(100, 0))
        assert lines(result, "trade") == [
            (0, "A", approx(9.90099, abs=5e-6), 100, approx(-990.0990099))
        ]
        assert result.ledger["cash"].sum() == approx(-1000, abs=1e-10)

    def test_both_fees_of_a_round_trip_are_charged(self):
        result = replay(table(A=[100, 100]), {"A": [1, 0]}, costs=Costs(100, 0), capital=1010)
        assert result.round_trips["profit"].item() == approx(-20)
        assert result.equity.iloc[-1] == approx(990)

    def test_a_dear_asset_is_bought_in_a_fraction(self):
        result = replay(table(A=[60_000, 60_000]), {"A": 1}, capital=10_000)
        assert lines(result, "trade") == [(0, "A", approx(1 / 6), 60_000, -10_000)]

    def test_a_long_and_a_short_share_one_account(self):
        result = replay(table(A=[100, 103], B=[50, 51]), {"A": 0.1, "B": -0.1})
        assert result.equity.iloc[-1] == approx(1001)

    def test_a_purchase_waits_for_the_sale_that_pays_for_it(self):
        close = table(A=[100, NAN, 110], B=[50, 50, 55])
        result = replay(close, {"A": [1, 0, NAN], "B": [0, 1, NAN]}, rebalance=1, end="2024-01-02")
        assert len(lines(result, "trade")) == 1
        assert [line[:2] for line in lines(result, "wait")] == [(1, "A"), (1, "B")]

    def test_rounding_in_the_cash_buys_nothing_while_a_sale_waits(self):
        for price in np.linspace(97, 103, 20):
            close = table(A=[price, NAN, 110], B=[50, 50, 55])
            result = replay(close, {"A": [1, 0, 0], "B": [0, 1, 1]}, costs=Costs())
            assert [line[:2] for line in lines(result, "trade")] == [(0, "A"), (2, "A"), (2, "B")]

    @pytest.mark.parametrize(("spare", "bought"), [(1.5, []), (3, [-2])])
    def test_a_purchase_is_not_scaled_to_less_than_its_commission(self, spare, bought):
        close, held = table(A=[100, NAN], B=[50, 50]), 1 - spare / 999
        weights, costs = {"A": [held, 0], "B": [0, 1]}, Costs(0, 0, min_commission=1)
        result = replay(close, weights, costs=costs, end="2024-01-02")
        assert [line[-1] for line in lines(result, "trade")[1:]] == approx(bought, abs=0.01)

    def test_a_target_waits_for_its_price(self):
        result = replay(
            table(A=[100, NAN, NAN, 125], B=[1] * 4), {"A": 1}, fill="next", rebalance="once"
        )
        assert lines(result, "wait", "trade") == [(1, "A", 0, 0, 0), (3, "A", 8, 125, -1000)]

    def test_the_legs_of_a_view_fill_together(self):
        def pair(bars):
            return Forecast(score=[1.0], legs=[{"A": 0.5, "B": -0.5}])

        close = table(A=[100, 100, 100], B=[50, NAN, 50], C=[1, 1, 1])
        result = backtest(close, pair, AsWeights(), costs=Costs.none(), capital=1000, cash_rate=0)
        assert lines(result, "trade") == [(2, "A", 5, 100, -500), (2, "B", -10, 50, 500)]

    @pytest.mark.parametrize("block_cells", [3, 300])
    def test_the_legs_of_a_view_that_has_ended_are_closed_together(self, monkeypatch, block_cells):
        def pair_then_another(bars):
            return Forecast(score=[1], legs=[{"A": 0.5, "B": -0.5} if len(bars) < 2 else {"C": 0}])

        monkeypatch.setattr(clock, "BLOCK_CELLS", block_cells)
        close = table(A=[100, 100], B=[50, NAN], C=[1, 1])
        result = backtest(close, pair_then_another, AsWeights(), **FREE)
        assert result.weights.iloc[-1].tolist() == [0.5, -0.5, 0]

    def test_each_new_target_that_waits_has_its_line(self):
        result = replay(table(A=[100, NAN, NAN, 100], B=[1] * 4), {"A": [1, 0.5, 0.2, 0.2]})
        assert [line[:2] for line in lines(result, "wait")] == [(1, "A"), (2, "A")]

    def test_a_sizer_that_keeps_a_weight_does_not_trade_on_the_move_overnight(self):
        class Content(BlockSizer):
            def plan(self, decisions):
                return lambda decision, held, equity: Orders([0.5], cancel=decision > 0)

        result = backtest(one_asset([100, 100, 150], open=[100, 100, 150]), Hold(), Content())
        assert [line[0] for line in lines(result, "trade")] == [1]

    def test_a_solver_s_failure_leaves_the_last_target_waiting(self):
        class Failing(BlockSizer):
            def plan(self, decisions):
                return Orders.from_solver(np.array([[1, 0], [NAN, NAN], [NAN, NAN]]))

        close = table(A=[100, NAN, 125], B=[1] * 3)
        with pytest.warns(BacktestWarning, match="on 2 bar"):
            result = backtest(
                close, Hold(), Failing(), costs=Costs.none(), capital=1000, cash_rate=0
            )
        assert lines(result, "trade") == [(2, "A", 8, 125, -1000)]

    def test_closes_at_different_times_cannot_be_traded_at_the_close(self):
        prices = Prices(walks(5, 2, 0), exchanges={"A": "Tokyo", "B": "New York"})
        with pytest.raises(LookAheadError, match="A and B close at different times"):
            backtest(prices, Hold(), fill="close")


class TestCashFlows:
    WEEKEND = pd.DataFrame({"A": [100.0, 100.0]}, pd.to_datetime(["2024-01-05", "2024-01-08"]))

    def test_a_short_pays_its_fee_over_the_weekend(self):
        result = replay(self.WEEKEND, {"A": -1}, costs=Costs(0, 0, 0, 0.0365), rebalance="once")
        assert lines(result, "borrow_fee") == [(1, "A", 0, 0, -0.3)]

    def test_the_proceeds_of_a_short_earn_interest(self):
        result = replay(self.WEEKEND, {"A": -1}, cash_rate=0.0365, rebalance="once")
        assert lines(result, "interest") == [(1, "", 0, 0, 0.6)]

    def test_a_loan_pays_the_rate_and_the_spread(self):
        costs = Costs(0, 0, 0.0365, 0)
        result = replay(self.WEEKEND, {"A": 3}, cash_rate=0.0365, costs=costs, rebalance="once")
        assert lines(result, "margin_interest") == [(1, "", 0, 0, -1.2)]

    def test_cash_pays_a_negative_rate(self):
        result = replay(self.WEEKEND, {"A": 0}, cash_rate=-0.0365)
        assert lines(result, "interest") == [(1, "", 0, 0, -0.3)]

    def test_a_dividend_is_not_counted_twice_while_its_asset_is_yet_to_open(self):
        close, dividends = table(A=[100] * 3, B=[100, 100, 90]), table(A=[0] * 3, B=[0, 0, 10])
        prices = Prices(close, open=table(A=[100] * 3, B=[100, 100, NAN]), dividends=dividends)
        result = replay(prices, {"A": [0.2, 0.3, 0.3], "B": 0.5}, fill="next", dividends="cash")
        assert lines(result, "trade")[2] == (2, "A", 1, 100, -100)  # 30% of 1,000, not of 1,050

    def test_a_rate_is_used_only_after_it_is_known(self):
        close = table(A=[1, 1, 1, 1])
        rates = pd.Series([0.0, 0.365], close.index[[0, 2]])
        assert lines(replay(close, {"A": 0}, cash_rate=rates), "interest") == [(3, "", 0, 0, 1)]

    def test_a_rate_that_begins_late_is_refused(self):
        close = table(A=[1, 1, 1])
        with pytest.raises(DataError, match="no rate for 2024-01-01"):
            replay(close, {"A": 0}, cash_rate=pd.Series([0.01], close.index[[2]]))

    @pytest.mark.parametrize("side", [1, -1])
    def test_a_dividend_goes_to_longs_and_is_paid_by_shorts(self, side):
        result = replay(one_asset([100, 98], dividends=[0, 2]), {"A": side}, rebalance="once")
        assert lines(result, "dividend") == [(1, "A", 0, 0, 20 * side)]
        assert result.equity.iloc[-1] == approx(1000)

    def test_shares_bought_on_the_ex_date_get_no_dividend(self):
        prices = one_asset([100, 98], open=[100, 98], dividends=[0, 2])
        assert lines(replay(prices, {"A": 1}, fill="next"), "dividend") == []

    def test_a_split_comes_before_the_dividend(self):
        prices = one_asset([100, 49], splits=[1, 2], dividends=[0, 1])
        result = replay(prices, {"A": 1}, rebalance="once")
        assert lines(result, "split", "dividend") == [(1, "A", 10, 0, 0), (1, "A", 0, 0, 20)]
        assert result.equity.iloc[-1] == approx(1000)

    def test_signals_see_no_fall_at_a_dividend_or_a_split(self):
        seen = []
        prices = one_asset([100, 98, 49], open=[100, 98, 49], dividends=[0, 2, 0], splits=[1, 1, 2])
        backtest(prices, lambda bars: seen.append([bars.close[-1, 0], bars.open[-1, 0]]) or [1])
        np.testing.assert_allclose(seen, 100)


class TestListings:
    def test_an_asset_cannot_trade_before_it_lists(self):
        result = replay(table(A=[1, 1, 1], B=[NAN, NAN, 10]), {"B": 1})
        assert result.equity.tolist() == [1000, 1000, 1000]
        assert lines(result, "trade") == [(2, "B", 100, 10, -1000)]

    def test_a_gap_is_marked_at_the_last_price(self):
        result = replay(table(A=[100, NAN, 90], B=[1, 1, 1]), {"A": 1})
        assert result.equity.tolist() == approx([1000, 1000, 900])
        assert result.metrics["max_drawdown"] == approx(-0.1)

    @pytest.mark.parametrize(("freq", "settled"), [("D", 15), ("7D", 4), ("30D", 4)])
    def test_a_delisting_is_settled_after_14_days_and_three_intervals(self, freq, settled):
        close = table(freq=freq, A=[20, 25] + [NAN] * 18, B=[1] * 20)
        result = replay(close, {"A": 1}, capital=200, rebalance="once")
        assert lines(result, "delisting") == [(settled, "A", -10, 25, 250)]
        assert result.equity.tolist() == approx([200] + [250] * 19)

    def test_an_asset_s_usual_interval_is_its_own(self):
        close = table(A=[20] + [NAN] * 9 + [25] + [NAN] * 40, B=[1] * 51)
        result = replay(close, {"A": 1}, capital=200, rebalance="once")
        assert lines(result, "delisting") == [(40, "A", -10, 25, 250)]

    def test_a_waiting_target_does_not_outlive_a_delisting(self):
        close = table(A=[20, 25] + [NAN] * 16 + [50], B=[1] * 19)
        result = replay(close, {"A": [1] + [0.5] * 18}, rebalance=10)
        assert [line[0] for line in lines(result, "trade", "wait", "delisting")] == [0, 10, 15]

    def test_a_settled_asset_may_trade_again(self):
        close = table(A=[20, 25] + [NAN] * 18 + [50], B=[1] * 21)
        assert lines(replay(close, {"A": 1}, capital=200), "relisting") == [(20, "A", 10, 25, -250)]

    def test_the_run_ends_where_most_assets_end(self):
        close = table(A=[1, 1, NAN], B=[1, 1, NAN], C=[1, 1, 1])
        with pytest.warns(BacktestWarning, match="ends on 2024-01-02"):
            assert len(backtest(close, Hold()).equity) == 2
        assert len(backtest(close, Hold(), end="2024").equity) == 3

    def test_a_ruined_account_does_not_recover(self):
        with pytest.warns(BacktestWarning, match="ruined on 2024-01-02"):
            result = replay(table(A=[100, 250, 100]), {"A": -1})
        assert result.equity.tolist() == [1000, -500]
        assert result.ruined
        assert lines(result, "ruin") == [(1, "", 0, 0, 0)]

    def test_ruin_at_an_opening_fill_is_final_and_decides_nothing(self):
        prices = one_asset([100] * 3, open=[100, 100, 250])
        with pytest.warns(BacktestWarning, match="ruined on 2024-01-03"):
            result = replay(prices, {"A": -1}, fill="next")
        assert result.equity.tolist() == [1000, 1000, -500]
        assert lines(result, "trade") == [(1, "A", -10, 100, 1000)]
        assert (len(result.decisions), result.weights["A"].iloc[-1]) == (2, 0)


class TestSchedules:
    @staticmethod
    def decisions(dates, rebalance):
        close = pd.DataFrame({"A": 1.0}, pd.to_datetime(dates))
        return backtest(close, Hold(), rebalance=rebalance).decisions.strftime("%m-%d").tolist()

    def test_a_month_that_ends_on_a_holiday_is_rebalanced_once(self):
        dates = ["2024-03-27", "2024-03-28", "2024-04-01", "2024-04-02"]
        assert self.decisions(dates, "monthly") == ["03-27", "03-28"]

    @pytest.mark.parametrize(
        ("rebalance", "expected"),
        [
            ("once", ["12-27"]),
            (40, ["12-27", "02-21", "04-17"]),
            ("quarterly", ["12-27", "12-29", "03-29"]),
            ("yearly", ["12-27", "12-29"]),
        ],
    )
    def test_each_schedule(self, rebalance, expected):
        assert self.decisions(pd.bdate_range("2023-12-27", "2024-04-30"), rebalance) == expected

    def test_weeks_begin_on_monday(self):
        dates = pd.date_range("2024-01-06", "2024-01-16")
        assert self.decisions(dates, "weekly") == ["01-06", "01-07", "01-14"]

    def test_a_month_ends_on_the_exchange_s_clock(self):
        hours = pd.date_range("2024-01-31 22:00", periods=12, freq="h", tz="Asia/Tokyo")
        result = backtest(pd.DataFrame({"A": 1.0}, hours), Hold(), rebalance=Monthly())
        assert result.decisions.hour.tolist() == [22, 23]

    def test_a_count_of_bars_runs_on_from_block_to_block(self, monkeypatch):
        monkeypatch.setattr(clock, "BLOCK_CELLS", 4)
        dates = pd.date_range("2024-01-01", periods=9)
        assert self.decisions(dates, 3) == ["01-01", "01-04", "01-07"]

    def test_weights_drift_between_rebalances(self):
        result = replay(table(A=[100, 300], B=[100, 100]), {"A": 0.5, "B": 0.5}, rebalance="once")
        assert result.weights.iloc[-1].tolist() == approx([0.75, 0.25])
        assert result.targets.iloc[-1].tolist() == [0.5, 0.5]

    def test_the_run_and_its_benchmark_start_at_the_first_decision(self):
        result = backtest(table(A=[100, 200, 220]), Momentum(1), **FREE)
        assert result.benchmark.tolist() == approx([100_000, 110_000])

    def test_bars_before_start_warm_the_signal_up(self):
        close = walks(100, 2, 0)
        whole = backtest(close, Momentum(20), Proportional())
        late = backtest(close, Momentum(20), Proportional(), start=close.index[50])
        pd.testing.assert_frame_equal(late.targets, whole.targets[close.index[50] :])

    def test_a_single_decision_has_learned_from_the_bars_before_start(self):
        close, start = walks(1000, 1, 0) * np.exp(0.001 * np.arange(1000))[:, None], "2018-06-01"
        once, monthly = (
            backtest(close, Hold(), Kelly(), rebalance=when, start=start).targets.iloc[0, 0]
            for when in ("once", Monthly(day=1))
        )
        assert once == approx(monthly)
        assert once > 0.5

    def test_a_date_as_the_end_takes_in_all_of_its_local_bars(self):
        time = pd.date_range("2024-01-01 20:00", periods=8, freq="h", tz="America/New_York")
        result = backtest(pd.DataFrame({"A": 1.0}, time), Hold(), end="2024-01-01")
        assert result.equity.index[-1] == time[3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": "open"}, "fill must be one of 'next', 'close'"),
        ({"rebalance": "daily"}, "must be one of 'bar', 'weekly'"),
        ({"rebalance": 0}, "whole number from 1"),
        ({"costs": 0.001}, r"like Costs\(slippage_bps=5\)"),
        ({"cash_rate": 2}, "0.02 is 2%"),
        ({"capital": 0}, "capital must be"),
        ({"start": "01/02/2015"}, "start must be a date such as"),
        ({"start": "2030"}, "There are no bars from 2030"),
        ({"rules": [0.1]}, r"like \[StopLoss"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ParameterError, match=message):
        backtest(walks(10, 1, 0), Hold(), **options)
