import json
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from backtester import BacktestError, Costs, DataError, Signal, backtest, rules, sweep
from backtester.analysis.metrics import Performance
from backtester.data import load
from backtester.errors import BacktestWarning, ParameterError
from backtester.schedules import Monthly
from backtester.signals import RSI, Hold, Momentum, Vectorized
from backtester.sizers import AsWeights, FixedWeights, Kelly, Threshold
from tests.markets import market, walks
from tests.report.browser import check_page
from tests.strategies import SIGNALS, SIZERS

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

PRICES = walks(300, 2, 1)
LATE_RATE = pd.Series([0.02], PRICES.index[[100]])
RAGGED = market(200, 5, 3, ragged=True, volatility=0.01)


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """test_executors.py shows that more change nothing."""
    for module in ("dispatcher", "tasks"):
        monkeypatch.setattr(f"backtester.research.parallel.{module}.core_count", lambda: 1)


def rsi(period, level=0.1):
    return RSI(period), Threshold(level)


def assert_rows_are_backtests(swept, prices, build, **options):
    for number, row in swept.table[swept.table["error"] == ""].iterrows():
        alone = backtest(prices, *build(**swept.grid[number]), **options | {"start": swept.start})
        assert alone.equity.index[0] == swept.start
        assert alone.ruined or alone.equity.index.equals(swept.time)
        for name in Performance._fields:
            assert row[name] == approx(alone.metrics[name], rel=1e-9, abs=1e-12, nan_ok=True)
        growth = alone.decompose()
        assert row["sizing"] == approx(growth.groups["sizing"], abs=1e-12)
        assert row["signal_edge"] == approx(growth.groups["signal"], abs=1e-12)
        assert row["alpha"] == approx(alone.metrics["alpha"], rel=1e-7, abs=1e-12)
        assert row["ruined"] == alone.ruined


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fill": "close", "cash_rate": 0.03, "rebalance": "weekly", "start": "2015-07"},
        {"rebalance": 3, "rules": [rules.TrailingStop(0.03), rules.Deposits(500, "weekly")]},
    ],
)
def test_each_row_is_the_single_backtest(options, monkeypatch):
    def build(signal, sizer):
        return SIGNALS[signal], SIZERS[sizer]

    grid = {
        "sizer": ["Proportional", "Kelly", "EntryExit", "class"],
        "signal": ["RSI", "Drift", "PairsSpread", "Vectorized", "class", "function", "block"],
    }
    swept = sweep(RAGGED, build, grid, end="2030", **options)
    assert swept.table["error"].tolist() == [""] * 28
    # The rows share the benchmark of all the assets, where a pair alone has that of its legs.
    monkeypatch.setattr("backtester.run.setup.Setup.narrow_benchmark", lambda *_: None)
    assert_rows_are_backtests(swept, RAGGED, build, end="2030", **options)


def test_long_runs_share_a_signals_book_only_with_its_own_sizers(monkeypatch):
    monkeypatch.setattr("backtester.research.sweeps.recording.BLOCK_CELLS", 1)
    swept = sweep(PRICES, rsi, {"period": [5, 20], "level": [0.0, 0.1, 0.3]})
    assert swept.table["signal_edge"].nunique() == 2
    assert_rows_are_backtests(swept, PRICES, rsi)


class Reckless(AsWeights):
    def plan(self, decisions):
        return 500 * super().plan(decisions)


def test_sizers_that_take_turns_at_one_account_leave_nothing_behind():
    def build(period, level):
        return RSI(period), Threshold(level) if level else Reckless()

    swept = sweep(PRICES, build, {"period": [5, 9], "level": [0.3, 0, 0.1, 0.3]}, cash_rate=0.03)
    assert swept.table["ruined"].tolist() == [False, True, False, False] * 2
    assert_rows_are_backtests(swept, PRICES, build, cash_rate=0.03)


class Scribbler(AsWeights):
    def __init__(self, scale):
        self.scale = scale

    def plan(self, decisions):
        decisions.views.score[:] *= self.scale
        return super().plan(decisions)


