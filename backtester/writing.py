"""Writing a file whole or not at all, and never over a file of another kind."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple
from uuid import uuid4
from zipfile import ZipFile

from backtester.errors import ParameterError

DRAFTS = f".{'[0-9a-f]' * 32}.partial"  # matches what a killed writer leaves behind
RUN_FORMAT = "kelly-backtester result"


class FileKind(NamedTuple):
    """A kind of output, and how to recognise an earlier one by its contents."""

    name: str
    recognises: Callable[[BinaryIO], bool]


def is_page(file: BinaryIO) -> bool:
    is_html = file.read(64).lstrip().startswith(b"<!doctype html>")
    return is_html and b"<footer>Made with kelly-backtester" in file.read()


def is_saved_run(file: BinaryIO) -> bool:
    with suppress(Exception), ZipFile(file) as archive:  # zipfile raises many kinds of error
        return RUN_FORMAT.encode() in archive.open("about.npy").read(1024)
    return False


def csv_table(name: str, *columns: str) -> FileKind:
    """A CSV file whose header has these columns."""

    def has_columns(file: BinaryIO) -> bool:
        header = file.readline(2**16).decode("utf-8-sig", "replace")
        return set(columns) <= set(header.strip().split(","))

    return FileKind(name, has_columns)


PAGE = FileKind("a page", is_page)
SAVED_RUN = FileKind("a saved run", is_saved_run)
SWEEP_TABLE = csv_table("a sweep's table", "sharpe", "deflated_sharpe", "ruined")
QUANTILE_TABLE = csv_table("a table of returns by quantile", "time", "1", "2", "ic")
SCREEN_TABLE = csv_table("a screen's table", "y", "x", "q_value", "later_sharpe")
ORDERS_TABLE = csv_table("a list of orders", "symbol", "held", "target", "order")
FRONTIER_TABLE = csv_table("a frontier's table", "portfolio", "mean", "volatility", "growth")
PATHS_TABLE = csv_table("a table of simulated paths", "final", "max_drawdown", "depleted_after")
TIMING_TABLE = csv_table("a table of timing luck", "day", "cagr", "ruined")
WALK_FORWARD_TABLE = csv_table("a walk-forward's table", "in_sample", "out_of_sample")


def check_replaceable(path: str | os.PathLike[str], kind: FileKind | None) -> None:
    """Refuse a path that holds anything but an earlier output of this kind, or nothing."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        raise ParameterError(f"{path} is a folder or a device. Give the name of a file.")
    if kind and target.exists() and target.stat().st_size:
        with target.open("rb") as file:
            if not kind.recognises(file):
                raise ParameterError(
                    f"{path} exists, and is not {kind.name} that kelly-backtester wrote, so it "
                    "was left as it is. Give the output another name, or delete that file first."
                )


@contextmanager
def replacing(path: str | os.PathLike[str], kind: FileKind | None = None) -> Iterator[BinaryIO]:
    """Yield a draft beside `path`, which takes its place once it is whole and on the disk.

    A path that a user chose needs a `kind`. Without one, any file there is replaced.
    """
    check_replaceable(path, kind)
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_in(target.parent)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise naming(path, error) from None
    finally:
        draft.unlink(missing_ok=True)


def draft_in(folder: Path) -> Path:
    return folder / f".{uuid4().hex}.partial"


def naming(path: str | os.PathLike[str], error: OSError) -> OSError:
    """The same error, about the user's path rather than its draft."""
    return type(error)(error.errno, error.strerror or str(error), str(path))
