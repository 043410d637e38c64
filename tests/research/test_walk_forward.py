import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import (
    BacktestError,
    Costs,
    DataError,
    Result,
    backtest,
    rules,
    walk_forward,
)
from backtester.errors import ParameterError
from backtester.signals import RSI, Hold, Momentum, Precomputed, Vectorized
from backtester.sizers import AsWeights, EntryExit, FixedWeights
from backtester.testing import cut, with_other_future
from tests.markets import FREE, lines, market, table, walks
from tests.report.browser import check_page
from tests.research.test_sweep import one_core  # noqa: F401
from tests.strategies import SIGNALS, SIZERS

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

PRICES = walks(300, 2, 1)
RAGGED = market(220, 5, 3, ragged=True, volatility=0.01)
OPTIONS = [
    {},
    {"fill": "close", "cash_rate": 0.03, "rebalance": "monthly"},
    {"rebalance": 3, "rules": [rules.TrailingStop(0.03, 2), rules.Deposits(500, "weekly")]},
]
# A leads over bars 1 to 4, and B over bars 3 to 6.
TURNING = table(A=[100, 110, 120, 130, 117, 117, 130, 140], B=[50, 50, 50, 50, 55, 60, 66, 33])


def only(symbol):
    return Hold(), FixedWeights({symbol: 1})


def named(signal, sizer):
    return SIGNALS[signal], SIZERS[sizer]


def turning(**options):
    options = FREE | {"choose": "total_return", "capital": 1000} | options
    return walk_forward(TURNING, only, {"symbol": ["A", "B"]}, 4, 2, **options)


def test_eight_bars_trained_on_four_trade_the_last_four_once_each():
    result, time = turning(), TURNING.index
    assert isinstance(result, Result)
    assert result.equity.index.equals(time[3:])
    assert result.equity.tolist() == approx([1000, 900, 900, 990, 495])
    choices = result.choices
    dates = choices[["train_start", "train_end", "test_start", "test_end"]]
    assert dates.map(time.get_loc).values.tolist() == [[0, 3, 4, 5], [2, 5, 6, 7]]
    assert choices["symbol"].tolist() == ["A", "B"]
    assert choices["in_sample"].tolist() == approx([0.3, 0.2])
    assert choices["out_of_sample"].tolist() == approx([-0.1, -0.45])


@pytest.mark.parametrize("rebalance", ["bar", "once", "yearly"])
def test_the_account_pays_for_each_switch(rebalance):
    result = turning(costs=Costs(100, 0, 0, 0), rebalance=rebalance)
    bought = 1000 / 1.01
    switched = bought * 0.9 * 0.99 / 1.01
    assert [line[:2] for line in lines(result, "trade")] == [(0, "A"), (2, "A"), (2, "B")]
    assert result.equity.iloc[-1] == approx(switched * 33 / 60)


@pytest.mark.parametrize(
    ("gap", "anchored", "test"), [(0, False, 30), (7, True, 1), (5, False, 999)]
)
def test_each_test_bar_is_covered_once(gap, anchored, test):
    result = walk_forward(PRICES, RSI, {"period": [3, 9]}, 50, test, gap=gap, anchored=anchored)
    bars = result.choices.iloc[:, :4].map(PRICES.index.get_loc)
    tested = [np.arange(first, last + 1) for first, last in bars.values[:, 2:]]
    assert np.concatenate(tested).tolist() == list(range(50 + gap, 300))
    assert result.equity.index.equals(PRICES.index[49 + gap :])
    assert (bars["test_start"] - bars["train_end"] == gap + 1).all()
    assert (bars["train_start"] == (0 if anchored else bars["train_end"] - 49)).all()


