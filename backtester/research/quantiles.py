"""`quantile_returns`: whether the assets that a signal scores higher go on to earn more."""

import warnings
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from backtester.analysis.intervals import Estimate, total_of
from backtester.analysis.quantiles import quantile_members
from backtester.arrays import Floats, Ints
from backtester.contracts import Bars, Views
from backtester.contracts.signal import AnySignal
from backtester.data import load
from backtester.errors import BacktestWarning, DataError, ParameterError, whole
from backtester.market.tape import Tape
from backtester.options import RunOptions
from backtester.report.files import Place, as_json
from backtester.report.page import Page, Reportable
from backtester.research.quantiles_page import SPREAD, quantiles_page, sentences
from backtester.run.options import Options
from backtester.run.setup import Setup
from backtester.signals.adapters.combining import Combined

OPTIONS = ("rebalance", "fill", "start", "end", "watch", "universe", "allow_lookahead")
YEAR = pd.Timedelta(days=365.25)


class QuantileReturns(Reportable):
    """A signal's returns by quantile of its score. `quantile_returns` makes one.

    Attributes:
        returns: Period × quantile, where 1 has the lowest scores: the mean return of its assets, as
            a fraction. A period is dated by its decision.
        ic: By period, the rank information coefficient: Spearman's correlation between the scores
            and the returns that followed.
        table: A row for each quantile, and one for the top less the bottom: `mean_return` a period,
            its `excess` over all the assets, that figure's 95% `margin`, `cagr` and `assets`.
        mean_ic: The mean of `ic` as `value`, with its 95% `margin`.
        sentences: The finding, in words.
        notes: Whatever a reader should know about the data or the signal.

    Example:
        >>> from backtester import quantile_returns
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> quantile_returns(sample(), Momentum(126), quantiles=3).table.index.tolist()
        [1, 2, 3, 'top - bottom']
    """

    def __init__(
        self,
        scores: pd.DataFrame,
        earned: pd.DataFrame,
        quantiles: int,
        years: float,
        assumptions: dict[str, Any],
        notes: list[str],
    ) -> None:
        self.assumptions, self.notes = assumptions, tuple(notes)
        ranks = scores.rank(axis=1)
        members = quantile_members(ranks, quantiles)
        self.returns = pd.DataFrame({n: earned[own].mean(axis=1) for n, own in members.items()})
        self.returns.columns.name = "quantile"
        self.ic = correlations(ranks, earned.rank(axis=1)).rename("ic")
        self.mean_ic = mean_of(self.ic)
        self.table = summary(self.returns, earned.mean(axis=1), years)
        self.table["assets"] = pd.Series({n: own.sum(axis=1).mean() for n, own in members.items()})
        self.sentences = sentences(self.table, self.ic, self.mean_ic)

    def report(self, path: Place = "quantiles.html", title: str | None = None) -> Path:
        """Write one HTML page that opens offline.

        Args:
            path: The file to write. The default is "quantiles.html".
            title: The page's heading. The default names the signal.
        """
        return self._write(path, title)

    def to_dict(self) -> dict[str, Any]:
        """The sentences, the table and every period as plain values, ready for JSON."""
        periods = self.returns.rename(columns=str).assign(ic=self.ic)
        plain = {
            "sentences": self.sentences,
            "mean_ic": self.mean_ic._asdict(),
            "assumptions": self.assumptions,
            "notes": self.notes,
            "quantiles": self.table.reset_index().to_dict("records"),
            "periods": periods.reset_index().to_dict("records"),
        }
        return dict(as_json(plain))

    def _page(self) -> Page:
        return quantiles_page(self.table, self.ic, self.mean_ic, self.assumptions, self.notes)


