import copy

import numpy as np
import pandas as pd
import pytest

from backtester import DataError, Result, backtest
from backtester.contracts import Bars
from backtester.data import Prices, load
from backtester.errors import BacktestWarning, ParameterError
from backtester.models import DLM
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.signals import PairsSpread, Sleeves, pairs_spread
from backtester.signals.pairs_spread import RULES, TRADE, follow_trades
from backtester.sizers import ConstrainedKelly, Kelly
from tests.models.planted import frame, pair, reverting, universe, walk


def bars_of(prices, fill="close", rate=0.0):
    prices = load(prices)
    return Bars(Setup.of(prices, Options(fill=fill, cash_rate=rate)).tape, len(prices))


def views_of(signal, bars):
    signal.start(bars.until(0))
    return signal.on_block(bars, 0)


def readings_of(prices, fill="close", rate=0.0):
    return pairs_spread.readings_of(PairsSpread("Y", "X"), bars_of(prices, fill, rate))[:, 0]


def in_blocks(signal, bars, size):
    """Every array of the views, joined over blocks of this size."""
    signal.start(bars.until(0))
    blocks = [signal.on_block(bars.until(at + size), at) for at in range(0, len(bars), size)]
    arrays = [[a for a in (*views[:3], *views.legs) if a is not None] for views in blocks]
    return [np.concatenate(parts) for parts in zip(*arrays, strict=True)]


def test_the_hedge_is_the_public_dlm_and_the_spread_moves_as_the_basket_does():
    prices = pair(0, 0.95, 600)
    y, x = np.log(prices / prices.iloc[0]).T.values
    path, readings = DLM(80, 1, mean=(0, 1)).filter(y, x), readings_of(prices)[60:]
    assert readings["beta"][:, 0] == pytest.approx(path.mean[60:, 1], abs=1e-12)
    tradable = np.diff(y[60:]) - readings["beta"][:-1, 0] * np.diff(x[60:])
    next_error = (y - path.forecast.location)[61:]
    assert next_error - readings["spread"][:-1] == pytest.approx(tradable, abs=1e-9)


@pytest.mark.parametrize("phi", [None, 0.98, 0.95, 0.9])
def test_the_forecast_is_calibrated(phi):
    sums = np.zeros(4)
    for seed in range(400):
        bars = bars_of(pair(seed, phi))
        views = views_of(PairsSpread("Y", "X"), bars).take((slice(250, -1), 0))
        earned = (views.legs.weight * bars.returns[251:]).sum(axis=1)
        bet, error = views.score, (earned - views.mean) ** 2 / views.variance
        sums += np.mean([bet * views.mean, bet * earned, (bet * earned) ** 2, error], axis=1)
    claimed, realised, squares, error = sums / 400
    assert 0.85 < error < 1.05
    if phi is None:
        assert 252 * claimed / 2 < 0.1
        assert 252 * (realised - squares / 2) > -0.1
    else:
        assert 0.7 < realised / claimed < 1.35


@pytest.mark.parametrize("opens", [False, True])
def test_noise_in_the_closing_prints_is_an_edge_only_if_it_could_be_traded(opens):
    rng = np.random.default_rng(0)
    day, night = walk(rng, 3000).reshape(-1, 2).T[::-1]
    close = frame({"Y": day + rng.normal(0, 5e-4, 1500), "X": day})
    prices = Prices(close, open=frame({"Y": night, "X": night + rng.normal(0, 5e-4, 1500)}))
    prices = prices if opens else close
    assert readings_of(prices, "close")["chance"][300:].mean() > 0.95
    assert readings_of(prices, "next")["chance"][300:].mean() < 0.3


def test_a_negative_hedge_ratio_buys_or_sells_both_legs():
    prices = pair(1, 0.9, beta=-0.5)
    legs = views_of(PairsSpread("Y", "X"), bars_of(prices)).legs.weight[250:, 0]
    assert np.abs(legs).sum(axis=1) == pytest.approx(1)
    assert np.median(legs, axis=0) == pytest.approx([2 / 3, 1 / 3], abs=0.02)
    assert backtest(prices, PairsSpread("Y", "X"), Kelly()).metrics.sharpe > 1