def test_a_sizer_that_writes_to_its_views_harms_no_other_row():
    def build(scale):
        return RSI(5), Scribbler(scale)

    swept = sweep(PRICES, build, {"scale": [0.5, -0.3, 0.7]})
    assert_rows_are_backtests(swept, PRICES, build)
    edge = backtest(PRICES, RSI(5)).decompose().groups["signal"]
    assert swept.table["signal_edge"].tolist() == approx([edge] * 3)


OPTION_VALUES = {
    "rebalance": ["bar", "weekly", Monthly(day=7), 3, PRICES.index[::50]],
    "rules": [[], [rules.StopLoss(0.01)], rules.TrailingStop(0.02)],
    "costs": [Costs.none(), Costs(slippage_bps=30)],
    "fill": ["next", "close"],
    "cash_rate": [0, 0.05, pd.Series([0.01, 0.09], PRICES.index[[0, 100]])],
    "capital": [1e3, 1e6],
    "benchmark": ["A", "B", PRICES[["B"]], PRICES["B"][PRICES.index.day_of_week == 4]],
    "bars_per_year": [252, 365],
    "start": ["2015-01", "2015-06"],
    "end": ["2015-09", "2030"],
}


@pytest.mark.parametrize("name", OPTION_VALUES)
def test_any_option_of_backtest_may_be_varied(name):
    grid = {"level": [0, 0.2], name: OPTION_VALUES[name], "period": [5, 30]}
    swept = sweep(PRICES, rsi, grid)
    assert swept.start == PRICES.index[30]
    for number, row in swept.table.iterrows():
        level, value, period = swept.grid[number].values()
        start = max(swept.start, pd.Timestamp(value if name == "start" else "2000"))
        alone = backtest(PRICES, *rsi(period, level), **{name: value} | {"start": start})
        for figure in "cagr", "sharpe", "alpha":
            assert row[figure] == approx(alone.metrics[figure], rel=1e-7)
    assert swept.result(number).equity.equals(alone.equity)
    assert swept.result(**swept.grid[number]).equity.equals(alone.equity)
    assert np.isnan(swept.overfitting_probability) == (name in ("start", "end"))
    assert f"{name}=" in repr(swept)
    assert "grid" in swept.figures
    assert json.dumps(swept.to_dict())


def test_build_may_return_options_and_a_grid_of_options_needs_no_function():
    def build(stop):
        return *rsi(5), {"rules": [rules.StopLoss(stop)]}

    made = sweep(PRICES, build, {"stop": [0.002, 0.01]}).table
    listed = sweep(PRICES, rsi(5), {"rules": [rules.StopLoss(0.002), rules.StopLoss(0.01)]}).table
    assert made["cagr"].tolist() == listed["cagr"].tolist()
    assert made["cagr"].nunique() == 2


def test_a_parameter_that_hides_an_option_is_noted():
    with pytest.warns(BacktestWarning, match="fill is a parameter of the strategy"):
        table = sweep(PRICES, lambda fill: RSI(5, fill), {"fill": ["mean", "wilder"]}).table
    assert table["cagr"].nunique() == 2


def test_fixed_portfolios_all_wait_for_the_last_listing():
    close = PRICES.assign(B=PRICES["B"][100:])
    swept = sweep(close, lambda b: (Hold(), FixedWeights({"A": 1 - b, "B": b})), {"b": [0.4, 0]})
    assert swept.start == PRICES.index[100]
    assert len(swept.table) == 2


def test_rows_follow_the_grid_with_the_last_name_innermost():
    table = sweep(PRICES, rsi, {"period": np.array([5, 9]), "level": (0, 0.2)}).table
    assert table[["period", "level"]].values.tolist() == [[5, 0], [5, 0.2], [9, 0], [9, 0.2]]
    assert table["period"].dtype == int


@pytest.mark.parametrize("windows", [[5, 40, 20], [40, 20, 5], [5, 20, 40]])
def test_a_warm_up_that_is_not_declared_still_sets_the_start(windows):
    def build(name):
        return Vectorized(lambda close: close.pct_change(int(name))), AsWeights()

    swept = sweep(PRICES, build, {"name": map(str, windows)})
    assert swept.start == PRICES.index[40]
    assert len(swept.table) == 3
    assert_rows_are_backtests(swept, PRICES, build)