def quantile_returns(
    prices: Any, signal: AnySignal, quantiles: int = 5, **options: Unpack[RunOptions]
) -> QuantileReturns:
    """Sort the assets by score at each decision, and follow each quantile to the next.

    Returns run from one decision's fill to the next one's, in equal weights and before costs.

    Args:
        prices: `Prices`, or anything that `load` takes.
        signal: Scores of assets, as in `backtest`. What a `Filter` rejects is left out.
        quantiles: How many groups of equal size, up to 100. The default is 5.
        options: `rebalance`, `fill`, `start`, `end`, `watch`, `universe` and `allow_lookahead`, as
            in `backtest`, but `rebalance` is "monthly" by default.

    Example:
        >>> from backtester import quantile_returns
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum
        >>> study = quantile_returns(sample(), Momentum(months=12, skip=1), quantiles=3)
        >>> study.returns.shape[1], abs(study.mean_ic.value) < study.mean_ic.margin
        (3, True)
    """
    whole("quantiles", quantiles, at_least=2, at_most=100)
    if idle := options.keys() - set(OPTIONS):
        raise ParameterError(f"quantile_returns has no {min(idle)}. It has {', '.join(OPTIONS)}.")
    options.setdefault("rebalance", "monthly")
    setup = Setup.of(load(prices), Options(**options))
    tape, clock = setup.tape, setup.clock(Candidates([signal]), None)
    clock.run(setup.stop, setup.stop)  # no account opens
    if clock.first_view is None:
        raise DataError(f"{clock.signal!r} never had a view. Give it more history.")
    first, stop = max(setup.first, clock.first_view), setup.stop - (tape.config.fill != "close")
    due = tape.config.rebalance.bars(tape, first, first, stop) if first < stop else np.arange(0)
    score = np.concatenate([views.score for views in clock.views])[due[:-1] - clock.first_view]
    time = tape.times(0, setup.stop)[due].rename("time")
    earned = pd.DataFrame(period_returns(tape, due, setup.stop) + 0 * score, time[:-1], tape.labels)
    earned = earned[earned.count(axis=1) >= quantiles]
    if len(earned) < 2:
        raise DataError(
            f"{clock.signal!r} scores {quantiles} or more assets in {len(earned)} whole period(s), "
            "and two are needed. Give more assets or history, fewer quantiles or shorter periods."
        )
    notes = setup.notes + clock.signal.remarks(Bars(tape, setup.stop))
    if setup.options.universe is not None:
        notes += setup.options.universe.notes(tape, slice(first, setup.stop))
    if skipped := len(score) - len(earned):
        notes.append(f"{skipped} period(s) with fewer than {quantiles} scores are left out.")
    for note in notes:
        warnings.warn(note, BacktestWarning, stacklevel=2)
    assumptions = {
        "signal": repr(clock.signal),
        "fill": tape.config.fill,
        "rebalance": tape.config.rebalance.label,
        "includes_dividends": setup.includes_dividends,
    }
    scores = pd.DataFrame(score, time[:-1], tape.labels).loc[earned.index].where(earned.notna())
    years = (time[-1] - time[0]) / YEAR * len(earned) / len(score)
    return QuantileReturns(scores, earned, quantiles, years, assumptions, setup.data_notes + notes)


class Candidates(Combined):
    """The scores that `Rank` would compare."""

    def __repr__(self) -> str:
        return repr(self.parts[0])

    def on_block(self, bars: Bars, first: int) -> Views:
        selection = self.part(0, bars, first, to_compare=True)
        if selection.views.legs:
            raise ParameterError("Quantiles need views of assets, not views with legs.")
        return Views(selection.candidates)


def period_returns(tape: Tape, due: Ints, stop: int) -> Floats:
    """From each decision's fill to the next. An asset that never trades again keeps its close."""
    fill = tape.config.fill
    offered = pd.DataFrame((tape.first_price if fill == "next" else tape.close)[:stop]).bfill()
    fills = offered.to_numpy()[due + (fill != "close")]
    fills = np.where(np.isnan(fills), tape.filled_close[stop - 1], fills)
    returns: Floats = np.where(tape.listed[due[:-1]], fills[1:] / fills[:-1] - 1, np.nan)
    return returns


def correlations(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Row by row, and NaN where either is constant. `corrwith` would loop in Python."""
    x, y = (table.sub(table.mean(axis=1), axis=0) for table in (one, other))
    return (x * y).sum(axis=1) / ((x * x).sum(axis=1) * (y * y).sum(axis=1)) ** 0.5


def mean_of(series: pd.Series) -> Estimate:
    values = series.dropna().to_numpy(float)
    return total_of(values).per(len(values)) if len(values) else Estimate(np.nan, np.nan)


def summary(returns: pd.DataFrame, average: pd.Series, years: float) -> pd.DataFrame:
    spread = {SPREAD: returns.iloc[:, -1] - returns.iloc[:, 0]}
    excess = returns.sub(average, axis=0).assign(**spread)
    estimates = [mean_of(excess[name]) for name in excess]
    table = pd.DataFrame(estimates, excess.columns, ["excess", "margin"])
    table.insert(0, "mean_return", returns.assign(**spread).mean())
    growth = (1 + returns).prod() ** (len(returns) / returns.count() / years) - 1
    table["cagr"] = growth.where(returns.count() > 0) if years >= 1 else np.nan
    return table