def test_the_mean_holds_the_cash_rate_on_the_net_exposure():
    bars = bars_of(pair(1, 0.9, 300, beta=-0.5), rate=0.05)
    views = views_of(PairsSpread("Y", "X"), bars).take((-1, 0))
    assert views.mean - views.score * views.variance == pytest.approx(bars.rate_per_bar[-1])


def test_the_naive_rules_lean_against_the_zscore():
    prices = pair(2, 0.9)
    zscore, bars = readings_of(prices)["zscore"][60:], bars_of(prices)
    assert zscore.std() == pytest.approx(1, abs=0.1)
    assert (views_of(PairsSpread("Y", "X", rule="zscore"), bars).score[60:, 0] == -zscore).all()
    signs = views_of(PairsSpread("Y", "X", rule="sign"), bars).score[60:, 0]
    assert (signs == -np.sign(zscore)).all()


def test_bands_open_wide_and_close_near_zero():
    zscore = np.array([1, 2.1, 1, 0.4, 1, -2.5, -0.6, 2.2, -1, 3, np.nan, 1])
    np.testing.assert_array_equal(bands(zscore), [0, -1, -1, 0, 0, 1, 1, -1, 0, -1, np.nan, 0])


def bands(zscore, stop=np.inf, max_bars=np.inf):
    against, trades = -np.array(zscore)[:, None], np.zeros(1, TRADE)
    sides, fired = np.empty(against.shape), np.zeros(against.shape, np.int64)
    follow_trades(against, 2.0, 0.5, stop, max_bars, trades, sides, fired)
    return sides[:, 0].tolist()


def test_a_stopped_trade_stays_out_until_the_spread_has_come_back():
    zscore = [2.1, 3, 4.1, 3, 2.5, 0.4, 2.2, -5, -3]
    assert bands(zscore, stop=4.0) == [-1, -1, 0, 0, 0, 0, -1, 0, 0]
    assert bands(zscore, max_bars=3.0) == [-1, -1, -1, 0, 0, 0, -1, 1, 1]


@pytest.mark.parametrize("rule", RULES)
def test_no_round_trip_outlasts_the_time_stop(rule):
    signal = PairsSpread("Y", "X", rule=rule, max_bars=5)
    assert backtest(pair(0, 0.95, 900), signal).round_trips["bars"].max() == 5


def stops_by_hand(zscore, stop, max_bars):
    """The closes at which "bands" is stopped, with the reason."""
    stops, side, held = {}, 0, None
    for time, z in zscore.dropna().items():
        if side * z <= 0.5:
            side = np.sign(z) * (abs(z) > 2)
            held = 1 if side and abs(z) <= stop else None
        elif held and (side * z > stop or held == max_bars):
            stops[time], held = "zscore_stop" if side * z > stop else "max_bars", None
        elif held:
            held += 1
    return stops


@pytest.mark.parametrize("form", ["alone", "sleeve", "saved", "at the close", "on change"])
def test_the_stop_that_fired_is_named_in_the_fills_the_chart_and_the_words(form, tmp_path):
    signal = PairsSpread("Y", "X", rule="bands", stop=2.6, max_bars=6)
    terms = {"at the close": {"fill": "close"}, "on change": {"rebalance": "on_change"}}
    signal = Sleeves({"pair": (0.5, signal)}) if form == "sleeve" else signal
    result = backtest(pair(0, 0.9, 1500), signal, **terms.get(form, {}))
    result = Result.load(result.save(tmp_path / "pair.run")) if form == "saved" else result
    zscore = result.records["zscore"]["Y"]
    expected = pd.Series(stops_by_hand(zscore, 2.6, 6))
    fills = result.trades[result.trades["reason"].isin(["zscore_stop", "max_bars"])]
    for _, leg in fills.groupby("symbol"):
        assert dict(zip(leg["decided"], leg["reason"], strict=True)) == expected.to_dict()
    assert result.records.columns.unique("name").tolist() == ["zscore"]
    marks = {trace.name: trace.text for trace in result.plot("Y:X").data}
    assert sorted(marks["Stop"] + marks["Time stop"]) == sorted(expected)
    by_z, by_time = (fills[fills["reason"] == why].iloc[0] for why in ("zscore_stop", "max_bars"))
    words = f"The z-score stop fired: Y:X had reached {zscore[by_z['decided']]:+.2f}."
    assert words in result.explain(by_z["time"], "X").sentences[0]
    assert "The time stop fired: Y:X had" in result.explain(by_time["time"], "X").sentences[0]


