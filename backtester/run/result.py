"""`Result`: what happened in a run, and the ways to show it and keep it."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from backtester.analysis.run import Analysis
from backtester.report import export
from backtester.report.files import Place, as_json
from backtester.report.run_page import run_page
from backtester.report.summary import growth_frame, short_page
from backtester.report.verdict import Verdict, verdict
from backtester.run import saving


class Result(Analysis):
    """A finished run. Each table is built when it is first read."""

    @cached_property
    def verdict(self) -> Verdict:
        """Whether it was the signal or the sizing, in plain sentences."""
        return verdict(self.diagnosis)

    def report(self, path: Place = "report.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline."""
        page = run_page(self)
        if title is not None:
            page = replace(page, title=title, subtitle=f"{page.title}. {page.subtitle}")
        return page.write(path)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's charts by name, as Plotly figures."""
        return run_page(self).figures()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name that `export` gives its file."""
        return export.tables(self)

    def export(self, folder: Place, format: str = "csv") -> Path:
        """Write every table to a folder, as "csv" or "parquet", with `to_dict()` as JSON."""
        return export.write_folder(self, self.to_dict(), folder, format)

    def to_dict(self) -> dict[str, Any]:
        """The verdict and the main figures as plain values, ready for JSON."""
        growth, time = self.decompose(), self.history.time
        summary = {
            "start": time[0],
            "end": time[-1],
            "final_equity": self.history.equity[-1],
            "ruined": self.ruined,
            "verdict": self.verdict._asdict(),
            "metrics": self.metrics,
            "benchmark_metrics": self.benchmark_metrics,
            "terms": growth.terms,
            "margins": growth_frame(self)["margin"],
            "kelly_multiple": growth.kelly_multiple,
            "rules_net": growth.rules_net._asdict(),
            "signal_alone": self.signal_alone.table,
            "assumptions": self.assumptions,
            "notes": self.notes,
        }
        return dict(as_json(summary))

    def save(self, path: Place) -> Path:
        """Keep the run in one file, which `Result.load` opens without the prices or the code."""
        return saving.save(self, path)

    @staticmethod
    def load(path: Place) -> "Result":
        return Result(*saving.load(path))

    def __repr__(self) -> str:
        return short_page(self).text()

    def _repr_html_(self) -> str:
        return short_page(self)._repr_html_()
