"""Returns over calendar years, trailing and rolling windows, and named crises."""

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.market.calendar import usual_gap

PATHS = ("strategy", "benchmark")
HORIZONS = (1, 3, 5, 10)  # years
# From the S&P 500's highest close to its lowest.
CRISES = {
    "Great Depression": ("1929-09-16", "1932-06-01"),
    "Oil crisis": ("1973-01-11", "1974-10-03"),
    "Crash of 1987": ("1987-08-25", "1987-12-04"),
    "Russian default": ("1998-07-17", "1998-08-31"),
    "Dot-com crash": ("2000-03-24", "2002-10-09"),
    "Global financial crisis": ("2007-10-09", "2009-03-09"),
    "Debt crises of 2011": ("2011-04-29", "2011-10-03"),
    "Sell-off of late 2018": ("2018-09-20", "2018-12-24"),
    "Covid crash": ("2020-02-19", "2020-03-23"),
    "Inflation of 2022": ("2022-01-03", "2022-10-12"),
    "Tariff shock of 2025": ("2025-02-19", "2025-04-08"),
}


def period_starts(time: pd.DatetimeIndex, unit: str) -> tuple[pd.DatetimeIndex, Ints]:
    """The years, months or days ("Y", "M" or "D") that have a bar, and each one's first row."""
    local = time.tz_localize(None).to_numpy()
    if not len(local):
        return time.tz_localize(None), np.empty(0, np.int64)
    first, last = local[[0, -1]].astype(f"M8[{unit}]")
    dates = np.arange(first, last + np.array(1, f"m8[{unit}]")).astype(local.dtype)
    rows = local.searchsorted(dates)
    has_bar = np.diff(rows, append=len(local)) > 0
    return pd.DatetimeIndex(dates[has_bar]), rows[has_bar]


def period_ends(time: pd.DatetimeIndex, unit: str) -> tuple[pd.DatetimeIndex, Ints]:
    """The same, with each one's last row."""
    dates, starts = period_starts(time, unit)
    return dates, np.append(starts[1:], len(time)) - 1


class Periods:
    """The strategy's and the benchmark's value at the last close of each day."""

    def __init__(self, time: pd.DatetimeIndex, paths: list[Floats], capital: float) -> None:
        days, last = period_ends(time, "D")
        self.time, self.days = time[last], days.as_unit("ns")
        self.ends: Floats = np.column_stack([path[last] for path in paths])
        self.starts, self.capital = self.ends.copy(), capital
        if last[0] == 0:
            self.starts[0] = capital  # what the first fill cost belongs to the first return
        self.gap = pd.Timedelta(usual_gap(self.days.to_numpy().view(np.int64)))

    def annual(self) -> pd.DataFrame:
        years, last = period_ends(self.days, "Y")
        ends = self.ends[last]
        returns = ends / np.vstack([[self.capital] * len(PATHS), ends[:-1]]) - 1
        first, final = self.days[0], self.days[-1]
        is_whole = np.ones(len(last), bool)
        is_whole[0] = first.day_of_year <= 4 and self.gap.value <= DAY  # its first trading day
        is_whole[-1] &= max(final + self.gap, final + pd.offsets.BDay()).year > final.year
        table = pd.DataFrame(returns, years.year.rename("year"), list(PATHS))
        return table.assign(whole_year=is_whole)

    def rolling(self) -> pd.DataFrame:
        columns: dict[str, Floats] = {}
        for years in HORIZONS:
            first = self.rows_at(self.days - pd.DateOffset(years=years))
            if first[-1] >= 0:
                growth = np.where(first[:, None] < 0, np.nan, self.ends / self.starts[first])
                annual = growth.clip(min=0) ** (1 / years) - 1
                columns |= {f"{path}_{years}y": annual[:, n] for n, path in enumerate(PATHS)}
        return pd.DataFrame(columns, self.time).dropna(how="all")

    def crises(self) -> pd.DataFrame:
        peaks, troughs = (pd.DatetimeIndex(dates) for dates in zip(*CRISES.values(), strict=True))
        first, last = self.rows_at(peaks), self.rows_at(troughs)
        covered = (first >= 0) & (last > first) & (troughs <= self.days[-1] + self.gap / 2)
        first, last = first[covered], last[covered]
        returns = dict(zip(PATHS, (self.ends[last] / self.starts[first] - 1).T, strict=True))
        names = pd.Index(list(CRISES), name="crisis")[covered]
        return pd.DataFrame({"start": self.time[first], "end": self.time[last], **returns}, names)

    def rows_at(self, dates: pd.DatetimeIndex) -> Ints:
        """The last day up to each date, or the nearest of longer bars. It is -1 before the run."""
        return self.days.searchsorted(dates + self.gap / 2, side="right") - 1


def horizons_in(rolling: pd.DataFrame) -> pd.Index:
    return pd.Index([years for years in HORIZONS if f"strategy_{years}y" in rolling], name="years")


def trailing_returns(rolling: pd.DataFrame) -> pd.DataFrame:
    """The windows that end on the last bar."""
    return pd.DataFrame(rolling.to_numpy()[-1:].reshape(-1, 2), horizons_in(rolling), list(PATHS))


def rolling_summary(rolling: pd.DataFrame) -> pd.DataFrame:
    """The strategy's worst, median and best window, and the shares of them that gained and led."""
    rows = []
    for years in (index := horizons_in(rolling)):
        own, other = (rolling[f"{path}_{years}y"].dropna().to_numpy() for path in PATHS)
        rows.append((*np.quantile(own, [0, 0.5, 1]), (own > 0).mean(), (own > other + 1e-9).mean()))
    return pd.DataFrame(rows, index, ["worst", "median", "best", "gained", "beat_benchmark"], float)


def extreme_years(annual: pd.DataFrame) -> dict[str, dict[str, float]]:
    """The strategy's best and worst whole years, if it has two."""
    whole = annual.loc[annual["whole_year"], "strategy"]
    if len(whole) < 2:
        return {}
    years = {"best_year": whole.idxmax(), "worst_year": whole.idxmin()}
    return {name: {"year": int(year), "return": whole[year]} for name, year in years.items()}
