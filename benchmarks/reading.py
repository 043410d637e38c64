"""`load` beside the pandas that a user would write: python benchmarks/reading.py [SCALE].

The two must give the same closes. Memory is the growth of a fresh process's peak in one
reading. SCALE multiplies the files' rows, to show how both grow.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from timing import (
    in_fresh_process,
    median_time,
    peak_megabytes,
    race,
    random_walks,
    run_rows,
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


def write_folder(path, rows, assets):
    path.mkdir()
    for asset in range(assets):
        write_bars(path / f"A{asset:03}.csv", rows, asset)


def with_pandas(path):
    if path.is_file():
        frame = pd.read_csv(path, index_col="Date", parse_dates=["Date"])
        return frame[["Close"]] if "Close" in frame else frame
    files = sorted(path.iterdir())
    frames = {f.stem: pd.read_csv(f, index_col="Date", parse_dates=["Date"]) for f in files}
    return pd.concat(frames, axis=1).xs("Close", axis=1, level=1)


def with_load(path):
    return load(path).quotes.close


def memory_of(name, path):
    before = peak_megabytes()
    globals()[name](path)
    return peak_megabytes() - before


def compare(work, write, *sizes):
    with tempfile.TemporaryDirectory() as scratch:
        write(path := Path(scratch, "prices.csv"), *sizes)
        ours, theirs = (
            in_fresh_process("reading:memory_of", name, path)[0]
            for name in ("with_load", "with_pandas")
        )
        race(
            f"{work}, in {ours:,.0f} MB",
            lambda: with_load(path),
            f"pandas, in {theirs:,.0f} MB",
            lambda: median_time(lambda: with_pandas(path)),
            1,
            rtol=1e-12,
        )


def rows_at(scale=1):
    few, many = 5000 * scale, 1_000_000 * scale
    yield compare, f"A CSV of {many:,} rows", write_bars, many
    yield compare, f"A CSV of {few:,} rows", write_bars, few
    yield compare, f"A CSV of 300 assets' closes and {few:,} rows", write_wide, few, 300
    yield compare, f"500 CSVs of {few:,} rows", write_folder, few, 500


if __name__ == "__main__":
    run_rows(rows_at(*map(int, sys.argv[1:])), [])
