"""The assets that a strategy names, which are known before it runs."""

from collections.abc import Iterable

from backtester.run.fixed import fixed_portfolio
from backtester.run.sleeves import NettedSleeves
from backtester.signals import Blend, Expected, Fallback, Filter, Rank, Sleeves
from backtester.signals.adapters.combining import Combined
from backtester.signals.adapters.weights import FixedPortfolio


def tradable_assets(signal: object, sizer: object = None) -> set[str]:
    """The only assets that it can have a view of. Empty if it may have one of any."""
    if weights := fixed_portfolio(signal, sizer):
        return set(weights)
    match signal:
        case FixedPortfolio():
            return set(signal.weights)
        case Expected() if not signal.blends:
            return set(signal.returns)
        case Rank() if signal.among:
            return set(signal.among)
        case Rank() | Filter():
            return tradable_assets(signal.parts[0])
        case Blend() | Fallback():
            return union(map(tradable_assets, signal.parts))
        case Sleeves():
            return union(tradable_assets(x.signal, x.sizer) for x in signal.sleeves.values())
        case NettedSleeves():
            return union(tradable_assets(clock.alone.signal) for clock in signal.clocks)
    return set()


def union(parts: Iterable[set[str]]) -> set[str]:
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
