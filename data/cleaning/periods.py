"""Bars of a week or more. Each stands for its period, and is dated when that ends."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import DAY, Ints

THURSDAY = 3  # the weekday of 1970-01-01, counting from Monday


class Period(NamedTuple):
    name: str
    months: int  # 0 for a week
    days: int  # at most
    per_year: int

    def number(self, times: Ints) -> Ints:
        """The period that each local time is in, counted from 1970."""
        if not self.months:
            return (times // DAY + THURSDAY) // 7
        months: Ints = times.view("datetime64[ns]").astype("datetime64[M]").view("int64")
        return months // self.months

    def first_day(self, numbers: Ints) -> Ints:
        if not self.months:
            return (numbers * 7 - THURSDAY) * DAY
        return (numbers * self.months).view("datetime64[M]").astype("datetime64[ns]").view("int64")

    def last_day(self, numbers: Ints) -> Ints:
        return self.first_day(numbers + 1) - DAY


WEEK = Period("weekly", 0, 7, 52)
MONTH = Period("monthly", 1, 31, 12)
QUARTER = Period("quarterly", 3, 92, 4)
YEAR = Period("yearly", 12, 366, 1)