def test_each_choice_is_the_best_backtest_of_its_window_and_sets_the_targets():
    periods, options = [3, 5, 9, 20], FREE | {"bars_per_year": 252}
    result = walk_forward(PRICES, RSI, {"period": periods}, 60, 40, start="2015-02-02", **options)
    assert result.choices["period"].nunique() > 1
    for window in result.choices.itertuples():
        span = {"start": window.train_start, "end": window.train_end}
        sharpes = [backtest(PRICES, RSI(n), **span, **options).metrics["sharpe"] for n in periods]
        assert window.period == periods[np.argmax(sharpes)]
        assert window.in_sample == approx(max(sharpes))
        targets = backtest(PRICES, RSI(window.period)).targets[window.train_end : window.test_end]
        pd.testing.assert_frame_equal(result.targets.loc[targets.index[:-1]], targets[:-1])


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    ("signal", "sizer"), [("RSI", "Kelly"), ("PairsSpread", "class"), ("Drift", "ConstrainedKelly")]
)
def test_a_choice_that_never_changes_is_the_plain_backtest(signal, sizer, options):
    options = options | {"end": "2030"}
    result = walk_forward(RAGGED, named, {"signal": signal, "sizer": sizer}, 100, 25, **options)
    alone = backtest(RAGGED, *named(signal, sizer), start=RAGGED.time[99], **options)
    pd.testing.assert_series_equal(result.equity, alone.equity, rtol=1e-12)
    pd.testing.assert_series_equal(result.decompose().terms, alone.decompose().terms)


def test_each_window_is_traded_on_the_schedule_chosen_for_it():
    result = walk_forward(PRICES, RSI(5), {"rebalance": ["bar", 10]}, 40, 20)
    assert set(result.choices["rebalance"]) == {"bar", 10}
    for window in result.choices[:-1].itertuples():
        decided = result.decisions.to_series()[window.train_end : window.test_end]
        assert (decided < window.test_end).sum() == {"bar": 20, 10: 2}[window.rebalance]


def mixed(prices, **options):
    grid = {
        "signal": ["RSI", "Drift", "PairsSpread", "Vectorized", "class", "function"],
        "sizer": ["Proportional", "Kelly", "ConstrainedKelly", "class"],
    }
    return walk_forward(prices, named, grid, 30, 11, end="2030", **options)


@pytest.mark.parametrize("options", OPTIONS)
def test_later_bars_change_nothing(options):
    whole = mixed(RAGGED, **options)
    assert whole.choices["signal"].nunique() > 2
    for stop in 52, 131:
        last = RAGGED.time[stop - 1]
        for other in (cut(RAGGED, stop), with_other_future(RAGGED, stop)):
            result = mixed(other, **options)
            pd.testing.assert_series_equal(result.equity[:last][:-1], whole.equity[:last][:-1])
            pd.testing.assert_frame_equal(result.targets[:last][:-1], whole.targets[:last][:-1])
        pd.testing.assert_frame_equal(result.targets[:last], whole.targets[:last])


def test_a_setting_is_not_dropped_for_a_failure_to_come():
    def build(side):
        def signal(bars):
            if side > 0 and len(bars) > 25:
                raise ValueError("late")
            return [side]

        return signal, AsWeights()

    rising = table(A=100 + np.arange(50.0) ** 1.5)
    result = walk_forward(rising, build, {"side": [-0.1, 1]}, 10, 10)
    assert result.choices["side"].tolist() == [1, 1, -0.1, -0.1]
    assert result.targets["A"].tolist() == [1] * 16 + [0] * 4 + [-0.1] * 21
    assert "ValueError: late" in result.settings["error"][1]


def test_a_setting_that_looks_ahead_is_never_chosen():
    def build(shift):
        return Vectorized(lambda close: np.sign(close.diff().shift(shift)))

    result = walk_forward(PRICES, build, {"shift": [-1, 0]}, 50, 50)
    assert set(result.choices["shift"]) == {0}
    assert "looks ahead" in result.settings["error"][0]


def test_the_account_holds_cash_until_a_setting_is_ready():
    result = walk_forward(PRICES, Momentum, {"lookback": [120]}, 50, 50, cash_rate=0)
    assert result.choices["lookback"].isna().tolist() == [True, True, False, False, False]
    assert (result.equity[: PRICES.index[149]] == 100_000).all()
    assert "in 2 window(s), and the account held cash" in " ".join(repr(result).split())


