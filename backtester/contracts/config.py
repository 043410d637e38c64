"""`RunConfig`: the options of a run that the engine, signals and sizers read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from backtester.contracts.costs import Costs, CostTable
from backtester.schedules import Schedule


class RunConfig(NamedTuple):
    fill: str
    rebalance: Schedule
    costs: Costs
    bars_per_year: float | None = None  # None infers it
    rules: tuple[Any, ...] = ()
    allow_lookahead: bool = False

    def cost_table(self, symbols: Sequence[str]) -> CostTable:
        """Each asset's costs, with the contract sizes that the rules state."""
        multipliers = np.ones(len(symbols))
        for rule in self.rules:
            multipliers *= rule.multipliers(symbols)
        return self.costs.resolve(symbols, multipliers)
