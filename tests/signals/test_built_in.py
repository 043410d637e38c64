import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, BacktestWarning, Costs, DataError, backtest
from backtester.data import load
from backtester.signals import RSI, Blend, Drift, Filter, Hold, Momentum, Precomputed, Rank
from backtester.sizers import AsWeights, Kelly, Proportional
from tests.markets import FREE, table, walks
from tests.strategies import spread

NAN = np.nan


def scores(close, signal):
    return backtest(close, signal, AsWeights(), **FREE).targets


def constant(**score):
    return lambda bars: score


@pytest.mark.parametrize(
    ("smoothing", "rsi"), [("wilder", [50, 83.33, 50]), ("mean", [50, 65.67, 67.69])]
)
def test_rsi_by_hand(smoothing, rsi):
    """Tang's is over log returns: ln 1.2 / (ln 1.1 + ln 1.2), then ln 1.2 / (ln 1.2 + ln 12/11)."""
    score = scores(table(A=[10, 11, 10, 12, 11]), RSI(2, smoothing))["A"]
    assert (50 * (1 - score)).tolist() == approx(rsi, abs=0.005)


def test_rsi_equals_its_formula_in_pandas():
    close = walks(3000, 3, 0)
    moves = np.log(close).diff()
    rsi = moves.clip(lower=0).rolling(20).sum() / moves.abs().rolling(20).sum()
    np.testing.assert_allclose(scores(close, RSI(20)), (1 - 2 * rsi).dropna(), atol=1e-12)


def test_rsi_is_exact_after_a_round_trip_or_moves_one_way():
    ticks = pd.Series(np.random.default_rng(0).choice([-2, -1, 1, 2], 2000))
    close = table(A=(10_000 + ticks.cumsum()).to_numpy() / 100)
    score = scores(close, RSI(4))["A"].to_numpy()
    rise, swings = (moves.rolling(4).sum().to_numpy()[4:] for moves in (ticks, ticks.abs()))
    is_whole = (rise == 0) | (abs(rise) == swings)
    assert score[is_whole].tolist() == (-np.sign(rise[is_whole])).tolist()


def test_rsi_of_a_flat_price_is_neutral():
    assert scores(table(A=[3, 7, 5, 5, 5]), RSI(2))["A"].iloc[-1] == 0


@pytest.mark.parametrize(("column", "final"), [("Close", 1.1078), ("AdjClose", 1.0474)])
def test_rsi_on_voo_ends_where_tang_s_does(real_prices, column, final):
    voo = pd.read_csv(real_prices / "market/core/VOO.csv", index_col=0, parse_dates=True)
    result = backtest(voo[column].rename("VOO"), RSI(20), **FREE, end="2023-11-30", capital=1)
    assert result.equity.iloc[-1] == approx(final, abs=5e-5)


@pytest.mark.parametrize("signal", [RSI(5), Momentum(5)], ids=repr)
def test_another_asset_s_calendar_does_not_change_a_score(signal):
    stock = walks(90, 1, 0)
    both = load([stock, table("2015-01-01", B=np.linspace(1, 2, 125))])
    options = {"end": stock.index[-1], "bars_per_year": 252, **FREE}
    alone, together = (
        backtest(p, signal, AsWeights(), **options).targets["A"] for p in (stock, both)
    )
    pd.testing.assert_series_equal(together[alone.index], alone, check_freq=False)


def test_momentum_is_the_trailing_return():
    assert scores(table(A=[100, 50, 110, 60]), Momentum(2))["A"].tolist() == approx([0.1, 0.2])


def test_hold_shares_the_capital_among_the_listed():
    result = backtest(table(A=[1, 1, 1], B=[NAN, 1, 1]), Hold(), Proportional())
    assert result.targets.to_numpy().tolist() == [[1, 0], [0.5, 0.5], [0.5, 0.5]]


