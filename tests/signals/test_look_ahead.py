"""The signals that could see the future are refused when they do, and only then."""

import numpy as np
import pandas as pd
import pytest

from backtester import (
    BacktestError,
    BacktestWarning,
    BlockSignal,
    LookAheadError,
    Stream,
    backtest,
    next_orders,
)
from backtester.data import load, sample
from backtester.signals import Blend, Filter, Momentum, Precomputed, Vectorized
from backtester.sizers import AsWeights, EqualWeight
from tests.markets import FREE, table, walks

CLOSE = walks(1500, 4, 0)
CLOSE.iloc[:300, 3] = CLOSE.iloc[700:703, 2] = np.nan

LEAKS = {
    "shift": lambda close: close.shift(-1) / close - 1,
    "a rare shift": lambda close: close.shift(-1) > 1.028 * close,
    "a far shift": lambda close: np.sign(close.shift(-60) - close).fillna(0),
    "centred": lambda close: close.rolling(21, center=True, min_periods=1).mean() / close - 1,
    "mean": lambda close: close / close.mean() - 1,
    "maximum": lambda close: close / close.max(),
    "back-filled prices": lambda close: close.bfill().pct_change(5),
    "a back-filled gap": lambda close: close.bfill(limit_area="inside").pct_change(5),
    "a back-filled warm-up": lambda close: close / close.ffill().rolling(50).mean().bfill(),
    "this month's close": lambda close: close.groupby(close.index.to_period("M")).transform("last"),
    "a whole-sample rank": lambda close: close.rank(pct=True),
}
HONEST = {
    "rolling": lambda close: (close - close.rolling(60).mean()) / close.rolling(60).std(),
    "exponential": lambda close: close.ewm(span=10).mean() / close.ewm(span=50).mean() - 1,
    "expanding": lambda close: close / close.expanding().max(),
    "across assets": lambda close: close.pct_change(20).rank(axis=1, pct=True),
    "a condition": lambda close: close > close.ffill().rolling(200).mean(),
    "dropped rows": lambda close: close.pct_change(3).dropna(),
    "one that writes": lambda close: close.__ipow__(2).pct_change(),
    "one that needs bars": lambda close: (close / close.iloc[30])[30:],
}


@pytest.mark.parametrize("name", LEAKS)
def test_vectorized_catches(name):
    with pytest.raises(LookAheadError, match=r"looks ahead. Its score for \w on 20\d\d-\d\d-\d\d"):
        backtest(CLOSE, Blend([Vectorized(LEAKS[name])]))


@pytest.mark.parametrize("name", HONEST)
def test_vectorized_passes(name):
    targets = backtest(CLOSE, Vectorized(HONEST[name]), AsWeights(), rebalance="bar").targets
    expected = HONEST[name](CLOSE.ffill()).reindex(targets.index).astype(float).fillna(0)
    np.testing.assert_allclose(targets, expected)


def test_vectorized_windows_survive_another_asset_s_calendar():
    close = table(COIN=np.arange(1, 29), FUND=np.arange(1, 29))
    close.loc[close.index.day_of_week > 4, "FUND"] = np.nan
    rising = Vectorized(lambda close: close > close.rolling(10).mean())
    assert (backtest(close, rising, end="2025").targets[9:] == 0.5).all(axis=None)


def test_a_comparison_s_warm_up_is_in_neither_the_run_nor_its_benchmark():
    rising = Vectorized(lambda close: close > close.shift(), lookback=2)
    result = backtest(table(A=[100, 200, 220]), rising, **FREE)
    assert result.benchmark.tolist() == pytest.approx([100_000, 110_000])


def test_vectorized_names_the_first_date_that_changed():
    def leak(close):
        return close.shift(-1).where(close.index.to_series() == "2015-01-07", 0, axis=0)

    with pytest.raises(LookAheadError, match="on 2015-01-07 is nan with prices up to 2015-01-07"):
        backtest(CLOSE[["A"]], Vectorized(leak))


def test_vectorized_needs_a_lookback_in_a_stream_and_a_long_enough_one():
    with pytest.raises(BacktestError, match="needs lookback="):
        Stream(["A"], Vectorized(HONEST["rolling"]))
    with pytest.warns(BacktestWarning, match="Raise its lookback"):
        backtest(CLOSE, Vectorized(HONEST["rolling"], lookback=59))