def test_a_stop_between_decisions_is_named_at_the_next():
    signal = PairsSpread("Y", "X", rule="bands", max_bars=6)
    result = backtest(pair(0, 0.95, 1500), signal, rebalance="weekly")
    stops = pd.DatetimeIndex(stops_by_hand(result.records["zscore"]["Y"], np.inf, 6))
    named = result.trades["decided"][result.trades["reason"] == "max_bars"].unique()
    assert list(named) == [stop + pd.offsets.Week(0, weekday=4) for stop in stops]


def test_a_sizer_that_weighs_costs_obeys_a_stop():
    signal = PairsSpread("Y", "X", max_bars=5)
    fills = backtest(pair(0, 0.9, 600), signal, ConstrainedKelly()).trades
    stopped = fills["position"][fills["reason"] == "max_bars"]
    assert len(stopped) > 10
    assert not stopped.any()


def test_a_basket_finds_its_hedge_ratios_and_pays_where_no_pair_of_its_legs_does():
    rng = np.random.default_rng(0)
    a, b = walk(rng), walk(rng)
    prices = frame({"Y": 0.7 * a - 0.4 * b + reverting(rng, 0.85), "A": a, "B": b})
    signal, logs = PairsSpread("Y", ["A", "B"]), np.log(prices / prices.iloc[0]).values
    betas = pairs_spread.readings_of(signal, bars_of(prices))["beta"][60:, 0]
    path = DLM(80, 2, mean=(0, 0.5, 0.5)).filter(logs[:, 0], logs[:, 1:])
    assert betas == pytest.approx(path.mean[60:, 1:], abs=1e-9)
    assert np.median(betas, axis=0) == pytest.approx([0.7, -0.4], abs=0.05)
    result = backtest(prices, signal, Kelly(), cash_rate=0)
    assert set(result.round_trips["symbol"]) == {"Y:A:B"}
    assert result.metrics.sharpe > 1.5
    assert backtest(prices, PairsSpread("Y", "A"), Kelly(), cash_rate=0).metrics.sharpe < 1


def test_a_pair_is_the_same_beside_a_larger_basket():
    bars = bars_of(universe(0, 2, 2, 400))
    mixed = views_of(PairsSpread([("P0", "W0"), ("P1", "W0", "W1")]), bars)
    alone = views_of(PairsSpread("P0", "W0"), bars)
    assert mixed.score[60:, 0] == pytest.approx(alone.score[60:, 0])


