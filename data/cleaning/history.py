"""`PriceHistory`: one asset's bars, on their way from a table to `Prices`."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.markets import market_of
from backtester.data.readers.dates import HOUR, NO_TIME, Stamps, nanoseconds
from backtester.data.treasury_bills import Yields
from backtester.errors import DataError

LEVELS = ("close", "open", "high", "low")
MONEY = (*LEVELS, "dividends")  # the fields that are quoted per share
NO_EVENT = {"dividends": 0.0, "splits": 1.0}
EASTMOST = 14 * HOUR  # the largest offset from UTC
SHORTEST_DAY = 20 * HOUR  # between the stamps of daily bars, with clock changes and half days


@dataclass
class Origin:
    """Where an asset's bars came from, and what was learned in reading them."""

    source: str
    headers: dict[str, str] = field(default_factory=dict)  # field: the source's word for it
    remarks: list[str] = field(default_factory=list)  # how it was read, for `backtester check`
    notes: list[str] = field(default_factory=list)  # what a reader of any result should know
    includes_dividends: bool | None = None
    lists_dividends: bool = False  # each is paid apart from the price, though there may be none
    split_adjusted: bool = False  # known to hide no split: adjusted, or with all its factors
    from_returns: bool = False  # its fields were made to give the source's total return
    in_memory: bool = False
    exchange: str | None = None
    currency: str | None = None
    # By instant, the rates at which the prices were converted to `currency`.
    exchange_rates: "pd.Series[float] | None" = field(default=None, compare=False)
    # The T-bill yields that Yahoo gave with the prices, for after the bundled ones.
    recent_yields: Yields | None = field(default=None, compare=False)

    @property
    def hides_dividends(self) -> bool:
        return bool(self.includes_dividends) and not self.lists_dividends


@dataclass
class PriceHistory:
    symbol: str
    instants: Ints  # dates for daily bars; UTC where there is a zone; else the wall's time
    fields: dict[str, Floats]
    rows: Ints  # the source's number for each bar
    origin: Origin
    daily: bool = True  # or longer
    zone: str | None = None
    clock: Ints | None = None  # times to keep, even where no asset has a price

    def take(self, bars: Ints) -> "PriceHistory":
        fields = {name: values[bars] for name, values in self.fields.items()}
        return replace(self, instants=self.instants[bars], fields=fields, rows=self.rows[bars])

    def when(self, bar: int) -> str:
        time = pd.Timestamp(int(self.instants[bar]), tz=self.zone)
        return str(time.date() if self.daily else time)

    def error(self, bar: int, name: str, problem: str) -> DataError:
        header = self.origin.headers.get(name) or self.origin.headers.get(f"adj_{name}", name)
        place = f"{self.origin.source}, row {self.rows[bar]} ({self.when(bar)}), column {header!r}"
        return DataError(f"{place}: {problem}")


def distinct(instants: Ints) -> Ints:
    """Rising, and each once. Far faster than `np.unique` on runs that are in order already."""
    rising = np.sort(instants, kind="stable")
    return np.delete(rising, np.flatnonzero(rising[1:] == rising[:-1]))