def test_an_exponential_average_runs_with_a_lookback_of_four_spans():
    def trend(close):
        return close / close.ewm(span=50).mean() - 1

    result = backtest(CLOSE[["A"]], Vectorized(trend, lookback=200), AsWeights(), cash_rate=0)
    assert result.notes == ()
    np.testing.assert_allclose(result.targets, trend(CLOSE[["A"]])[1:])


FALLING = table(A=np.r_[np.linspace(200, 100, 120), np.linspace(101, 150, 60)])
WARM_UPS = {
    "a comparison": (lambda close: close > close.rolling(50).mean(), 50),
    "a side": (lambda close: np.where(close > close.rolling(50).mean(), 1.0, -1.0), 50),
    "two averages": (lambda close: close.rolling(5).mean() > close.rolling(30).mean(), 30),
    "a product": (lambda close: (close > close.rolling(50).mean()) * close.pct_change(5), 50),
    "a date": (lambda close: (close > 0).mul(close.index.month > 3, axis=0), 1),
    "a level": (lambda close: close < 120, 1),
}


@pytest.mark.parametrize("name", WARM_UPS)
def test_a_run_starts_when_a_comparison_is_warm_and_not_when_it_first_holds(name):
    function, lookback = WARM_UPS[name]
    assert backtest(FALLING, Vectorized(function)).equity.index[0] == FALLING.index[lookback - 1]


def test_a_late_listing_takes_no_capital_while_its_comparison_warms_up():
    close = table(A=np.arange(1, 31), B=np.r_[[np.nan] * 10, np.arange(1, 21)])
    targets = backtest(close, Vectorized(lambda close: close > close.rolling(5).mean())).targets
    assert targets["A"].tolist() == [1] * 10 + [0.5] * 16


def tables_of(close):
    ahead, monthly = close.shift(-1) / close - 1, close.resample("ME").last()
    noise = np.random.default_rng(0).normal(0, 0.01, close.shape)
    return {
        "the next return": ahead,
        "its sign": np.sign(ahead),
        "its opposite": -ahead,
        "half of it": ahead + noise,
        "the one after": ahead.shift(-1),
        "the next 20": close.shift(-20) / close - 1,
        "one column of it": (close * 0 + noise).assign(B=ahead["B"]),
        "momentum, a bar early": close.pct_change(120).shift(-1),
        "a rare crossing, a bar early": (close > close.ffill().rolling(50).mean()).shift(-1) * 1.0,
        "a crossing, two bars early": (close > close.ffill().rolling(50).mean()).shift(-2) * 1.0,
        "a crossing, four bars early": (close > close.ffill().rolling(50).mean()).shift(-4) * 1.0,
        "ranks, dated the 1st": close.resample("MS").last().pct_change(3).rank(axis=1),
        "next month's": monthly.shift(-1) / monthly - 1,
        "this week's, dated Monday": close.resample("W-MON", closed="left", label="left")
        .last()
        .pct_change(),
    }


@pytest.mark.parametrize("name", tables_of(CLOSE))
def test_precomputed_refuses(name):
    scores = tables_of(CLOSE)[name]
    with pytest.raises(LookAheadError, match="allow_lookahead=True"):
        backtest(CLOSE, Precomputed(scores))
    assert len(backtest(CLOSE, Precomputed(scores, allow_lookahead=True)).equity)


class FromATable(BlockSignal):
    def __init__(self, scores):
        self.scores = scores

    def on_block(self, bars, first):
        return self.scores.to_numpy()[first : len(bars)]


def routes(scores):
    """Every way in which a table of a user's scores can reach a run."""
    return {
        "a closure": lambda bars: scores.loc[bars.now],
        "by position": lambda bars: scores.to_numpy()[len(bars) - 1],
        "Vectorized": Vectorized(lambda close: scores.loc[close.index], lookback=1),
        "a block signal": FromATable(scores),
        "a filter": Filter(Momentum(5), when=lambda bars: scores.loc[bars.now]),
        "a table": Precomputed(scores),
    }


