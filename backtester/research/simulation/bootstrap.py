"""Futures by the stationary bootstrap of whole bars, each with its own mean."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints, for_kernel, read_only
from backtester.compiled import kernel
from backtester.data.cleaning.periods import MONTH, THURSDAY, period_of
from backtester.data.consumer_prices import IndexLevels
from backtester.data.prices import Prices, Quotes
from backtester.data.wording import some
from backtester.errors import DataError, ParameterError
from backtester.market.calendar import YEAR
from backtester.market.columns import Column
from backtester.market.inflation import ConstantRate, LevelsByBar, PriceIndex
from backtester.market.tape import ABSENT, Tape
from backtester.research.simulation.paths import MarketPath, PathSettings, price_levels
from backtester.run.setup import Setup

LEAST_YEARS = 3  # of history
LONGEST_HORIZON = 4  # times the history
LAST_YEAR = 2261  # of a timestamp
# A tape's series that no price changes, so all paths share them. So do those of "N months ago".
CALENDAR = {"local", "bars_per_year", "listed", "eligible", "month"}
BARS_AT_ONCE = 128  # an even number, few enough to stay in the cache from one asset to the next
NO_DRIFT = np.ones(1)


class Bootstrap:
    """One tape holds the real past and then a future, which each path overwrites."""

    def __init__(self, past: Setup, prices: Prices, settings: PathSettings) -> None:
        tape, self.real, self.settings, self.past = past.tape, prices, settings, past.stop
        self.labels: pd.Index = pd.RangeIndex(settings.paths, name="path")
        levels, known, self.notes = price_levels(past)
        self.bars, self.years = source_bars(past, known, settings, self.notes)
        # A block's bars are drawn without replacement, which narrows their sum. This restores it.
        self.widening = 1 + same_block_chance(settings.block_years / settings.years)
        self.measure(tape, levels)
        dates, ends = future_dates(tape.instants[self.bars], len(self.bars) / self.years, settings)
        instants = np.append(tape.instants[: self.past], dates)
        self.months = instants.searchsorted(ends, "right") - 1
        self.allocate(past, instants, levels)

    def measure(self, tape: Tape, levels: Floats) -> None:
        """Each source bar as ratios, which hold at any level of prices."""
        bars, last, close = self.bars, self.past - 1, tape.quoted_close[self.bars]
        quoted = {n: x[bars] for n, x in tape.quotes()._asdict().items() if x is not None}
        self.of_close: dict[str, Floats] = {
            name: quoted[name] / close for name in ("open", "high", "low") if name in quoted
        }
        self.total_growth = self.growth = tape.last_close[bars] / tape.last_close[bars - 1]
        if "dividends" in quoted:
            self.of_close["dividends"] = np.nan_to_num(quoted["dividends"] / close)
            self.growth = self.total_growth / (1 + self.of_close["dividends"])
        self.last_total = tape.last_close[last]
        self.last_close = self.last_total / tape.shares[last]
        self.volume = quoted.get("volume")
        if self.volume is not None and "splits" in tape.given:  # in today's shares
            issued = tape.given["splits"].rows[: self.past].cumprod(axis=0)
            self.volume = self.volume * issued[last] / issued[bars]
        self.rates, self.inflation = tape.rate[bars], (levels[bars] / levels[bars - 1])[:, None]
        self.mean_error = standard_errors(np.nan_to_num(np.log(self.total_growth)))
        self.order = np.argsort(tape.symbols).argsort()  # so that the columns' order is no matter

    def allocate(self, past: Setup, instants: Ints, levels: Floats) -> None:
        def extended(rows: Floats, value: float = np.nan) -> Floats:
            future = np.full((len(instants) - self.past, *rows.shape[1:]), value)
            return np.concatenate([rows[: self.past], future])

        real, config = past.tape, past.tape.config
        quoted = {n: x for n, x in real.quotes()._asdict().items() if x is not None}
        self.quotes = {n: extended(x, ABSENT.get(n, np.nan)) for n, x in quoted.items()}
        self.rate, self.levels = extended(real.rate), extended(levels)
        # Series that the tape would derive again from its first bar.
        self.derived = {"carried_close": extended(real.last_close)} if real.has_gaps else {}
        if "dividends" in quoted or "splits" in quoted:
            self.derived["close"] = extended(real.close)
        self.is_steady = isinstance(config.inflation, ConstantRate)
        if self.is_steady:
            self.levels = config.inflation.levels(instants, np.arange(len(instants)))
        self.draw(0)
        self.setup = setup = copy(past)
        config = config._replace(inflation=LevelsByBar(self.levels))
        setup.tape, setup.stop = Tape(real.symbols, None, config), len(instants)
        setup.tape.append(instants, Quotes(**self.quotes), self.rate)
        setup.tape.columns |= {name: Column(rows) for name, rows in self.derived.items()}
        self.rules = config.rules

    def draw(self, number: int) -> None:
        """Write this path's future. It depends on the seed and the number alone."""
        random, future = np.random.default_rng([self.settings.seed, number]), slice(self.past, None)
        close, count = self.quotes["close"][future], len(self.bars)
        rows = block_rows(random, count, len(close), self.settings.block_years * count / self.years)
        drift = np.ones(close.shape[1])
        if self.settings.uncertain_mean:  # Student's t, the posterior under a flat prior
            scale = np.sqrt(self.widening * (count - 1) / random.chisquare(count - 1))
            drift = np.exp(self.mean_error @ random.standard_normal(len(drift))[self.order] * scale)
        compound(self.growth, rows, drift, self.last_close.copy(), close)
        for name, ratios in self.of_close.items():
            scale_rows(ratios, rows, close, self.quotes[name][future], ABSENT.get(name, np.nan))
        if self.volume is not None:
            self.volume.take(rows, 0, self.quotes["volume"][future], "clip")
        self.rates.take(rows, 0, self.rate[future], "clip")
        if not self.is_steady:
            last = self.levels[self.past - 1 : self.past].copy()
            compound(self.inflation, rows, NO_DRIFT, last, self.levels[future, None])
        if "close" in self.derived:
            close = self.derived["close"][future]
            compound(self.total_growth, rows, drift, self.last_total.copy(), close)
        if "carried_close" in self.derived:
            self.derived["carried_close"][future] = close

    def path(self, number: int) -> MarketPath:
        self.draw(number)
        tape = self.setup.tape
        for name in tape.columns.keys() - CALENDAR - self.derived.keys():
            if not name.endswith("months ago"):
                del tape.columns[name]
                vars(tape).pop(name, None)
        tape.memo.clear()
        return MarketPath(self.setup, self.months, self.levels, self.rules)

    def prices(self, number: int) -> Prices:
        self.draw(number)
        tape, real = self.setup.tape, self.real
        quotes = Quotes(**{name: read_only(rows.copy()) for name, rows in self.quotes.items()})
        known = self.setup.includes_dividends, real.notes, real.exchanges
        prices = Prices.from_arrays(tape.times(0, tape.length), tape.symbols, quotes, *known)
        prices.origins = {  # a future's returns include the currency's, but it has no such rates
            symbol: replace(origin, exchange_rates=None)
            for symbol, origin in real.origins.items()
            if symbol in tape.place
        }
        return prices

    def options(self, number: int) -> dict[str, Any]:
        self.draw(number)
        tape = self.setup.tape
        time = tape.times(0, tape.length)
        return {
            "start": time[self.past - 1],
            "end": time[-1],
            "cash_rate": pd.Series(self.rate.copy(), time),
            "inflation": PriceIndex(IndexLevels(tape.instants, self.levels.copy())),
        }


