import json

import pandas as pd
import pytest

from backtester import Costs, sweep, timing_luck, walk_forward
from backtester.cli.sweep_options import values_of
from backtester.rules import StopLoss, WholeShares
from backtester.schedules import Monthly
from backtester.signals import RSI
from backtester.sizers import Threshold
from tests.cli.test_pairs import PAIR, price_files  # noqa: F401
from tests.research.test_executors import LOCAL
from tests.research.test_sweep import one_core  # noqa: F401

STRATEGY = ["both.csv", "--signal", "RSI(n)", "--sizer", "Threshold(level)", "--costs", "none"]
GRID = ["--grid", "n=5:15:5", "--grid", "level=0, 0.2"]
SAME = (
    PAIR,
    lambda n, level: (RSI(n), Threshold(level)),
    {"n": [5, 10, 15], "level": [0, 0.2]},
)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("10, 20,40,", [10, 20, 40]),
        ("[1, 2]", [1, 2]),
        ("3:5", [3, 4, 5]),
        ("0.1:0.3:0.1", [0.1, 0.2, 0.3]),
        ("9:0:-4,None,20", [9, 5, 1, None, 20]),
        ("mean,wilder", ["mean", "wilder"]),
        ("'a,b',True", ["a,b", True]),
        ("true,FALSE,none", [True, False, None]),
        ("05,10", [5, 10]),
        ("7%,1.5%", [0.07, 0.015]),
        ("5%:15%:5%", [0.05, 0.1, 0.15]),
        ("BTC-USD,4063.T", ["BTC-USD", "4063.T"]),
    ],
)
def test_values_are_read_and_never_evaluated(text, values):
    assert repr(values_of(text)) == repr(values)


def test_sweep_gives_what_python_does(cli):
    code, output, errors = cli("sweep", *STRATEGY, *GRID, "--json", "--csv", "rows.csv")
    swept, told = sweep(*SAME, costs=Costs.none()), json.loads(output)
    assert (code, told["best"]) == (0, swept.best_row)
    assert told["overfitting_probability"] == pytest.approx(swept.overfitting_probability)
    for rows in pd.DataFrame(told["rows"]), pd.read_csv("rows.csv"):
        assert rows["deflated_sharpe"].tolist() == pytest.approx(swept.table["deflated_sharpe"])
    assert "Wrote rows.csv" in errors


@pytest.mark.parametrize(
    ("arguments", "name", "values"),
    [
        ("--grid rebalance=weekly,7,Monthly(day=3)", "rebalance", ["weekly", 7, Monthly(day=3)]),
        ("--grid d=2:3 --rebalance Monthly(d)", "rebalance", [Monthly(2), Monthly(3)]),
        ("--grid costs=none,Costs(1,30)", "costs", [Costs.none(), Costs(1, 30)]),
        ("--grid bp=9,30 --costs Costs(1,bp)", "costs", [Costs(1, 9), Costs(1, 30)]),
        ("--grid cash-rate=0,5%", "cash_rate", [0, 0.05]),
        ("--grid capital=1e3,5000 --rule WholeShares", "capital", [1e3, 5000]),
        ("--grid start=2010-06,2011", "start", ["2010-06", "2011"]),
        (
            "--grid rule=none,StopLoss(0.01,2),[StopLoss(0.02),WholeShares]",
            "rules",
            [[], [StopLoss(0.01, 2)], [StopLoss(0.02), WholeShares()]],
        ),
        (
            "--grid x=0.01,0.02 --rule StopLoss(x) --rule WholeShares",
            "rules",
            [[StopLoss(x), WholeShares()] for x in (0.01, 0.02)],
        ),
    ],
)
def test_a_sweep_varies_an_option_as_python_does(cli, arguments, name, values):
    _, output, _ = cli("sweep", "both.csv", "--signal", "RSI(9)", "--json", *arguments.split())
    fixed = {"rules": [WholeShares()]} if name == "capital" else {}
    expected = sweep(PAIR, (RSI(9), None), {name: values}, **fixed).table["cagr"]
    assert expected.nunique() == len(values)
    assert [row["cagr"] for row in json.loads(output)["rows"]] == pytest.approx(expected)


def test_timing_luck_gives_what_python_does(cli):
    arguments = ["both.csv", "--signal", "RSI(9)", "--rebalance", "weekly", "--csv", "days.csv"]
    luck = timing_luck(PAIR, RSI(9), rebalance="weekly")
    assert json.loads(cli("timing-luck", *arguments, "--json")[1])["sentences"] == luck.sentences
    assert cli("timing-luck", *arguments)[0] == 0  # it may replace its own table
    assert pd.read_csv("days.csv")["cagr"].tolist() == pytest.approx(luck.table["cagr"].tolist())


def test_walk_forward_gives_what_python_does(cli, tmp_path):
    windows = ["--train", "200", "--test", "100", "--gap", "5", "--anchored", "--choose", "cagr"]
    code, output, _ = cli(
        "walk-forward", *STRATEGY, *GRID, *windows, "--json", "--report", "w.html"
    )
    result = walk_forward(*SAME, 200, 100, gap=5, anchored=True, choose="cagr", costs=Costs.none())
    told = json.loads(output)
    assert (code, told["final_equity"]) == (0, pytest.approx(result.equity.iloc[-1]))
    assert [choice["n"] for choice in told["choices"]] == result.choices["n"].tolist()
    assert "The choices" in (tmp_path / "w.html").read_text("utf-8")