SHORT = CLOSE[["A", "B"]][:200]
TOMORROW = SHORT.shift(-1) / SHORT - 1


@pytest.mark.parametrize("route", routes(TOMORROW))
def test_a_leak_is_refused_however_it_arrives_unless_it_is_allowed(route):
    signal = routes(TOMORROW)[route]
    with pytest.raises(LookAheadError, match="allow_lookahead=True"):
        backtest(SHORT, signal)
    with pytest.raises(LookAheadError, match="allow_lookahead=True"):
        Stream(["A", "B"], signal).prime(SHORT)
    with pytest.raises(LookAheadError):
        next_orders(SHORT, signal, holdings={"cash": 1000})
    with pytest.warns(BacktestWarning, match="Look-ahead is allowed"):
        assert len(backtest(SHORT, signal, allow_lookahead=True).equity) > 190


def test_tomorrow_s_close_against_today_s_bar_is_refused():
    with pytest.raises(LookAheadError):
        backtest(SHORT, lambda bars: SHORT.shift(-1).loc[bars.now].to_numpy() > bars.close[-1])


def test_a_stream_that_is_pushed_a_leak_stops():
    stream = Stream(["A", "B"], Precomputed(np.sign(TOMORROW)))
    with pytest.raises(LookAheadError):
        [stream.push(time, close) for time, close in SHORT.iterrows()]


def test_a_signal_that_reads_only_its_bars_is_never_refused_however_good():
    moves = np.random.default_rng(0).normal(0, 0.01, (600, 2))
    moves[3:, 1] = moves[:-3, 0]  # B does what A did three bars before
    close = table(A=np.cumprod(1 + moves[:, 0]), B=np.cumprod(1 + moves[:, 1]))

    def follow(bars):
        return {"B": np.sign(bars["A"].returns[-3])}

    follow.warmup = 4
    vectorized = Vectorized(lambda close: np.sign(close["A"].pct_change().shift(2)).rename("B"))
    for signal in (follow, vectorized):
        assert backtest(close, signal, **FREE).metrics["sharpe"] > 10


def test_a_day_s_score_is_not_known_during_that_day():
    hours = table("2024-01-01 06:00", "12h", A=[1, 2, 3, 4, 5])
    targets = backtest(hours, Precomputed(hours.resample("D").last()), AsWeights()).targets
    assert targets["A"].to_dict() == dict(zip(hours.index[2:], [2, 2, 4], strict=True))


def test_precomputed_takes_honest_scores_on_a_price_that_bounces():
    close = walks(2000, 3, 0, volatility=0.001) + np.random.default_rng(1).normal(size=(2000, 3))
    for scores in honest_tables(close):
        assert len(backtest(close, Precomputed(scores), EqualWeight()).equity)


def test_precomputed_refuses_tomorrow_s_best_of_many():
    close = pd.concat([walks(400, 10, seed) for seed in range(30)], axis=1, ignore_index=True)
    ahead = close.shift(-1) / close
    with pytest.raises(LookAheadError):
        backtest(close, Precomputed(ahead.eq(ahead.max(axis=1), axis=0)))


@pytest.mark.parametrize("seed", range(20))
def test_precomputed_takes_a_very_good_signal(seed):
    random = np.random.default_rng(seed)
    score = walks([30, 300, 3000][seed % 3], 1 + seed % 10, seed).apply(
        lambda x: random.normal(size=len(x))
    )
    returns = 0.01 * (3 / 252**0.5 * score.shift().fillna(0) + random.normal(size=score.shape))
    assert len(backtest((1 + returns).cumprod(), Precomputed(score), EqualWeight()).equity)


@pytest.mark.parametrize("seed", range(20))
def test_precomputed_takes_a_very_good_monthly_signal(seed):
    random, close = np.random.default_rng(seed), walks(2520, 1 + seed % 7, seed)
    score = close * 0 + random.choice([-1, 1], (120, close.shape[1])).repeat(21, axis=0)
    returns = 0.01 * (0.09 * score.shift().fillna(0) + random.normal(size=score.shape))
    assert len(backtest((1 + returns).cumprod(), Precomputed(score)).equity)


