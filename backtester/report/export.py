"""A run's tables as files."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from backtester.analysis.currency import currency_split
from backtester.analysis.run import Analysis
from backtester.errors import ParameterError, one_of
from backtester.report.balance import uses_inflation
from backtester.report.files import Place, write_csv
from backtester.report.growth_terms import growth_frame
from backtester.writing import draft_in, naming, replacing

VERSION = 2
FORMATS = ("csv", "parquet")
SUMMARY = "summary.json"
MARK = "kelly_backtester_export"
FILES = "files"  # the summary's entry that lists each table's digest


def tables(run: Analysis) -> dict[str, pd.DataFrame]:
    growth, alone = run.decompose(), run.signal_alone
    account = [run.equity, run.value, run.benchmark, run.returns, run.drawdown]
    by_time = {
        "account": pd.concat([*account, run.exposure], axis=1),
        "weights": run.weights,
        "targets": run.targets,
        "scores": run.scores,
        "growth_by_bar": growth.by_bar.join(growth.margins_by_bar.add_suffix("_margin")),
        "signal_by_bar": alone.by_bar,
        "cone": run.cone,
        "rolling": run.rolling,
        "rolling_returns": run.rolling_returns,
    }
    if (split := currency_split(run.history)) is not None:
        by_time["currency_growth"] = split
    if run.sleeves is not None:
        by_time["sleeves"] = run.sleeves
    if len(run.records.columns):
        names = [":".join(filter(None, labels)) for labels in run.records.columns]
        by_time["records"] = run.records.set_axis(names, axis=1)
    if uses_inflation(run):
        by_time["real"] = run.real
    by_figure = {
        "metrics": pd.concat({"strategy": run.metrics, "benchmark": run.benchmark_metrics}, axis=1),
        "signal": alone.table,
        "game": run.game.strategy.to_frame(),
        "trip_summary": run.trip_summary,
    }
    return {
        **({} if run.taxes is None else {"taxes": run.taxes}),
        **{name: table.rename_axis("time") for name, table in by_time.items()},
        **{name: table.rename_axis("figure") for name, table in by_figure.items()},
        "growth": growth_frame(growth),
        "growth_by_year": growth.by_year,
        "growth_by_asset": growth.by_asset,
        "signal_decay": alone.decay,
        "game_by_asset": run.game.assets,
        "worst_drawdowns": run.worst_drawdowns,
        "monthly_returns": run.monthly_returns,
        "annual_returns": run.annual_returns,
        "trailing_returns": run.trailing_returns,
        "crises": run.crises,
        "holdings": run.holdings,
        "correlations": run.correlations,
        "income": run.income,
        "round_trips": run.round_trips,
        "trades": run.trades,
        "ledger": run.ledger,
    }


def write_folder(run: Analysis, summary: dict[str, Any], folder: Place, format: str) -> Path:
    """Every file is written as a draft first, so a failure leaves the folder as it was."""
    format, place = one_of("format", format, FORMATS), Path(folder).expanduser()
    if place.is_file() or place.suffix.lower() in (".csv", ".parquet", ".xlsx"):
        raise ParameterError(f"export writes a folder of tables, so give a folder, not {folder}.")
    new = {f"{name}.{format}": table for name, table in tables(run).items()}
    earlier = earlier_summary(place)
    ours = exported_files(place, earlier, [Path(name).stem for name in new])
    for name in (*new, SUMMARY):
        if (place / name).exists() and not (earlier if name == SUMMARY else name in ours):
            raise ParameterError(
                f"{place / name} exists, and is not from an export, or has been changed since. "
                "Give another folder, or delete that file first."
            )
    summary = json.loads(json.dumps(summary))
    kept = ours if summary.items() <= earlier.items() else {}  # the same run, in the other format
    with drafts_for(place) as drafts:
        for name, table in new.items():
            write_table(table, drafts / name)
        files = kept | {name: digest(drafts / name) for name in new}
        with replacing(drafts / SUMMARY) as file:
            file.write(json.dumps({MARK: VERSION, **summary, FILES: files}, indent=2).encode())
        place.mkdir(exist_ok=True)
        for name in (SUMMARY, *(ours.keys() - kept.keys())):
            (place / name).unlink(missing_ok=True)
        for name in (*new, SUMMARY):  # the summary comes last, since it marks a whole export
            (drafts / name).replace(place / name)
    return Path(folder)


@contextmanager
def drafts_for(place: Path) -> Iterator[Path]:
    """A scratch folder on the same disk, which does not create `place`."""
    drafts = draft_in(place if place.exists() else place.parent)
    try:
        drafts.mkdir(parents=True)
        yield drafts
    except OSError as error:
        raise naming(place, error) from None
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".csv":
        write_csv(table, path, None, index=table.index.name is not None)
    else:
        with replacing(path) as file:  # floats seldom repeat, and a dictionary of them is slow
            repeating = [str(name) for name, kind in table.dtypes.items() if kind != np.float64]
            table.to_parquet(file, use_dictionary=repeating)


def earlier_summary(place: Path) -> dict[str, Any]:
    """Empty unless the folder holds an export."""
    try:
        summary = json.loads((place / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and MARK in summary else {}


def exported_files(place: Path, summary: dict[str, Any], names: list[str]) -> dict[str, str]:
    """The earlier export's tables that are still as it wrote them, with their digests."""
    formats = [format for format in FORMATS if (place / f"growth_by_bar.{format}").is_file()]
    paths = [place / f"{name}.{format}" for name in names for format in FORMATS if summary]
    found = {path.name: digest(path) for path in paths if path.is_file()}
    if summary.get(MARK) == 1:  # that format lists no files
        return {name: found[name] for name in found if name.endswith(tuple(formats))}
    return dict(found.items() & summary.get(FILES, {}).items())


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
