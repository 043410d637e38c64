"""`screen_pairs`: rank every pair on a formation period, and score it on the bars after."""

import math
from concurrent.futures import Executor
from datetime import tzinfo
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Ints, Records
from backtester.contracts import Costs, RunConfig
from backtester.data import load
from backtester.data.wording import some
from backtester.errors import DataError, ParameterError, number, one_of
from backtester.market.calendar import bar_name
from backtester.market.dated import When, instant_of
from backtester.models import screening
from backtester.models.distance import distances
from backtester.models.engle_granger import MIN_BARS
from backtester.models.ou import half_life_of
from backtester.models.screening import LogPrices
from backtester.research.pairs.later_trading import LaterBars, later_figures, refuse_costs_by_size
from backtester.research.parallel import run_tasks
from backtester.run.options import DEFAULT_COSTS, Options
from backtester.run.setup import Setup
from backtester.signals.adapters.groups import AnyGroups, Groups

PAIRS_A_TASK = 500  # at least; fewer would not repay the trip to another process
MAX_TASKS = 200


class ScreenInputs(NamedTuple):
    """Prices as asset × time, and the settings of a screen."""

    symbols: list[str]
    formation: LogPrices
    reverts_alone: Flags
    formation_close: Floats | None  # only to rank by distance
    later: LogPrices
    later_bars: LaterBars
    config: RunConfig


