"""The assets that a strategy names, which are known before it runs."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from backtester.run.fixed import fixed_portfolio
from backtester.run.sleeves import NettedSleeves
from backtester.signals import Basket, Blend, Expected, Fallback, Filter, PairsSpread, Rank, Sleeves
from backtester.signals.adapters.combining import Combined
from backtester.signals.adapters.weights import FixedPortfolio


class NamedAssets(NamedTuple):
    """Those of a strategy, or of several that share their bars. They set the default dates."""

    tradable: frozenset[str] = frozenset()  # empty if any asset may be traded
    needed: frozenset[str] = frozenset()
    are_fixed: bool = False  # whether each strategy is a fixed portfolio

    @classmethod
    def of(cls, signal: object, sizer: object) -> "NamedAssets":
        tradable, needed = tradable_assets(signal, sizer), needed_assets(signal, sizer)
        return cls(frozenset(tradable), frozenset(needed), bool(fixed_portfolio(signal, sizer)))

    def with_those_of(self, other: "NamedAssets") -> "NamedAssets":
        tradable = frozenset(union([self.tradable, other.tradable]))
        return NamedAssets(tradable, self.needed | other.needed, self.are_fixed & other.are_fixed)


NONE_NAMED = NamedAssets()


def needed_assets(signal: object, sizer: object = None) -> set[str]:
    """Those without which it is another strategy: any with a fixed weight, or a lone pair's."""
    match signal:
        case PairsSpread() if len(signal.pairs) == 1:
            return set(signal.pairs[0])
        case Basket():
            return set(signal.legs)
        case Filter():
            return needed_assets(signal.parts[0])
    return weighted_assets(signal, sizer)


def weighted_assets(signal: object, sizer: object = None) -> set[str]:
    if weights := fixed_portfolio(signal, sizer):
        return {symbol for symbol, weight in weights.items() if weight}
    match signal:
        case FixedPortfolio():
            return weighted_assets(signal.weights)
        case Filter():
            return weighted_assets(signal.parts[0])
        case Blend() | Fallback():
            return set().union(*map(weighted_assets, signal.parts))
        case Sleeves():
            sleeves = signal.sleeves.values()
            return set().union(*(weighted_assets(x.signal, x.sizer) for x in sleeves))
    return set()


def tradable_assets(signal: object, sizer: object = None) -> set[str]:
    """The only assets that it can have a view of. Empty if it may have one of any."""
    if weights := fixed_portfolio(signal, sizer):
        return set(weights)
    match signal:
        case FixedPortfolio():
            return set(signal.weights)
        case Expected() if not signal.blends:
            return set(signal.returns)
        case PairsSpread():
            return set().union(*signal.pairs)
        case Rank() if signal.among:
            return set(signal.among)
        case Rank() | Filter() | Basket():
            return tradable_assets(signal.parts[0])
        case Blend() | Fallback():
            return union(map(tradable_assets, signal.parts))
        case Sleeves():
            return union(tradable_assets(x.signal, x.sizer) for x in signal.sleeves.values())
    return set()


def union(parts: Iterable[Set[str]]) -> set[str]:
    parts = list(parts)
    return set().union(*parts) if all(parts) else set()


def awaited_assets(signal: object) -> set[str]:
    """Those for whose prices a strategy of several signals waits before it starts."""
    match signal:
        case FixedPortfolio():
            return {symbol for symbol, weight in signal.weights.items() if weight}
        case Combined():
            own = signal.among or () if isinstance(signal, Rank) else ()
            return set(own).union(*map(awaited_assets, signal.parts))
        case NettedSleeves():
            return set().union(*(awaited_assets(clock.alone.signal) for clock in signal.clocks))
    return set()
