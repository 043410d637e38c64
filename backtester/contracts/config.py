"""`RunConfig`: the options of a run that the engine, signals and sizers read."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from backtester.arrays import Flags, Floats
from backtester.contracts.costs import Costs, CostTable
from backtester.market.inflation import US_CPI, Inflation
from backtester.schedules import Schedule

FILLS = ("next", "close", "next_close")


class Membership(Protocol):
    """Which of a tape's assets may have a view on each bar."""

    def members(self, tape: Any, first: int) -> Flags: ...

    def benchmark_marks(self, tape: Any, bars: slice) -> Floats: ...


class RunConfig(NamedTuple):
    fill: str
    rebalance: Schedule
    costs: Costs
    bars_per_year: float | None = None  # None infers it
    rules: tuple[Any, ...] = ()
    allow_lookahead: bool = False
    universe: Membership | None = None  # None admits every asset
    dividends: str = "reinvest"  # or "cash"
    inflation: Inflation = US_CPI

    def cost_table(self, symbols: Sequence[str]) -> CostTable:
        """Each asset's costs, with the contract sizes that the rules state."""
        multipliers = np.ones(len(symbols))
        for rule in self.rules:
            multipliers *= rule.multipliers(symbols)
        return self.costs.resolve(symbols, multipliers)
