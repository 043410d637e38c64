"""A run as one file: a NumPy archive of what happened, with no pickle and no orders to replay."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from backtester import __version__
from backtester.analysis.benchmark import one_series
from backtester.analysis.run import Analysis
from backtester.contracts import Legs, Views
from backtester.contracts.rankings import Ranking
from backtester.engine.history import History
from backtester.engine.signal_fills import fits
from backtester.engine.state import ENTRY
from backtester.errors import DataError
from backtester.report.files import Place, as_json
from backtester.run.migrations import MIGRATIONS
from backtester.writing import RUN_FORMAT, SAVED_RUN, replacing

VERSION = 2

# These are also kept for the run without its rules.
EARNINGS = ("equity", "opening", "closing", "costs", "financing", "taxes", "cash_returns")
BY_BAR = (*EARNINGS, "value", "deposits", "traded", "priced", "promised", "price_level")
BY_ASSET = ("weights", "targets", "closes", "adjustment")
SIGNAL_BY_ASSET = ("signal_bets", "signal_returns")
OPTIONAL = ("signal_gaps", "signal_unpriced")
OWN_TRADES = ("trade_log", "signal_fills", "signal_parts")
OF_STOPS = ("barred_views", "rule_levels")
OTHERS = ("signal_cash_returns", "signal_decisions", "decisions", "holdings", "ledger")
BASKETS = ("basket_scores", "basket_assets", "basket_weights")
SCORED = ("scores", "score_assets", "score_weights")
ARRAYS = (*BY_BAR, *BY_ASSET, *SIGNAL_BY_ASSET, *OTHERS)
FIGURES = ("capital", "bars_per_year", "priced_per_year", "signal_per_year")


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
        **{name: getattr(history, name) for name in ("symbols", "events", *FIGURES)},
        "zone": pyarrow.timestamp("ns", time.tz).tz,
        "time_name": history.time.name,
        "assumptions": run.assumptions,
        "notes": run.notes,
        "inflation_notes": history.inflation_notes,
        "records": list(history.records),
        "rankings": [list(ranking[:4]) for ranking in history.rankings],
        "sleeves": [] if history.sleeves is None else list(history.sleeves),
    }
    arrays = {
        name: getattr(history, name) for name in (*ARRAYS, *OPTIONAL, *OWN_TRADES, *OF_STOPS)
    } | {
        "about": np.frombuffer(json.dumps(as_json(about)).encode(), np.uint8),
        "signal_time": (time.tz_convert(None) if time.tz else time).to_numpy(),
        "benchmark": one_series(history.benchmark_marks),
    }
    arrays["currency_returns"], arrays["members"] = history.currency_returns, history.members
    for number, ranking in enumerate(history.rankings):
        arrays |= {f"ranked_rows_{number}": ranking.rows, f"ranked_{number}": ranking.scores}
    arrays |= {f"record_{n}": rows for n, rows in enumerate(history.records.values())}
    arrays |= dict(zip(SCORED, (history.scored.score, *(history.scored.legs or ())), strict=False))
    if history.sleeves is not None:
        arrays["sleeves"] = history.sleeves.to_numpy()
    if history.baskets and (legs := history.baskets.legs):
        arrays |= dict(zip(BASKETS, (history.baskets.score, *legs), strict=True))
    if history.tax_returns is not None:
        arrays["tax_returns"] = history.tax_returns
    if history.without_rules is not None:
        arrays |= {f"unruled_{name}": getattr(history.without_rules, name) for name in EARNINGS}
    with replacing(path, SAVED_RUN) as file:
        np.savez(file, allow_pickle=False, **{k: v for k, v in arrays.items() if v is not None})
    return Path(path)


def load(path: Place) -> tuple[History, dict[str, Any], list[str]]:
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise DataError(f"Cannot open {path}: {error.strerror}.") from None
    try:
        arrays = arrays_in(content)
        about = json.loads(arrays["about"].tobytes())
        if about["format"] != RUN_FORMAT:
            raise ValueError("another kind of archive")
        if about["version"] <= VERSION:
            for version in range(about["version"], VERSION):
                MIGRATIONS[version](about, arrays)
            return restored(about, arrays), about["assumptions"], about["notes"]
    except MemoryError:
        raise
    except Exception as error:  # zipfile alone raises seven kinds, by where the damage lies
        raise DataError(
            f"{path} is damaged, or was not written by result.save(). Restore it from a copy, or "
            "run the backtest again."
        ) from error
    raise DataError(
        f"{path} was saved by kelly-backtester {about['written_by']}, in a later format than this "
        "release reads. Upgrade kelly-backtester."
    )


def arrays_in(content: bytes) -> dict[str, Any]:
    """Each member is read whole before it is parsed, since only that checks its CRC."""
    with ZipFile(BytesIO(content)) as archive:
        arrays = {
            name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
        }
    # Damage to the directory can hide members, and zipfile ignores the count at the file's end.
    if len(arrays) != int.from_bytes(content[-12:-10], "little"):
        raise ValueError("some arrays are missing")
    return arrays


def restored(about: dict[str, Any], arrays: dict[str, Any]) -> History:
    time = pd.DatetimeIndex(arrays["signal_time"])
    if about["zone"]:
        time = time.tz_localize("UTC").tz_convert(about["zone"])
    rows = slice(0, len(arrays["equity"]))
    # A file does not mark records as aligned, and kernels would be compiled again for them.
    arrays["ledger"], without_rules = np.asarray(arrays["ledger"], ENTRY), None
    if "unruled_equity" in arrays:
        without_rules = SavedHistory(**{name: arrays[f"unruled_{name}"] for name in EARNINGS})
    history = SavedHistory(
        **{name: arrays[name] for name in ARRAYS},
        **{name: arrays.get(name) for name in (*OPTIONAL, *OWN_TRADES, *OF_STOPS)},
        **{name: about[name] for name in FIGURES},
        currency_returns=arrays.get("currency_returns"),
        members=arrays.get("members"),
        signal_time=time,
        rows=rows,
        time=time[rows].rename(about["time_name"]),
        benchmark_marks=arrays["benchmark"][:, None],
        has_deposits=bool(arrays["deposits"].any()),
        without_rules=without_rules,
        tax_returns=arrays.get("tax_returns"),
        inflation_notes=about["inflation_notes"],
        baskets=saved_views(arrays, BASKETS),
        rankings=[
            Ranking._make((*terms, arrays[f"ranked_rows_{n}"], arrays[f"ranked_{n}"]))
            for n, terms in enumerate(about.get("rankings", ()))
        ],
        scored=saved_views(arrays, SCORED),
        records={name: arrays[f"record_{n}"] for n, name in enumerate(about["records"])},
        symbols=tuple(about["symbols"]),
        events=tuple(about["events"]),
        fill=about["assumptions"]["fill"],
    )
    if "sleeves" in arrays:
        history.sleeves = pd.DataFrame(arrays["sleeves"], history.time, about["sleeves"])
    if not fits_together(history):
        raise ValueError("the arrays' shapes disagree")
    return history


def saved_views(arrays: dict[str, Any], names: tuple[str, str, str]) -> Views | None:
    if names[0] not in arrays:
        return None
    score, *legs = (arrays[name] for name in names if name in arrays)
    return Views(score, legs=Legs(*legs) if legs else None)


def fits_together(history: History) -> bool:
    """Kernels check no bounds, so they must never see arrays that disagree."""
    bars, signal_bars, assets = len(history.time), len(history.signal_time), len(history.symbols)
    copies = 1 if history.signal_parts is None else history.signal_parts.shape[1] // assets
    shapes = {
        "signal_parts": (signal_bars, copies * assets),
        **dict.fromkeys(BY_BAR, (bars,)),
        **dict.fromkeys((*BY_ASSET, "members"), (bars, assets)),
        **dict.fromkeys((*SIGNAL_BY_ASSET, *OPTIONAL, "scheduled_bets"), (signal_bars, assets)),
        "currency_returns": (bars,),
        "signal_cash_returns": (signal_bars,),
        "benchmark_marks": (signal_bars, 1),
        "holdings": (assets,),
        "rule_levels": (bars, assets, 2),
    }
    arrays = ((getattr(history, name), shape) for name, shape in shapes.items())
    return (
        bars > 0
        and (
            history.signal_fills is None or fits(history.signal_fills, signal_bars, copies * assets)
        )
        and all(array is None or array.shape == shape for array, shape in arrays)
        and bool((history.ledger["asset"] < assets).all())
    )
