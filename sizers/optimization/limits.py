"""Hard limits on asset weights: as users write them, and as numbers for a set of assets."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from backtester.arrays import Floats
from backtester.errors import ParameterError, number, unknown_symbol

PerAsset = float | Mapping[str, float] | pd.Series | None
Range = float | tuple[float | None, float | None] | None
ANY_OTHER = "\0"  # stands for all the assets that no limit names


class WeightLimits(TypedDict, total=False):
    long_only: bool | None
    min_weight: PerAsset
    max_weight: PerAsset
    groups: Mapping[str, tuple[Sequence[str], Range]] | None
    equalities: Sequence[tuple[Mapping[str, float], float]] | None


class LimitOptions(WeightLimits, total=False):
    net_exposure: Range
    max_turnover: float | None


class LinearLimit(NamedTuple):
    """lower ≤ row · weights + on_shorts × the shorts' value + on_turnover × Σ|change| ≤ upper."""

    name: str
    row: Floats
    lower: float
    upper: float
    on_shorts: float = 0.0
    on_turnover: float = 0.0


class Bounds(NamedTuple):
    """floor ≤ weights ≤ cap."""

    name: str
    floor: Floats
    cap: Floats


Limit = LinearLimit | Bounds


@dataclass(frozen=True)
class Limits:
    """docs/sizers.md describes each."""

    long_only: bool | None = None  # False also lets a bet go against its score
    min_weight: PerAsset = None
    max_weight: PerAsset = None
    max_leverage: float | None = None
    net_exposure: Range = None
    groups: Mapping[str, tuple[Sequence[str], Range]] | None = None
    equalities: Sequence[tuple[Mapping[str, float], float]] | None = None
    max_turnover: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.long_only, bool | np.bool_ | None):
            raise ParameterError(f"long_only must be True or False, not {self.long_only!r}.")
        for name in ("max_leverage", "max_turnover"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), above=0, hint="None lifts the limit.")
        if self.max_weight is not None and not is_labelled(self.max_weight):
            number("max_weight", self.max_weight, above=0, at_most=10, hint="0.25 is 25%.")

    def named_symbols(self) -> list[str]:
        """Every symbol that a limit names."""
        lists: list[Any] = [dict(b) for b in (self.min_weight, self.max_weight) if is_labelled(b)]  # type: ignore[arg-type]
        lists += [members for _, members, _ in self.sums()]
        return list(dict.fromkeys(str(symbol) for symbols in lists for symbol in symbols))

    def sums(self) -> Iterator[tuple[str, Mapping[str, float], tuple[float, float]]]:
        """Groups and equalities alike: a name, a weight per symbol, and a range."""
        try:
            for name, (members, limit) in dict(self.groups or {}).items():
                if isinstance(limit, str):  # two members, and no limit
                    raise TypeError
                members = [members] if isinstance(members, str) else members
                within = limit if isinstance(limit, tuple | list) else (None, limit)
                name = f"the group {name!r} within {limit}"
                yield name, dict.fromkeys(members, 1.0), range_of(name, within)
            for weights, value in self.equalities or ():
                name = f"the equality {dict(weights)} = {value}"
                yield name, dict(weights), range_of(name, value)
        except ParameterError:
            raise
        except (TypeError, ValueError):
            raise ParameterError(
                'Write groups as {"tech": (["XLK", "XLC"], 0.3)}, with a maximum or a (minimum, '
                'maximum), and equalities as [({"SPY": 1, "TLT": -2}, 0.0)].'
            ) from None

    def on_positions(self, symbols: Sequence[str]) -> Iterator[Limit]:
        """The limits that do not depend on the book. Net exposure, if limited, comes first."""
        everything, free = np.ones(len(symbols)), np.full(len(symbols), np.inf)
        if self.net_exposure is not None:
            within = range_of("net_exposure", self.net_exposure)
            yield LinearLimit(f"net_exposure={self.net_exposure}", everything, *within)
        if self.max_leverage is not None:
            name = f"max_leverage={self.max_leverage}"
            yield LinearLimit(name, everything, -np.inf, self.max_leverage, on_shorts=2.0)
        for name, weights, within in self.sums():
            yield LinearLimit(name, by_symbol(name, weights, symbols, 0.0), *within)

        if self.long_only:
            yield Bounds("long_only=True", np.zeros(len(symbols)), free)
        floor = -free
        if self.min_weight is not None:
            floor = by_symbol("min_weight", self.min_weight, symbols, -np.inf)
            yield Bounds(f"min_weight={shown(self.min_weight)}", floor, free)
        if self.max_weight is not None:
            cap = by_symbol("max_weight", self.max_weight, symbols, np.inf)
            # It caps a short too, unless min_weight sets a floor.
            short = np.where(np.isinf(floor) & (cap > 0), -cap, -np.inf)
            yield Bounds(f"max_weight={shown(self.max_weight)}", short, cap)

    def on_trades(self, assets: int) -> Iterator[Limit]:
        if self.max_turnover is not None:
            yield LinearLimit(
                "max_turnover", np.zeros(assets), -np.inf, self.max_turnover, on_turnover=1.0
            )


def shown(bound: Any) -> object:
    return bound.to_dict() if isinstance(bound, pd.Series) else bound


def is_labelled(value: object) -> bool:
    return isinstance(value, Mapping | pd.Series)


def range_of(name: str, value: Any) -> tuple[float, float]:
    """A number, or a (minimum, maximum) with None for an open end."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return (number(name, value, hint="A range is (minimum, maximum)."),) * 2
    lower = -math.inf if value[0] is None else number(name, value[0])
    upper = math.inf if value[1] is None else number(name, value[1])
    if lower > upper:
        raise ParameterError(f"In {name}, the minimum {lower} is above the maximum {upper}.")
    return lower, upper


def by_symbol(name: str, value: Any, symbols: Sequence[str], default: float) -> Floats:
    """One number for every asset, or numbers for some by label."""
    if not is_labelled(value):
        return np.where([symbol == ANY_OTHER for symbol in symbols], default, number(name, value))
    given = {str(symbol): number(f"{name} for {symbol}", x) for symbol, x in value.items()}
    if unknown := given.keys() - set(symbols):
        raise unknown_symbol(min(unknown), symbols, name)
    return np.array([given.get(symbol, default) for symbol in symbols])