def source_bars(
    past: Setup, known: int, settings: PathSettings, notes: list[str]
) -> tuple[Ints, float]:
    """The bars with a return for every asset that is still listed, and their length in years."""
    tape, first = past.tape, 0 if past.options.start is None else past.first
    if tape.is_intraday:
        raise DataError(
            "The bootstrap needs daily or longer bars, since its blocks would cut days apart. Give "
            'daily prices, or use method="history".'
        )
    listed, first = tape.listed[: past.stop], max(first, known)
    if gone := [
        symbol for symbol, is_in in zip(tape.symbols, listed[-1], strict=True) if not is_in
    ]:
        notes.append(f"The prices of {some(gone)} have ended, so no future has any.")
    complete = np.asarray(listed[:, listed[-1]].all(axis=1))
    bars = 1 + first + np.flatnonzero(complete[first:-1] & complete[first + 1 :])
    years = float(((tape.instants[bars] - tape.instants[bars - 1]) / YEAR).sum())
    latest, cause = int(np.where(listed[-1], tape.first_priced, 0).argmax()), ""
    if tape.instants[tape.first_priced[latest]] > tape.instants[first] + YEAR / 2:
        cause = (
            f"The prices of {tape.symbols[latest]} begin on "
            f"{tape.bar_name(tape.first_priced[latest])}, so no earlier bar is resampled. Leave it "
            "out, or lengthen it with prices.extend."
        )
        notes.append(cause)
    needed = max(LEAST_YEARS, settings.years / LONGEST_HORIZON)
    if years < 0.99 * needed:
        mend = " or fewer years" * (years > LEAST_YEARS)
        raise DataError(
            f"A future of {settings.horizon} needs {needed:.3g} years of history to resample, and "
            f"there are {years:.1f}. {cause or f'Give a longer history{mend}.'}"
        )
    if settings.block_years > years / 2:
        raise ParameterError(
            f"block_years={settings.block_years:g} is over half of the {years:.1f} years of "
            "history, so all the futures would be alike. Use shorter blocks."
        )
    return bars, years