def honest_tables(close):
    yield from (close, -close.pct_change(), close.pct_change(250), close * 0 + 0.1)
    yield -close.pct_change().rolling(20).std()
    yield from (close > close.rolling(50).mean(), close.pct_change(20).rank(axis=1), close[::5])
    yield close.resample("ME").last().pct_change(6)


def test_precomputed_takes_honest_scores_on_the_sample():
    for scores in honest_tables(sample().close):
        assert len(backtest(sample(), Precomputed(scores), EqualWeight()).equity)


@pytest.mark.parametrize("folder", ["multi_asset", "spdr_sectors", "panels/sp100_wide.csv"])
def test_precomputed_takes_honest_scores_on_real_prices(real_prices, folder):
    prices = load(real_prices / "market" / folder)
    for scores in honest_tables(prices.adjusted_close):
        assert len(backtest(prices, Precomputed(scores), EqualWeight(), end="2030").equity)


class Peeking(BlockSignal):
    def on_block(self, bars, first):
        return np.roll(bars.returns, -1, axis=0)[first:]


class Forgetful(BlockSignal):
    def on_block(self, bars, first):
        return np.nancumsum(bars.returns[first:], axis=0)


@pytest.mark.parametrize("signal", [Peeking(), Forgetful()], ids=repr)
def test_a_user_s_block_signal_must_not_depend_on_its_blocks(signal):
    with pytest.raises(LookAheadError, match="depends on where its block ends"):
        backtest(CLOSE, signal)


def test_a_plain_signal_is_given_nothing_after_its_bar():
    def signal(bars):
        assert bars.now == bars.time[-1] == bars.frame().index[-1] == CLOSE.index[len(bars) - 1]
        assert len(bars.close) == len(bars.returns) == len(bars["A"].close) == len(bars.until(9999))
        return Momentum(1).on_bar(bars)

    assert len(backtest(CLOSE[:50], signal).equity) == 49


def test_a_table_that_may_be_a_leak_or_great_skill_runs_with_a_note():
    close = walks(3000, 4, 1)
    centred = close.rolling(41, center=True).mean() / close - 1
    with pytest.warns(BacktestWarning, match="may look ahead"):
        backtest(close, Precomputed(centred))
    assert not backtest(close, Precomputed(centred.shift(20)), cash_rate=0).notes


@pytest.mark.filterwarnings("ignore::backtester.BacktestWarning")
def test_honest_slow_tables_with_a_sharpe_ratio_of_three_are_not_refused():
    rng, time = np.random.default_rng(0), pd.bdate_range("2010", periods=2520)
    for _ in range(20):
        scores = pd.DataFrame(rng.normal(size=(120, 20)).repeat(21, axis=0), time).add_prefix("A")
        returns = 0.01 * (rng.normal(size=scores.shape) + 3 / 252**0.5 * scores.shift().fillna(0))
        result = backtest(100 * (1 + returns).cumprod(), Precomputed(scores), cash_rate=0)
        assert result.metrics.sharpe > 3


def test_a_function_whose_comparison_warms_up_starts_after_that():
    def above(bars):
        close = bars.frame("close")
        return (close > close.rolling(50).mean()).iloc[-1]

    close = walks(200, 3, 0)
    with pytest.warns(BacktestWarning, match="above needs 50 bars"):
        found = backtest(close, above)
    above.warmup = 50
    stated = backtest(close, above)
    assert not stated.notes
    assert found.equity.equals(stated.equity)
    above.warmup = 1
    assert len(backtest(close, above).equity) == 200


@pytest.mark.parametrize("assets", [1, 3])
def test_bars_that_a_signal_keeps_stay_where_they_were(assets):
    close, kept, closes = walks(30, assets, 0), [], []

    def keeps_some(bars):
        closes.append(bars.close)
        if len(bars) % 3:
            kept.append((len(bars), bars if len(bars) % 2 else bars["A"]))
        return np.ones(assets)

    backtest(close, keeps_some)
    assert [len(rows) for rows in closes] == list(range(1, 31))
    assert len(kept) == 20
    for count, bars in kept:
        assert len(bars.close) == len(bars.returns) == count
