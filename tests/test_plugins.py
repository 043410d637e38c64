"""Users' own signals and sizers."""

import numba
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import (
    AsOf,
    BacktestError,
    BlockSignal,
    Forecast,
    LookAheadError,
    Signal,
    Sizer,
    backtest,
)
from backtester.data import Prices
from backtester.errors import BacktestWarning
from backtester.signals import RSI, Drift, Hold, Momentum, Vectorized
from backtester.sizers import AsWeights, Kelly
from backtester.testing import check_signal, check_sizer
from tests.markets import FREE, market, one_asset, table, walks
from tests.strategies import Cautious, Reversal, Streak

CLOSE = walks(40, 2, 0)


class Trend(Signal):
    warmup = 11

    def on_bar(self, bars):
        return bars.close[-1] / bars.close[-11] - 1


class Everything(BlockSignal):
    def on_block(self, bars, first):
        return np.ones(bars.close[first:].shape)


def seen_by(read, prices=CLOSE):
    """What `read(bars)` gives on each bar."""
    seen = []
    backtest(prices, lambda bars: seen.append(read(bars)) or np.ones(len(bars.symbols)))
    return seen


class TestSignals:
    def test_a_class_equals_the_compiled_signal(self):
        ours, theirs = (backtest(CLOSE, signal).equity for signal in (Momentum(10), Trend()))
        pd.testing.assert_series_equal(ours, theirs)

    def test_a_user_can_compile_one(self):
        @numba.njit
        def trend(close, first):
            score = np.full((len(close) - first, close.shape[1]), np.nan)
            for bar in range(max(first, 10), len(close)):
                for asset in range(close.shape[1]):
                    score[bar - first, asset] = close[bar, asset] / close[bar - 10, asset] - 1
            return score

        class Compiled(BlockSignal):
            def on_block(self, bars, first):
                return trend(bars.close, first)

        pd.testing.assert_series_equal(*(backtest(CLOSE, s).equity for s in (Compiled(), Trend())))

    def test_it_can_build_on_one_of_ours(self):
        class Opposite(Signal):
            def __init__(self):
                self.rsi = RSI(5)

            def on_bar(self, bars):
                return -self.rsi.on_bar(bars)

        np.testing.assert_allclose(
            backtest(CLOSE, Opposite()).targets, -backtest(CLOSE, RSI(5)).targets
        )

    def test_the_result_names_its_arguments(self):
        class Tilted(Trend):
            def __init__(self, tilt=0):
                self.tilt = tilt

        assert backtest(CLOSE, Tilted(2)).assumptions["signal"] == "Tilted(tilt=2)"

    def test_a_run_does_not_change_the_object(self):
        signal = Streak()
        first, second = backtest(CLOSE, signal), backtest(CLOSE, signal)
        assert signal.mood == 0
        assert first.equity.equals(second.equity)

    @pytest.mark.parametrize(
        "answer", [{"B": 0.5}, pd.Series({"B": 0.5, "A": np.nan}), [np.nan, 0.5]]
    )
    def test_nan_or_no_label_is_no_view(self, answer):
        assert backtest(CLOSE, lambda bars: answer).targets.iloc[-1].tolist() == [0, 0.5]

    @pytest.mark.parametrize(
        "signal",
        [
            lambda bars: bars.close[-1] > 0,
            lambda bars: Forecast([1, 1], [1, 1]),
            Vectorized(lambda close: close > 0),
            Everything(),
        ],
    )
    def test_no_capital_is_kept_for_an_asset_that_is_yet_to_list(self, signal):
        targets = backtest(table(A=[1, 1], B=[np.nan, 1]), signal).targets
        assert targets.to_numpy().tolist() == [[1, 0], [0.5, 0.5]]

    def test_a_view_that_is_lost_on_each_holiday_is_pointed_out(self):
        close = table(A=[1] * 6, B=[1, np.nan, 1, np.nan, 1, 1])
        assert backtest(close, lambda bars: bars.last_close[-1]).notes == ()
        with pytest.warns(BacktestWarning, match="drops its view on B on bars without a price"):
            backtest(close, lambda bars: bars.quoted_close[-1])

    @pytest.mark.parametrize("field", ["close", "open", "high", "low"])
    def test_a_comparison_keeps_a_fund_beside_a_coin(self, field):
        close = table(COIN=np.arange(10, 38), FUND=np.arange(10, 38))
        close.loc[close.index.day_of_week > 4, "FUND"] = np.nan
        prices = Prices(close, open=close, high=close, low=close)

        def trend(bars):
            return bars.close[-1] > getattr(bars, field)[-10:].mean(axis=0)

        assert (backtest(prices, trend, end="2025").targets[9:] == 0.5).all(axis=None)

    @pytest.mark.parametrize(
        ("signal", "mend"),
        [
            (CLOSE, r"Precomputed\(table\)"),
            (lambda close: close.pct_change(), "wrap a function of closes in Vectorized"),
            (lambda bars: bars.close[-5], "set its `warmup`"),
        ],
    )
    def test_a_first_mistake_is_told_its_mend(self, signal, mend):
        with pytest.raises(BacktestError, match=mend):
            backtest(CLOSE, signal)

    def test_an_array_that_is_filled_again_is_not_a_problem(self):
        scores = np.zeros(2)

        def signal(bars):
            scores[:] = len(bars) / 100
            return scores

        assert backtest(CLOSE, signal, AsWeights()).targets["A"].iloc[:2].tolist() == [0.01, 0.02]

    def test_one_that_never_has_a_view_says_so(self):
        with pytest.warns(BacktestWarning, match="never had a view"):
            assert set(backtest(CLOSE, lambda bars: [np.nan] * 2, cash_rate=0).equity) == {100_000}

    def test_too_short_a_history_is_refused(self):
        with pytest.raises(
            BacktestError, match="needs 11 bars before its first decision, and the run has 5"
        ):
            backtest(CLOSE[:5], Trend())

    @pytest.mark.parametrize(
        ("answer", "message"),
        [
            (lambda: 1 / 0, r"raised ZeroDivisionError.*\n.*test_plugins.py, line \d+: .*1 / 0"),
            (lambda: np.ones(3), r"returned shape \(3,\)"),
            (lambda: np.array([1, np.inf]), "returned infinity for B"),
            (lambda: None, "returned None"),
            (lambda: "buy", "returned 'buy'"),
            (lambda: {"Z": 1}, "no prices for 'Z'"),
            (lambda: Forecast([0, 0]), "half a forecast"),
            (lambda: Forecast([0, 0], [1, 0]), "variance at or below zero"),
            (lambda: Forecast([0, 0], [1, 1]), "a forecast after scores"),
        ],
    )
    def test_a_fault_stops_the_run_with_the_name_and_the_date(self, answer, message):
        def faulty(bars):
            return answer() if len(bars) == 5 else np.ones(2)

        with pytest.raises(
            BacktestError, match=f"(?s)On 2015-01-07, the signal faulty .*{message}"
        ):
            backtest(CLOSE, faulty)

    def test_a_class_in_place_of_an_object_is_explained(self):
        with pytest.raises(BacktestError, match=r"Make one of it: Trend\(\)"):
            backtest(CLOSE, Trend)


