"""`compare`: runs side by side."""

from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from backtester.analysis.benchmark import one_series
from backtester.analysis.comparison import SideBySide
from backtester.contracts.plugins import title_of
from backtester.contracts.weights import fixed_weights, in_words
from backtester.data import Prices, load
from backtester.errors import DataError, ParameterError
from backtester.market.calendar import bar_name
from backtester.report.comparison import comparison_page, short_comparison
from backtester.report.comparison_text import answer, ranked, sentences
from backtester.report.files import Place, as_json
from backtester.report.page import Page, Reportable
from backtester.run.backtesting import backtest
from backtester.run.benchmark import equal_weights_name
from backtester.run.named_assets import tradable_assets
from backtester.run.options import Options
from backtester.run.result import Result
from backtester.run.setup import Setup
from backtester.run.universe import Universe

USAGE = (
    'Write compare({"name": result, ...}), compare(prices, {"name": strategy, ...}), or '
    "compare(prices, signal, [sizer, sizer, ...])."
)


class Comparison(SideBySide, Reportable):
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
        return self._write(path, title)

    def to_dict(self) -> dict[str, Any]:
        """Each run's own, and the differences, ready for JSON."""
        others = [name for name in self.results if name != self.baseline]
        return {
            "answer": answer(self),
            "ranking": ranked(self).index.tolist(),
            "sentences": sentences(self),
            "baseline": self.baseline,
            "differences": {name: as_json(self.differences.loc[name]) for name in others},
            "runs": {name: result.to_dict() for name, result in self.results.items()},
        }

    def _page(self) -> Page:
        return comparison_page(self)

    def _short_page(self) -> Page:
        return short_comparison(self)


def compare(runs: Any, signal: Any = None, sizers: Any = None, **options: Any) -> Comparison:
    """Put results side by side, or run several strategies or sizers on the same dates.

    Args:
        runs: Results, by name or in a list. With `signal`, the prices instead.
        signal: Two or more strategies, by name or in a list: each is weights, a signal or
            `(signal, sizer)`. The first is the baseline. With `sizers`, the one signal for every
            run. The default, None, compares results.
        sizers: Two or more sizers, by name or in a list. The default is None.
        options: With `signal`: those of `backtest`. The runs share one `benchmark`, by default
            equal weights in the assets that any of them can hold.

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
    elif sizers is None:
        results = on_shared_dates(runs, strategies_in(signal), options)
    else:
        strategies = {name: (signal, sizer) for name, sizer in named(sizers, name_of).items()}
        results = on_shared_dates(runs, strategies, options)
    if not all(isinstance(result, Result) for result in results.values()):
        raise ParameterError(USAGE)
    return Comparison(results)


def strategies_in(given: Any) -> dict[str, tuple[Any, Any]]:
    """Each one's signal and sizer, by name. A table has a portfolio in each column."""
    if isinstance(given, pd.DataFrame):
        given = {name: column.dropna() for name, column in given.items()}
    strategies = named(given, name_of)
    if any(isinstance(each, Real | str) for each in strategies.values()):
        raise ParameterError(f"A comparison needs two or more portfolios, not one. {USAGE}")
    pairs = {name: x if isinstance(x, tuple) else (x, None) for name, x in strategies.items()}
    if any(len(pair) != 2 for pair in pairs.values()):
        raise ParameterError("A strategy is weights, a signal or (signal, sizer).")
    return pairs


def on_shared_dates(
    prices: Any, strategies: Mapping[str, tuple[Any, Any]], options: dict[str, Any]
) -> dict[str, Result]:
    """All start once the last is ready, and end with the first whose prices do."""
    prices = load(prices)
    results = {name: backtest(prices, *pair, **options) for name, pair in strategies.items()}
    start = max(result.history.time[0] for result in results.values())
    end = min(result.history.signal_time[-1] for result in results.values())
    if start > end:
        raise DataError(
            f"The runs share no dates: one ends on {bar_name(end)}, and another starts on "
            f"{bar_name(start)}."
        )
    for name, result in results.items():
        dates: dict[str, Any] = {"start": start} if result.history.time[0] < start else {}
        dates |= {"end": end} if result.history.signal_time[-1] > end else {}
        if dates:
            results[name] = backtest(prices, *strategies[name], **options | dates)
    share_a_benchmark(results.values(), prices, strategies.values(), Options(**options))
    return results


def share_a_benchmark(
    results: Iterable[Result],
    prices: Prices,
    strategies: Iterable[tuple[Any, Any]],
    options: Options,
) -> None:
    """Where the default benchmarks differ, use equal weights in all that any strategy can hold."""
    universe = options.universe or Universe()
    traded = set(prices.symbols).difference(universe.watch)
    held = [traded.intersection(tradable_assets(*pair) or traded) for pair in strategies]
    if options.benchmark is not None or universe.table or all(own == held[0] for own in held):
        return
    symbols, tape = sorted(set().union(*held)), Setup.of(prices, Options()).tape
    marks = one_series(tape.last_close[:, [tape.place[symbol] for symbol in symbols]])
    for result in results:
        history = result.history  # a fixed portfolio's has only the bars of its own assets
        rows = tape.instants.searchsorted(history.tape.instants[history.signal_bars])
        history.benchmark_marks = marks[rows, None]
        result.assumptions["benchmark"] = equal_weights_name(symbols)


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


def name_of(part: Any) -> str:
    """Of a sizer, a signal, weights or a pair of these."""
    if isinstance(part, tuple):
        return ", ".join(name_of(each) for each in part if each is not None)
    if weights := fixed_weights(part):
        return in_words(weights)
    return title_of(part) if isinstance(part, partial) else getattr(part, "__name__", repr(part))


def label_of(result: Any) -> str:
    if not isinstance(result, Result):
        raise ParameterError(USAGE)
    return f"{result.assumptions['signal']}, {result.assumptions['sizer']}"
