"""Each refusal of a price table names a way out. These tests take it, as the message spells it."""

import ast
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load, load_rate

DAYS = pd.bdate_range("2024-01-15", periods=60, name="Date")
RNG = np.random.default_rng(0)
PRICE = pd.Series(50 * np.exp(RNG.normal(0, 0.01, 60).cumsum()), DAYS).round(2)
LATER = np.arange(60) >= 30
RETURN = PRICE.pct_change().fillna(0)
VOLUME = (1e6 * np.exp(RNG.normal(0, 0.4, 60))).round()
EARNED = PRICE.iloc[-1] / PRICE.iloc[0]

KEYWORD = r"\b(columns|splits)=(\{.*?\})(?= \()|\b(adjusted|accept_jumps|returns)=(True|False)"


def csv(columns, **options):
    return pd.DataFrame(columns, DAYS).to_csv(**options)


def after(factor):
    return (PRICE * np.where(LATER, factor, 1)).round(6)


SPLIT, UNIT = csv({"Close": after(1 / 4)}), csv({"Close": after(1 / 100)})
LAST = csv({"A": PRICE, "Last": 2 * PRICE})
PAID = csv({"Close": PRICE, "Dividends": 0.5 * (DAYS[-1] == DAYS)})
SAMPLED = csv({"PERMNO": 1, "PRC": PRICE, "RET": 0.0, "RETX": np.nan})
DEEP = ",Comp.,Real,Real\nDate,P,Price,Dividend\n" + csv({1: PRICE, 2: 7, 3: 1}, header=False)

# The file, a flag that its refusal names, and then the first asset and what it earned.
FOLLOWED = {
    "a split": (SPLIT, "--splits", "X", EARNED),
    "adjusted prices": (SPLIT, "--adjusted", "X", EARNED / 4),
    "a crash": (SPLIT, "--accept-jumps", "X", EARNED / 4),
    "a unit": (UNIT, "--accept-jumps", "X", EARNED / 100),
    "an open's unit": (csv({"Close": PRICE, "Open": after(100)}), "--accept-jumps", "X", EARNED),
    "lost marks": (csv({"Close": [500, 5000, 5000, 500] * 15}), "--accept-jumps", "X", 1),
    "a misplaced split": (
        csv({"Close": after(1 / 4), "Splits": 4 * (DAYS[33] == DAYS)}),
        "--accept-jumps",
        "X",
        EARNED / 4,
    ),
    "dividends to pay": (PAID, "--unadjusted", "X", EARNED + 0.5 / PRICE.iloc[0]),
    "dividends inside": (PAID, "--adjusted", "X", EARNED),
    "a repeated dividend": (
        csv({"Close": PRICE, "Dividends": 0.5, "Adj Close": PRICE * 1.01 ** np.arange(60)}),
        "--columns",
        "X",
        EARNED * 1.01**59,
    ),
    "an asset named Last": (LAST, "=asset", "A", EARNED),
    "a close named Last": (LAST, "=close", "X", EARNED),
    "a factor": (csv({"Close": PRICE, "Adj factor": 1 + LATER}), "--columns", "X", EARNED),
    "a second close": (csv({"Close": PRICE, "Close.1": 2 * PRICE}), "--columns", "X", EARNED),
    "returns": (csv({"A": RETURN}), "--returns", "A", EARNED),
    "headed returns": (csv({"Return": RETURN}), "--returns", "X", EARNED),
    "returns beside prices": (csv({"A": PRICE, "B": RETURN}), "--columns", "A", EARNED),
    "a volume": (csv({"A": PRICE, "Vaihto": VOLUME}), "--columns", "A", EARNED),
    "prices after all": (csv({"A": 1 + RETURN}), "--returns no", "A", 1 + RETURN.iloc[-1]),
    "no header": (csv({1: PRICE, 2: 7}, header=False), "--columns", "X", EARNED),
    "a deep header": (DEEP, "--columns", "Comp.", EARNED),
    "CRSP's rows, sampled": (SAMPLED, "--columns", "1", EARNED),
}


def advice(message, wanted):
    """The keyword arguments and the flags that a message offers together."""
    for keyword in re.finditer(KEYWORD, message):
        flags = re.search(r"\((--.*?)\)", message[keyword.end() :])[1]
        if wanted in flags:
            name, value = filter(None, keyword.groups())
            return {name: ast.literal_eval(value)}, shlex.split(flags.split(", ")[0])
    raise AssertionError(f"{wanted} is not offered in: {message}")


def refusal(source, **options):
    with pytest.raises(DataError) as error:
        load(source, **options)
    assert " (--" not in str(error.value)
    return error.value.args[0]  # as written, with both spellings


def earned(prices):
    worth = prices.adjusted_close.iloc[:, 0]
    return prices.symbols[0], pytest.approx(worth.iloc[-1] / worth.iloc[0])