class TestBars:
    def test_every_field_by_symbol_and_as_a_table(self):
        prices = market(30, 2, 0)
        bars = seen_by(lambda bars: bars, prices)[9]
        scale = (prices.adjusted_close / prices.close)[:10]
        for field in ("open", "high", "low", "close"):
            expected = getattr(prices, field)[:10] * scale
            np.testing.assert_allclose(bars.frame(field), expected)
            np.testing.assert_allclose(getattr(bars["B"], field), expected["B"])
        np.testing.assert_allclose(bars.returns, prices.adjusted_close.pct_change()[:10])
        np.testing.assert_allclose(bars.volume * bars.close, (prices.volume * prices.close)[:10])
        assert bars.frame(last=3).index.equals(prices.time[7:10])

    def test_a_split_is_no_surge_in_volume(self):
        prices = one_asset([100, 25], volume=[10, 40], splits=[1, 4])
        assert seen_by(lambda bars: bars.volume[-1, 0], prices) == [10, 10]

    @pytest.mark.parametrize("field", ["close", "returns", "open", "last_close", "instants"])
    def test_they_cannot_be_written_to(self, field):
        with pytest.raises(BacktestError, match="read-only"):
            seen_by(lambda bars: getattr(bars, field).fill(0))


class TestOutsideData:
    def test_a_figure_arrives_after_its_lag(self):
        data = AsOf(table(x=[1, 2], freq="2D")["x"], lag="2D")
        seen = seen_by(lambda bars: bars.as_of(data)[-1], table(A=[1] * 6))
        np.testing.assert_array_equal(seen, [np.nan, np.nan, 1, 1, 2, 2])

    def test_a_table_is_matched_by_symbol_and_carried_over_its_blanks(self):
        data = AsOf(table(Z=[9, 9], B=[1, np.nan]), lag=0)
        seen = seen_by(lambda bars: bars.as_of(data), table(A=[1, 1], B=[1, 1]))
        np.testing.assert_array_equal(seen[-1], [[np.nan, 1], [np.nan, 1]])

    @pytest.mark.parametrize("lag", [0, "2h"])
    def test_a_day_s_figure_is_not_known_during_that_day(self, lag):
        data = AsOf(table(x=[1, 2])["x"], lag=lag)
        seen = seen_by(
            lambda bars: bars.as_of(data)[-1], table("2024-01-01 15:00", "12h", A=[1] * 4)
        )
        np.testing.assert_array_equal(seen, [np.nan, 1, 1, 2])

    def test_a_resampled_close_is_not_known_before_its_bar_ends(self):
        minutes = table("2024-01-02 10:01", "min", A=[1, 2, 3, 4, 5])  # each stamped at its end
        five = minutes["A"].resample("5min", closed="right").last()  # stamped at its start
        data = AsOf(five, lag="5min")
        np.testing.assert_array_equal(
            seen_by(lambda b: b.as_of(data)[-1], minutes), [np.nan] * 4 + [5]
        )

    def test_a_date_comes_as_days(self):
        earnings = AsOf(pd.Series(pd.to_datetime(["1970-01-11"]), CLOSE.index[:1]), lag=0)
        assert seen_by(lambda bars: bars.as_of(earnings)[-1])[-1] == 10

    @pytest.mark.parametrize("lag", ["-1D", 3, "3", "3m", "soon", None])
    def test_a_lag_must_be_a_delay(self, lag):
        with pytest.raises(BacktestError, match="lag must be a delay"):
            AsOf(CLOSE, lag=lag)


