"""The trade of a bar-by-bar signal, which is followed only as far as it is read or ordered."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from backtester.arrays import Flags, Floats, Records, read_only
from backtester.contracts import Bars, Views
from backtester.contracts.trades import Distance, Enter, Exit
from backtester.contracts.validation import BadAnswer
from backtester.signals.trading.loops import follow_requests
from backtester.signals.trading.state import EXITS, HOLDS, NO_REQUEST, REQUEST
from backtester.signals.trading.tracker import Tracker, repeated

NO_SCORES = np.empty((0, 0))
NAN, ORDERS = np.nan, (Enter, Exit)


class OwnTrade:
    """A signal that returns scores is taken to hold them, so it has a trade to read as well."""

    def __init__(self, name: str) -> None:
        self.name, self.has_begun = name, False
        self.fault: Exception | None = None
        self.blocks: list[tuple[int, Floats]] = []  # not followed yet
        self.gives_orders = self.is_used = False
        self.allowed: Flags | None = None  # by the filters around it, on the latest block
        self.valid_until = self.bar = -1  # the last bar on which the fields stand; and the cursor's

    def begin(self, bars: Bars, first: int, scores: Floats) -> None:
        """A new block, whose `scores` the signal is about to fill in."""
        self.blocks.append((first, scores))
        self.bars, self.valid_until = bars, -1

    def field(self, name: str, bar: int) -> Floats:
        if bar > self.valid_until:
            self.follow_to(bar)
        values = self.known.get(name)
        if values is None:
            values = self.known[name] = self.read(name)
        if name != "bars_held":
            return values
        return values + (bar - self.bar) * self.is_open if bar > self.bar else values

    def read(self, name: str) -> Floats:
        """A field as of the last bar followed. It is kept, since it stands until `valid_until`."""
        trades = self.tracker.trades
        sizes = trades["size"]
        if name == "bars_held":
            self.is_open = sizes.astype(bool)
            held: Floats = (self.bar + 1 - trades["entered"]) * self.is_open
            return read_only(held)
        values: Floats = np.sign(sizes) if name == "side" else trades[name].copy()
        return read_only(values)

    def follow_to(self, bar: int) -> None:
        self.is_used = True
        while self.blocks:
            self.start_block(*self.blocks.pop(0))
            if self.blocks:
                self.run(len(self.tracker.bars))
        self.run(bar)

    def start_block(self, first: int, scores: Floats) -> None:
        bars = self.bars.until(first + len(scores))
        if not self.has_begun:
            self.has_begun, self.tracker = True, Tracker(self.name, bars)
            self.requests = repeated(NO_REQUEST, len(bars.symbols))
        elif self.bar < first:
            self.run(first)
        tracker = self.tracker
        tracker.begin(bars, first, needs_days=True)
        self.first = first
        self.bind(NO_SCORES if self.gives_orders else scores)

    def bind(self, scores: Floats) -> None:
        """Lay out the loop's arguments. A filter bars orders, and leaves scores to be masked."""
        tracker = self.tracker
        if self.gives_orders and self.allowed is not None and not self.blocks:
            tracker.allow(self.allowed)
        self.state: tuple[Any, ...] = tracker.cursor, tracker.trades, self.requests, scores
        self.arrays: tuple[Any, ...] = *tracker.prices, *tracker.out

    def run(self, bar: int) -> None:
        row = bar - self.first
        while (quiet := follow_requests(row, *self.state, *self.arrays)) < 0:
            if fault := self.tracker.resume():
                self.fault = fault
                raise fault
            self.arrays = *self.tracker.prices, *self.tracker.out
        self.bar, self.valid_until = bar, self.first + quiet
        self.known: dict[str, Floats] = {}

    def start_orders(self) -> None:
        self.gives_orders, self.valid_until = True, -1
        if self.has_begun:
            self.bind(NO_SCORES)

    def submit(self, answer: Any, bars: Bars) -> None:
        """One order for all the assets, a list with one per asset, or a dict by symbol."""
        if answer is None:
            return
        bar = len(bars) - 1
        if bar != self.bar or self.blocks:
            self.follow_to(bar)
        self.valid_until = bar
        if isinstance(answer, ORDERS):
            self.request(answer, self.requests)
        elif isinstance(answer, Mapping):
            for symbol, order in answer.items():
                asset = bars.column(str(symbol))
                self.request(order, self.requests[asset : asset + 1])
        elif isinstance(answer, list | tuple):
            if len(answer) not in (0, len(self.requests)):
                raise BadAnswer(f"returned {len(answer)} orders; give one per asset, or a dict")
            for asset, order in enumerate(answer):
                self.request(order, self.requests[asset : asset + 1])
        elif not (isinstance(answer, float) and np.isnan(answer)):
            raise BadAnswer("returned scores after None or an order; use NaN for no view")

    def request(self, order: Any, requests: Records) -> None:
        if order is None:
            return
        if isinstance(order, Enter):
            values = self.entry_values(order)
        elif isinstance(order, Exit):
            fraction, stop, limit = order
            values = (0.0, fraction, or_nan(limit), or_nan(stop), 1, NAN, NAN, NAN, 0, 0)
        else:
            raise BadAnswer(f"returned {order!r:.60} among its orders; use Enter or Exit")
        try:
            write_requests(values, requests)
        except (TypeError, ValueError):
            raise BadAnswer(f"returned {order!r:.200}; give numbers, or one per asset") from None

    def entry_values(self, order: Enter) -> tuple[Any, ...]:
        size, limit, stop, expires, *exits, max_bars, hold = order
        if hold is not None:
            if hold not in HOLDS:
                raise BadAnswer(f'returned hold={hold!r}; use "day" or "overnight"')
            self.tracker.require_opens(hold)
        terms = map(exit_term, EXITS, exits)
        bar_limit = 0 if max_bars is None else count("max_bars", max_bars)
        prices = or_nan(limit), or_nan(stop)
        return size, 0.0, *prices, count("expires", expires), *terms, bar_limit, HOLDS.index(hold)

    def views(self, bars: Bars, warm: int) -> Views:
        """The block's views, with none before bar `warm`."""
        is_used = self.is_used
        self.follow_to(len(bars))
        views, self.is_used = self.tracker.views(), is_used
        views.score[: max(warm - self.first, 0)] = np.nan
        return views


