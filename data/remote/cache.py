"""Downloads kept on disk, one Parquet file for each symbol and interval.

A file is only ever replaced whole, and atomically, so that writers need no lock.

Format 1 holds Yahoo's bars as they came. Format 2 holds them in major currency units, with capital
gains inside the dividends, and records yfinance's repairs.
"""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from backtester.data.remote.repair import in_major_units, standard_bars
from backtester.writing import DRAFTS, replacing

FORMAT = 2
ABANDONED = 86_400  # seconds after which a half-written file has no writer left


class Download(NamedTuple):
    """One symbol's bars, and the span of time for which they are all that Yahoo has."""

    bars: pd.DataFrame  # finished ones only, in the exchange's zone
    currency: str
    kind: str  # EQUITY, ETF, INDEX, ...
    start: float  # what was asked for, in Unix seconds; -inf for everything
    complete: float  # no bar that starts before this is still to come
    expires: float  # when another bar may have finished
    repair: bool = False  # whether yfinance was asked to repair them
    repair_error: str = ""  # why it could not


def default_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("BACKTESTER_CACHE") or user_cache_dir("kelly-backtester"))


def cache_file(folder: Path, symbol: str, interval: str) -> Path:
    """Any symbol gives a plain name of its own, on any file system."""
    digest = hashlib.sha256(symbol.encode()).hexdigest()[:12]
    return folder / f"{re.sub(r'[^A-Z0-9]', '_', symbol)[:30]}-{interval}-{digest}.parquet"


def read_cached(path: Path) -> Download | None:
    """None if the file is absent, damaged or of a later format: it can be fetched again."""
    try:
        content = pa.BufferReader(path.read_bytes())  # one read, in case it is being replaced
        bars = pd.read_parquet(content)
        about, bars.attrs = bars.attrs, {}
        found, version = Download(bars, **about["download"]), about["format"]
        if version not in (1, FORMAT) or about["digest"] != _digest(found, version):
            return None
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return None
    return _from_format_1(found) if version == 1 else found


def _from_format_1(found: Download) -> Download:
    bars, currency = in_major_units(found.bars, found.currency)
    return found._replace(bars=standard_bars(bars, bars), currency=currency)


def write_cached(path: Path, download: Download) -> None:
    about = download._asdict()
    bars = about.pop("bars").copy()
    bars.attrs = {"format": FORMAT, "download": about, "digest": _digest(download, FORMAT)}
    with replacing(path) as file:
        file.write(bars.to_parquet())
    for left in path.parent.glob(DRAFTS):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED:
                left.unlink()


def _digest(download: Download, version: int) -> str:
    """Parquet's own checksums leave out the names, the zone and what was asked for."""
    bars, currency, kind, *times, repair, repair_error = download
    time = pd.DatetimeIndex(bars.index).as_unit("ns")
    about = repr((list(bars), str(time.tz), currency, kind, list(map(float, times))))
    if version > 1:
        about += repr((repair, repair_error))
    values = pd.util.hash_pandas_object(bars.set_axis(time)).to_numpy()
    return hashlib.sha256(about.encode() + values.tobytes()).hexdigest()
