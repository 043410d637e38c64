"""From paths to tables."""

import bz2
import csv
import glob
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from backtester.data.options import MAX_BYTES, LoadOptions, check_bytes, check_cells
from backtester.data.readers.delimited import read_delimited, split_rows
from backtester.data.readers.table import RawRows, RawTable, from_arrow, to_grid
from backtester.data.wording import some
from backtester.errors import DataError

COMPRESSED: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
TEXT = (".csv", ".tsv", ".txt", *COMPRESSED)
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
SYSTEM_FILES = (".", "~$", "__macosx", "thumbs.db", "desktop.ini")  # how their names start
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
NAME_ENCODING = (
    "Save it as CSV UTF-8, or name its encoding with encoding= (--encoding): utf-16-le for UTF-16 "
    "without a byte-order mark, cp1250 (Central European), cp1251 (Cyrillic), cp932 (Japanese) or "
    "gbk (Chinese)."
)
MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_GRID_BYTES = 20 * 10**6


class MissingFileError(DataError):
    """Nothing is at the path, which may have been meant as a symbol."""


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip file, whose path is like `etfs.zip/SPY.csv`."""

    path: Path
    size: int
    member: tuple[ZipFile, ZipInfo] | None = None
    notes: tuple[str, ...] = ()  # about the folder or zip file in which it was found

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def stem(self) -> str:
        return Path(self.path.stem).stem if self.suffix in COMPRESSED else self.path.stem

    def read(self, limit: int) -> bytes:
        """Its bytes, unpacked."""
        check_bytes(str(self), self.size, limit)
        with self.member[0].open(self.member[1]) if self.member else self.path.open("rb") as file:
            if self.suffix not in COMPRESSED:
                return file.read()
            with COMPRESSED[self.suffix](file) as unpacked:
                check_bytes(str(self), unpacked.seek(limit + 1), limit)
                unpacked.seek(0)
                return bytes(unpacked.read())


def find_files(source: str | os.PathLike[str]) -> list[File]:
    """The file itself, those directly in a folder or anywhere in a zip file, or a pattern's.

    The first carries a note that names whatever was skipped.
    """
    if isinstance(source, File):
        return [source]
    path = Path(source).expanduser()
    files: list[File] = []
    skipped: list[Path] = []
    if path.is_file() and not _is_zip(path):
        files = [File(path, path.stat().st_size)]
    elif any(_is_zip(parent) for parent in path.parents):
        members = _members(next(filter(_is_zip, path.parents)))
        members = [m for m in members if m.path.is_relative_to(path) or m.path.match(str(path))]
        files, skipped = _tables_among(members)
    else:
        for entry in _entries(path):
            if _is_zip(entry):
                found, others = _tables_among(_members(entry))
                files, skipped = files + found, skipped + (others if found or others else [entry])
            elif _holds_table(entry) and not entry.is_dir():
                with _reading(entry):
                    files.append(File(entry, entry.stat().st_size))
            else:
                skipped.append(entry)
    if not files:
        raise _nothing_found(path, skipped)
    check_bytes(str(path), sum(file.size for file in files), MAX_BYTES)
    if skipped:
        note = (
            f"Skipped in {path}: {_names(skipped)}. To read such a file or folder, give its own "
            "path too."
        )
        files[0] = replace(files[0], notes=(note,))
    return files


def find_file(source: str | os.PathLike[str]) -> File:
    """The one file that a path names, which may be all that a zip file holds."""
    path = Path(source).expanduser()
    if not path.is_file() and not any(map(_is_zip, path.parents)):
        raise DataError(f"{source}: no such file.")
    first, *others = find_files(source)
    if others:
        raise DataError(f"{source} holds {len(others) + 1:,} tables. Name one, as in {first}")
    return first


def read_tables(file: File, options: LoadOptions) -> list[RawTable]:
    """One table, or one for each sheet of a workbook."""
    with _reading(file.path):
        if file.suffix in EXCEL:
            from backtester.data.readers.workbook import read_workbook

            tables = read_workbook(file.read(MAX_WORKBOOK_BYTES), file.path, options)
        elif file.suffix in PARQUET:
            tables = [_read_parquet(file)]
        else:
            content, encoding = _as_utf8(file.read(MAX_BYTES), options.encoding)
            tables = [read_delimited(content, str(file), file.stem, options)]
            if encoding == "cp1252" and not options.encoding:
                _refuse_garbled_headers(tables[0])
    for table in tables:
        table.notes += file.notes
    return tables


def read_grids(file: File, encoding: str | None = None) -> Iterator[RawRows]:
    """Every row of a small file that may hold several tables: by sheet, or by each separator."""
    with _reading(file.path):
        if file.suffix in EXCEL:
            from backtester.data.readers.workbook import read_sheets

            yield from read_sheets(file.read(MAX_GRID_BYTES), file.path)
        elif file.suffix == ".xml":
            from backtester.data.readers.xml_rows import read_xml

            yield read_xml(file.read(MAX_GRID_BYTES), str(file))
        elif file.suffix in PARQUET:
            check_bytes(str(file), file.size, MAX_GRID_BYTES)
            yield to_grid(_read_parquet(file))
        else:
            yield from split_rows(_as_utf8(file.read(MAX_GRID_BYTES), encoding)[0], str(file))


def _as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text without a byte-order mark, and the encoding that it was in."""
    from charset_normalizer import from_bytes

    if encoding:
        return content.decode(encoding).removeprefix("\ufeff").encode(), encoding
    # Nothing is scored as prose, which tables are not: the first encoding that fits is taken.
    text = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if text is None:
        raise UnicodeError
    return content if text.encoding == "utf_8" and not text.bom else text.output(), text.encoding