def future_dates(dates: Ints, per_year: float, settings: PathSettings) -> tuple[Ints, Ints]:
    """Dates spaced like these real ones, and the date at each whole month from the last of those.

    Weekdays are left out evenly, in place of holidays, so that a year has as many bars as it had.
    """
    last, period = pd.Timestamp(dates[-1]), period_of(dates)
    if last.year + settings.years > LAST_YEAR:
        raise ParameterError(f"The future would pass the year {LAST_YEAR}. Give fewer years.")
    months = MONTH.number(dates[-1:]) + np.arange(settings.months + 1)
    ends = MONTH.last_day(months)
    if period and period.months:
        future = ends[period.months :: period.months]
    else:
        ends = np.minimum(MONTH.first_day(months) + (last.day - 1) * DAY, ends)
        counts = np.bincount((dates // DAY + THURSDAY) % 7, minlength=7)
        days = np.arange(dates[-1] // DAY, ends[-1] // DAY) + 1
        days = days[(2 * counts >= counts.max())[(days + THURSDAY) % 7]]
        count = min(round(per_year * settings.years), len(days))
        future = days[np.arange(1, count + 1) * len(days) // max(count, 1) - 1] * DAY
    if not len(future):
        raise ParameterError(f"A future of {settings.horizon} is shorter than one of these bars.")
    return future, ends


def standard_errors(returns: Floats) -> Floats:
    """The symmetric square root of the covariance of the assets' mean returns."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(returns, rowvar=False)) / len(returns))
    return for_kernel(axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)


def same_block_chance(block: float) -> float:
    """For any two bars of a path. `block` is the mean length, as a share of the path."""
    return float(2 * block * (1 + block * np.expm1(-1 / block)))


def block_rows(random: np.random.Generator, count: int, bars: int, block: float) -> Ints:
    """`bars` of `count` rows, in runs of geometric length with the mean `block`, in a circle."""
    block = max(block, 1)
    ends = random.geometric(1 / block, int(2 * bars / block) + 30).cumsum()
    edges = np.concatenate([[0], ends[ends < bars], [bars]])
    shifts = random.integers(count, size=len(edges) - 1)
    rows = np.empty(bars, np.int64)
    fill_blocks(edges, shifts, count, rows)
    return rows


@kernel
def fill_blocks(edges: Ints, starts: Ints, count: int, rows: Ints) -> None:
    for block in range(len(starts)):
        row = starts[block]
        for bar in range(edges[block], edges[block + 1]):
            rows[bar] = row
            row = row + 1 if row + 1 < count else 0


@kernel
def compound(growth: Floats, rows: Ints, drift: Floats, last: Floats, prices: Floats) -> None:
    """Each price waits on the one before, so it is kept in a register and moved two bars a step."""
    for first in range(0, len(rows), BARS_AT_ONCE):
        own, out = rows[first : first + BARS_AT_ONCE], prices[first:]
        for asset in range(len(last)):
            price, trend = last[asset], drift[asset]
            for pair in range(len(own) // 2):
                one = growth[np.uint64(own[2 * pair]), asset] * trend
                out[2 * pair, asset] = price * one
                price *= one * (growth[np.uint64(own[2 * pair + 1]), asset] * trend)
                out[2 * pair + 1, asset] = price
            if len(own) % 2:
                out[len(own) - 1, asset] = price * growth[own[-1], asset] * trend
            last[asset] = price


@kernel
def scale_rows(ratios: Floats, rows: Ints, close: Floats, out: Floats, absent: float) -> None:
    """`absent` is written where an asset has no close."""
    for bar in range(len(rows)):
        row = np.uint64(rows[bar])
        for asset in range(close.shape[1]):
            price = close[bar, asset]
            out[bar, asset] = absent if np.isnan(price) else ratios[row, asset] * price
