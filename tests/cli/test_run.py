import json
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

from backtester import Costs, Result, __version__, backtest
from backtester.rules import StopLoss, WholeShares
from backtester.signals import RSI, Blend, Hold, Momentum
from backtester.sizers import FixedWeights, Kelly, VolatilityTarget
from tests.markets import walks

CLOSE = walks(120, 2, 0)
MINE = """
from backtester import Signal

class Trend(Signal):
    def __init__(self, bars=10):
        self.warmup = bars + 1

    def on_bar(self, bars):
        return bars.close[-1] / bars.close[-self.warmup] - 1

def half(forecast, portfolio):
    return print("a user's trace") or forecast.score / 2

def broken(bars):
    return bars.clsoe[-1]
"""


@pytest.fixture
def run(cli):
    files = {
        "prices.csv": CLOSE.to_csv(index_label="Date"),
        "my.py": MINE,
        "bad.py": "x = 1\ny = z",
    }
    return lambda *arguments: cli("run", "prices.csv", *arguments, files=files)


@pytest.mark.parametrize(
    ("arguments", "signal", "sizer", "options"),
    [
        ([], Hold(), None, {}),
        (["--signal", "RSI(5)", "--sizer", "Kelly(fraction=0.25)"], RSI(5), Kelly(0.25), {}),
        (["--signal", "my.py:Trend", "--sizer", "my.py:half"], Momentum(10), None, {}),
        (["--signal", "my.py:Blend([Trend(3), RSI])"], Blend([Momentum(3), RSI()]), None, {}),
        (
            ["--sizer", "VolatilityTarget(FixedWeights({'A': -0.5}))", "--costs", "none"],
            Hold(),
            VolatilityTarget(FixedWeights({"A": -0.5})),
            {"costs": Costs.none()},
        ),
        (
            [
                "--rule",
                "StopLoss(0.02)",
                "--rule",
                "WholeShares",
                "--capital",
                "5000",
                "--fill",
                "close",
            ],
            Hold(),
            None,
            {"rules": [StopLoss(0.02), WholeShares()], "capital": 5000, "fill": "close"},
        ),
        (
            ["--signal", "RSI", "--rebalance", "7", "--cash-rate", "3%", "--start", "2015-03"],
            RSI(),
            None,
            {"rebalance": 7, "cash_rate": 0.03, "start": "2015-03"},
        ),
    ],
)
def test_it_gives_what_python_gives(run, arguments, signal, sizer, options):
    status, out, _ = run(*arguments, "--json")
    expected = backtest(CLOSE, signal, sizer, **options)
    assert status == 0
    assert json.loads(out)["final_equity"] == approx(expected.equity.iloc[-1], rel=1e-12)