@pytest.mark.parametrize(("command", "label"), [("sweep", "Sweeping"), ("walk-forward", "Ranking")])
def test_a_terminal_is_shown_progress(cli, monkeypatch, command, label):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    _, output, errors = cli(command, *STRATEGY, *GRID)
    assert f"{label} 6 settings" in errors
    assert max(map(len, output.splitlines())) <= 80


MINE = """
def trend(n):
    if n == 4:
        raise KeyboardInterrupt
    return lambda bars: [n / 10, 0]
"""


def test_ctrl_c_still_writes_the_finished_rows(cli, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    arguments = ["--signal", "mine.py:trend(n)", "--grid", "n=1:9", "--csv", "rows.csv"]
    code, output, _ = cli("sweep", "both.csv", *arguments)
    assert code == 130
    assert "Interrupted: 4 of 9" in output
    assert pd.read_csv("rows.csv")["n"].tolist() == [1, 2, 3, 9]


@pytest.mark.parametrize("command", ["sweep", "walk-forward"])
def test_a_user_s_prints_stay_out_of_the_json(cli, tmp_path, command):
    (tmp_path / "loud.py").write_text("def trend(n):\n print('hello')\n return lambda bars: [n, 0]")
    arguments = ["--signal", "loud.py:trend(n)", "--grid", "n=1,2", "--json"]
    _, output, errors = cli(command, "both.csv", *arguments)
    assert json.loads(output)
    assert "hello" in errors


@pytest.mark.parametrize("command", [("sweep", *STRATEGY, *GRID), ("screen", "both.csv")])
def test_a_scheduler_s_workers_do_the_work(cli, command):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOCAL) as cluster:
        there = cli(*command, "--scheduler", cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count > 0
    assert there[:2] == cli(*command)[:2]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (["n"], "is not like period=10,20,40"),
        (["n=5", "n=6"], "names n twice"),
        (["n=5", "level=0", "m=1"], "Neither --signal nor --sizer uses m"),
        (["n=range(5,20,5)"], "cannot read 'range(5'"),
        (["n=print(1)"], "cannot read 'print(1)'"),
        (["n=5..25"], "or first:last:step"),
        (["n=9:5"], "must lead from first to last"),
        (["n=1:5:0"], "must lead from first to last"),
        (["n=1:1e30"], "under 1,000,000 steps"),
        (["n=5"], "there is no level"),
    ],
)
def test_a_bad_grid_is_named(cli, grid, message):
    code, _, errors = cli("sweep", *STRATEGY, *(f"--grid={text}" for text in grid))
    assert code == 1
    assert message in errors


AVERAGES = """
def ma(bars, n=100): return bars.close[-1] > bars.close[-n:].mean(axis=0)
ma.warmup = lambda n: n
def above(close, n=100): return close > close.rolling(n).mean()
def make(n):
    from backtester.signals import Vectorized
    return Vectorized(lambda close: above(close, n))
"""


@pytest.mark.parametrize("command", [["sweep"], ["walk-forward", "--train=150"]])
def test_a_function_s_parameter_is_varied_however_it_is_written(cli, command):
    def table(call):
        words = *command, "both.csv", f"--signal=my.py:{call}", "--grid=n=20,60", "--csv=rows.csv"
        assert cli(*words, files={"my.py": AVERAGES})[0] == 0
        return pd.read_csv("rows.csv")

    expected = table("make(n)")
    for call in "ma", "ma(n)", "ma(n=n)", "make", "Vectorized(above(n))":
        pd.testing.assert_frame_equal(table(call), expected)


def test_a_grid_s_name_goes_to_the_signal_or_the_sizer_that_takes_it(cli):
    bare = "both.csv", "--signal=RSI", "--sizer=Threshold", "--costs=none", "--json"
    rows = json.loads(cli("sweep", *bare, "--grid=period=5:15:5", "--grid=level=0,20%")[1])["rows"]
    expected = sweep(*SAME, costs=Costs.none()).table["sharpe"]
    assert [row["sharpe"] for row in rows] == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--signal=RSI(5)", "--grid=period=5,6"], "has an open parameter of that name"),
        (["--signal=Drift", "--sizer=Kelly", "--grid=half_life=5,6"], "Both --signal and --sizer"),
        (["--rule=Taxes(32%,15%)", "--grid=m=1,2"], "Neither --signal nor --sizer uses m"),
        (["--rule=Withdrawals(x)", "--grid=x=3%,4%"], "takes no percent sign"),
        (["--costs=Costs(slippage_bps=x)", "--grid=x=0.1%"], "takes no percent sign"),
    ],
)
def test_a_grid_s_name_or_value_that_fits_nowhere_is_refused(cli, words, message):
    assert message in cli("sweep", "both.csv", *words)[2]
