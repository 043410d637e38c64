"""`compare`: runs side by side."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from backtester.analysis.comparison import SideBySide
from backtester.data import load
from backtester.errors import ParameterError
from backtester.report.comparison import comparison_page, short_comparison
from backtester.report.files import Place, as_json
from backtester.run.backtesting import backtest
from backtester.run.result import Result

USAGE = 'Write compare({"name": result, ...}), or compare(prices, signal, [sizer, sizer, ...]).'


class Comparison(SideBySide):
    """Runs side by side, as `compare` returns them. `comparison["name"]` is that run's `Result`.

    `metrics` and `terms` have a column for each run, and `differences` sets each against the first.

    Example:
        >>> from backtester import compare
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import Kelly, Proportional
        >>> runs = compare(sample()["KO"], Hold(), {"plain": Proportional(), "kelly": Kelly()})
        >>> list(runs.metrics), runs["kelly"].ruined
        (['plain', 'kelly'], False)
    """

    def __init__(self, results: Mapping[str, Result]) -> None:
        super().__init__(results)
        self.results = dict(results)

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def report(self, path: Place = "comparison.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline, and return its path.

        Args:
            path: The file, "comparison.html" by default. It may replace only an earlier page.
            title: The heading. The default counts the runs.
        """
        page = comparison_page(self)
        return replace(page, title=page.title if title is None else title).write(path)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The page's charts by name, as Plotly figures."""
        return comparison_page(self).figures()

    def to_dict(self) -> dict[str, Any]:
        """Each run's own, and the differences, ready for JSON."""
        others = [name for name in self.results if name != self.baseline]
        return {
            "sentences": list(short_comparison(self).opening),
            "baseline": self.baseline,
            "differences": {name: as_json(self.differences.loc[name]) for name in others},
            "runs": {name: result.to_dict() for name, result in self.results.items()},
        }

    def __repr__(self) -> str:
        return short_comparison(self).text()

    def _repr_html_(self) -> str:
        return short_comparison(self)._repr_html_()


def compare(runs: Any, signal: Any = None, sizers: Any = None, **options: Any) -> Comparison:
    """Put results side by side, or run one signal under several sizers on the same dates.

    Args:
        runs: Results, by name or in a list. With `signal`, the prices instead.
        signal: The signal for every run. The default, None, compares results.
        sizers: With `signal`: two or more sizers, by name or in a list. The first is the baseline.
        options: With `signal`: those of `backtest`.

    Example:
        >>> from backtester import compare
        >>> from backtester.data import sample
        >>> from backtester.signals import Hold
        >>> from backtester.sizers import Kelly, Proportional
        >>> runs = compare(sample()["KO"], Hold(), {"plain": Proportional(), "kelly": Kelly()})
        >>> runs.terms.loc["tilt"].nunique()
        1
    """
    if signal is None:
        if sizers is not None or options:
            raise ParameterError(USAGE)
        results = named(runs, label_of)
    else:
        strategies = {name: (signal, sizer) for name, sizer in named(sizers, name_of).items()}
        results = on_shared_dates(runs, strategies, options)
    if not all(isinstance(result, Result) for result in results.values()):
        raise ParameterError(USAGE)
    return Comparison(results)


def on_shared_dates(
    prices: Any, strategies: Mapping[str, tuple[Any, Any]], options: dict[str, Any]
) -> dict[str, Result]:
    """All start once the slowest has warmed up."""
    prices = load(prices)
    results = {name: backtest(prices, *pair, **options) for name, pair in strategies.items()}
    start = max(result.history.time[0] for result in results.values())
    options = options | {"start": start}
    for name, result in results.items():
        if result.history.time[0] < start:
            results[name] = backtest(prices, *strategies[name], **options)
    return results


def named(items: Any, name: Any) -> dict[str, Any]:
    """Names that would clash are numbered."""
    if not isinstance(items, Iterable) or isinstance(items, str):
        raise ParameterError(USAGE)
    pairs = items.items() if isinstance(items, Mapping) else [(name(item), item) for item in items]
    found: dict[str, Any] = {}
    for number, (label, item) in enumerate(pairs, 1):
        found[f"{label} ({number})" if str(label) in found else str(label)] = item
    if len(found) < 2:
        raise ParameterError(f"A comparison needs at least two runs, not {len(found)}.")
    return found


def name_of(sizer: Any) -> str:
    return str(getattr(sizer, "__name__", repr(sizer)))


def label_of(result: Any) -> str:
    if not isinstance(result, Result):
        raise ParameterError(USAGE)
    return f"{result.assumptions['signal']}, {result.assumptions['sizer']}"
