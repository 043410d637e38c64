"""A run's options, checked."""

import re
from datetime import date, tzinfo
from typing import Unpack, cast

import numpy as np
import pandas as pd

from backtester.contracts import Costs, RunConfig
from backtester.errors import ParameterError, number, one_of
from backtester.options import DEFAULTS, RunOptions
from backtester.rules.validation import checked_rules
from backtester.run.rates import cash_rate_of
from backtester.run.universe import universe_of
from backtester.schedules import as_schedule

When = str | date | np.datetime64 | int | None

ISO_DATE = re.compile(r"\d{4}(-\d\d?(-\d\d?([ T].+)?)?)?")
FILLS = ("next", "close", "next_close")
DEFAULT_COSTS = Costs()


class Options:
    """`RunOptions`, checked and with their defaults filled in."""

    def __init__(self, /, **given: Unpack[RunOptions]) -> None:
        if unknown := given.keys() - DEFAULTS.keys():
            known = ", ".join(DEFAULTS)
            raise ParameterError(f"There is no option {min(unknown)!r}. The options are {known}.")
        given = cast(RunOptions, DEFAULTS | given)
        self.start, self.end, self.benchmark = given["start"], given["end"], given["benchmark"]
        self.capital = number("capital", given["capital"], at_least=1e-6, at_most=1e18)
        self.rates = cash_rate_of(given["cash_rate"])
        self.states_fill = given["fill"] is not None
        self.universe = universe_of(given["watch"], given["universe"])
        per_year = given["bars_per_year"]
        self.config = RunConfig(
            one_of("fill", given["fill"], FILLS) if self.states_fill else "next",
            as_schedule(given["rebalance"]),
            checked_costs(given["costs"]),
            None if per_year is None else number("bars_per_year", per_year, above=0),
            checked_rules(given["rules"]),
            bool(given["allow_lookahead"]),
            universe=self.universe,
            dividends=one_of("dividends", given["dividends"], ("reinvest", "cash")),
        )
        self.span(None)  # checks both dates

    def span(self, zone: tzinfo | None) -> tuple[int, int]:
        """The first and last instant of the run, for bars in this zone."""
        first = -(2**63) + 1 if self.start is None else instant_of("start", self.start, zone)
        return first, 2**63 - 1 if self.end is None else instant_of("end", self.end, zone)


def checked_costs(costs: object) -> Costs:
    if costs is None or isinstance(costs, Costs):
        return costs or DEFAULT_COSTS
    raise ParameterError(
        f"costs must be like Costs(slippage_bps=5) or Costs.none(), not {costs!r}."
    )


def instant_of(name: str, when: When, zone: tzinfo | None) -> int:
    """A year, a month or a date stands for all of its bars. A time without a zone is local."""
    text = str(when).strip()
    try:
        if not ISO_DATE.fullmatch(text):
            raise ValueError
        moment = pd.Timestamp(text)
        if name == "end" and ":" not in text:
            moment = pd.Period(text).end_time
    except ValueError:
        raise ParameterError(f"{name} must be a date such as 2020-01-31, not {when!r}.") from None
    if not 1677 < moment.year < 2262:  # beyond any bar
        return 2**63 - 1 if moment.year > 2000 else -(2**63) + 1
    if not (zone and moment.tz):
        moment = moment.tz_localize(None).tz_localize(zone, True, "shift_forward")
    return moment.value
