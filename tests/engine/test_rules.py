"""Each of the account's rules, on a case worked by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, Costs, DataError, Forecast, backtest
from backtester.data import Prices
from backtester.errors import BacktestWarning
from backtester.rules import (
    Deposits,
    MaintenanceMargin,
    Multipliers,
    NoTradeBand,
    Rule,
    StopLoss,
    TakeProfit,
    TrailingStop,
    VolumeCap,
    WholeShares,
)
from backtester.sizers import AsWeights
from tests.markets import FREE, lines, market, one_asset, replay, table

pytestmark = pytest.mark.filterwarnings("ignore:After a stop")

STOPS = ("stop_loss", "trailing_stop", "take_profit")


def candles(*bars, **fields):
    """From (open, high, low, close), after a first bar at 100."""
    opens, high, low, close = zip((100, 100, 100, 100), *bars, strict=True)
    return one_asset(close, open=opens, high=high, low=low, **fields)


class TestStops:
    @pytest.mark.parametrize(
        ("side", "bar", "event", "price"),
        [
            (1, (99, 101, 88, 95), "stop_loss", 90),
            (1, (99, 101, 90, 95), "stop_loss", 90),  # a touch is enough
            (1, (80, 96, 78, 95), "stop_loss", 80),  # a gap fills at the open
            (1, (101, 120, 99, 105), "take_profit", 120),
            (1, (130, 131, 85, 100), "take_profit", 130),
            (1, (100, 125, 85, 100), "stop_loss", 90),  # the worse of the two comes first
            (-1, (101, 112, 99, 105), "stop_loss", 110),
            (-1, (99, 100, 75, 90), "take_profit", 80),
            (-1, (100, 115, 75, 100), "stop_loss", 110),
        ],
    )
    def test_within_the_bar(self, side, bar, event, price):
        result = replay(candles(bar), {"A": side}, rules=[StopLoss(0.1), TakeProfit(0.2)])
        assert lines(result, *STOPS) == lines(result, event)
        assert lines(result, event) == [(1, "A", -10 * side, price, 10 * side * price)]
        assert result.equity.iloc[-1] == approx(1000 + 10 * side * (price - 100))

    def test_closes_alone_fill_at_the_close(self):
        result = replay(table(A=[100, 95, 85]), {"A": 1}, rules=[StopLoss(0.1)])
        assert lines(result, "stop_loss") == [(2, "A", -10, 85, 850)]

    def test_a_range_without_an_open_fills_at_the_level(self):
        prices = one_asset([100, 85], high=[100, 99], low=[100, 80])
        result = replay(prices, {"A": 1}, rules=[StopLoss(0.1)])
        assert lines(result, "stop_loss") == [(1, "A", -10, 90, 900)]

    def test_a_position_can_be_stopped_on_the_bar_that_opens_it(self):
        result = replay(candles((125, 125, 100, 110)), {"A": 1}, fill="next", rules=[StopLoss(0.1)])
        assert lines(result, "stop_loss") == [(1, "A", -8, 112.5, 900)]

    def test_a_trailing_stop_follows_the_high(self):
        prices = candles((100, 120, 100, 118), (117, 119, 105, 110))
        result = replay(prices, {"A": 1}, rules=[TrailingStop(0.1)])
        assert lines(result, "trailing_stop") == [(2, "A", -10, 108, 1080)]

    def test_a_close_far_enough_under_its_own_high_has_met_the_trailing_stop(self):
        result = replay(candles((100, 150, 100, 120)), {"A": 1}, rules=[TrailingStop(0.1)])
        assert lines(result, "trailing_stop") == [(1, "A", -10, 135, 1350)]

    def test_adding_to_a_position_does_not_move_its_stop(self):
        result = replay(table(A=[100, 120, 95, 89]), {"A": [0.1, 1, 1, 1]}, rules=[StopLoss(0.1)])
        assert [line[0] for line in lines(result, "stop_loss")] == [3]

    def test_splits_and_dividends_move_the_level(self):
        events = {"splits": [1, 2, 1, 1], "dividends": [0, 0, 5, 0]}
        prices = candles((50, 50, 46, 50), (45, 45, 41, 42), (42, 42, 39, 41), **events)
        result = replay(prices, {"A": 1}, rebalance="once", dividends="cash", rules=[StopLoss(0.1)])
        assert lines(result, "stop_loss") == [(3, "A", -20, 40, 800)]

    def test_a_dividend_lowers_the_profit_level(self):
        prices = candles((95, 116, 95, 110), dividends=[0, 5])
        result = replay(prices, {"A": 1}, rules=[TakeProfit(0.2)])
        assert lines(result, "take_profit") == [(1, "A", -10, 115, 1150)]

    def test_each_stop_has_its_own_cooldown(self):
        given = [StopLoss(0.1, cooldown=1), TakeProfit(0.2, cooldown=3)]
        result = replay(table(A=[100] + [130] * 4), {"A": 1}, rules=given)
        assert result.weights["A"].tolist() == approx([1, 0, 0, 0, 1])

    def test_a_stop_bars_its_own_pair_and_not_another_with_the_same_leg(self):
        def pair(bars):
            return Forecast(score=[1.0], legs=[{"B": 0.5, "C" if len(bars) < 3 else "A": -0.5}])

        close = table(A=[50] * 3, B=[100, 80, 80], C=[50] * 3)
        result = backtest(close, pair, AsWeights(), **FREE, rules=[StopLoss(0.1)])
        assert result.weights.to_numpy()[1:].tolist() == [[0, 0, 0], [-0.5, 0.5, 0]]

    def test_a_stopped_side_is_barred_until_the_target_leaves_it(self):
        close = table(A=[100, 80, 80, 80, 80])
        result = replay(close, {"A": [1, 1, 1, 0, 1]}, rules=[StopLoss(0.1)])
        assert result.weights["A"].tolist() == [1, 0, 0, 0, 1]
        assert [line[0] for line in lines(result, "barred")] == [1, 2]

    def test_a_stop_that_can_never_be_lifted_is_pointed_out(self):
        close, rules = table(A=[100, 100, 80]), [StopLoss(0.1)]
        assert "After a stop" not in str(replay(close, {"A": [0, 1, 1]}, rules=rules).notes)
        with pytest.warns(BacktestWarning, match="A stayed out for good.*cooldown="):
            replay(close, {"A": 1}, rules=rules)

    def test_a_cooldown_lifts_the_bar(self):
        result = replay(table(A=[100, 80, 80, 80, 80]), {"A": 1}, rules=[StopLoss(0.1, cooldown=2)])
        assert result.weights["A"].tolist() == [1, 0, 0, 1, 1]

    def test_the_decomposition_credits_the_stop_with_the_loss_that_it_saved(self):
        result = replay(table(A=[100, 89, 80.1]), {"A": 1}, rules=[StopLoss(0.1)])
        terms = result.decompose().terms
        assert terms["rules"] == approx(0.1 + 0.1**2 / 2)
        assert terms["execution"] == approx(0, abs=1e-15)


class TestBandAndMargin:
    def test_a_weight_within_the_band_is_left_alone(self):
        close = table(A=[100, 110, 150], B=[100, 100, 100])
        result = replay(close, {"A": 0.5, "B": 0.5}, rules=[NoTradeBand(0.05)])
        assert result.weights["A"].tolist() == approx([0.5, 55 / 105, 0.5])
        assert [line[:2] for line in lines(result, "in_band")] == [(1, "A"), (1, "B")]

    def test_the_band_does_not_stop_a_small_position_opening_or_closing(self):
        result = replay(table(A=[1, 1]), {"A": [0.01, 0]}, rules=[NoTradeBand(0.05)])
        assert result.weights["A"].tolist() == [0.01, 0]

    def test_all_of_a_view_s_legs_trade_if_one_leaves_the_band(self):
        def pair(bars):
            return Forecast(score=[len(bars)], legs=[{"A": 0.4, "B": -0.04}])

        close = table(A=[1, 1], B=[1, 1])
        result = backtest(close, pair, AsWeights(), **FREE, rules=[NoTradeBand(0.05)])
        assert result.weights.iloc[-1].tolist() == approx([0.8, -0.08])

    def test_a_margin_call_sells_just_enough(self):
        options = {"rebalance": "once", "rules": [MaintenanceMargin(0.25)]}
        result = replay(table(A=[100, 70, 60]), {"A": 2}, **options)
        # 20 shares and a loan of 1,000. At 60, equity of 200 carries 800 of the 1,200.
        assert lines(result, "margin_call") == [(2, "A", approx(-400 / 60), 60, 400)]

    def test_targets_beyond_the_margin_are_cut_to_it(self):
        result = replay(table(A=[100, 100]), {"A": 5}, rules=[MaintenanceMargin(0.25)])
        assert result.weights["A"].tolist() == approx([4, 4])
        assert len(lines(result, "cut")) == 2


class TestTrading:
    def test_whole_shares_leave_room_for_the_commission(self):
        costs = Costs(0, 0, commission_per_share=0.01, min_commission=1)
        result = replay(table(A=[100, 100]), {"A": 1}, costs=costs, rules=[WholeShares()])
        assert lines(result, "trade", "commission") == [(0, "A", 9, 100, -900), (0, "A", 0, 0, -1)]

    def test_rounding_error_does_not_cost_a_share(self):
        result = replay(table(A=[10]), {"A": 0.29}, rules=[WholeShares()])
        assert lines(result, "trade") == [(0, "A", 29, 10, -290)]

    def test_a_position_worth_less_than_the_commission_can_be_closed(self):
        result = replay(table(A=[100, 40]), {"A": [0.01, 0]}, costs=Costs(0, 0, min_commission=5))
        assert result.weights["A"].iloc[-1] == 0

    def test_commission_is_per_share_above_its_minimum(self):
        costs = Costs(0, 0, commission_per_share=0.01, min_commission=1)
        result = replay(table(A=[0.99, 0.99]), {"A": 1}, costs=costs)
        assert lines(result, "commission") == [(0, "A", 0, 0, -10)]

    def test_an_unaffordable_share_is_rejected_in_the_ledger(self):
        result = replay(table(A=[60_000]), {"A": 1}, capital=10_000, rules=[WholeShares()])
        assert result.ledger["event"].tolist() == ["rejected"]

    def test_the_fraction_left_by_a_reverse_split_is_paid_in_cash(self):
        prices = one_asset([100, 400], splits=[1, 0.25])
        result = replay(prices, {"A": 1}, rebalance="once", rules=[WholeShares()])
        assert lines(result, "cash_in_lieu") == [(1, "A", -0.5, 400, 200)]

    def test_an_asset_can_have_its_own_costs(self):
        costs = Costs(0, 10, per_asset={"B": {"slippage_bps": 190}})
        result = replay(table(A=[1], B=[1]), {"A": 0.5, "B": 0.5}, costs=costs, capital=1010)
        assert lines(result, "slippage") == [(0, "A", 0, 0, -0.5), (0, "B", 0, 0, -9.5)]

    def test_impact_grows_with_the_square_root_of_the_share_of_volume(self):
        costs = Costs(0, 0, impact_bps=100)
        result = replay(one_asset([100], volume=[250]), {"A": 1}, costs=costs, capital=1002)
        assert lines(result, "trade", "impact") == [(0, "A", 10, 100, -1000), (0, "A", 0, 0, -2)]

    def test_under_impact_a_bar_without_volume_cannot_trade(self):
        prices, costs = one_asset([100, 100], volume=[0, 250]), Costs(0, 0, impact_bps=100)
        result = replay(prices, {"A": 1}, costs=costs, capital=1002, rebalance="once")
        assert lines(result, "wait", "trade") == [(0, "A", 0, 0, 0), (1, "A", 10, 100, -1000)]

    def test_what_the_volume_does_not_allow_is_carried_on(self):
        prices = one_asset([100, 100, 100, 50], volume=[40, 0, 50, 900], splits=[1, 1, 1, 2])
        result = replay(prices, {"A": 1}, rebalance="once", rules=[VolumeCap(0.1)])
        assert [line[:3] for line in lines(result, "trade")] == [
            (0, "A", 4),
            (2, "A", 5),
            (3, "A", 2),
        ]

    def test_a_capped_pair_keeps_its_hedge_ratio(self):
        def pair(bars):
            return Forecast(score=[1.0], legs=[{"A": 0.6, "B": -0.4}])

        prices = Prices(table(A=[100], B=[100]), volume=table(A=[1e6], B=[10]))
        result = backtest(prices, pair, AsWeights(), **FREE, capital=1000, rules=[VolumeCap(0.1)])
        assert result.weights.iloc[0].tolist() == approx([0.15, -0.1])

    def test_a_cap_without_volumes_is_refused(self):
        with pytest.raises(DataError, match="need volumes, and A has none"):
            replay(table(A=[1, 1]), {"A": 1}, rules=[VolumeCap(0.1)])

    @pytest.mark.parametrize("multiplier", [0.1, 1, 50])
    def test_a_multiplier_changes_the_count_of_contracts_and_not_the_return(self, multiplier):
        result = replay(table(A=[100, 110, 99]), {"A": 1}, rules=[Multipliers({"A": multiplier})])
        assert result.equity.iloc[-1] == approx(990)
        assert lines(result, "trade")[0] == (0, "A", approx(10 / multiplier), 100, -1000)

    def test_whole_contracts(self):
        given = [Multipliers({"A": 50}), WholeShares()]
        result = replay(table(A=[100, 101]), {"A": 1}, capital=14_000, rules=given)
        assert result.equity.iloc[-1] == approx(14_100)


class TestDeposits:
    def test_a_deposit_is_no_return(self):
        result = replay(table(A=[1, 1]), {"A": 0}, rules=[Deposits(100, every=1)])
        assert result.equity.tolist() == [1000, 1100]
        assert result.metrics["total_return"] == approx(0, abs=1e-15)

    def test_a_monthly_deposit_comes_on_each_new_month_and_is_invested(self):
        close = pd.DataFrame({"A": 50.0}, pd.bdate_range("2024-05-30", "2024-07-02"))
        result = replay(close, {"A": 1}, rebalance="once", rules=[Deposits(100)])
        assert lines(result, "deposit") == [(2, "", 0, 0, 100), (22, "", 0, 0, 100)]
        assert [line[2] for line in lines(result, "trade")] == [20, 2, 2]

    def test_deposits_too_small_for_a_share_add_up_to_one(self):
        given = [Deposits(40, every=1), WholeShares()]
        result = replay(table(A=[100] * 6), {"A": 1}, rebalance="once", rules=given)
        assert [line[:3] for line in lines(result, "trade")] == [
            (0, "A", 10),
            (3, "A", 1),
            (5, "A", 1),
        ]

    @pytest.mark.parametrize("amount", [300, -30])
    def test_time_weighted_returns_do_not_depend_on_the_deposits(self, amount):
        prices, weights = market(80, 2, 0), {"A": 0.7, "B": -0.4}
        plain = replay(prices, weights, rebalance=9)
        topped_up = replay(prices, weights, rebalance=9, rules=[Deposits(amount, "weekly")])
        np.testing.assert_allclose(topped_up.returns, plain.returns, atol=1e-13)

    def test_the_money_weighted_return_is_the_internal_rate(self):
        time = pd.Timestamp("2020-01-01") + pd.to_timedelta([0, 1461, 2922], "D")
        close = pd.DataFrame({"A": [100, 200, 125]}, time, dtype=float)
        result = replay(close, {"A": 1}, rules=[Deposits(pd.Series([1000.0], time[[1]]))])
        # 1000 g² + 1000 g = 1875, where g is four years' growth
        assert result.metrics["money_weighted_return"] == approx(((8.5**0.5 - 1) / 2) ** 0.25 - 1)
        assert result.metrics["cagr"] == approx(1.25**0.125 - 1)

    def test_withdrawing_everything_is_not_taken_for_ruin(self):
        with pytest.warns(BacktestWarning, match="The money ran out"):
            assert not replay(table(A=[1, 1]), {"A": 0}, rules=[Deposits(-1000, every=1)]).ruined


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: StopLoss(10), "0.1 is 10%"),
        (lambda: StopLoss(0.1, cooldown=-1), "cooldown must be a whole number"),
        (lambda: VolumeCap(0), "VolumeCap must be"),
        (lambda: Deposits(100, "daily"), "every must be one of"),
        (lambda: Multipliers(50), "by symbol"),
        (lambda: Costs(min_commission=-1), "min_commission must be"),
        (lambda: Costs(per_asset={"A": 5}), "Write per_asset as"),
        (lambda: Costs(per_asset={"A": {"slipage": 5}}), "cannot have its own 'slipage'"),
        (lambda: Costs(per_asset={"A": {"slippage_bps": -5}}), "slippage_bps must be"),
        (lambda: replay(table(A=[1]), {"A": 1}, rules=[StopLoss(0.1)] * 2), "StopLoss twice"),
        (
            lambda: replay(table(A=[1]), {"A": 1}, rules=[Multipliers({"B": 2})]),
            "no prices for 'B'",
        ),
    ],
)
def test_bad_rules_are_refused(make, message):
    with pytest.raises(BacktestError, match=message):
        make()


class Invented(Rule):
    pass


class Overriding(StopLoss):
    def on_bar(self, bars):
        return 0


class Hooked(NoTradeBand):
    hooks = ()


class Tight(StopLoss):
    def __init__(self):
        super().__init__(0.1, cooldown=5)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([Invented()], "Invented cannot be run: it must be one of Deposits, "),
        ([Overriding(0.1)], "Overriding cannot be run with its own `on_bar`"),
        ([Hooked(0.1)], "Hooked cannot be run with its own `hooks`"),
        ([Tight(), StopLoss(0.2)], "StopLoss twice"),
    ],
)
def test_a_rule_that_would_be_ignored_is_refused(rules, message):
    with pytest.raises(BacktestError, match=message):
        replay(table(A=[1, 1]), {"A": 1}, rules=rules)


def test_a_subclass_may_choose_a_rule_s_arguments():
    assert len(lines(replay(table(A=[100, 80]), {"A": 1}, rules=[Tight()]), "stop_loss")) == 1