class TestSizers:
    def test_it_sees_the_drifted_weights_and_the_equity(self):
        seen = []

        def sizer(forecast, portfolio):
            seen.append(
                (*portfolio.weights, portfolio.equity, len(portfolio.bars), *forecast.score)
            )
            return {"A": 0.5}

        backtest(table(A=[100, 300], B=[1, 1]), Hold(), sizer, **FREE, capital=100)
        assert seen == [(0, 0, 100, 1, 1, 1), approx((0.75, 0, 200, 2, 1, 1))]

    def test_a_score_comes_with_the_forecast_that_kelly_uses(self):
        class HalfKelly(Sizer):
            warmup = 21

            def size(self, forecast, portfolio):
                return forecast.mean / forecast.variance / 2

        close = walks(400, 1, 0)
        ours, theirs = (
            backtest(close, RSI(), s, **FREE).targets for s in (Kelly(0.5, None), HalfKelly())
        )
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
        assert ours.abs().max().item() > 0.1

    def test_it_can_build_on_one_of_ours(self):
        class Halved(Sizer):
            warmup = 21

            def __init__(self):
                self.kelly = Kelly()

            def size(self, forecast, portfolio):
                return self.kelly.size(forecast, portfolio) / 2

        close = walks(100, 2, 0)
        ours, theirs = (backtest(close, Drift(), sizer).targets for sizer in (Kelly(), Halved()))
        np.testing.assert_allclose(ours / 2, theirs, atol=1e-9)

    @pytest.mark.parametrize("answer", [np.ones(3), np.array([np.inf, 0]), "all in"])
    def test_a_fault_stops_the_run_with_the_name_and_the_date(self, answer):
        def faulty(forecast, portfolio):
            return answer

        with pytest.raises(BacktestError, match="On 2015-01-01, the sizer faulty returned"):
            backtest(CLOSE, Hold(), faulty)


class TestTheCheck:
    @pytest.mark.parametrize(
        "signal", [Trend(), Streak(), Reversal(), lambda b: b.high[-1] / b.close[-1] - 1]
    )
    def test_sound_signals_pass(self, signal):
        assert check_signal(signal) is None

    def test_a_sound_sizer_passes(self):
        assert check_sizer(Cautious()) is None

    def test_unseeded_noise_fails(self):
        with pytest.raises(BacktestError, match="when run again"):
            check_signal(lambda bars: np.random.default_rng().normal(size=len(bars.symbols)))
        with pytest.raises(BacktestError, match="when run again"):
            check_sizer(lambda forecast, _: forecast.score * np.random.default_rng().random())

    def test_a_block_signal_that_peeks_only_later_fails(self):
        class LatePeeker(BlockSignal):
            def on_block(self, bars, first):
                score = np.ones(bars.close.shape)
                score[200:] = np.sign(bars.close[-1] - bars.close[200:])
                return score[first:]

        with pytest.raises(LookAheadError, match="when the bars after"):
            check_signal(LatePeeker())

    def test_reading_the_future_from_a_global_fails(self):
        close = walks(500, 2, 0)
        ahead = close.shift(-1) - close
        with pytest.raises(LookAheadError, match="too well to have been known"):
            check_signal(lambda bars: ahead.loc[bars.now], close)

    def test_failing_on_a_missing_price_fails(self):
        with pytest.raises(BacktestError, match=r"(?s)lists late.*cannot convert float NaN"):
            check_signal(lambda bars: [int(price) % 2 for price in bars.close[-1]])

    def test_one_missing_price_must_not_silence_every_view(self):
        with pytest.raises(BacktestError, match="stops betting on every asset"):
            check_signal(lambda bars: bars.returns[-1] - bars.returns[-1].mean())
