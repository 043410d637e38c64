"""The rules of a real account, for `rules=[...]`. docs/accounting.md says how each one acts."""

from backtester.compiled.cache import fingerprint
from backtester.engine.extras import LAYOUT
from backtester.engine.rule import Rule as Rule
from backtester.rules.deposits import Deposits
from backtester.rules.maintenance_margin import MaintenanceMargin
from backtester.rules.management_fee import ManagementFee
from backtester.rules.multipliers import Multipliers
from backtester.rules.no_trade_band import NoTradeBand
from backtester.rules.stops import StopLoss, TakeProfit, TrailingStop
from backtester.rules.taxes import Taxes
from backtester.rules.volume_cap import VolumeCap
from backtester.rules.whole_shares import WholeShares
from backtester.rules.withdrawals import Withdrawals

# Rules that act at the same point of a bar do so in this order.
__all__ = [  # noqa: RUF022
    "StopLoss",
    "TrailingStop",
    "TakeProfit",
    "Taxes",
    "Deposits",
    "Withdrawals",
    "ManagementFee",
    "MaintenanceMargin",
    "NoTradeBand",
    "VolumeCap",
    "WholeShares",
    "Multipliers",
]

LAYOUT.install([globals()[name] for name in __all__], fingerprint(__name__))
