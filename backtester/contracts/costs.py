"""What trading and financing cost: `Costs` as a user states them, `CostTable` as they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from backtester.arrays import Floats
from backtester.errors import ParameterError, number, refuse_unknown

BASIS_POINT = 1e-4


class CostTable(NamedTuple):
    """Each asset's costs, as the accountant, the sizers and the pair screen all read them."""

    commission: Floats  # a fraction of the value traded
    slippage: Floats  # a fraction of the value traded
    impact: Floats  # a fraction of the value traded, for a trade of a whole bar's volume
    per_contract: Floats  # money
    minimum: Floats  # money: the least commission on a trade
    borrow_fee: Floats  # an annual fraction of a short's value
    multiplier: Floats  # the shares in one contract
    margin_spread: float  # an annual fraction of a loan
    short_rebate: float  # the share of the cash rate that a short's proceeds earn

    def shorting(self, cash_rate: Floats) -> Floats:
        """Rate × asset: the annual fraction of its value that a short pays."""
        return self.borrow_fee + (1 - self.short_rebate) * np.maximum(cash_rate, 0)[:, None]

    @property
    def trading(self) -> Floats:
        """Commission and slippage together, as a fraction of the value traded."""
        return self.commission + self.slippage

    @property
    def per_share(self) -> Floats:
        return self.per_contract / self.multiplier


@dataclass(frozen=True)
class Costs:
    """What a run pays to trade and to borrow.

    Args:
        commission_bps: Basis points of the value traded. The default is 0.
        slippage_bps: Basis points of the value traded. The default is 2.
        margin_spread: The annual fraction that a loan pays above the cash rate. The default is
            0.015.
        borrow_fee: The annual fraction that a short pays on its value. The default is 0.005.
        commission_per_share: Money, on each share or contract. The default is 0.
        min_commission: Money: the least commission on a trade. The default is 0.
        impact_bps: Basis points of the value traded, for a trade of a whole bar's volume. It falls
            with the square root of the share traded. The default is 0.
        short_rebate: The share of the cash rate that a short's proceeds earn. The default is 0, as
            at a retail broker.
        per_asset: By symbol, its own value of any of those but `margin_spread` and `short_rebate`.
            The default is none.

    Example:
        >>> from backtester import Costs
        >>> costs = Costs(commission_bps=1, per_asset={"EEM": {"slippage_bps": 9}})
        >>> (costs.resolve(["SPY", "EEM"]).trading * 10_000).round().tolist()
        [3.0, 10.0]
    """

    commission_bps: float = 0
    slippage_bps: float = 2
    margin_spread: float = 0.015
    borrow_fee: float = 0.005
    _: KW_ONLY
    commission_per_share: float = 0
    min_commission: float = 0
    impact_bps: float = 0
    short_rebate: float = 0
    per_asset: Mapping[str, Mapping[str, float]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in ("commission_bps", "slippage_bps", "impact_bps"):
            number(name, getattr(self, name), at_least=0, at_most=5000)
        hint = "It is an annual fraction: 0.015 is 1.5%."
        for name in ("margin_spread", "borrow_fee"):
            number(name, getattr(self, name), at_least=0, at_most=1, hint=hint)
        for name in ("commission_per_share", "min_commission"):
            number(name, getattr(self, name), at_least=0)
        hint = "It is a share of the cash rate: 1 is all of it."
        number("short_rebate", self.short_rebate, at_least=0, at_most=1, hint=hint)
        object.__setattr__(self, "per_asset", self._checked_exceptions())

    def _checked_exceptions(self) -> dict[str, dict[str, Any]]:
        try:
            exceptions: dict[str, Any] = {
                str(symbol): dict(own) for symbol, own in self.per_asset.items()
            }
        except (AttributeError, TypeError, ValueError):
            raise ParameterError('Write per_asset as {"EEM": {"slippage_bps": 10}}.') from None
        known = {cost.name for cost in fields(self)} - {
            "margin_spread",
            "short_rebate",
            "per_asset",
        }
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
        return cls(0, 0, 0, 0, short_rebate=1)

    @property
    def commission(self) -> float:
        """The usual commission, as a fraction of the value traded."""
        return self.commission_bps * BASIS_POINT

    @property
    def slippage(self) -> float:
        """The usual slippage, as a fraction of the value traded."""
        return self.slippage_bps * BASIS_POINT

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

    def resolve(self, symbols: Sequence[str], multipliers: Floats | None = None) -> CostTable:
        """The costs of each asset, as fractions.

        Args:
            symbols: The assets, in the order of the table's arrays.
            multipliers: The shares in one contract of each. The default is 1.
        """
        refuse_unknown(self.per_asset, symbols, "per_asset")
        names = ["commission_bps", "slippage_bps", "impact_bps"]
        names += ["commission_per_share", "min_commission", "borrow_fee"]
        table = np.empty((len(names), len(symbols)))
        table.T[:] = [getattr(self, name) for name in names]
        for asset, symbol in enumerate(symbols if self.per_asset else ()):
            for name, cost in self.per_asset.get(symbol, {}).items():
                table[names.index(name), asset] = cost
        table[:3] *= BASIS_POINT
        multipliers = np.ones(len(symbols)) if multipliers is None else multipliers
        return CostTable._make([*table, multipliers, self.margin_spread, self.short_rebate])
