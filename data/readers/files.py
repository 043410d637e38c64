"""From paths to tables."""

import csv
import glob
import gzip
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from backtester.data.options import MAX_BYTES, Options, check_bytes, check_cells
from backtester.data.readers.delimited import read_delimited
from backtester.data.readers.table import Table, from_arrow
from backtester.errors import DataError

TEXT = (".csv", ".tsv", ".txt", ".gz")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
MAX_WORKBOOK_BYTES = 200 * 10**6


def find_files(path: Path) -> list[Path]:
    """The file itself, the price files directly in a folder, or those that a pattern matches."""
    path = path.expanduser()
    if path.is_file():
        files = [path]
    elif path.is_dir():
        files = sorted(filter(_holds_prices, path.iterdir()))
        if not files:
            raise DataError(
                f"{path} holds no CSV, Excel or Parquet file. Name the folder that the files are "
                "directly in."
            )
    elif not (files := sorted(filter(_holds_prices, map(Path, glob.glob(str(path)))))):
        raise DataError(
            f"{path}: no such file or folder. To download a symbol, use yahoo() (--yahoo)."
        )
    check_bytes(str(path), sum(file.stat().st_size for file in files), MAX_BYTES)
    return files


def find_file(path: Path) -> Path:
    if not path.expanduser().is_file():
        raise DataError(f"{path}: no such file.")
    return find_files(path)[0]


def read_tables(path: Path, options: Options) -> list[Table]:
    """One table, or one for each sheet of a workbook."""
    suffix = path.suffix.lower()
    try:
        if suffix in EXCEL:
            from backtester.data.readers.workbook import read_workbook

            check_bytes(str(path), path.stat().st_size, MAX_WORKBOOK_BYTES)
            return read_workbook(path, options)
        if suffix in PARQUET:
            return [_read_parquet(path)]
        return [_read_text(path, options)]
    except UnicodeError:
        raise DataError(
            f"{path} is not {options.encoding.upper().removesuffix('-SIG')} text. Save it as CSV "
            "UTF-8, or name its encoding: encoding='cp1252' or 'utf-16' (--encoding). "
            "An archive must be unpacked."
        ) from None
    except (OSError, EOFError, csv.Error, zlib.error, pa.ArrowException) as error:
        raise DataError(
            f"{path} cannot be read ({error}). If it is cut short, fetch it again."
            + " If it is text or a web page under this name, save it as CSV." * (suffix in EXCEL)
        ) from None


def _holds_prices(path: Path) -> bool:
    aside = path.name.lower().startswith((".", "~$", "readme", "license"))
    return path.suffix.lower() in TEXT + EXCEL + PARQUET and not aside and not path.is_dir()


def _read_text(path: Path, options: Options) -> Table:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        size = file.seek(MAX_BYTES + 1) if packed else path.stat().st_size
        check_bytes(str(path), size, MAX_BYTES)
        file.seek(0)
        content = memoryview(pa.allocate_buffer(size)).cast("B")  # Arrow's pool reuses its pages
        content = content[: file.readinto(content)]
    if options.encoding != Options.encoding or np.asarray(content).max(initial=0) > 127:
        content = memoryview(str(content, options.encoding).encode())
    return read_delimited(
        content, str(path), Path(path.stem).stem if packed else path.stem, options
    )


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_cells(str(path), file.metadata.num_rows, file.metadata.num_columns)
        return from_arrow(file.read(), str(path), symbol=path.stem)
