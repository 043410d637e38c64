"""Several strategies in one account."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from backtester.contracts import Bars, BlockSignal
from backtester.contracts.weights import FRACTIONS, MAX_WEIGHT
from backtester.errors import ParameterError, number

USAGE = 'Write Sleeves({"trend": (0.6, signal, sizer), "pair": (0.4, signal)}).'
SHARED = "shared"


class Sleeve(NamedTuple):
    share: float
    signal: Any
    sizer: Any = None


class Sleeves(BlockSignal):
    """Runs several strategies in one account, which trades only their net orders.

    Each sleeve decides as if it had the account to itself, and its weights are scaled by its
    share. The run starts when all are ready. `result.sleeves` has each one's profit.

    Args:
        sleeves: By name, `(share, signal)` or `(share, signal, sizer)`. A share is a fraction of
            equity, restored at each rebalance. What the shares leave over stays in cash.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import sample
        >>> from backtester.signals import Momentum, Sleeves
        >>> both = Sleeves({"core": (0.7, {"KO": 1}), "trend": (0.3, Momentum(126))})
        >>> list(backtest(sample("KO", "PEP"), both, rebalance="monthly").sleeves)
        ['core', 'trend', 'shared']
    """

    def __init__(self, sleeves: Mapping[str, tuple[Any, ...]]) -> None:
        if not isinstance(sleeves, Mapping) or not sleeves:
            raise ParameterError(f"Sleeves takes strategies by name. {USAGE}")
        self.sleeves = {str(name): checked(name, given) for name, given in sleeves.items()}

    def __repr__(self) -> str:
        shares = (f"{100 * sleeve.share:.4g}% {name}" for name, sleeve in self.sleeves.items())
        return f"Sleeves({', '.join(shares)})"

    def start(self, bars: Bars) -> None:
        """Refuse `bars`: a run gives each sleeve an account, which no other signal can do."""
        raise ParameterError("Sleeves is a whole strategy, and cannot be a part of another signal.")


def checked(name: str, given: Any) -> Sleeve:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise ParameterError(f"The sleeve {name!r} needs a share and a signal. {USAGE}")
    if name == SHARED:
        raise ParameterError(f"{SHARED!r} names the profit of no one sleeve. Choose another name.")
    if isinstance(given[1], Sleeves):
        raise ParameterError(f"The sleeve {name!r} has sleeves of its own. List them all in one.")
    share = number(
        f"The share of {name!r}", given[0], at_least=0, at_most=MAX_WEIGHT, hint=f"{FRACTIONS}."
    )
    return Sleeve(share, *given[1:])
