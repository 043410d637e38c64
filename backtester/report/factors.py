"""`FactorExposures`: a factor regression, as `result.factors` returns it."""

from typing import Any

import pandas as pd

from backtester.analysis.factors import Regression
from backtester.report import formats
from backtester.report.files import as_json
from backtester.report.page import Page, Printable, Section, Table


class FactorExposures(Printable):
    """Print it for the table, and a sentence on alpha.

    Attributes:
        table: Alpha, a year, and each factor's loading: estimate, std_error, t and p_value.
        alpha: The mean excess return a year that the factors leave unexplained.
        loadings: The estimates, by factor.
        r_squared: The share of the variance that the factors explain.
        dates: The end of each return that was used.
        frequency: Their length, such as "daily" or "monthly".
        notes: What a reader should know.
    """

    def __init__(self, regression: Regression, notes: list[str]) -> None:
        self.table, self.r_squared, self.dates, self.frequency = regression
        estimates = self.table["estimate"]
        self.alpha, self.loadings = float(estimates.iloc[0]), estimates.iloc[1:]
        self.notes = tuple(notes)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values, ready for JSON."""
        span = {"start": self.dates[0], "end": self.dates[-1], "returns": len(self.dates)}
        fit = {"frequency": self.frequency, "r_squared": self.r_squared, "table": self.table}
        return dict(as_json(span | fit | {"notes": self.notes}))

    def _page(self) -> Page:
        alpha, first, last = self.table.iloc[0], *map(formats.plain, self.dates[[0, -1]])
        judged = "cannot be told from zero" if alpha["p_value"] > 0.05 else "differs from zero"
        sentence = (
            f"The factors explain {self.r_squared:.0%} of the variance. The alpha that they leave, "
            f"{self.alpha:+.1%} a year (standard error {alpha['std_error']:.1%}), {judged} at the "
            "5% level."
        )
        shown = pd.DataFrame(self.table.iloc[1:, :3]).rename_axis(None)
        shown = shown.set_axis(["Loading", "Standard error", "t"], axis=1)
        table = Table("Loadings", shown, dict.fromkeys(shown.columns, formats.decimal))
        span = f"{len(self.dates):,} {self.frequency} returns, {first} to {last}"
        return Page("Factors", span, [sentence], {}, self.notes, sections=[Section("", [table])])