@pytest.mark.parametrize("fill", ["next", "close"])
@pytest.mark.parametrize("rule", RULES)
def test_a_stream_of_single_bars_gives_the_same_views(rule, fill):
    prices = universe(3, 2, 2, 260, 0.8)
    prices.iloc[[100, 101, 150], 0] = prices.iloc[:30, 3] = prices.iloc[120:140, 1] = np.nan
    signal = PairsSpread(["P0", "P1"], ["W0", "W1"], rule=rule, stop=2.5, max_bars=6)
    bars = bars_of(prices, fill, 0.03)
    whole = in_blocks(signal, bars, len(bars))
    assert np.nansum(np.abs(whole[0]), axis=0).all()
    for size in 1, 37:
        for ours, theirs in zip(in_blocks(signal, bars, size), whole, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_a_bar_that_one_leg_misses_is_passed_over_and_the_view_stands():
    prices = pair(4, 0.9, 400)
    gappy, days = prices.copy(), prices.index[[200, 201, 300]]
    gappy.loc[days, "X"] = np.nan
    readings = readings_of(gappy, "next")
    assert readings[199] == readings[200] == readings[201]
    without = readings_of(prices.drop(days), "next")
    assert (np.delete(readings, [200, 201, 300])[60:] == without[60:]).all()


def test_another_assets_calendar_and_the_order_of_columns_change_nothing():
    prices = pair(5, 0.9, 400)
    days = pd.date_range(prices.index[0], prices.index[-1])
    coin = pd.Series(100 * np.exp(walk(np.random.default_rng(0), len(days))), days, name="COIN")
    crowded = pd.concat([coin, prices[["X", "Y"]]], axis=1)
    alone, among = (
        backtest(p, PairsSpread("Y", "X"), cash_rate=0).equity for p in (prices, crowded)
    )
    assert among[alone.index].values == pytest.approx(alone.values, rel=1e-6)


def test_a_flat_leg_has_no_view_until_it_moves_again():
    prices = pair(6, 0.9, 4000)
    prices.iloc[300:3700, 1] = prices.iloc[299, 1]
    score = views_of(PairsSpread("Y", "X", 5), bars_of(prices)).score[:, 0]
    assert np.isnan(score[309:3700]).all()
    assert np.isfinite(np.delete(score, np.s_[309:3700])[60:]).all()


@pytest.mark.parametrize("x", [lambda y: 5.0, lambda y: 2 * y], ids=["constant", "a copy"])
def test_nothing_is_traded_without_a_spread(x):
    prices = pair(7, bars=300)
    with pytest.warns(BacktestWarning, match="never had a view"):
        result = backtest(prices.assign(X=x(prices.Y)), PairsSpread("Y", "X"), Kelly(), cash_rate=0)
    assert (result.equity == 100_000).all()


def test_pairs_share_a_leg_and_the_cap():
    rng = np.random.default_rng(8)
    x = walk(rng, 1000)
    prices = frame({"X": x, "A": x + reverting(rng, 0.9, 1000), "B": x + reverting(rng, 0.9, 1000)})
    signal = PairsSpread([("A", "X"), ("B", "X")])
    before = copy.deepcopy(vars(signal))
    result = backtest(prices, signal, Kelly(max_leverage=1.5))
    targets = result.targets.iloc[200:]
    assert targets.abs().sum(axis=1).max() == pytest.approx(1.5)
    assert (targets.abs().mean() > 0.2).all()
    assert targets.sum(axis=1).abs().mean() < 0.15
    assert result.metrics.sharpe > 1
    assert vars(signal) == before
    assert result.assumptions["signal"] == "PairsSpread(y=['A', 'B'], x=['X', 'X'])"


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("KO",), {}, "takes two symbols"),
        ((["KO", "XOM"], ["PEP"]), {}, "takes two symbols"),
        (("KO", 80), {}, "takes two symbols"),
        (("KO", "KO"), {}, "two different assets"),
        (([("A", "B"), ("A", "B")],), {}, "given twice"),
        (("A", ["B", "B"]), {}, "'B' twice"),
        (("A", "B"), {"rule": "bands", "stop": 1.5}, "beyond the entry"),
        (("A", "B", 0), {}, "half_life"),
        (("A", "B"), {"rule": "best"}, "'zscore'"),
        (("A", "B"), {"entry": 1, "exit": 2}, "nearer to zero"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ParameterError, match=message):
        PairsSpread(*arguments, **options)


def test_an_unknown_symbol_is_named():
    with pytest.raises(DataError, match="no prices for 'Z'"):
        backtest(pair(0, bars=100), PairsSpread("Y", "Z"))


def test_under_a_fill_at_the_next_close_the_opens_teach_nothing():
    close = pair(0, 0.9, 400)
    prices = Prices(close, open=close.shift().bfill())
    late, early = (readings_of(prices, fill)["chance"] for fill in ("next_close", "next"))
    np.testing.assert_array_equal(late, readings_of(close, "next")["chance"])
    assert not np.allclose(late, early, equal_nan=True)


def test_each_pair_records_its_zscore_unless_another_has_its_first_leg():
    prices = universe(0, 2, 2, 200)
    signal = PairsSpread([("P0", "W0"), ("P1", "W1"), ("W1", "W0")], rule="sign")
    recorded = backtest(prices, signal).records["zscore"].dropna(axis=1)
    alone = backtest(prices, PairsSpread("P1", "W1", rule="sign")).records["zscore"]
    assert list(recorded) == ["P0", "P1"]
    assert recorded["P1"].equals(alone["P1"])
