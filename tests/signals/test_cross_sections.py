import numpy as np
import pandas as pd
import pytest

from backtester import BacktestError, backtest
from backtester.engine import clock
from backtester.signals import (
    RSI,
    Blend,
    Drift,
    Fallback,
    Filter,
    Hold,
    Momentum,
    Neutral,
    Precomputed,
    Rank,
    Sleeves,
)
from backtester.sizers import AsWeights, EqualWeight
from tests.markets import FREE, table, walks
from tests.strategies import spread

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

FOUR = table(A=[1], B=[1], C=[1], D=[1])
CLOSE = walks(120, 10, 0).join(walks(120, 10, 1).add_suffix("2"))
SECTORS = pd.Series(np.arange(20) % 3, CLOSE.columns)


def constant(**score):
    return lambda bars: score


def only(*symbols):
    return lambda bars: np.isin(bars.symbols, symbols)


def first(signal, sizer=None, **options):
    return backtest(FOUR, signal, sizer, **options).targets.iloc[0].round(12).tolist()


def targets(signal, sizer=None, close=CLOSE):
    return backtest(close, signal, sizer, **FREE).targets


ORDERED = constant(A=-1, B=-2, C=-3, D=-4)


@pytest.mark.parametrize("assets", [6, 20])
def test_ranks_equal_those_of_pandas_with_ties_and_gaps(assets):
    close, random = CLOSE.iloc[:, :assets], np.random.default_rng(0)
    given = (close * 0 + random.integers(-4, 5, close.shape)).where(
        random.random(close.shape) > 0.2
    )
    signal, count = Precomputed(given), given.count(axis=1).to_numpy()[:, None]
    expected = (2 * given.rank(axis=1) - count - 1) / np.maximum(count - 1, 1)
    np.testing.assert_allclose(targets(Rank(signal), AsWeights(), close), expected.fillna(0))
    longs = given.rank(axis=1, method="min", ascending=False) <= np.maximum(count * 3 // 10, 1)
    shorts = given.rank(axis=1, method="min") <= 2
    ours = targets(Rank(signal, top=0.3, bottom=2), AsWeights(), close)
    np.testing.assert_array_equal(ours, 1.0 * longs - shorts)


def test_groups_are_ranked_apart_however_they_are_given(tmp_path):
    ranks = CLOSE.pct_change(5).dropna().T.groupby(SECTORS).rank(ascending=False).T
    SECTORS.rename_axis("Symbol").rename("Sector").to_csv(tmp_path / "sectors.csv")
    SECTORS.map("sector {}".format).rename(str.lower).to_csv(tmp_path / "bare.csv", header=False)
    tables = SECTORS.to_frame("sector").assign(name="?").rename_axis("ticker"), *tmp_path.iterdir()
    for groups in SECTORS, dict(SECTORS), SECTORS.groupby(SECTORS).groups, *tables:
        ours = targets(Rank(Momentum(5), top=2, groups=groups))
        np.testing.assert_allclose(ours, (ranks <= 2) / 6)


@pytest.mark.parametrize(
    ("passing", "drop", "weights"),
    [
        ("", False, [0, 0, 0, 0]),
        ("C", False, [0, 0, 0.5, 0]),
        ("C", True, [0, 0, 1, 0]),
        ("BCD", False, [0, 0.5, 0.5, 0]),
    ],
)
def test_a_rank_picks_only_what_passes_the_filter(passing, drop, weights):
    assert first(Rank(Filter(ORDERED, only(*passing), drop), top=2)) == weights


@pytest.mark.parametrize(
    "wrap",
    [
        lambda signal: signal,
        lambda signal: Rank(signal),
        lambda signal: Filter(signal, Hold()),
        lambda signal: Blend([signal, signal]),
        lambda signal: Neutral(signal),
    ],
)
def test_what_a_filter_rejected_is_neither_bought_nor_shorted(wrap):
    inner = wrap(Filter(Momentum(5), when=Momentum(20)))
    passes = CLOSE.pct_change(20).dropna() > 0
    for signal in Rank(inner, top=8, bottom=4), Rank(inner), Neutral(inner):
        held = targets(signal, EqualWeight()) != 0
        assert held.to_numpy().any()
        assert not (held & ~passes).to_numpy().any()


def test_a_filter_of_weights_keeps_them_or_shares_them_out():
    weights = {"A": 0.4, "B": 0.1, "C": 0.3}
    assert first(Filter(weights, only("A", "B"))) == [0.4, 0.1, 0, 0]
    assert first(Filter(weights, only("A", "B"), drop=True)) == [0.64, 0.16, 0, 0]


def test_a_named_asset_that_is_never_scored_is_pointed_out():
    for signal in Rank(constant(A=1), among="A,B"), Filter({"A": 0.5, "B": 0.5}, constant(A=1)):
        assert any("has no score for B." in note for note in backtest(FOUR, signal).notes)


def test_every_canary_must_pass_and_may_be_only_watched():
    assert first(Filter(Hold(), only("D"), on=["C", "D"])) == [0, 0, 0, 0]
    assert first(Filter(Hold(), only("C", "D"), on="C,D"), watch=["C", "D"])[:2] == [0.5, 0.5]
    assert first(Fallback(Filter({"A": 1}, Rank(ORDERED, top=1), on="B"), "D")) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "other",
    [Rank(RSI(5), top=4), {"A": 0.6, "B": 0.4}, constant(C=1, D=-1), spread, Drift()],
    ids=["book", "weights", "two assets", "pair", "forecast"],
)
def test_a_blend_holds_each_portfolio_with_its_share(other, monkeypatch):
    monkeypatch.setattr(clock, "BLOCK_CELLS", 20 * 30)
    book = Rank(Momentum(10), top=5)
    alone = targets(other).reindex(columns=CLOSE.columns, fill_value=0)
    expected = (0.7 * targets(book) + 0.3 * alone).dropna()
    np.testing.assert_allclose(targets(Blend([book, other], [0.7, 0.3])), expected, atol=1e-15)


