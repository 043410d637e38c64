"""`Result`: what happened in a run, and the ways to show it and keep it.

The report's modules are imported when they are used, since that takes longer than a small run.
"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from backtester.analysis.currency import currency_split
from backtester.analysis.factors import read_factors, regress
from backtester.analysis.run import Analysis
from backtester.data.cleaning.splicing import SPLICED
from backtester.errors import ParameterError
from backtester.market.dated import When
from backtester.report.files import Place, as_json
from backtester.run import saving

if TYPE_CHECKING:
    from backtester.report.explanation import Explanation
    from backtester.report.factors import FactorExposures
    from backtester.report.page import Page
    from backtester.report.verdict import Verdict


class Result(Analysis):
    """A finished run, as `backtest` returns it. Each table is built when it is first read.

    Print it for the answer, the metrics and the verdict. Its main tables are `equity`,
    `weights`, `ledger` and `metrics`; `decompose()` splits its growth between signal and sizing.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import RSI
        >>> result = backtest(sample()["KO"], RSI(20))
        >>> float(result.equity.iloc[0]), len(result.verdict.sentences)
        (100000.0, 4)
    """

    @cached_property
    def verdict(self) -> "Verdict":
        """Whether it was the signal or the sizing, in plain sentences."""
        from backtester.report.titles import is_portfolio
        from backtester.report.verdict import verdict

        return verdict(self.diagnosis, is_portfolio(self.assumptions))

    @cached_property
    def currency_growth(self) -> pd.DataFrame | None:
        """On converted prices, each bar's log growth in two parts: `local` and `currency`."""
        return currency_split(self.history)

    def factors(self, table: Any, percent: bool | None = None) -> "FactorExposures":
        """Regress the account's excess returns on factors, with Newey-West standard errors.

        Args:
            table: Kenneth French's file as saved, daily or monthly; a DataFrame of returns by
                date; or a list of those. A column RF is the cash rate, and otherwise the run's is.
            percent: Whether 1.5 means 1.5%. By default, the size of the returns decides.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> prices = sample("KO", "PEP")
            >>> result = backtest(prices, {"KO": 0.6, "PEP": 0.4}, cash_rate=0)
            >>> result.factors(prices.close.pct_change()).loadings.round(2).tolist()
            [0.6, 0.4]
        """
        from backtester.report.factors import FactorExposures

        notes = [note for note in self.notes if SPLICED in note]
        if (currency := self.assumptions.get("currency", "USD")) != "USD":
            notes.append(
                f"The account is in {currency}, and French's factors are in dollars, so the "
                "exchange rate counts as alpha. Run it in dollars to leave that out."
            )
        return FactorExposures(regress(self.history, read_factors(table, percent)), notes)

    def explain(self, date: When, symbol: str | None = None) -> "Explanation":
        """Say why it traded on a date, or did not: from score to target to rule to fill.

        Args:
            date: As in "2020-03-16". On intraday bars it stands for all of that day's, and a time
                for one.
            symbol: One asset, or a basket such as "KO:PEP". The default is all of them.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> result = backtest(sample(), {"KO": 0.6}, rebalance="once")
            >>> result.explain(result.trades["time"][0]).sentences[0]
            'KO: at the close of ..., the score was 0.6. The target was 60.0%, against 0.0% held...'
        """
        from backtester.report.explanation import Explanation

        return Explanation(self, date, symbol)

    def plot(self, symbol: str | None = None, start: When = None, end: When = None) -> Any:
        """A Plotly figure of the price, the recorded values, and the entries, exits and stops.

        Args:
            symbol: An asset, or a basket such as "KO:PEP". The default is the run's only one.
            start: The first date to draw. The default is the run's.
            end: The last date to draw. The default is the run's.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> backtest(sample()["KO"], RSI(20)).plot("KO").layout.title.text
            'Trades in KO'
        """
        from backtester.report.trade_chart import trade_chart

        views = list(self.scores.columns) or self.history.symbols
        if symbol is None and len(views) > 1:
            raise ParameterError(f"Name what to plot, as in result.plot({views[0]!r}).")
        return trade_chart(self, views[0] if symbol is None else symbol, start, end).figure()

    def report(self, path: Place = "report.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline, and return its path.

        Args:
            path: The file, "report.html" by default. It may replace only an earlier page.
            title: The heading. The default says in words what was run.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> result.report("ko.html", title="RSI on KO").name
            'ko.html'
        """
        return self._page().titled(title).write(path)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's charts by name, as Plotly figures."""
        from backtester.report.run_page import with_unshown_figures

        return with_unshown_figures(self, self._page())

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by the name that `export` gives its file.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> list(result.tables()["weights"])
            ['KO']
        """
        from backtester.report import export

        return export.tables(self)

    def export(self, folder: Place, format: str = "csv") -> Path:
        """Write every table to a folder, with `to_dict()` as summary.json, and return its path.

        Args:
            folder: Where to write. It may replace only an earlier export.
            format: "csv", the default, or "parquet".

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> (result.export("tables") / "ledger.csv").exists()
            True
        """
        from backtester.report import export

        return export.write_folder(self, self.to_dict(), folder, format)

    def to_dict(self) -> dict[str, Any]:
        """The verdict and the page's figures and tables as plain values, ready for JSON.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> result.to_dict()["ruined"]
            False
        """
        from backtester.report.growth_terms import growth_frame
        from backtester.report.plain_data import page_data

        growth, time = self.decompose(), self.history.time
        summary = {
            "start": time[0],
            "end": time[-1],
            "final_equity": self.history.equity[-1],
            "ruined": self.ruined,
            "depleted_on": self.depleted_on,
            "liquidation_value": self.liquidation_value,
            "verdict": self.verdict._asdict(),
            "metrics": self.metrics,
            "benchmark_metrics": self.benchmark_metrics,
            "terms": growth.terms,
            "margins": growth_frame(growth)["margin"],
            "kelly_multiple": growth.kelly_multiple,
            "rules_net": growth.rules_net._asdict(),
            "signal_alone": self.signal_alone.table,
            "assumptions": self.assumptions,
            "notes": self.notes,
        }
        return dict(as_json(summary | page_data(self)))

    def save(self, path: Place) -> Path:
        """Keep the run in one file, which `Result.load` opens without the prices or the code.

        Args:
            path: The file, of any name. It may replace only an earlier saved run.

        Example:
            >>> from backtester import backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> result.save("ko.run").name
            'ko.run'
        """
        return saving.save(self, path)

    @staticmethod
    def load(path: Place) -> "Result":
        """Open a run that this release or an earlier one saved.

        Args:
            path: The file that `save` wrote. A damaged one raises `DataError`.

        Example:
            >>> from backtester import Result, backtest
            >>> from backtester.data import sample
            >>> from backtester.signals import RSI
            >>> result = backtest(sample()["KO"], RSI(20))
            >>> Result.load(result.save("ko.run")).equity.equals(result.equity)
            True
        """
        return Result(*saving.load(path))

    def _page(self) -> "Page":
        from backtester.report.run_page import run_page

        return run_page(self)

    def _short_page(self) -> "Page":
        from backtester.report.summary import short_page

        return short_page(self)

    def __repr__(self) -> str:
        return self._short_page().text()

    def _repr_html_(self) -> str:
        return self._short_page()._repr_html_()
