"""`screen_pairs`: rank every pair on a formation period, and score it on the bars after."""

import math
from concurrent.futures import Executor
from datetime import tzinfo
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats, Ints, Records, for_kernel
from backtester.contracts import Costs
from backtester.data import load
from backtester.errors import DataError, ParameterError, number, whole
from backtester.market.calendar import bar_name
from backtester.models import screening
from backtester.models.engle_granger import MIN_BARS
from backtester.models.ou import half_life_of
from backtester.research.pairs.later_trading import LaterBars, refuse_costs_by_size
from backtester.research.parallel import run_tasks
from backtester.run.options import DEFAULT_COSTS, Options, When, instant_of
from backtester.run.setup import Setup

PAIRS_A_TASK = 500  # at least; fewer would not repay the trip to another process
MAX_TASKS = 200


class ScreenInputs(NamedTuple):
    """Prices as asset × time, and the settings of a screen."""

    formation_logs: Floats
    reverts_alone: Flags
    later_logs: Floats
    lags: int | None


def screen_pairs(
    prices: Any,
    formation: float | When = 0.7,
    *,
    lags: int | None = None,
    traded: int | None = 300,
    costs: Costs = DEFAULT_COSTS,
    start: When = None,
    end: When = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """One row a pair, the most cointegrated first. docs/pairs.md defines the columns.

    Args:
        prices: `Prices`, or anything that `load` takes.
        formation: The share of the bars that pairs are chosen on, or the last date of them. Only
            the `later_` columns see the rest; 1 leaves none. The default is 0.7.
        lags: Of the Dickey–Fuller regression. The default chooses them by AIC, as `coint` does.
        traded: How many of the best pairs are traded on the later bars, besides any other
            discovery. The default is 300, and None is all.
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
    traded = None if traded is None else whole("traded", traded, at_least=0)
    setup = Setup.of(prices, Options(costs=costs, cash_rate=0, start=start, end=end))
    config = setup.options.config._replace(fill="next")
    refuse_costs_by_size(config.costs, prices.symbols)
    bars = slice(setup.first, setup.stop)
    time = prices.time[bars]
    split = formation_bars(prices.instants[bars], time.tz, formation)
    order = np.argsort(prices.symbols)  # so that ties ignore the order of columns
    close = setup.tape.close[bars][:, order]
    logs, lags = screening.log_prices(close[:split]), screening.checked_lags(lags, split)
    symbols, alone = pd.Index(prices.symbols)[order], screening.reverts_alone(logs, lags)
    later_logs = screening.log_prices(close[split:])
    inputs = ScreenInputs(logs, alone, later_logs, lags)
    later_close, instants = for_kernel(close[split:].T), prices.instants[bars][split:]
    later = LaterBars(symbols.tolist(), instants, later_close, later_logs, config)
    pairs = screening.every_pair(len(order))
    tasks = np.array_split(pairs, min(math.ceil(len(pairs) / PAIRS_A_TASK), MAX_TASKS))
    label = f"Testing {len(pairs):,} pairs" if progress else None
    fits, retests = zip(*run_tasks(screen_chunk, inputs, tasks, executor, label), strict=True)
    table = ranked(np.concatenate(fits), np.concatenate(retests), later, traded)
    periods = {"formation": time[:split], "later": time[split:]}
    table.attrs = {k: [bar_name(t[0]), bar_name(t[-1])] for k, t in periods.items() if len(t)}
    table.attrs["reverts_alone"] = symbols[alone].tolist()
    table.attrs["notes"] = [*prices.notes, *setup.notes]
    return table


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
    """The formation's fits, and the statistic of each pair's test on the later bars."""
    formation_logs, alone, later_logs, lags = inputs
    fits = screening.engle_granger(formation_logs, pairs, lags, alone)
    chosen = np.column_stack([fits["y"], fits["x"]])
    return fits, screening.engle_granger(later_logs, chosen, lags)["statistic"].copy()


def ranked(fits: Records, retests: Floats, later: LaterBars, traded: int | None) -> pd.DataFrame:
    order = np.argsort(fits["statistic"], kind="stable")
    fits, symbols = fits[order], pd.Index(later.symbols)
    p, q = screening.p_values(fits["statistic"]), screening.q_values(fits)
    wanted, scores = q <= screening.DISCOVERY, np.full((len(fits), 2), np.nan)
    wanted[:traded] = True
    for row in (
        np.flatnonzero(wanted & np.isfinite(fits["statistic"])) if len(later.instants) else ()
    ):
        scores[row] = later.score(fits[row])
    return pd.DataFrame(
        {
            "y": symbols.take(fits["y"]),
            "x": symbols.take(fits["x"]),
            "p_value": p,
            "q_value": q,
            "half_life": np.where(
                np.isfinite(fits["statistic"]), half_life_of(fits["phi"]), np.nan
            ),
            **{name: fits[name] for name in ("beta", "statistic", "lags", "bars")},
            "reverse_p_value": screening.p_values(fits["reverse_statistic"]),
            "later_p_value": screening.p_values(retests[order]),
            "later_return": scores[:, 0],
            "later_sharpe": scores[:, 1],
        }
    )