def _refuse_garbled_headers(table: RawTable) -> None:
    """Any script decodes as Windows-1252, and its opens and closes would then pass for assets."""
    for header in table.headers:
        if re.search(r"[^\0-\x7f]{4}", header):
            raise DataError(f"{table.name} has the garbled header {header!r}. {NAME_ENCODING}")


def _read_parquet(file: File) -> RawTable:
    from pyarrow import parquet

    source = io.BytesIO(file.read(MAX_BYTES)) if file.member else file.path
    with parquet.ParquetFile(source) as opened:
        check_cells(str(file), opened.metadata.num_rows, opened.metadata.num_columns)
        return from_arrow(opened.read(), str(file), symbol=file.stem)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn the libraries' errors into ours."""
    damaged = (OSError, EOFError, csv.Error, zlib.error, lzma.LZMAError, BadZipFile)
    try:
        yield
    except UnicodeError as error:
        stated = getattr(error, "encoding", None)
        kind = f"{stated} text" if stated else "text in an encoding that is recognised"
        raise DataError(f"{path} is not {kind}. {NAME_ENCODING}") from None
    except PermissionError:
        raise DataError(
            f"{path} may not be read. Close any program that has it open, or allow reading it."
        ) from None
    except (*damaged, pa.ArrowException) as error:
        raise DataError(
            f"{path} cannot be read ({error}). If it is cut short, fetch it again."
            + " If it is text or a web page under this name, save it as CSV."
            * (path.suffix.lower() in EXCEL)
        ) from None
    except RuntimeError as error:  # zipfile's, for a password or a method that it lacks
        reason = "it has a password" if "password" in str(error) else error
        raise DataError(f"{path} cannot be read ({reason}). Unpack it first.") from None


def _entries(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    with _reading(path):
        entries = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path)))
        return sorted(entry for entry in entries if not _is_system_file(entry.name))


def _members(path: Path) -> list[File]:
    """Members are read in memory, and nothing is written. The zip file closes with the last."""
    with _reading(path):
        archive = ZipFile(path)
    members = []
    for info in archive.infolist():
        parts = [part for part in info.filename.replace("\\", "/").split("/") if part.strip(".")]
        if parts and not info.is_dir() and not any(map(_is_system_file, parts)):
            members.append(File(path.joinpath(*parts), info.file_size, (archive, info)))
    return sorted(members, key=str)


def _tables_among(members: list[File]) -> tuple[list[File], list[Path]]:
    """Those to read, and the others. pandas gives a zip file's only member no suffix."""
    if len(members) == 1 and members[0].suffix != ".zip":
        return members, []
    others = [member.path for member in members if not _holds_table(member.path)]
    return [member for member in members if _holds_table(member.path)], others


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _is_system_file(name: str) -> bool:
    return name.lower().startswith(SYSTEM_FILES)


def _holds_table(path: Path) -> bool:
    prose = path.name.lower().startswith(("readme", "license"))
    return path.suffix.lower() in TEXT + EXCEL + PARQUET and not prose


def _names(paths: list[Path]) -> str:
    return some([path.name for path in paths])


def _nothing_found(path: Path, skipped: list[Path]) -> DataError:
    if not skipped and not path.exists():
        return MissingFileError(
            f"{path}: no such file or folder. To download a symbol, use yahoo() (--yahoo)."
        )
    return DataError(
        f"{path} holds no CSV, Excel or Parquet file{f', only {_names(skipped)}' * bool(skipped)}. "
        "Name the files, or the folder that they are directly in. A zip file inside another must "
        "be unpacked."
    )