@pytest.mark.parametrize("choose", ["sharpe", "sortino", "calmar"])
def test_interest_on_idle_cash_is_no_merit(choose):
    def build(weight):
        return Hold(), FixedWeights({"A": weight})

    close = table(A=[100, 110, 108, 120, 110, 112, 100, 90])
    result = walk_forward(close, build, {"weight": [0, 1]}, 4, 3, choose=choose, cash_rate=0.05)
    assert result.choices["weight"].tolist() == [1, 0]
    assert result.choices["in_sample"][1] == 0


def test_the_scale_of_a_setting_s_scores_does_not_move_the_split():
    def run(scale):
        def build(lag):
            def signal(bars):
                return (bars.close[-1] / bars.close[-lag:][0] - 1) * (scale if lag == 3 else 1)

            return signal, EntryExit(0)

        return walk_forward(PRICES, build, {"lag": [3, 9, 30]}, 40, 20)

    plain, scaled = run(1), run(100)
    assert set(plain.choices["lag"]) == {3, 9, 30}
    assert plain.equity.equals(scaled.equity)
    pd.testing.assert_series_equal(plain.decompose().terms, scaled.decompose().terms)
    pd.testing.assert_frame_equal(plain.signal_alone.table, scaled.signal_alone.table)


def test_weights_are_the_signal_as_they_stand():
    result = walk_forward(PRICES, lambda a: {"A": a, "B": 0.2}, {"a": [0.1, 0.8]}, 40, 20)
    assert set(result.targets["A"]) == {0.1, 0.8}
    assert result.decompose().groups["sizing"] == approx(0, abs=1e-12)


def test_one_signal_under_changing_sizers_is_left_as_it_is():
    grid = {"level": [0, 0.1, 0.3]}
    result = walk_forward(PRICES, lambda level: (RSI(5), EntryExit(level)), grid, 40, 20)
    assert result.choices["level"].nunique() == 3
    alone = backtest(PRICES, RSI(5), start=PRICES.index[39])
    pd.testing.assert_frame_equal(result.signal_alone.table, alone.signal_alone.table)


def test_a_signal_s_remarks_reach_the_result():
    scores = PRICES[:100] * 0 + np.arange(100)[:, None] % 2
    result = walk_forward(PRICES, lambda k: Precomputed(k * scores), {"k": [1, -1]}, 50, 50)
    assert sum("its last row stands" in note for note in result.notes) == 1


def test_ruin_ends_the_account():
    close = table(A=[100, 101, 103, 104, 106, 50, 51, 52, 53, 54])
    result = walk_forward(close, lambda w: (Hold(), FixedWeights({"A": w})), {"w": [3, -1]}, 4, 2)
    assert result.ruined
    assert result.equity.index[-1] == close.index[5]
    assert result.choices["out_of_sample"].isna().tolist() == [False, True, True]
    assert "ruined" in repr(result)


def test_it_decomposes_saves_and_reports_like_any_result(tmp_path):
    result = mixed(RAGGED)
    assert result.decompose().terms.sum() == approx(np.log(result.equity.iloc[-1] / 100_000))
    loaded = Result.load(result.save(tmp_path / "run"))
    assert loaded.metrics.equals(result.metrics)
    assert repr(loaded).startswith("Walk-forward over 24 settings")
    assert [row["sizer"] for row in loaded.assumptions["choices"]] == [*result.choices["sizer"]]
    assert (
        len(result.to_dict()["choices"]) == len(result.choices) == result.settings["chosen"].sum()
    )
    assert "The choices" in check_page(result.report(tmp_path / "page.html")).text


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"train": 300}, DataError, "none is left to test"),
        ({"train": "2y"}, ParameterError, "train, in bars, must be a whole number"),
        ({"grid": {"period": [5], "fill": ["next", "close"]}}, ParameterError, "cannot vary fill"),
        ({"test": 0}, ParameterError, "test, in bars"),
        ({"gap": -1}, ParameterError, "gap, in bars"),
        ({"choose": "volatility"}, ParameterError, "'sharpe', 'sortino'"),
        ({"grid": {"period": [0]}}, BacktestError, "Every setting failed"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        walk_forward(PRICES, RSI, **{"grid": {"period": [5]}, "train": 50} | arguments)