def test_two_pairs_each_get_their_share():
    blend = targets(Blend([spread, spread], [0.8, 0.2]))
    np.testing.assert_allclose(blend, targets(spread), atol=1e-15)


def test_a_rank_of_a_blend_ranks_the_sum_of_the_scores():
    composite = Blend([constant(A=9, B=3, C=0, D=1), constant(B=0, C=2.9, D=1)])
    assert first(Rank(composite, top=1)) == [0, 1, 0, 0]
    books = Blend([Rank(ORDERED, top=1), Rank(constant(A=0, B=1, C=2, D=3), top=1)])
    assert first(Rank(books, top=2)) == [0.5, 0, 0, 0.5]


def test_a_fallback_takes_what_is_unused():
    assert first(Fallback(Filter(Hold(), only("A")), {"C": 0.8, "D": 0.2})) == [0.25, 0, 0.6, 0.15]
    assert first(Fallback({"A": 0.5, "B": -0.25}, "D")) == [0.5, -0.25, 0, 0.25]
    assert first(Fallback({"A": 1.5}, "D")) == [1.5, 0, 0, 0]
    assert first(Fallback(Filter(Hold(), only(), drop=True), "D")) == [0, 0, 0, 1]
    assert first(Fallback({"A": 0.7, "B": 0.2, "C": 0.1}, "D"), EqualWeight())[3] == 0


def test_a_fallback_waits_for_the_signal_and_keeps_a_pair_whole():
    assert targets(Fallback(Rank(Momentum(30), top=2), "A")).index[0] == CLOSE.index[30]
    pair = targets(spread)
    expected = pair.assign(C=1 - pair.abs().sum(axis=1))
    np.testing.assert_allclose(targets(Fallback(spread, "C")), expected, atol=1e-12)


@pytest.mark.parametrize("beta", [False, True, "A"])
def test_neutral_is_the_residual_of_least_squares(beta, monkeypatch):
    monkeypatch.setattr(clock, "BLOCK_CELLS", 20 * 25)
    book, returns = Rank(Momentum(10), top=5), CLOSE.pct_change()
    ours, plain = targets(Neutral(book, SECTORS, beta, window=40)), targets(book)
    market = returns["A"] if beta == "A" else returns.mean(axis=1)
    betas = returns.rolling(40).cov(market).div(market.rolling(40).var(), axis=0)
    assert ours.index[0] == CLOSE.index[40 if beta else 10]
    for date, weights in ours.iterrows():
        factors = pd.get_dummies(SECTORS, dtype=float).assign(beta=betas.loc[date] if beta else 0)
        fitted = factors @ np.linalg.lstsq(factors, plain.loc[date])[0]
        np.testing.assert_allclose(weights, plain.loc[date] - fitted, atol=1e-10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rank(Hold(), top=1.0), "a share such as 0.1"),
        (lambda: Rank(Hold(), among=["A", "Z"]), "no prices for 'Z', named in Rank's among"),
        (lambda: Rank(Hold(), among=[]), "must be symbols"),
        (lambda: Rank(Hold(), groups={"A": "x", "B": "x", "C": None}), "no group for C"),
        (lambda: Rank(Hold(), groups={"x": ["A"], "y": ["A"]}), "A is in both x and y"),
        (lambda: Rank(Hold(), groups=["A", "B"]), "groups must be like"),
        (lambda: Rank(spread, among=["A"]), "not with legs"),
        (lambda: Filter(Hold(), Hold(), on="Z"), "named in Filter's on"),
        (lambda: Fallback(Hold(), "Z"), "no prices for 'Z'"),
        (lambda: Neutral(Hold(), beta=0.5), "must be a symbol"),
        (lambda: Neutral(Hold(), beta="Z"), "named in Neutral's beta"),
        (lambda: Neutral(spread), "not with legs"),
    ],
)
def test_what_cannot_be_done_is_refused(make, message):
    with pytest.raises(BacktestError, match=message):
        first(make())


def test_parts_that_cancel_leave_no_side_for_a_sizer_to_bet_on():
    parts = [{"A": 0.1, "B": 0.5}, {"A": 0.2, "B": 0.5}, {"A": -0.3, "B": 0.5}]
    sleeves = Sleeves({str(place): (0.25, part) for place, part in enumerate(parts)})
    for signal in Blend(parts, [1, 1, 1]), sleeves:
        assert backtest(walks(5, 2, 0), signal, EqualWeight()).targets.iloc[-1].tolist() == [0, 1]
