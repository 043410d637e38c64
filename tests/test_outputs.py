"""No output replaces a file of another kind, an export is all or nothing, and any console works."""

import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from backtester import ParameterError, Result, backtest
from backtester.cli import app_for
from backtester.data import sample
from backtester.signals import Hold

PRICES = sample().close[["KO", "PEP"]].iloc[:400].rename_axis("Date")
GRID = ["--signal", "RSI(n)", "--grid", "n=5,9"]
WALK = ["walk-forward", "prices.csv", *GRID, "--train", "200", "--test", "100"]
WRITERS = [
    ["run", "prices.csv", "--report"],
    ["run", "prices.csv", "--save"],
    ["sweep", "prices.csv", *GRID, "--csv"],
    [*WALK, "--csv"],
    ["screen", "prices.csv", "--csv"],
]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    return tmp_path


@pytest.fixture(scope="module")
def runs():
    return [backtest(PRICES[[symbol]], Hold()) for symbol in ("KO", "PEP")]


def test_each_output_replaces_its_own_kind_and_no_other(here):
    for number, writer in enumerate(WRITERS):
        for _ in range(2):
            assert CliRunner().invoke(app_for(), [*writer, f"out{number}"]).exit_code == 0
    before = contents(here)
    for number, writer in enumerate(WRITERS):
        for name in before.keys() - {f"out{number}"}:
            refusal = CliRunner().invoke(app_for(), [*writer, name]).exception
            assert str(refusal).startswith(f"{name} exists, and is not")
    assert contents(here) == before


@pytest.mark.parametrize("method", ["report", "save"])
def test_a_method_leaves_a_users_file_alone_until_it_is_deleted(here, runs, method):
    (mine := here / "mine.html").write_text("<!doctype html><p>Made with kelly-backtester</p>")
    with pytest.raises(ParameterError, match="delete that file first"):
        getattr(runs[0], method)(mine)
    assert mine.read_text().endswith("</p>")
    mine.unlink()
    assert getattr(runs[0], method)(mine).stat().st_size > 1000


def test_an_empty_file_may_be_replaced(here, runs):
    (here / "temporary").touch()
    assert Result.load(runs[0].save("temporary")).equity.equals(runs[0].equity)


def test_a_failed_export_leaves_the_folder_as_it_was(here, runs, monkeypatch):
    before, to_csv = contents(runs[0].export(here / "old")), pd.DataFrame.to_csv

    def fill_the_disk(table, *args, **options):
        if "event" in table:  # the ledger is the last table
            raise OSError(28, "No space left on device")
        return to_csv(table, *args, **options)

    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    for folder in ("old", "new"):
        with pytest.raises(OSError, match=f"No space left on device: '{folder}'"):
            runs[1].export(folder)
    assert contents(here / "old") == before
    assert sorted(os.listdir()) == ["old", "prices.csv"]


def test_an_export_never_mixes_two_runs(here, runs):
    runs[0].export(here)
    runs[0].export(here, "parquet")
    assert {"weights.csv", "weights.parquet"} <= contents(here).keys()
    runs[1].export(here)
    assert contents(here).keys() == {"prices.csv", *contents(runs[1].export(here.parent / "b"))}
    assert list(pd.read_csv("weights.csv", index_col=0)) == ["PEP"]


def test_an_export_keeps_a_table_that_the_user_has_changed(here, runs):
    (runs[0].export(here) / "weights.csv").write_text("mine")
    before = contents(here)
    with pytest.raises(ParameterError, match=r"weights\.csv exists"):
        runs[1].export(here)
    assert contents(here) == before


def test_an_export_of_format_1_is_replaced(here, runs):
    (runs[0].export(here) / "summary.json").write_text(json.dumps({"kelly_backtester_export": 1}))
    (here / "weights.parquet").write_text("mine")
    runs[1].export(here)
    assert list(pd.read_csv("weights.csv", index_col=0)) == ["PEP"]
    assert (here / "weights.parquet").read_text() == "mine"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp932"])
def test_a_result_prints_on_any_console(encoding, monkeypatch):
    result = backtest(PRICES.set_axis(["日本", "한국"], axis=1), Hold())
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding))
    print(result, flush=True)
    assert b"Sharpe" in console.buffer.getvalue()


def test_a_command_prints_on_any_console(here):
    PRICES[["KO"]].set_axis(["Close"], axis=1).to_csv("沪深300.csv")
    done = subprocess.run(
        [sys.executable, "-m", "backtester", "run", "沪深300.csv", "--report", "沪.html"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        check=True,
    )
    assert rb"\u6caa\u6df1300" in done.stdout
    assert b"+/-" in done.stdout
