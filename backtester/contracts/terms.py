"""The terms on which a run trades."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from backtester.arrays import Floats
from backtester.errors import ParameterError, number, refuse_unknown
from backtester.schedules import Schedule

BASIS_POINT = 1e-4


@dataclass(frozen=True)
class Costs:
    """Charges in basis points of the value traded, and fees as annual fractions.

    Borrowed cash pays `margin_spread` on top of the cash rate. Shorts pay `borrow_fee` on their
    value. `impact_bps` is the cost of trading a whole bar's volume, and falls with the square root
    of the share traded. `per_asset` overrules by symbol, as in `{"EEM": {"slippage_bps": 10}}`.
    """

    commission_bps: float = 0
    slippage_bps: float = 2
    margin_spread: float = 0.015
    borrow_fee: float = 0.005
    _: KW_ONLY
    commission_per_share: float = 0
    min_commission: float = 0
    impact_bps: float = 0
    per_asset: Mapping[str, Mapping[str, float]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in ("commission_bps", "slippage_bps", "impact_bps"):
            number(name, getattr(self, name), at_least=0, at_most=5000)
        hint = "It is an annual fraction: 0.015 is 1.5%."
        for name in ("margin_spread", "borrow_fee"):
            number(name, getattr(self, name), at_least=0, at_most=1, hint=hint)
        for name in ("commission_per_share", "min_commission"):
            number(name, getattr(self, name), at_least=0)
        object.__setattr__(self, "per_asset", self._checked_exceptions())

    def _checked_exceptions(self) -> dict[str, dict[str, Any]]:
        try:
            exceptions: dict[str, Any] = {
                str(symbol): dict(own) for symbol, own in self.per_asset.items()
            }
        except (AttributeError, TypeError, ValueError):
            raise ParameterError('Write per_asset as {"EEM": {"slippage_bps": 10}}.') from None
        known = {cost.name for cost in fields(self)} - {"margin_spread", "per_asset"}
        for symbol, own in exceptions.items():
            if unknown := own.keys() - known:
                raise ParameterError(
                    f"{symbol} cannot have its own {min(unknown)!r}. "
                    f"It can have {', '.join(sorted(known))}."
                )
            replace(self, per_asset={}, **own)
        return exceptions

    @classmethod
    def none(cls) -> Self:
        """No friction of any kind."""
        return cls(0, 0, 0, 0)

    @property
    def trading(self) -> float:
        """The usual cost of a trade, as a fraction of its value."""
        return (self.commission_bps + self.slippage_bps) * BASIS_POINT

    @property
    def are_flat(self) -> bool:
        """Whether every trade costs the same share of its value."""
        return not (
            self.commission_per_share or self.min_commission or self.impact_bps or self.per_asset
        )

    def by_asset(self, name: str, symbols: Sequence[str]) -> Floats:
        """One of the costs, for each of the symbols."""
        refuse_unknown(self.per_asset, symbols, "per_asset")
        usual = getattr(self, name)
        return np.array([self.per_asset.get(s, {}).get(name, usual) for s in symbols], float)


class Terms(NamedTuple):
    fill: str
    rebalance: Schedule
    costs: Costs
    bars_per_year: float | None = None  # None infers it
    rules: tuple[Any, ...] = ()
