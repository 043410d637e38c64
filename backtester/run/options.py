"""A run's options, checked."""

from datetime import tzinfo
from typing import Unpack, cast

from backtester.contracts import Costs, RunConfig
from backtester.contracts.config import FILLS
from backtester.errors import ParameterError, number, one_of
from backtester.market.dated import span_of
from backtester.market.inflation import inflation_of
from backtester.options import DEFAULTS, RunOptions
from backtester.rules.validation import checked_rules
from backtester.run.rates import cash_rate_of
from backtester.run.universe import universe_of
from backtester.schedules import as_schedule

DEFAULT_COSTS = Costs()


class Options:
    """`RunOptions`, checked and with their defaults filled in."""

    def __init__(self, /, **given: Unpack[RunOptions]) -> None:
        given = cast(RunOptions, DEFAULTS | given)
        if len(given) > len(DEFAULTS):
            unknown, known = min(given.keys() - DEFAULTS.keys()), ", ".join(DEFAULTS)
            raise ParameterError(f"There is no option {unknown!r}. The options are {known}.")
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
            tuple([rule.for_capital(self.capital) for rule in checked_rules(given["rules"])]),
            bool(given["allow_lookahead"]),
            universe=self.universe,
            dividends=one_of("dividends", given["dividends"], ("reinvest", "cash")),
            inflation=inflation_of(given["inflation"]),
        )
        self.span(None)  # checks both dates

    def span(self, zone: tzinfo | None) -> tuple[int, int]:
        """The first and last instant of the run, for bars in this zone."""
        return span_of(self.start, self.end, zone)


def checked_costs(costs: object) -> Costs:
    if costs is None or isinstance(costs, Costs):
        return costs or DEFAULT_COSTS
    raise ParameterError(
        f"costs must be like Costs(slippage_bps=5) or Costs.none(), not {costs!r}."
    )