def screen_pairs(
    prices: Any,
    formation: float | When = 0.7,
    *,
    method: str = "cointegration",
    groups: AnyGroups | None = None,
    lags: int | None = None,
    costs: Costs = DEFAULT_COSTS,
    start: When = None,
    end: When = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """One row a pair, the best first. docs/pairs.md defines the columns.

    Args:
        prices: `Prices`, or anything that `load` takes.
        formation: The share of the bars that pairs are chosen on, or the last date of them. Only
            the `later_` columns see the rest; 1 leaves none. The default is 0.7.
        method: "cointegration", the default, ranks by the Engle–Granger test. "distance" ranks by
            how close the two prices stayed, as Gatev, Goetzmann and Rouwenhorst do.
        groups: To pair assets only within groups: {symbol: group}, {group: symbols}, or a file of
            symbols and groups. The default is one group of all.
        lags: Of the Dickey–Fuller regression. The default chooses them by AIC, as `coint` does.
        costs: What the later trading pays. The default is `Costs()`.
        start: The first date. The default is the first bar.
        end: The last date. The default is where most assets' data ends.
        executor: Any `concurrent.futures.Executor`, or a Dask client. The default uses all cores.
        progress: Whether a terminal or a notebook shows a bar. The default is True.

    Example:
        >>> from backtester import screen_pairs
        >>> from backtester.data import sample
        >>> ranking = screen_pairs(sample("KO", "PEP", "XOM"), formation="2018")
        >>> len(ranking), bool((ranking["q_value"] <= 0.05).any())
        (3, False)
    """
    prices = load(prices)
    screening.check_universe(prices.symbols)
    by_distance = one_of("method", method, screening.METHODS) == "distance"
    setup = Setup.of(prices, Options(costs=costs, cash_rate=0, start=start, end=end))
    bars = slice(setup.first, setup.stop)
    time = prices.time[bars]
    split = formation_bars(prices.instants[bars], time.tz, formation)
    order = np.argsort(prices.symbols)  # so that ties ignore the order of columns
    close = setup.tape.close[bars][:, order]
    logs = LogPrices.of(close[:split], screening.checked_lags(lags, split))
    symbols, alone = pd.Index(prices.symbols)[order], logs.reverts_alone()
    refuse_costs_by_size(costs, prices.symbols)
    later = LogPrices.of(close[split:], logs.lags)
    inputs = ScreenInputs(
        symbols.tolist(),
        logs,
        alone,
        close[:split].T.copy() if by_distance else None,
        later,
        LaterBars(prices.instants[bars][split:], close[split:].T.copy(), later.logs),
        setup.options.config._replace(fill="next"),
    )
    names = pd.Series(Groups(groups).names(symbols), symbols, object)
    pairs = grouped_pairs(names)
    tasks = np.array_split(pairs, min(math.ceil(len(pairs) / PAIRS_A_TASK), MAX_TASKS))
    label = f"Testing {len(pairs):,} pairs" if progress else None
    chunks = zip(*run_tasks(screen_chunk, inputs, tasks, executor, label), strict=True)
    fits, figures = map(np.concatenate, chunks)
    table = ranked(fits, figures, symbols, by_distance)
    if groups is not None:
        table.insert(2, "group", table["y"].map(names))
    periods = {"formation": time[:split], "later": time[split:]}
    table.attrs = {k: [bar_name(t[0]), bar_name(t[-1])] for k, t in periods.items() if len(t)}
    table.attrs["reverts_alone"] = symbols[alone].tolist()
    table.attrs["notes"] = [*prices.notes, *setup.notes]
    if left_out := symbols[names.isna()].tolist():
        table.attrs["notes"].append(f"There is no group for {some(left_out)}, so no pair has them.")
    return table


def grouped_pairs(names: pd.Series) -> Ints:
    pairs = screening.pairs_within(names.tolist())
    if not len(pairs):
        raise DataError(
            f"No two of the symbols ({some(names.index.tolist())}) are in one group. Check that "
            "groups spells them the same way."
        )
    return pairs


def formation_bars(instants: Ints, zone: tzinfo | None, formation: Any) -> int:
    try:
        if isinstance(formation, Real):
            bars = round(number("formation", formation, above=0, at_most=1) * len(instants))
        else:
            bars = int(instants.searchsorted(instant_of("end", formation, zone), "right"))
    except ParameterError:
        raise ParameterError(
            'formation must be a date such as "2019-12-31", or a share of the bars such as 0.7, '
            f"not {formation!r}."
        ) from None
    if bars < MIN_BARS:
        raise DataError(
            f"The formation period has {bars} bars, and a test of cointegration needs {MIN_BARS}. "
            "Give more history, or a longer formation."
        )
    return bars


def screen_chunk(inputs: ScreenInputs, pairs: Ints) -> tuple[Records, Floats]:
    """The formation's fits, and pair × (later statistic, return, Sharpe ratio, distance)."""
    symbols, formation, alone, formation_close, later, later_bars, config = inputs
    fits = formation.engle_granger(pairs, alone)
    chosen = np.column_stack([fits["y"], fits["x"]])
    retests, gaps = later.engle_granger(chosen)["statistic"], np.full((len(fits), 2), np.nan)
    if formation_close is not None:
        gaps = distances(formation_close, chosen)
    traded = later_figures(later_bars, symbols, config, fits, gaps[:, 1].copy())
    figures = np.column_stack([retests, traded, gaps[:, 0]])
    if formation_close is not None:
        figures[np.isnan(gaps[:, 0] + fits["statistic"]), 1:] = np.nan
    return fits, figures


def ranked(fits: Records, figures: Floats, symbols: pd.Index, by_distance: bool) -> pd.DataFrame:
    order = np.argsort(figures[:, 3] if by_distance else fits["statistic"], kind="stable")
    fits, figures = fits[order], figures[order]
    return pd.DataFrame(
        {
            "y": symbols.take(fits["y"]),
            "x": symbols.take(fits["x"]),
            **({"distance": figures[:, 3]} if by_distance else {}),
            "p_value": screening.p_values(fits["statistic"]),
            "q_value": screening.q_values(fits),
            "half_life": np.where(
                np.isfinite(fits["statistic"]), half_life_of(fits["phi"]), np.nan
            ),
            **{name: fits[name] for name in ("beta", "statistic", "lags", "bars")},
            "reverse_p_value": screening.p_values(fits["reverse_statistic"]),
            "later_p_value": screening.p_values(figures[:, 0]),
            "later_return": figures[:, 1],
            "later_sharpe": figures[:, 2],
        }
    )
