import csv
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from backtester import Costs, Forecast, backtest
from backtester.data import sample
from backtester.errors import ParameterError
from backtester.report.run_page import run_page
from backtester.rules import Deposits, StopLoss
from backtester.signals import RSI, Hold
from backtester.sizers import Kelly
from tests.markets import replay, table, walks
from tests.report.browser import check_page

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

HOSTILE = ["</script><img src=x onerror=alert(1)>", "=1+1", "[red]%{y}"]
ODD_RUNS = {
    "ruined": lambda: replay(walks(300, 1, seed=0, volatility=0.04), {"A": 12}),
    "ruined at once": lambda: replay(table(A=[100, 70]), {"A": 5}),
    "never traded": lambda: replay(walks(300, 2, seed=0), {"A": 0, "B": 0}, cash_rate=0.03),
    "no view": lambda: backtest(walks(99, 1, seed=0), lambda bars: [np.nan]),
    "five bars": lambda: backtest(walks(5, 1, seed=0), Hold()),
    "one bar": lambda: backtest(walks(5, 1, seed=0), Hold(), start="2015-01-07", fill="close"),
    "flat prices": lambda: backtest(table(A=[100] * 200), lambda bars: [len(bars) % 3 - 1]),
    "deposits": lambda: backtest(
        walks(300, 2, seed=0), RSI(), rules=[StopLoss(0.02), Deposits(99)]
    ),
}


def hostile_run():
    return backtest(walks(300, 3, seed=1).set_axis(HOSTILE, axis=1), RSI(), benchmark=HOSTILE[0])


def test_the_page_draws_every_chart_and_opens_with_the_answer(tmp_path):
    result = backtest(sample(), RSI(), Kelly())
    seen = check_page(result.report(tmp_path / "run.html"))
    page = run_page(result)
    assert seen.charts == len(page.charts) == len(result.figures) > 20
    assert all(sentence in seen.text[:1500] for sentence in page.opening)
    assert all(sentence in seen.text for sentence in result.verdict.sentences)
    for fact in ("next price", "2 bp slippage", "T-bill rate", "Included"):
        assert fact in seen.text[: seen.text.index("Calendar years")]


def test_symbols_and_titles_stay_text_on_a_phone(tmp_path):
    seen = check_page(hostile_run().report(tmp_path / "run.html", title=HOSTILE[0]), width=390)
    assert seen.text.startswith(HOSTILE[0])
    assert all(seen.text.count(symbol) >= 4 for symbol in HOSTILE)


def test_odd_runs_draw_too(tmp_path):
    pages = [run_page(run()) for run in ODD_RUNS.values()]
    together = replace(pages[0], sections=[part for page in pages for part in page.sections])
    assert check_page(together.write(tmp_path / "odd.html")).charts > 50


@pytest.mark.parametrize("name", ODD_RUNS)
def test_an_odd_run_has_no_stray_nan_in_any_form(name):
    result = ODD_RUNS[name]()
    for text in (repr(result), result._repr_html_(), run_page(result).text()):
        assert not re.search(r"\b(nan|inf|nat)\b", text, re.IGNORECASE)
    assert max(map(len, repr(result).splitlines())) <= 80
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["ruined"] == ("ruined" in name)
    assert "equity" in result.figures
    assert len(result.tables()["account"]) == len(result.equity)


def test_the_short_form_has_the_answer_the_numbers_and_the_warnings():
    result = ODD_RUNS["ruined"]()
    text = " ".join(repr(result).split())
    for part in (*result.verdict.sentences, *result.notes, "Sharpe ratio", "Signal: tilt"):
        assert part in text


def test_a_few_days_return_is_not_stretched_to_a_year():
    result = backtest(table(A=[100, 101, 102, 103, 104]), Hold(), fill="close", cash_rate=0)
    page = run_page(result)
    assert "Annual return" not in page.text() + repr(result) + str(page.headline)
    assert "Assets, over cash +3.9%" in " ".join(page.text().split())


def test_a_ruined_run_is_not_said_to_have_stayed_in_its_cone():
    close = walks(300, 1, seed=0)
    close.iloc[-1] *= 0.58
    page = run_page(replay(close, {"A": 3}))
    (cone,) = (chart for chart in page.charts if chart.name == "cone")
    assert "before ruin" in cone.caption
    assert "Sharpe ratio" not in page.headline


def test_leaving_the_cone_is_flagged_beside_the_answer():
    result = backtest(walks(500, 1, seed=3), lambda bars: Forecast([0.005], [1e-4]))
    assert "ended below the 95% cone" in run_page(result).notes[-1]


@pytest.mark.parametrize("shape", [(1_000_000, 1), (600, 500)])
def test_a_large_page_is_small_and_keeps_its_peak_and_trough(shape, tmp_path):
    steps = np.random.default_rng(0).normal(0, 0.001, shape)
    time = pd.date_range("2020", periods=shape[0], freq="5min")
    prices = pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), time).add_prefix("S")
    result = backtest(prices, RSI(), costs=Costs.none(), rebalance=50)
    path = result.report(tmp_path / "large.html")
    equity = run_page(result).charts[0].traces[0]["y"]
    assert path.stat().st_size < 9e6
    assert (equity.min(), equity.max()) == (result.equity.min(), result.equity.max())


def test_export_keeps_every_number_and_no_formula(tmp_path):
    result = hostile_run()
    result.export(tmp_path, "parquet")
    result.export(tmp_path)
    for name, frame in result.tables().items():
        pd.testing.assert_frame_equal(
            pd.read_parquet(tmp_path / f"{name}.parquet"), frame, check_freq=False
        )
        with open(tmp_path / f"{name}.csv", encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file))
        assert len(rows) == len(frame) + 1
        assert not any(cell.startswith("=") for row in rows for cell in row)
    assert pd.read_csv(tmp_path / "weights.csv")["'=1+1"].to_numpy() == pytest.approx(
        result.weights["=1+1"]
    )
    assert (
        json.loads((tmp_path / "summary.json").read_text())["metrics"] == result.metrics.to_dict()
    )


def test_export_never_overwrites_the_users_own_file(tmp_path):
    (tmp_path / "weights.csv").write_text("mine")
    with pytest.raises(ParameterError, match=r"weights\.csv exists"):
        hostile_run().export(tmp_path)
    with pytest.raises(ParameterError, match="give a folder"):
        hostile_run().export(tmp_path / "all.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_importing_backtest_loads_no_heavy_library():
    code = "import sys; from backtester import backtest; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"plotly", "jinja2", "rich", "statsmodels", "scipy.special", "scipy.optimize"}
    assert not heavy & set(loaded.stdout.split())
