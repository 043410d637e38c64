import gzip

import numpy as np
import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load, options
from backtester.data.readers import files

FRAME = pd.DataFrame({"Close": np.arange(100.0, 200)}, pd.date_range("2024", periods=100))


@pytest.mark.parametrize("name", ["X.parquet", "X.xlsx", "X.csv.gz"])
def test_a_cut_binary_file(tmp_path, name):
    path = tmp_path / name
    writers = {".parquet": FRAME.to_parquet, ".xlsx": FRAME.to_excel, ".gz": FRAME.to_csv}
    writers[path.suffix](path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DataError, match=rf"{name} cannot be read.*cut short"):
        load(path)


def test_a_spreadsheet_error_in_a_price_is_refused(tmp_path):
    frame = FRAME.astype(object)
    frame.iloc[3, 0] = "#DIV/0!"
    frame.to_excel(path := tmp_path / "X.xlsx")
    with pytest.raises(DataError, match="sheet 'Sheet1', row 5, column 'Close': '#DIV/0!'"):
        load(path)


def test_sources_that_are_not_there(tmp_path):
    for source, message in [
        (tmp_path / "SPY", "no such file.*yahoo"),
        (tmp_path, "holds no CSV"),
        ([], "nothing to load"),
        (np.ones(3), "'ndarray'"),
        (None, "'NoneType'"),
        (pd.DataFrame(), "empty"),
        (FRAME.reset_index(drop=True), "no dates"),
    ]:
        with pytest.raises(DataError, match=message):
            load(source)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(path := tmp_path / "X.csv", "wb") as sparse:
        sparse.truncate(options.MAX_BYTES + 1)
    with pytest.raises(DataError, match="limit of 4 GB"):
        load(path)


def test_the_limit_is_on_unpacked_bytes(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(DataError, match="past the limit"):
        load(save(gzip.compress(b"0" * 20_000), "X.csv.gz"))


def test_a_small_long_table_cannot_become_a_vast_wide_one(monkeypatch):
    monkeypatch.setattr(options, "MAX_CELLS", 9_999)
    with pytest.raises(DataError, match="100 rows by 100 columns is past the limit"):
        load(FRAME.assign(Symbol=[f"A{n}" for n in range(100)]))


def test_a_vast_frame_is_refused_before_it_is_copied():
    values = np.broadcast_to(1.0, (300_000, 1000))
    time = pd.date_range("2024", periods=len(values), freq="min")
    with pytest.raises(DataError, match="limit of 250,000,000"):
        load(pd.DataFrame(values, time, [f"A{n}" for n in range(1000)], copy=False))