def test_a_start_that_loses_most_bars_is_noted():
    with pytest.warns(BacktestWarning, match="period=200, level=0.1 is not ready"):
        sweep(PRICES, rsi, {"period": [5, 200], "level": 0.1})


def test_the_winner_s_cautions_are_shown():
    options = {"rules": [rules.StopLoss(0.001)]}
    swept = sweep(PRICES, lambda w: (Hold(), FixedWeights({"A": w})), {"w": [0.5, 1]}, **options)
    assert "The best setting: After a stop, A stayed out" in repr(swept)


def test_a_ruined_setting_is_never_the_best():
    close = pd.DataFrame({"A": 100 * 1.02 ** np.arange(200.0)}, PRICES.index[:200])
    close.iloc[150:] *= 0.7
    close = load(close, adjusted=True)

    def build(weight):
        return Hold(), FixedWeights({"A": weight})

    swept = sweep(close, build, {"weight": [5, -0.1]})
    assert swept.table["ruined"].tolist() == [True, False]
    assert swept.table["sharpe"].idxmax() == 0
    assert swept.best_row == 1
    assert swept.table["deflated_sharpe"][0] == 0
    assert_rows_are_backtests(swept, close, build)


def test_any_row_reopens_as_a_result():
    swept = sweep(PRICES, rsi, {"period": [5, 9], "level": np.arange(0, 0.4, 0.1)})
    alone = backtest(PRICES, *rsi(5, 0.3), start=swept.start)
    for result in swept.result(3), swept.result(period=5, level=0.3):
        pd.testing.assert_series_equal(result.equity, alone.equity)
    assert swept.result().metrics["sharpe"] == swept.table["sharpe"].max() == swept.best["sharpe"]
    with pytest.raises(ParameterError, match="no period of 6"):
        swept.result(period=6, level=0)
    with pytest.raises(ParameterError, match="from 0 to 7"):
        swept.result(8)


class Counted(Signal):
    calls = 0

    def __init__(self, lookback):
        self.warmup = lookback + 1

    def on_bar(self, bars):
        Counted.calls += 1
        return bars.close[-1] / bars.close[-self.warmup] - 1


def test_one_signal_under_many_sizers_runs_once():
    Counted.calls = 0
    grid = {"level": np.arange(6) / 100, "lookback": [10, 20, 5]}
    sweep(PRICES, lambda level, lookback: (Counted(lookback), Threshold(level)), grid)
    assert Counted.calls == 290 + 280 + 295


def test_threads_share_a_signal_too():
    Counted.calls = 0
    with ThreadPoolExecutor(1) as pool:
        sweep(PRICES, lambda f: (Counted(10), Kelly(f)), {"f": [0.2, 0.5, 1]}, executor=pool)
    assert Counted.calls == 290


class Hidden(Signal):
    """Its repr shows neither of its settings."""

    scale = 1

    def __init__(self, sign=1):
        self._signs = np.full(2, sign)

    def on_bar(self, bars):
        return self._signs * self.scale * np.nan_to_num(bars.returns[-1]) * 10


def on_the_class(sign):
    Hidden.scale = sign
    return Hidden()


def unpicklable(sign):
    lock = threading.Lock()
    return lambda bars: lock and sign * np.ones(2)


@pytest.mark.parametrize(
    "make", [Hidden, on_the_class, unpicklable, lambda sign: lambda bars: sign * np.ones(2)]
)
def test_signals_that_only_look_alike_are_not_shared(make, monkeypatch):
    monkeypatch.setattr(Hidden, "scale", 1)

    def build(x):  # its last two values make it seem that x leaves the signal alone
        return make(-1 if x == 2 else 1), Threshold(x / 100)

    swept = sweep(PRICES, build, {"x": [1, 2, 3, 4]})
    assert swept.table["signal_edge"][1] == approx(-swept.table["signal_edge"][0])
    assert_rows_are_backtests(swept, PRICES, build)


