"""Downloads kept on disk, one Parquet file for each symbol and interval.

A file is one whole download and is only ever replaced, since a later split or dividend rescales
all the history before it. Replacing is atomic, so that writers need no lock.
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

from backtester.writing import DRAFTS, replacing

FORMAT = 1
ABANDONED = 86_400  # seconds after which a half-written file has no writer left


class Download(NamedTuple):
    bars: pd.DataFrame  # finished ones only, in the exchange's zone
    currency: str
    kind: str  # EQUITY, ETF, INDEX, ...
    start: float  # what was asked for, in Unix seconds; -inf for everything
    complete: float  # no bar that starts before this is still to come
    expires: float  # when another bar may have finished


def default_folder() -> Path:
    from platformdirs import user_cache_dir

    return Path(os.environ.get("BACKTESTER_CACHE") or user_cache_dir("kelly-backtester"))


def cache_file(folder: Path, symbol: str, interval: str) -> Path:
    """Any symbol gives a plain name of its own, on any file system."""
    digest = hashlib.sha256(symbol.encode()).hexdigest()[:12]
    return folder / f"{re.sub(r'[^A-Z0-9]', '_', symbol)[:30]}-{interval}-{digest}.parquet"


def read_cached(path: Path) -> Download | None:
    """None if the file is absent, damaged or of another format: it can be fetched again."""
    try:
        content = pa.BufferReader(path.read_bytes())  # one read, in case it is being replaced
        bars = pd.read_parquet(content)
        about, bars.attrs = bars.attrs, {}
        found = Download(bars, **about["download"])
        return found if about["format"] == FORMAT and about["digest"] == _digest(found) else None
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return None


def write_cached(path: Path, download: Download) -> None:
    about = download._asdict()
    bars = about.pop("bars").copy()
    bars.attrs = {"format": FORMAT, "download": about, "digest": _digest(download)}
    with replacing(path) as file:
        file.write(bars.to_parquet())
    for left in path.parent.glob(DRAFTS):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED:
                left.unlink()


def _digest(download: Download) -> str:
    """Parquet's own checksums leave out the names, the zone and what was asked for."""
    bars, currency, kind, *times = download
    time = pd.DatetimeIndex(bars.index).as_unit("ns")
    about = repr((list(bars), str(time.tz), currency, kind, list(map(float, times))))
    values = pd.util.hash_pandas_object(bars.set_axis(time)).to_numpy()
    return hashlib.sha256(about.encode() + values.tobytes()).hexdigest()
