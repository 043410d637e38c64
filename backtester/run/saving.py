"""A run as one file: a NumPy archive of what happened, with no pickle and no orders to replay."""

import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.lib.npyio import NpzFile

from backtester import __version__
from backtester.analysis.benchmark import one_series
from backtester.analysis.run import Analysis
from backtester.engine.history import History
from backtester.errors import DataError
from backtester.report.files import Place, as_json
from backtester.writing import RUN_FORMAT, SAVED_RUN, replacing

VERSION = 1

EARNINGS = ("equity", "opening", "costs", "financing", "cash_returns")  # also kept without rules
BY_BAR = (*EARNINGS, "value", "deposits", "traded", "priced", "promised")
BY_ASSET = ("weights", "targets")
OWN_BY_BAR = ("own_cash_returns", "own_delayed")
OWN_BY_ASSET = ("own_signal", "own_returns")
ARRAYS = (*BY_BAR, *BY_ASSET, *OWN_BY_BAR, *OWN_BY_ASSET, "decisions", "holdings", "ledger")
ATTRIBUTES = {name: name for name in ARRAYS} | {  # of `History`, by their names in the file
    "own_cash_returns": "signal_cash_returns",
    "own_delayed": "signal_delayed",
    "own_signal": "signal_bets",
    "own_returns": "signal_returns",
}


class SavedHistory(History):
    """Its arrays are given, so no account is replayed."""

    def __init__(self, **known: Any) -> None:
        vars(self).update(known)


def save(run: Analysis, path: Place) -> Path:
    import pyarrow

    history, time = run.history, run.history.signal_time
    about = {
        "format": RUN_FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "symbols": history.symbols,
        "events": history.events,
        "capital": history.capital,
        "bars_per_year": history.bars_per_year,
        "priced_per_year": history.priced_per_year,
        "own_per_year": history.signal_per_year,
        "first_row": history.rows.start,
        "zone": pyarrow.timestamp("ns", time.tz).tz,
        "time_name": history.time.name,
        "assumptions": run.assumptions,
        "notes": run.notes,
    }
    arrays = {name: getattr(history, ATTRIBUTES[name]) for name in ARRAYS} | {
        "about": np.frombuffer(json.dumps(as_json(about)).encode(), np.uint8),
        "own_time": (time.tz_convert(None) if time.tz else time).to_numpy(),
        "benchmark": one_series(history.benchmark_marks),
    }
    if history.without_rules is not None:
        arrays |= {f"unruled_{name}": getattr(history.without_rules, name) for name in EARNINGS}
    with replacing(path, SAVED_RUN) as file:
        np.savez(file, allow_pickle=False, **arrays)
    return Path(path)


def load(path: Place) -> tuple[History, dict[str, Any], list[str]]:
    try:
        with (
            Path(path).expanduser().open("rb") as file,
            NpzFile(file, allow_pickle=False) as archive,
        ):
            about = json.loads(archive["about"].tobytes())
            if about["format"] != RUN_FORMAT:
                raise ValueError
            if about["version"] > VERSION:
                raise DataError(
                    f"{path} was saved by kelly-backtester {about['written_by']}, in a later "
                    "format than this release reads. Upgrade kelly-backtester."
                )
            return restored(about, dict(archive)), about["assumptions"], about["notes"]
    except DataError:
        raise
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}.") from None
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError, zlib.error):
        raise DataError(f"{path} is damaged, or was not written by result.save().") from None


def restored(about: dict[str, Any], arrays: dict[str, Any]) -> History:
    time = pd.DatetimeIndex(arrays["own_time"])
    if about["zone"]:
        time = time.tz_localize("UTC").tz_convert(about["zone"])
    rows = slice(about["first_row"], about["first_row"] + len(arrays["equity"]))
    unruled = None
    if "unruled_equity" in arrays:
        unruled = SavedHistory(**{name: arrays[f"unruled_{name}"] for name in EARNINGS})
    history = SavedHistory(
        **{ATTRIBUTES[name]: arrays[name] for name in ARRAYS},
        signal_time=time,
        rows=rows,
        time=time[rows].rename(about["time_name"]),
        benchmark_marks=arrays["benchmark"][:, None],
        has_deposits=bool(arrays["deposits"].any()),
        without_rules=unruled,
        symbols=tuple(about["symbols"]),
        events=tuple(about["events"]),
        capital=about["capital"],
        fill=about["assumptions"]["fill"],
        bars_per_year=about["bars_per_year"],
        priced_per_year=about["priced_per_year"],
        signal_per_year=about["own_per_year"],
    )
    if not fits_together(history):
        raise ValueError
    return history


def fits_together(history: History) -> bool:
    """Kernels check no bounds, so they must never see arrays that disagree."""
    bars, signal_bars, assets = len(history.time), len(history.signal_time), len(history.symbols)
    shapes = {
        **dict.fromkeys(BY_BAR, (bars,)),
        **dict.fromkeys(BY_ASSET, (bars, assets)),
        **dict.fromkeys(OWN_BY_BAR, (signal_bars,)),
        **dict.fromkeys(OWN_BY_ASSET, (signal_bars, assets)),
        "benchmark_marks": (signal_bars, 1),
        "holdings": (assets,),
    }
    return (
        bars > 0
        and all(
            getattr(history, ATTRIBUTES.get(name, name)).shape == shape
            for name, shape in shapes.items()
        )
        and bool((history.ledger["asset"] < assets).all())
    )