def looks_daily(wall: Ints) -> bool:
    """Judged on the first bars, so that later ones cannot change the reading."""
    first = wall[:200]
    if not (first % DAY).any():
        return len(wall) <= 200 or not (wall[:: len(wall) // 200] % DAY).any()
    gaps = np.diff(distinct(first))
    return len(gaps) > 0 and bool(np.mean(gaps >= SHORTEST_DAY) > 0.9)


def exchange_dates(stamps: Stamps, symbol: str) -> Ints:
    """The date of each daily bar at its own exchange."""
    wall = stamps.wall
    dates = wall // DAY * DAY
    if np.array_equal(dates, wall):
        return dates
    in_utc = stamps.offsets is not None and not stamps.offsets.any()
    if in_utc and (market := market_of(symbol)):
        local = pd.to_datetime(wall, utc=True).tz_convert(market.zone).tz_localize(None)
        return nanoseconds(local) // DAY * DAY
    if in_utc and _start_months(wall):
        return (wall + EASTMOST) // DAY * DAY
    # By a clock west of its exchange, Monday's bar starts on Sunday. Tel Aviv's closes by 18:00.
    late, weekday = wall - dates >= (10 if in_utc else 18) * HOUR, (dates // DAY + 3) % 7
    if (late & (weekday == 6)).any() and not (weekday == 5).any():
        return dates + late * DAY
    return dates


def _start_months(utc: Ints) -> bool:
    """Whether these are midnights on the 1st somewhere east. Month-end closes avoid weekends."""
    days = pd.DatetimeIndex(utc[:24] + EASTMOST).day
    return len(days) > 5 and bool((days == 1).all()) and not (utc % (HOUR // 2)).any()


def intraday_instants(stamps: Stamps, timezone: str | None, name: str) -> Ints:
    """UTC where the stamps or the user give a zone."""
    offsets = np.full_like(stamps.wall, NO_TIME) if stamps.offsets is None else stamps.offsets
    naive = offsets == NO_TIME
    if timezone is None and naive.all():
        return stamps.wall
    instants = stamps.wall - np.where(naive, 0, offsets)
    if naive.any():
        if timezone is None:
            raise DataError(
                f"{name}: {pd.Timestamp(stamps.wall[naive][0])} has no UTC offset, though other "
                "rows do. Name its zone: timezone='America/New_York' (--timezone)."
            )
        try:
            local = pd.to_datetime(stamps.wall[naive]).tz_localize(timezone, ambiguous="infer")
        except Exception as error:  # under pandas 2 it is pytz's, and no ValueError
            raise DataError(
                f"{name}: its times do not fit the clock changes of {timezone} "
                f"({str(error).partition('.')[0]}). Check timezone= (--timezone)."
            ) from None
        instants[naive] = nanoseconds(local)
    return instants


def checked(history: PriceHistory) -> PriceHistory:
    """Bars in rising order, each once, with values that can be true."""
    if "volume" in history.fields and (coded := history.fields["volume"] < 0).any():
        history.fields["volume"] = np.where(coded, np.nan, history.fields["volume"])
        history.origin.remarks.append("negative volumes read as unknown")
    for name, values in history.fields.items():
        _check_range(history, name, values)
    return in_order(history)


def in_order(history: PriceHistory) -> PriceHistory:
    if (history.instants[1:] > history.instants[:-1]).all():
        return history
    history = history.take(np.argsort(history.instants, kind="stable"))
    repeats = np.flatnonzero(np.diff(history.instants) == 0) + 1
    for name, values in history.fields.items():
        later, earlier = values[repeats], values[repeats - 1]
        for bar in repeats[~np.isclose(later, earlier, rtol=1e-12, atol=0, equal_nan=True)][:1]:
            raise history.error(
                bar,
                name,
                f"{history.symbol} has {values[bar]:.10g} here and {values[bar - 1]:.10g} in row "
                f"{history.rows[bar - 1]}, for the same bar. Delete the wrong row. If they are "
                "different assets, name the column that tells them apart: "
                "columns={'Its header': 'symbol'} (--columns 'Its header=symbol').",
            )
    remark = f"dropped {len(repeats)} repeated rows" if len(repeats) else "sorted by time"
    history.origin.remarks.append(remark)
    return history.take(np.delete(np.arange(len(history.rows)), repeats))


def on_priced_bars(history: PriceHistory, *, rebase: bool = True) -> PriceHistory:
    """Drop the bars without a close. Their dividends and splits move to the next bar with one.

    `rebase` restates a dividend per share after the splits that it moves past.
    """
    fields = history.fields
    missing = np.isnan(fields["close"])
    if not missing.any():
        return history
    priced = np.flatnonzero(~missing)
    kept = history.take(priced)
    splits = fields.get("splits", np.ones(len(missing)))
    dividends = fields.get("dividends", np.zeros(len(missing)))
    for bar in np.flatnonzero(missing & ((splits != 1) | (dividends != 0))):
        target = np.searchsorted(priced, bar)
        if target < len(priced):
            if "splits" in fields:
                kept.fields["splits"][target] *= splits[bar]
            if "dividends" in fields:
                passed = splits[bar + 1 : priced[target] + 1].prod() if rebase else 1.0
                kept.fields["dividends"][target] += dividends[bar] / passed
    return kept


def _check_range(history: PriceHistory, name: str, values: Floats) -> None:
    is_price = name.removeprefix("adj_") in LEVELS
    least = np.fmin.reduce(values, initial=np.inf)
    if (least > 0 if is_price else least >= 0) and np.fmax.reduce(values, initial=0) < np.inf:
        return
    bar = int(np.argmax(np.isinf(values) | (values <= 0 if is_price else values < 0)))
    problem = f"{values[bar]:g} is impossible: it must be finite, and not below zero. Correct it."
    if is_price:
        problem = (
            f"{history.symbol} has a price of {values[bar]:g}, but a price must be finite and "
            "above zero. Correct it, or empty the cell if it is missing."
        )
        if (values < 0).mean() > 0.2:
            problem += " Give returns as returns= (--returns), and trade a spread by its legs."
    raise history.error(bar, name, problem)
