"""Contracts that are worth a multiple of their price."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.engine.rule import Rule
from backtester.errors import ParameterError, number, refuse_unknown


class Multipliers(Rule):
    """What one point of the price is worth on one contract.

    Args:
        by_symbol: Money per point, by symbol. Any other asset has 1.

    Example:
        >>> from backtester.rules import Multipliers
        >>> Multipliers({"ES": 50}).multipliers(["ES", "SPY"]).tolist()
        [50.0, 1.0]
    """

    def __init__(self, by_symbol: Mapping[str, float] | pd.Series) -> None:
        if not isinstance(by_symbol, Mapping | pd.Series):
            raise ParameterError('Multipliers takes them by symbol, as in {"ES": 50}.')
        self.by_symbol = {
            str(symbol): number(f"{symbol}'s multiplier", multiplier, above=0)
            for symbol, multiplier in by_symbol.items()
        }

    def multipliers(self, symbols: Sequence[str]) -> Floats:
        refuse_unknown(self.by_symbol, symbols, "Multipliers")
        return np.array([self.by_symbol.get(symbol, 1.0) for symbol in symbols])
