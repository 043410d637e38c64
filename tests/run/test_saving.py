import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester import DataError, Result, backtest
from backtester.rules import Deposits, StopLoss
from backtester.signals import RSI, Drift, Hold, PairsSpread
from backtester.sizers import InverseVolatility, Kelly
from tests.markets import market, replay, table, walks

pytestmark = pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")

FORMAT_1 = Path(__file__).with_name("format_1")  # written by release 0.1.0, with its own figures


def hourly(zone):
    return walks(99, 2, seed=1).set_axis(pd.date_range("2024-03-08", periods=99, freq="h", tz=zone))


RUNS = {
    "rules": lambda: backtest(
        market(150, 4, seed=0, ragged=True),
        RSI(5),
        Kelly(),
        rebalance="weekly",
        cash_rate=0.02,
        rules=[StopLoss(0.03), Deposits(500)],
    ),
    "forecast": lambda: backtest(walks(400, 2, seed=1), Drift(), Kelly(), benchmark="B"),
    "zone": lambda: backtest(hourly("America/New_York"), RSI(5)),
    "offset": lambda: backtest(hourly("UTC+05:30"), Hold()),
    "ruin": lambda: replay(table(A=[100, 101, 40, 50, 45]), {"A": 2}),
    "late benchmark": lambda: backtest(
        walks(99, 1, seed=1), RSI(5), Kelly(), benchmark=walks(99, 1, seed=2)["A"][10:]
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_loaded_result_does_all_that_a_fresh_one_does(name, tmp_path):
    fresh = RUNS[name]()
    loaded = Result.load(Result.load(fresh.save(tmp_path / "a.run")).save(tmp_path / "b.run"))
    assert repr(loaded) == repr(fresh)
    assert loaded.assumptions == fresh.assumptions
    assert loaded.decisions.equals(fresh.decisions)
    expected = fresh.tables()
    for part, frame in loaded.tables().items():
        pd.testing.assert_frame_equal(frame, expected[part], check_freq=False, rtol=1e-9)
    assert loaded.figures.keys() == fresh.figures.keys()


def test_a_file_of_the_first_format_still_opens():
    """Holding A through 100, 110, 99, 108.9 from 1,000, with a stop that is never reached."""
    result = Result.load(FORMAT_1 / "four_bars.run")
    assert result.equity.tolist() == pytest.approx([1000, 1100, 990, 1089])
    assert result.ledger["event"].tolist() == ["trade"]
    assert result.decompose().terms.sum() == pytest.approx(np.log(1.089))
    assert result.round_trips["profit"].tolist() == pytest.approx([89])
    assert "StopLoss" in repr(result)


@pytest.mark.parametrize("name", ["plain", "closes", "rules", "pair"])
def test_a_result_of_the_first_release_opens_whole(name, tmp_path):
    result = Result.load(FORMAT_1 / f"{name}.run")
    terms = result.decompose().terms
    figures = {
        "bars": len(result.equity),
        "final_equity": result.equity.iloc[-1],
        "ledger_lines": len(result.ledger),
        "round_trips": len(result.round_trips),
        **result.metrics[["sharpe", "beta"]],
        **terms[["cash", "rules", "costs", "financing"]],
    }
    assert figures == pytest.approx(json.loads((FORMAT_1 / "figures.json").read_text())[name])
    assert terms.sum() == pytest.approx(np.log(result.value.iloc[-1] / result.capital))
    assert "waterfall" in result.figures
    assert len(result.tables()["weights"]) == len(result.equity)
    assert repr(Result.load(result.save(tmp_path / "again.run"))) == repr(result)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("plain", (market(80, 2, seed=0), RSI(5)), {}),
        ("closes", (walks(80, 2, seed=0), RSI(5), InverseVolatility()), {"rebalance": 3}),
        ("pair", (market(150, 2, seed=2), PairsSpread("A", "B")), {}),
    ],
)
def test_the_migration_recovers_the_signals_book_and_the_opens(name, arguments, options):
    old, fresh = Result.load(FORMAT_1 / f"{name}.run"), backtest(*arguments, cash_rate=0, **options)
    names = ["tilt", "timing", "drag"]
    assert old.decompose().terms[names].tolist() == pytest.approx(fresh.decompose().terms[names])


@pytest.mark.parametrize("version", [1, 2])
def test_no_flipped_bit_or_truncation_gives_a_wrong_result(version, tmp_path):
    path = FORMAT_1 / "four_bars.run"
    if version == 2:
        path = Result.load(path).save(tmp_path / "a.run")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    expected, damaged = Result.load(path).to_dict(), tmp_path / "damaged.run"
    # In the directory, a longer comment swallows the entries after it, and no CRC tells.
    comments = [8 * (entry.start() + 33) for entry in re.finditer(b"PK\x01\x02", whole)]
    bits = [*comments, *rng.integers(8 * len(whole), size=100), *range(-176, 0, 5)]
    number = int.from_bytes(whole, "little")
    flips = [
        (number ^ 1 << int(bit) % (8 * len(whole))).to_bytes(len(whole), "little") for bit in bits
    ]
    for content in (*flips, *(whole[:end] for end in range(0, len(whole), 199))):
        damaged.write_bytes(content)
        with suppress(DataError):
            assert Result.load(damaged).to_dict() == expected


@pytest.fixture
def saved(tmp_path):
    return RUNS["ruin"]().save(tmp_path / "a.npz")


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | changes)


def test_a_later_format_asks_for_an_upgrade(saved):
    about = json.loads(np.load(saved)["about"].tobytes()) | {"version": 3}
    rewrite(saved, about=np.frombuffer(json.dumps(about).encode(), np.uint8))
    with pytest.raises(DataError, match="Upgrade"):
        Result.load(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-200]),
        lambda path: path.write_text("Date,Close\n2024-01-01,1\n"),
        lambda path: path.write_bytes(b""),
        lambda path: rewrite(path, equity=np.array([{}], object)),
        lambda path: rewrite(path, targets=np.zeros((1, 1))),
    ],
    ids=["cut short", "prices", "empty", "pickle", "wrong shape"],
)
def test_any_other_file_is_refused(saved, damage):
    damage(saved)
    with pytest.raises(DataError, match=r"a\.npz is damaged, or was not written by"):
        Result.load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"Cannot open .*absent"):
        Result.load(tmp_path / "absent")
