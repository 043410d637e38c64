"""A limit on the share of a bar's volume that the account trades."""

from backtester.arrays import Record, Records
from backtester.engine import hooks
from backtester.engine.rule import FRACTION, Rule
from backtester.engine.state import Extras
from backtester.errors import number


class VolumeCap(Rule):
    """Trades at most `share` of a bar's volume, and carries the rest on.

    Args:
        share: A fraction of the volume.

    Example:
        >>> from backtester import backtest
        >>> from backtester.data import Prices, sample
        >>> from backtester.rules import VolumeCap
        >>> from backtester.signals import Hold
        >>> close = sample().close
        >>> thin = Prices(close, volume=close * 0 + 100)
        >>> result = backtest(thin, Hold(), rebalance=250, rules=[VolumeCap(0.1)])
        >>> round(float(result.ledger["shares"].max()), 6)
        10.0
    """

    account_fields = (("volume_cap", "f8"),)
    asset_fields = (("volume_used", "f8"),)  # the shares traded on this bar
    needs_volume = True

    def __init__(self, share: float) -> None:
        self.share = number("VolumeCap", share, above=0, at_most=1, hint=FRACTION)

    def configure(self, account: Record, assets: Records) -> None:
        account["volume_cap"] = self.share


@VolumeCap._at(hooks.on_accrual)
def begin_bar(extras: Extras, account: Record, years: float) -> None:
    for asset in range(len(extras.assets)):
        extras.assets[asset].volume_used = 0.0


@VolumeCap._at(hooks.after_trade)
def count_trade(extras: Extras, position: Record, asset: int, before: float) -> None:
    extras.assets[asset].volume_used += abs(position.shares - before)


@VolumeCap._at(hooks.cap_shares)
def volume_left(extras: Extras, shares: float, asset: int, volume: float) -> float:
    left: float = extras.account[0].volume_cap * volume - extras.assets[asset].volume_used
    return min(shares, left)