def test_it_prints_tables_and_writes_what_is_asked(run):
    status, out, _ = run("--report", "run.html", "--save", "run.zip", "--export", "tables")
    assert status == 0
    assert "Sharpe ratio" in out
    assert "Assets, over cash" in out
    assert Path("run.html").read_text("utf-8").lower().startswith("<!doctype html>")
    assert Path("tables/ledger.csv").exists()
    assert Result.load("run.zip").equity.to_numpy() == approx(
        backtest(CLOSE, Hold()).equity.to_numpy()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--signal", "rsi"], "Did you mean RSI?"),
        (["--signal", "RSI(20"], 'is not like "RSI(20)"'),
        (["--signal", "RSI(0)"], "RSI's period must be a whole number"),
        (["--signal", "RSI(days=3)"], "'days'. It is RSI(period=20, smoothing='mean')."),
        (["--rule", "StopLoss"], "It is StopLoss(distance, cooldown=None)."),
        (["--signal", "RSI(14, wilder)"], "Text needs quotes, as in 'wilder'"),
        (["--signal", "RSI(len('ab'))"], "there is no len"),
        (["--signal", "RSI(2 ** 3)"], "2 ** 3 is not a plain value"),
        (["--sizer", "RSI"], "there is no RSI. The names are"),
        (["--signal", "none.py:Trend"], "There is no file"),
        (["--signal", "my.py"], "as in my.py:"),
        (["--weights", "a=1"], "Did you mean 'A'?"),
        (["--benchmark", "SPX"], "'SPX' is not a symbol of the prices, or a file. The symbols are"),
        (["--weights", "A=60", "B=40"], "Join weights with commas"),
        (["--signal", "my.py:Trnd"], "Did you mean Trend?"),
        (["--signal", "my.py:broken"], "my.py, line 15: return bars.clsoe[-1]"),
        (["--signal", "bad.py:x"], "bad.py, line 2: y = z"),
        (["--cash-rate", "2"], "0.02 is 2%"),
        (["--report", "."], "is a folder"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_gets_one_message(run, arguments, message):
    status, _, err = run(*arguments)
    assert status == 1
    assert message in err
    assert "Traceback" not in err


def test_orders(cli):
    files = {
        "p.csv": "Date,A,B\n2024-01-30,90,40\n2024-01-31,100,30",
        "h.csv": "symbol,shares\nB,30",
    }
    command = ("orders", "p.csv", "--holdings", "h.csv", "--cash", "300", "--costs", "none")
    status, out, _ = cli(*command, files=files)
    assert status == 0
    assert "B 30.00 30 75.0% 50.0% -10 -300.00 A 100.00 0 0.0% 50.0% +6 +600.00" in " ".join(
        out.split()
    )
    assert [row["order"] for row in json.loads(cli(*command, "--json")[1])["orders"]] == approx(
        [-10, 6]
    )


def test_the_demo_shows_one_signal_under_three_sizers_in_one_screen(cli):
    status, out, _ = cli("demo")
    rows = {line[:19].strip(): line[19:].split() for line in out.splitlines()}
    assert status == 0
    assert len(out.splitlines()) <= 27
    assert rows["Signal"] == rows["Signal"][:1] * 3
    assert len(set(rows["Sizing"])) == 3
    assert rows["Work on"] == ["signal", "signal", "sizing"]
    assert Path("demo.html").stat().st_size > 10**6
    assert len(json.loads(cli("demo", "--json")[1])["runs"]) == 3


def test_version(cli):
    assert cli("--version")[:2] == (0, f"kelly-backtester {__version__}\n")


LOGGING = """
class Logging:
    def on_bar(self, bars):
        if len(bars) == 1:
            self.log = open("log.txt", "w")
        self.log.write("x")
        return [1]
"""


def test_a_file_that_a_user_s_signal_left_open_is_written(tmp_path):
    (tmp_path / "my.py").write_text(LOGGING)
    (tmp_path / "A.csv").write_text("Date,Close\n2024-01-02,10\n2024-01-03,11\n2024-01-04,12\n")
    command = [sys.executable, "-m", "backtester", "run", "A.csv", "--signal", "my.py:Logging"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert (tmp_path / "log.txt").read_text() == "xxx"


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_loads_nothing_heavy():
    imported = imported_by("-m", "backtester", "run", "--help")
    assert "typer" in imported
    assert not imported & {"numba", "pandas", "numpy"}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, linking needs Numba")
def test_a_warm_run_loads_no_compiler():
    run = "from backtester import backtest, data, signals; backtest(data.sample(), signals.RSI())"
    _, warm = (imported_by("-c", run) for _ in range(2))
    assert "llvmlite" in warm
    assert "numba" not in warm


def test_a_backtest_loads_no_plotting_quotes_or_statistics():
    imported = imported_by("-c", "from backtester import backtest")
    assert "pandas" in imported
    assert not imported & {"plotly", "yfinance", "statsmodels", "jinja2", "rich", "scipy.stats"}


LOUD = """
from backtester.games import Laplace

def half(forecast, portfolio):
    return print("a user's trace") or forecast.score * 0 + 0.5

class Loud(Laplace):
    def start(self, trials, horses):
        print("a user's trace")
"""


@pytest.mark.parametrize(
    "words",
    [
        "compare two.csv --sizer loud.py:half --sizer EqualWeight",
        "pair A B two.csv --sizer loud.py:half",
        "race --races 20 --trials 5 --learner loud.py:Loud",
    ],
)
def test_a_user_s_prints_spoil_no_command_s_json(cli, words):
    files = {"loud.py": LOUD, "two.csv": walks(300, 2, 0).to_csv(index_label="Date")}
    code, out, errors = cli(*words.split(), "--json", files=files)
    assert (code, "a user's trace" in errors) == (0, True)
    assert "a user's trace" not in json.dumps(json.loads(out))
