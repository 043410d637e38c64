import csv

import numpy as np
import pandas as pd
import pytest

from backtester.report import formats
from backtester.report.files import write_csv
from backtester.report.terminal import print_table, table_text


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (formats.signed_percent, 0.1234, "+12.3%"),
        (formats.signed_percent, -1e-9, "0.0%"),
        (formats.percent, np.nan, "n/a"),
        (formats.percent, 3e40, "3.0e+42%"),
        (formats.count, 1234567.8, "1,234,568"),
        (formats.chance, 0.9999, ">99%"),
        (formats.chance, np.nan, "n/a"),
        (formats.plain, 2020, "2020"),
        (formats.plain, pd.NaT, "n/a"),
        (formats.plain, pd.Timestamp("2020-01-02"), "2020-01-02"),
    ],
)
def test_formats(show, value, text):
    assert show(value) == text


def test_a_wide_table_goes_on_below_and_loses_no_digit():
    values = np.arange(24).reshape(2, 12) + 1000.25
    text = table_text(pd.DataFrame(values).add_prefix("a heading "), formats.decimal)
    assert max(map(len, text.splitlines())) <= 80
    assert all(f"{value:,.2f}" in text for value in values.ravel())


def test_markup_and_escape_codes_are_shown_not_obeyed(capsys):
    print_table(pd.DataFrame({"[/b]": ["\x1b[2J"]}, [":smile:"]), title="[red]")
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("[/b]", "\\x1b[2J", ":smile:", "[red]"))


def test_a_spreadsheet_gets_no_formula_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame(
        {"=A1": [-1.5], "kind": pd.Categorical(["@SUM"]), "mixed": [" +1"]},
        pd.Index(["-cmd\r=1"], name="=name"),
    )
    write_csv(table, tmp_path / "t.csv", None)
    with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "'=A1", "kind", "mixed"],
            ["'-cmd\r=1", "-1.5", "'@SUM", "' +1"],
        ]


def test_a_csv_has_the_cells_that_pandas_would_write(tmp_path):
    times = pd.date_range("2024-03-09 09:30", periods=3, tz="America/New_York")
    table = pd.DataFrame(
        {
            "number": [0.1 + 0.2, np.nan, -np.inf],
            "count": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "day": pd.to_datetime(["2024-01-02", None, "2024-01-02"]),
            "kind": pd.Categorical(["é", None, "b"]),
            "any": [[1, 2], None, -1.5],
            "none": [None] * 3,
        },
        pd.MultiIndex.from_arrays([times, [1, 2, 3]], names=["time", None]),
    )
    for part in (table, table.drop(columns="any"), table[:0]):
        write_csv(part, tmp_path / "t.csv", None)
        with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as file:
            assert list(csv.reader(file)) == list(csv.reader(part.to_csv().splitlines()))
        (tmp_path / "t.csv").unlink()


def test_a_time_in_a_table_is_as_short_as_it_can_be():
    times = pd.DatetimeIndex(["2024-01-02", "2024-01-02 10:00", "2024-01-02 10:00:30"], tz="EST")
    rows = formats.cells(pd.DataFrame({"Peak": times}))
    assert [row[1] for row in rows[1:]] == ["2024-01-02", "2024-01-02 10:00", "2024-01-02 10:00:30"]
