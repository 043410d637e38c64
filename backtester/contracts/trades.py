"""What a bar-by-bar signal reads of its own trade, and the orders that it may return."""

from typing import Any, NamedTuple, Protocol

from backtester.arrays import Floats

TRADE_FIELDS = (
    "side",
    "size",
    "entry_price",
    "last_price",
    "bars_held",
    "stop_price",
    "target_price",
)


class Distance(NamedTuple):
    """A distance in price, where a bare number would be a fraction of the entry price.

    Args:
        price: On the scale of `bars.close`. One number, or one per asset.

    Example:
        >>> from backtester import Distance, Enter
        >>> Enter(stop_loss=Distance(2.5)).stop_loss
        Distance(price=2.5)
    """

    price: Any


class Enter(NamedTuple):
    """Opens a trade, adds to one on the same side, or reverses one on the other.

    It replaces any order that is resting. Each number may also be an array with one per asset.
    Exits apply to the whole trade and are measured from this fill. An addition keeps those that
    it does not state.

    Args:
        size: The units to buy or, if negative, to sell short. 0 is no order. The default is 1.
        limit: Buy only under this price, or sell only over it. By default there is none.
        stop: Buy once the price rises to this, or sell once it falls to it. By default there is
            none.
        expires: The bars for which a limit or stop order stands. The default is 1.
        stop_loss: A fraction of the entry price, or a `Distance`. By default there is none.
        trailing_stop: The same, from the best price since the entry.
        take_profit: The same, on the side of gain.
        max_bars: Exit after this many closes in the trade. By default there is no limit.
        hold: "day" exits at the day's last close. "overnight" enters at a day's last close and
            exits at the next open. The default, None, does neither.

    Example:
        >>> from backtester import Enter, backtest
        >>> from backtester.data import sample
        >>> def after_a_fall(bars):
        ...     if not bars.trade.side and bars.returns[-1] < -0.05:
        ...         return Enter(max_bars=5)
        >>> backtest(sample()["KO"], after_a_fall).round_trips["bars"].unique().tolist()
        [5]
    """

    size: Any = 1.0
    limit: Any = None
    stop: Any = None
    expires: Any = 1
    stop_loss: Any = None
    trailing_stop: Any = None
    take_profit: Any = None
    max_bars: Any = None
    hold: str | None = None


class Exit(NamedTuple):
    """Closes the trade at market and withdraws any resting order. With a price, sets its exits.

    Each number may also be an array with one per asset.

    Args:
        fraction: The part of the trade to close at market. 0 is no order. The default is 1.
        stop: Stay in, and move the trade's stop to this price. By default it stays.
        limit: Stay in, and move its profit target to this price. By default it stays.

    Example:
        >>> from backtester import Enter, Exit, backtest
        >>> from backtester.data import sample
        >>> def weekly(bars):
        ...     if not bars.trade.side:
        ...         return Enter()
        ...     return Exit() if bars.trade.bars_held == 5 else None
        >>> int(backtest(sample()["KO"], weekly).round_trips["bars"].max())
        5
    """

    fraction: Any = 1.0
    stop: Any = None
    limit: Any = None


class TradeSource(Protocol):
    def field(self, name: str, bar: int) -> Floats:
        """One of `TRADE_FIELDS` at the close of this bar, as an array by asset."""


def trade_field(name: str) -> Any:
    def read(trade: "Trade") -> Any:
        values = trade._source.field(name, trade._bar)
        return values if trade._asset is None else values.item(trade._asset)

    return property(read)


class Trade:
    """A signal's own trade: `bars.trade` has arrays by asset, and `bars["SPY"].trade` numbers.

    Attributes:
        side: 1 if long, −1 if short and 0 if flat.
        size: The units held, negative if short.
        entry_price: The average price of those units. Like every price here, NaN if flat.
        last_price: The price of the latest entry.
        bars_held: The closes since the first entry, counting this one.
        stop_price: Where the trade would be stopped out.
        target_price: Where it would take its profit.
    """

    __slots__ = ("_asset", "_bar", "_source")

    def __init__(self, source: TradeSource, bar: int, asset: int | None = None) -> None:
        self._source, self._bar, self._asset = source, bar, asset

    def __repr__(self) -> str:
        return f"Trade({', '.join(f'{name}={getattr(self, name)}' for name in TRADE_FIELDS)})"

    def of(self, asset: int) -> "Trade":
        """The trade in the asset of this column."""
        return Trade(self._source, self._bar, asset)

    side, size = trade_field("side"), trade_field("size")
    entry_price, last_price = trade_field("entry_price"), trade_field("last_price")
    stop_price, target_price = trade_field("stop_price"), trade_field("target_price")
    bars_held = trade_field("bars_held")
