"""`load` beside the pandas that a user would write: python benchmarks/reading.py [SCALE].

Each side runs in a fresh process, and the two must give the same closes. Memory is the growth of
that process's peak in one reading. SCALE multiplies the files' rows, to show how both grow.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from timing import (
    best_time,
    in_fresh_process,
    peak_megabytes,
    print_ratio,
    random_walks,
)

from backtester.data import load


def write_bars(path, rows, seed=0):
    (_, close), *_ = random_walks(rows, 1, seed).items()
    time = pa.array(close.index).cast(pa.date32() if close.index.is_normalized else "timestamp[s]")
    scales = {"Open": 1.001, "High": 1.01, "Low": 0.99, "Close": 1.0}
    bars = {"Date": time} | {name: (close * scale).round(6) for name, scale in scales.items()}
    bars["Volume"] = np.arange(rows) + 1_000_000
    csv.write_csv(pa.table(bars), path, csv.WriteOptions(quoting_style="none"))


def write_wide(path, rows, assets):
    random_walks(rows, assets, 0).round(4).rename_axis("Date").to_csv(path)


def with_pandas(path):
    if path.is_file():
        frame = pd.read_csv(path, index_col="Date", parse_dates=["Date"])
        return frame[["Close"]] if "Close" in frame else frame
    files = sorted(path.iterdir())
    frames = {f.stem: pd.read_csv(f, index_col="Date", parse_dates=["Date"]) for f in files}
    return pd.concat(frames, axis=1).xs("Close", axis=1, level=1)


def with_load(path):
    return load(path).quotes.close


def measure(name, path):
    read, before = globals()[name], peak_megabytes()
    read(path)
    megabytes = peak_megabytes() - before
    seconds, close = best_time(lambda: read(path))
    return seconds, megabytes, np.asarray(close)


def compare(work, path):
    (ours, our_memory, close), _ = in_fresh_process("reading:measure", "with_load", path)
    (theirs, memory, wanted), _ = in_fresh_process("reading:measure", "with_pandas", path)
    np.testing.assert_allclose(close, wanted, rtol=1e-12)
    print_ratio(f"{work}, in {our_memory:,.0f} MB", ours, f"pandas, in {memory:,.0f} MB", theirs, 1)


def main(scale=1):
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = Path(scratch, "one.csv"), Path(scratch, "many")
        write_bars(file, 1_000_000 * scale)
        compare(f"A CSV of {1_000_000 * scale:,} rows", file)
        write_bars(file, 5000 * scale)
        compare(f"A CSV of {5000 * scale:,} rows", file)
        write_wide(file, 5000 * scale, 300)
        compare(f"A CSV of 300 assets' closes and {5000 * scale:,} rows", file)
        file.unlink()
        folder.mkdir()
        for asset in range(500):
            write_bars(folder / f"A{asset:03}.csv", 5000 * scale, asset)
        compare(f"500 CSVs of {5000 * scale:,} rows", folder)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
