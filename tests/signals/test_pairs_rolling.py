import numpy as np
import pytest

from backtester import DataError, backtest, screen_pairs
from backtester.errors import ParameterError
from backtester.signals import RollingPairs
from backtester.sizers import Kelly
from tests.models.planted import reverting, universe
from tests.signals.test_pairs_spread import bars_of, in_blocks, views_of


def held_pairs(views, bar, symbols):
    return {frozenset(basket) for basket in views.legs.take(bar).baskets(symbols) if basket}


def test_each_choice_is_the_screen_of_the_bars_before_it():
    prices = universe(0, 8, 8, 700, 0.8)
    views = views_of(RollingPairs(300, 100, 2), bars_of(prices))
    assert np.isnan(views.score[:299]).all()
    choices = []
    for stop in 300, 400, 500, 600:
        best = screen_pairs(prices[stop - 300 : stop], 1, lags=1).head(2)
        choices.append(frozenset(map(frozenset, zip(best.y, best.x, strict=True))))
        for bar in stop - 1, stop + 98:
            assert held_pairs(views, bar, list(prices)) == choices[-1]
    assert len(set(choices)) > 1


@pytest.mark.parametrize("rule", ["forecast", "bands"])
def test_the_size_of_the_blocks_changes_nothing(rule):
    prices = universe(1, 4, 3, 330, 0.7)
    prices.iloc[:130, 4] = prices.iloc[200:, 0] = prices.iloc[[159, 160, 250], 1] = np.nan
    signal, bars = RollingPairs(120, 40, 2, rule=rule), bars_of(prices, "next")
    whole = in_blocks(signal, bars, len(bars))
    assert np.nansum(np.abs(whole[0]))
    for size in 1, 53:
        for ours, theirs in zip(in_blocks(signal, bars, size), whole, strict=True):
            np.testing.assert_array_equal(ours, theirs)


def test_planted_pairs_pay_whatever_the_order_of_columns():
    prices = universe(2, 10, 2, 1500, 0.9)
    ours, theirs = (backtest(p, RollingPairs(), Kelly()) for p in (prices, prices.iloc[:, ::-1]))
    assert ours.metrics.sharpe > 1
    assert ours.equity.values == pytest.approx(theirs.equity.values, rel=1e-7)


def test_the_bars_that_chose_a_pair_are_no_evidence_for_it():
    views = views_of(RollingPairs(500, 500, 1), bars_of(universe(3, 1, 1, 900, 0.7)))
    assert np.abs(views.score[499:502]).max() < 0.3 * np.abs(views.score[600:]).mean()


def test_with_nothing_to_choose_the_account_is_open_and_in_cash():
    prices = universe(4, 5, bars=700)
    prices["VIX"] = 20 * np.exp(reverting(np.random.default_rng(0), 0.5, 700))
    result = backtest(prices, RollingPairs(), Kelly())
    assert result.equity.index[0] == prices.index[503]
    assert (result.weights == 0).all(axis=None)


def test_choices_by_distance_and_within_groups_are_the_screens():
    prices, groups = universe(0, 4, 4, 400, 0.8), {"a": ["P0", "W0", "W1"], "b": ["P1", "P2", "W2"]}
    for options in ({"method": "distance"}, {"groups": groups}):
        views = views_of(RollingPairs(300, 100, 2, **options), bars_of(prices))
        best = screen_pairs(prices[:300], 1, lags=1, **options).head(2)
        assert held_pairs(views, 299, list(prices)) == {*map(frozenset, best[["y", "x"]].values)}


def test_bad_input_is_named():
    with pytest.raises(ParameterError, match="formation"):
        RollingPairs(20)
    with pytest.raises(DataError, match="from 2 to"):
        backtest(universe(0, 1), RollingPairs())
    with pytest.raises(DataError, match="needs 504 bars"):
        backtest(universe(0, 3, bars=200), RollingPairs())


@pytest.mark.parametrize("method", ["cointegration", "distance"])
def test_only_members_are_paired_and_an_empty_place_stays_in_cash(method):
    prices, left_out = universe(0, 4, 4, 600, 0.7), ["W0", "P1"]
    signal = RollingPairs(300, 200, 3, method=method, rule="sign")
    expected = backtest(prices.drop(columns=left_out), signal).targets
    assert expected.any(axis=None)
    watching = backtest(prices, signal, watch=left_out).targets
    assert watching[expected.columns].values == pytest.approx(expected.values)
    members = (prices * 0 + 1).assign(W0=0, P1=0)
    members.iloc[400:, members.columns.get_loc("P2")] = 0
    targets = backtest(prices, signal, universe=members).targets
    assert not targets["P2"][101:].any()
    assert targets["P3"][:200].values == pytest.approx(expected["P3"][:200].values)


def test_a_time_stop_is_named_for_the_pair_that_it_closed():
    signal = RollingPairs(300, 100, 3, rule="bands", max_bars=4, max_q=1)
    result = backtest(universe(0, 3, 2, 900, 0.9), signal)
    fills, trips = result.trades, result.round_trips
    stops = fills[fills["reason"] == "max_bars"]
    assert len(stops) > 10
    for time, symbol in stops[["time", "symbol"]].values:
        ended = trips["symbol"][(trips["closed"] == time) & (trips["bars"] == 4)]
        told = result.explain(time, symbol).sentences[0].partition("The time stop fired: ")[2]
        assert any(name in told for name in ended)
