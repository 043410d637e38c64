"""A plain function's parameters and warm-up, in Python and on the command line."""

from functools import partial

import pytest

from backtester import BacktestError, backtest, sweep, walk_forward
from backtester.cli.specs import build
from backtester.signals import Rank, Trades, Vectorized
from backtester.sizers import AsWeights
from backtester.testing import check_signal
from tests.markets import walks
from tests.research.test_sweep import one_core  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

CLOSE = walks(400, 2, 0)
FILE = """
from backtester.signals import RSI
def ma(bars, n=100, level=0): return bars.close[-1] > bars.close[-n:].mean(axis=0) + level
def above(high, close, n=200): return close > high.rolling(n).mean()
def scaled(forecast, portfolio, by): return forecast.score * by
def make(n, unused=0): return RSI(n)
def of_length(bars): return RSI(bars)
def between(low, high=70): return RSI(low)
def short(b, n=100): return b.close[-1] > b.close[-n]
"""


def ma(bars, n=100):
    return bars.close[-1] > bars.close[-n:].mean(axis=0)


ma.warmup = lambda n: n


def above(close, n=20):
    return close > close.rolling(n).mean()


def by_pandas(n):
    """Half the account in each asset that is above its mean, from the bar that has one."""
    return above(CLOSE, n)[n - 1 :] / 2


@pytest.mark.parametrize(("signal", "n"), [(ma, 100), (partial(ma, n=30), 30)])
def test_the_warm_up_follows_the_parameter(signal, n):
    assert backtest(CLOSE, signal).targets.to_numpy().tolist() == by_pandas(n).to_numpy().tolist()
    check_signal(signal)


def test_a_partial_has_its_function_s_name_and_stated_or_inferred_warm_up():
    def stated(bars, n):
        return bars.close[-1] > bars.close[-n]

    def inferred(bars, n):
        return above(bars.frame(), n).iloc[-1]

    stated.warmup = 40
    result = backtest(CLOSE, partial(stated, n=30))
    assert result.assumptions["signal"] == "stated(n=30)"
    assert str(result).startswith("Stated\n")
    assert result.equity.index[0] == CLOSE.index[39]
    assert backtest(CLOSE, partial(inferred, n=30)).equity.index[0] == CLOSE.index[29]


def test_a_function_of_bars_is_swept_and_walked_forward():
    def by_hand(n):
        return Vectorized(lambda close: above(close, n))

    grid = {"n": [20, 60], "rebalance": ["bar", "weekly"]}
    swept = sweep(CLOSE, ma, grid)
    assert swept.start == CLOSE.index[59]
    assert swept.table["cagr"].tolist() == pytest.approx(sweep(CLOSE, by_hand, grid).table["cagr"])
    ours, other = (walk_forward(CLOSE, x, {"n": [20, 60]}, 150, 80) for x in (ma, by_hand))
    assert ours.equity.tolist() == pytest.approx(other.equity.tolist())
    assert sweep(CLOSE, ma, {"rebalance": ["bar", "weekly"]}).start == CLOSE.index[99]


def test_a_grid_may_name_a_builder_s_parameter_bars():
    swept = sweep(CLOSE, lambda bars: partial(ma, n=bars), {"bars": [20, 60]})
    assert swept.start == CLOSE.index[59]


def test_mistakes_are_named():
    def odd(bars, n=5):
        return [1, 1]

    odd.warmup = lambda length: length
    with pytest.raises(BacktestError, match="warmup takes length, for which odd has no value"):
        backtest(CLOSE, odd)
    with pytest.raises(BacktestError, match="unexpected keyword argument 'm'"):
        sweep(CLOSE, ma, {"m": [1, 2]})
    with pytest.raises(BacktestError, match="name its first argument bars"):
        sweep(CLOSE, lambda b, n: [1, 1], {"n": [1, 2]})


def test_vectorized_waits_for_a_warm_up_and_not_for_a_lookback():
    def stated(close, n=20):
        return above(close, n)

    def first_bar(signal, sizer=None):
        return CLOSE.index.get_loc(backtest(CLOSE, signal, sizer).equity.index[0])

    stated.warmup = lambda n: 3 * n
    assert first_bar(Vectorized(above, lookback=60)) == 19
    assert first_bar(Vectorized(above, warmup=60), AsWeights()) == 59
    assert first_bar(Vectorized(above, warmup=5)) == 19
    assert first_bar(Vectorized(partial(stated, n=30))) == 89
    assert first_bar(Rank(Vectorized(stated), top=1)) == 59
    assert first_bar(Trades(stated, max_bars=5)) == 59


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "my.py").write_text(FILE)
    return path


@pytest.mark.parametrize(
    ("call", "values"),
    [
        ("ma(n=50)", {"n": 50}),
        ("ma(50, level=1)", {"n": 50, "level": 1}),
        ("ma(x)", {"n": 7}),
        ("ma()", {}),
        ("above(50)", {"n": 50}),
        ("scaled(2)", {"by": 2}),
    ],
)
def test_a_spec_s_values_go_to_the_parameters_that_the_run_does_not_pass(file, call, values):
    made = build(f"{file}:{call}", "signal", {"x": 7})
    assert (made.func.__name__, made.args, made.keywords) == (call.split("(")[0], (), values)


@pytest.mark.parametrize("call", ["make(9)", "of_length(9)", "of_length(bars=9)", "between(9)"])
def test_a_function_that_builds_is_called(file, call):
    assert repr(build(f"{file}:{call}", "signal")) == "RSI(period=9)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{}:ma(m=1)", r"keyword argument 'm'. It is ma\(bars, n=100, level=0\)"),
        ("{}:short(n=5)", "an argument named bars or close"),
        ("Vectorized(my.py:above)", r'in front: "my.py:Vectorized\(above\)"'),
        ("Blend([RSI(5), a/my.py:f, a/my.py:g])", r'"a/my.py:Blend\(\[RSI\(5\), f, g\]\)"'),
    ],
)
def test_a_bad_spec_names_the_mend(file, text, message):
    with pytest.raises(BacktestError, match=message):
        build(text.format(file), "signal")