def test_a_failure_is_in_its_row_and_costs_the_others_nothing():
    def build(period):
        def fragile(bars):
            return [np.nan] * 2 if len(bars) < 100 else [1 / (len(bars) - 150)] * 2

        return fragile if period == 99 else RSI(period), None

    with pytest.warns(BacktestWarning, match="3 of 5 settings failed"):
        swept = sweep(PRICES, build, {"period": [5, 0, 99, 400, 10]})
    errors = swept.table["error"]
    assert "period must be a whole number" in errors[1]
    assert "On 2015-07-29, the signal fragile raised ZeroDivisionError" in errors[2]
    assert "needs 401 bars" in errors[3]
    assert swept.table["sharpe"].notna().tolist() == [True, False, False, False, True]
    assert swept.start == PRICES.index[10]
    assert_rows_are_backtests(swept, PRICES, build)


def test_ctrl_c_keeps_the_finished_rows():
    def build(period):
        if period == 40:
            raise KeyboardInterrupt
        return rsi(period)

    swept = sweep(PRICES, build, {"period": range(2, 100)})
    assert swept.interrupted
    assert swept.table["period"].tolist() == [*range(2, 40), 99]
    assert "Interrupted: 39 of 98 rows are kept" in repr(swept)
    assert_rows_are_backtests(swept, PRICES, build)


def test_memory_grows_only_by_the_rows():
    prices = walks(3000, 1, 0)

    def peak(periods):
        tracemalloc.start()
        sweep(prices, rsi, {"period": range(2, 2 + periods), "level": np.arange(10) / 20})
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert (peak(100) - peak(1)) / 990 < 2000  # bytes; one run's equity alone is 24,000


def test_a_parameter_may_be_named_as_a_metric():
    table = sweep(PRICES, lambda volatility: Momentum(volatility), {"volatility": [5, 6]}).table
    assert table["param_volatility"].tolist() == [5, 6]
    assert table["volatility"].max() < 0.1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"grid": [5, 10]}, ParameterError, "must map names to values"),
        ({"grid": {"period": []}}, ParameterError, "no values for 'period'"),
        ({"grid": {"period": range(10**12)}}, ParameterError, "more than 1,000,000"),
        ({"grid": {"perod": [5]}}, BacktestError, "Every setting failed.*perod"),
        ({"build": RSI(5)}, ParameterError, "must be a function"),
        ({"build": lambda period: (1, 2, 3)}, BacktestError, "not 3 values"),
        ({"cost": Costs()}, ParameterError, "no option 'cost'"),
        ({"grid": {"period": [5], "fill": ["close"]}, "fill": "next"}, ParameterError, "twice"),
        ({"grid": {"period": [5], "rebalance": ["montly"]}}, BacktestError, "Every setting failed"),
        ({"grid": {"period": 5, "cash_rate": [0, LATE_RATE]}}, DataError, "cash_rate begins"),
        ({"executor": 2}, ParameterError, "Executor"),
        ({"benchmark": "SPX"}, DataError, "not a symbol"),
        ({"cash_rate": LATE_RATE}, DataError, "cash_rate begins"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        sweep(PRICES, **{"build": rsi, "grid": {"period": [5]}} | arguments)


@pytest.mark.parametrize("bars", [3, 4, 7, 40])
@pytest.mark.parametrize("periods", [[1], [1, 1], [1, 0]])
def test_the_smallest_sweeps_still_speak(bars, periods):
    swept = sweep(PRICES[:bars], lambda period: Momentum(period), {"period": periods})
    assert "The best setting is period=1" in repr(swept)
    assert swept.to_dict()["best"] == 0
    assert "grid" in swept.figures


def test_the_heat_map_has_each_cell_s_best():
    grid = {"kind": ["mean", "wilder"], "period": [5, 9, 14, 20], "level": [0, 0.1, 0.2]}
    swept = sweep(PRICES, lambda kind, period, level: (RSI(period, kind), Threshold(level)), grid)
    cells = swept.table.pivot_table("sharpe", "level", "period", "max")
    np.testing.assert_array_equal(swept.figures["grid"].data[0].z, cells)


def test_the_page_is_drawn_and_text_stays_text(tmp_path):
    grid = {"period": [0, 5, 9], "tag": ["<script>alert(1)</script>", "[red]"]}
    swept = sweep(PRICES, lambda period, tag: RSI(period), grid)
    charts, text = check_page(swept.report(tmp_path / "sweep.html"))
    assert charts == 4
    assert "<script>alert(1)</script>" in text
    assert "[red]" in repr(swept)