class TestPrecomputed:
    def test_columns_are_matched_by_label(self):
        targets = scores(table(A=[1], B=[1], C=[1]), Precomputed(table(C=[0.3], A=[0.1])))
        assert targets.iloc[0].tolist() == [0.1, 0, 0.3]

    def test_a_row_dated_between_bars_takes_effect_at_the_next(self):
        close = table("2024-01-04", "B", A=[1, 1, 1])
        rows = pd.DataFrame({"A": [0.5, 1]}, pd.to_datetime(["2024-01-04", "2024-01-06"]))
        assert scores(close, Precomputed(rows))["A"].tolist() == [0.5, 0.5, 1]

    def test_a_period_is_known_at_its_end(self):
        close = table("2024-01-30", A=[1, 1, 1])
        rows = pd.DataFrame({"A": [1.0]}, pd.period_range("2024-01", periods=1, freq="M"))
        assert scores(close, Precomputed(rows)).index[0] == pd.Timestamp("2024-01-31")

    @pytest.mark.parametrize(
        ("text", "reading"),
        [
            ("date;A\n2024-01-01;0,25\n2024-01-02;0,5\n", {}),
            (",A\n2023-12-31,\n2024-01-01,25%\n2024-01-02,50%\n", {}),
            ("A,Date\n0.5,2 Jan 2024\n0.25,1 Jan 2024\n", {}),
            ("date,A\n45292,0.25\n45293,0.5\n", {}),
            ("date,A\n2024-01-01 00:00-05:00,0.25\n2024-01-02 00:00-05:00,0.5\n", {}),
            ("date,A\n01/01/2024,0.25\n02/01/2024,0.5\n", {"dayfirst": True}),
        ],
    )
    def test_a_file_as_people_save_it(self, tmp_path, text, reading):
        (tmp_path / "scores.csv").write_text(text)
        signal = Precomputed(tmp_path / "scores.csv", **reading)
        assert scores(table(A=[1, 1]), signal)["A"].tolist() == [0.25, 0.5]

    def test_a_file_s_times_keep_their_offsets(self, tmp_path):
        (tmp_path / "scores.csv").write_text("date,A\n2024-01-01 09:30-05:00,1\n")
        close = table("2024-01-01 12:00", "h", A=[1] * 5).tz_localize("UTC")
        assert scores(close, Precomputed(tmp_path / "scores.csv")).index[0].hour == 15

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("date,A\n01/01/2024,1\n02/01/2024,1\n", "could be day-first or month-first"),
            ("date,A\n2024-01-01,1\n,2\n2024-01-03,1\n", "row 3, column 'date': the date is"),
            ("date,A\n2024-01-01,1\n2024-01-02,buy\n", "row 3, column 'A': 'buy' is not"),
        ],
    )
    def test_a_bad_file_is_refused(self, tmp_path, text, message):
        (tmp_path / "scores.csv").write_text(text)
        with pytest.raises(DataError, match=message):
            Precomputed(tmp_path / "scores.csv")

    def test_a_table_that_has_run_out_is_pointed_out(self):
        weekly = Rank(Precomputed(table(freq="7D", A=[1, 2, 3])))
        assert backtest(table(A=[1] * 25), weekly).notes == ()
        with pytest.warns(BacktestWarning, match="ends on 2024-01-15, and its last row stands"):
            backtest(table(A=[1] * 40), weekly)

    @pytest.mark.parametrize(
        ("rows", "message"),
        [
            (table(Z=[1]), "no prices for 'Z'"),
            (table(A=[np.inf]), "infinite for A on 2024-01-01"),
            (table(A=[1]).reset_index(drop=True), "indexed by date"),
            (pd.concat([table(A=[1])] * 2), "two rows dated 2024-01-01"),
        ],
    )
    def test_a_bad_table_is_refused(self, rows, message):
        with pytest.raises(DataError, match=message):
            scores(table(A=[1]), Precomputed(rows))


class TestCombinations:
    CLOSE = table(A=[1], B=[1], C=[1], D=[1])

    def first(self, signal):
        return scores(self.CLOSE, signal).iloc[0].tolist()

    def test_a_blend_of_the_same_assets_is_the_weighted_sum(self):
        blend = Blend([constant(A=1, B=1), constant(A=-1, B=0.5)], [0.25, 0.5])
        assert self.first(blend) == [-0.25, 0.5, 0, 0]

    def test_a_blend_of_a_forecast_with_itself_is_that_forecast(self):
        close, options = walks(200, 2, 0), {"cash_rate": 0.05, "costs": Costs.none()}
        blended = backtest(close, Blend([Drift(), Drift()]), Kelly(), **options)
        np.testing.assert_allclose(
            blended.targets, backtest(close, Drift(), Kelly(), **options).targets
        )

    def test_a_blend_keeps_the_legs_of_a_pair(self):
        close = walks(50, 3, 0)
        blend = backtest(close, Blend([spread, constant(C=1)]), **FREE).targets
        alone = backtest(close, spread, **FREE).targets / 2
        np.testing.assert_allclose(blend, alone.assign(C=0.5))
        assert (blend["A"] == -blend["B"]).all()
        assert blend["A"].any()

    @pytest.mark.parametrize(("drop", "weights"), [(False, [0.5, 0, 0, 0]), (True, [1, 0, 0, 0])])
    def test_a_filtered_view_leaves_its_share_idle_unless_dropped(self, drop, weights):
        signal = Filter(constant(A=1, B=1), when=constant(A=0.1, B=-3, C=1), drop=drop)
        assert backtest(self.CLOSE, signal, Proportional()).targets.iloc[0].tolist() == weights

    def test_ranks_run_from_minus_one_to_one(self):
        assert self.first(Rank(constant(A=9, B=-5, C=0.1))) == [1, -1, 0, 0]
        assert self.first(Rank(constant(A=1, B=1, C=0))) == [0.5, 0.5, -1, 0]

    def test_top_and_bottom_let_ties_in(self):
        assert self.first(Rank(constant(A=9, B=-5, C=9, D=0), top=1, bottom=1)) == [1, -1, 1, 0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: RSI(0),
        lambda: RSI(2.5),
        lambda: RSI(14, "ema"),
        lambda: Momentum(-1),
        lambda: Drift(prior_sharpe=NAN),
        lambda: Precomputed([1, 2]),
        lambda: Blend(RSI()),
        lambda: Blend([RSI(), Hold()], [1]),
        lambda: Filter(RSI, Hold()),
        lambda: Rank(RSI(), top=0),
    ],
)
def test_bad_parameters_are_refused_at_construction(make):
    with pytest.raises(BacktestError):
        make()