def is_orders(answer: Any) -> bool:
    if isinstance(answer, Enter | Exit):
        return True
    items = answer.values() if isinstance(answer, Mapping) else answer
    return isinstance(answer, Mapping | list | tuple) and any(
        isinstance(item, Enter | Exit) for item in items
    )


def write_requests(values: tuple[Any, ...], requests: Records) -> None:
    if len(requests) == 1 and np.ndarray not in map(type, values) and values[0] != values[1]:
        requests[0] = values
        return
    chosen = np.add(values[0], values[1]) != 0
    for name, value in zip(REQUEST.names or (), values, strict=True):
        np.copyto(requests[name], value, "unsafe", chosen)


def or_nan(price: Any) -> Any:
    return NAN if price is None else price


def exit_term(name: str, given: Any) -> Any:
    """As the tracker has it: a distance, or minus a fraction. Zero is refused there."""
    if given is None:
        return NAN
    if isinstance(given, Distance):
        return given.price * (given.price > 0)
    most = 100 if name == "take_profit" else 1
    if not (0 < given < most if type(given) is float else np.all((given > 0) & (given < most))):
        raise BadAnswer(f"returned {name}={given!r}; give a fraction, or Distance(price)")
    return -given


def count(name: str, bars: Any) -> Any:
    if not (bars >= 1 if type(bars) is int else np.all((bars >= 1) & (bars % 1 == 0))):
        raise BadAnswer(f"returned {name}={bars!r}; give a count of bars, 1 or more")
    return bars
