import gzip
import io
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest

from backtester import DataError
from backtester.data import load, options, read_dated
from backtester.data.readers import files

FRAME = pd.DataFrame({"Close": np.arange(100.0, 200)}, pd.date_range("2024", periods=100))


@pytest.mark.parametrize("name", ["X.parquet", "X.xlsx", "X.csv.gz", "X.csv.xz", "X.zip"])
def test_a_cut_binary_file(tmp_path, name):
    path = tmp_path / name
    writers = {".parquet": FRAME.to_parquet, ".xlsx": FRAME.to_excel}
    writers.get(path.suffix, FRAME.to_csv)(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(DataError, match=rf"{name} cannot be read.*cut short"):
        load(path)


def zipped(members):
    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def skipped(prices):
    return [note for note in prices.notes if note.startswith("Skipped")]


@pytest.mark.parametrize("name", ["X.zip", "X.csv.zip", "X.csv.bz2", "X.csv.xz"])
def test_what_pandas_compresses(tmp_path, name):
    FRAME.to_csv(tmp_path / name)
    assert load(tmp_path / name).close["X"].tolist() == FRAME["Close"].tolist()
    assert read_dated(tmp_path / name)["Close"].tolist() == FRAME["Close"].tolist()


def test_a_zip_file_of_several_kinds_in_folders(save):
    FRAME.to_excel(book := io.BytesIO())
    members = {"us/etfs/A.CSV": FRAME.to_csv(), "us/B.parquet": FRAME.to_parquet()}
    members |= {"us/C.xlsx": book.getvalue(), "terms.pdf": "%PDF", "empty/": ""}
    members |= {"__MACOSX/us/._A.CSV": b"\0\5", "us/.DS_Store": b"\0"}
    path = save(zipped(members), "all.zip")
    prices = load(path)
    assert sorted(prices.symbols) == ["A", "B", "C"]
    assert (prices.close.iloc[-1] == 199).all()
    assert skipped(prices)[0].startswith(f"Skipped in {path}: terms.pdf. ")
    assert load(path / "us/etfs").symbols == load(path / "us/*/A.*").symbols == ("A",)


def test_a_folder_reads_its_zip_files_and_names_what_it_skips(save):
    folder = save(FRAME.to_csv(), "etfs/A.csv").parent
    save(zipped({"B.csv": FRAME.to_csv()}), "etfs/B.csv.zip")
    save(b"\0", "etfs/.DS_Store")
    assert (load(folder).symbols, skipped(load(folder))) == (("A", "B"), [])
    save(FRAME.to_csv(), "etfs/C.dat")
    save(FRAME.to_csv(), "etfs/old/D.csv")
    assert "C.dat, old." in skipped(load(folder))[0]
    assert load([folder, folder / "C.dat", folder / "old"]).symbols == ("A", "B", "C", "D")


def test_a_zip_file_is_limited_by_its_unpacked_size(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(DataError, match="past the limit"):
        load(save(zipped({"A.csv": "0" * 6000, "B.csv": "0" * 6000}), "X.zip"))


@pytest.mark.parametrize("cell", ["XFD60", "H30000", "XFD1048576", "A1048576"])
def test_a_stray_far_cell_changes_nothing(tmp_path, cell):
    with pd.ExcelWriter(path := tmp_path / "X.xlsx") as writer:
        FRAME.to_excel(writer, startrow=2, startcol=2)
        writer.sheets["Sheet1"][cell] = "x"
    assert load(path).close["X"].tolist() == FRAME["Close"].tolist()


def test_bars_beyond_a_long_gap_are_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "X.xlsx") as writer:
        FRAME[:3].to_excel(writer, startcol=5000)
        FRAME[3:].to_excel(writer, startcol=5000, startrow=999_990, header=False)
    assert load(path).close["X"].tolist() == FRAME["Close"].tolist()


def test_a_stray_far_cell_in_an_opendocument_sheet(tmp_path):
    def row(*texts, before=""):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return f"<table:table-row>{before}{''.join(map(cell.format, texts))}</table:table-row>"

    rows = row("Date", "Close") + row("2024-01-02", 7) + row("2024-01-03", 8)
    rows += '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/>'
    rows += "</table:table-row>"
    rows += row("x", before='<table:table-cell table:number-columns-repeated="16000"/>')
    with ZipFile(path := tmp_path / "X.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    assert load(path).close["X"].tolist() == [7, 8]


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