@pytest.mark.parametrize(("text", "flag", "symbol", "growth"), FOLLOWED.values(), ids=FOLLOWED)
def test_the_option_that_is_offered_works(cli, text, flag, symbol, growth):
    status, _, err = cli("check", "X.csv", files={"X.csv": text})
    keywords, flags = advice(refusal("X.csv"), flag)
    assert (status, flags[0] in err, f"{min(keywords)}=" in err) == (1, True, False)
    assert earned(load("X.csv", **keywords)) == (symbol, growth)
    status, out, _ = cli("check", "X.csv", *flags)
    assert (status, f"a return of {growth - 1:+,.2%}" in out) == (0, True)


TWO = pd.concat({name: PRICE.rename("Close") for name in "AB"}, names=["Fund"]) * np.repeat(
    [1, 2], 60
)
HOURS = "Date,Close\n2024-01-15 10:00+00:00,5\n2024-01-15 11:00,6\n"

# The file, the words of its refusal, and the options that those words describe.
DESCRIBED = {
    "an unknown close": (
        csv({"Loppu": PRICE, "Volume": 5}),
        "'close'",
        {"columns": {"Loppu": "close"}},
    ),
    "assets named like fields": (
        csv({"A": PRICE, "High": 9}),
        "'asset'",
        {"columns": {"High": "asset"}},
    ),
    "an unknown symbol": (TWO.to_csv(), "'symbol'", {"columns": {"Fund": "symbol"}}),
    "a hundredfold split": (UNIT, "splits=", {"splits": {"X": {DAYS[30]: 100}}}),
    "percent": (csv({"A": 100 * RETURN}), "'percent'", {"returns": "percent"}),
    "gross returns": (csv({"A": 1 + RETURN}), "'gross'", {"returns": "gross"}),
}


@pytest.mark.parametrize(("text", "words", "options"), DESCRIBED.values(), ids=DESCRIBED)
def test_the_option_that_is_described_works(tmp_path, text, words, options):
    (path := tmp_path / "X.csv").write_text(text)
    assert words in refusal(path)
    assert earned(load(path, **options))[1] == EARNED


# The table, the words of its refusal, and the table after the edit that those words describe.
BARS = PRICE.to_frame("Close")
EDITED = {
    "a price of zero": (
        BARS.mask(PRICE.iloc[9] == BARS, 0),
        "empty the cell",
        BARS.mask(PRICE.iloc[9] == BARS),
    ),
    "two rows for a bar": (pd.concat([BARS, 2 * BARS[:1]]), "Delete the wrong row", BARS),
    "two closes": (pd.concat([BARS, 2 * BARS], axis=1), "Keep one", BARS),
    "no dates": (BARS.reset_index(drop=True), "DatetimeIndex", BARS),
    "two assets, one name": ([BARS, 2 * BARS], "give each a name", {"A": BARS, "B": 2 * BARS}),
    "an array": (BARS.to_numpy(), "DataFrame", BARS),
}


@pytest.mark.parametrize(("source", "words", "edited"), EDITED.values(), ids=EDITED)
def test_the_edit_that_is_described_works(source, words, edited):
    assert words in refusal(source)
    assert earned(load(edited))[1] == EARNED


def test_dates_along_a_row_a_zone_and_a_rate(cli):
    BARS.T.to_csv(path := Path("X.csv"))
    assert "Transpose" in refusal(path)
    pd.read_csv(path, index_col=0).T.to_csv(path)
    assert earned(load(path))[1] == EARNED
    path.write_text(HOURS)
    assert len(load(path, timezone=re.search(r"timezone='(.*?)'", refusal(path))[1])) == 2
    path.write_text(csv({"DTB3": 5.0}))
    assert "load_rate" in refusal(path)
    assert load_rate(path).iloc[0] == 0.05


def test_splits_reach_a_run_and_each_file_of_a_folder(cli):
    files, split = {"X.csv": SPLIT, "Y.csv": csv({"Close": PRICE})}, f"X@{DAYS[30]:%F}=4"
    status, out, _ = cli("check", ".", "--splits", split, files=files)
    assert (status, out.count(f"a return of {EARNED - 1:+.2%}")) == (0, 2)
    assert cli("run", "X.csv", "--signal", "Hold()", "--splits", split)[0] == 0
    for flag, words in ((f"{split},Z@2024-01-16=2", "no prices for 'Z'"), ("X=4", "AAPL@")):
        status, _, err = cli("check", ".", "--splits", flag)
        assert (status, words in err) == (1, True)


def test_a_benchmark_that_needs_an_option_joins_the_prices(cli):
    files, run = {"X.csv": SPLIT, "Y.csv": csv({"Close": PRICE})}, ["run", "--signal", "Hold()"]
    status, _, err = cli(*run, "Y.csv", "--benchmark", "X.csv", files=files)
    assert (status, "--watch" in err) == (1, True)
    joined = ["--benchmark", "X", "--watch", "X"]
    splits = shlex.split(re.search(r"--splits '.*?'", err)[0])
    assert cli(*run, "Y.csv", "X.csv", *joined, *splits)[0] == 0
