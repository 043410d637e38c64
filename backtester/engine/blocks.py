"""`Block`: some bars and their orders, kept so that they can be run again."""

from typing import NamedTuple

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Records, for_kernel
from backtester.contracts import Orders
from backtester.engine.claims import NO_CLAIMS
from backtester.engine.following import Following
from backtester.engine.state import ORDER_PRICES, Action, Codes, OrderBlock
from backtester.market.tape import Tape

NO_GROUPS = np.empty((0, 0), np.int64)
NO_PAUSE = np.empty(0)
NO_BANDS = 0.0, 0.0
ALL_PLACED, ALL_REPLACED = np.empty(0, np.int8), np.empty((0, 0), np.int8)
ALL_AT_MARKET = np.empty((0, 0), ORDER_PRICES)
AT_MARKET = np.array((np.nan, np.nan, 0), ORDER_PRICES)


class Block(NamedTuple):
    """The fields are those of `OrderBlock`. The optional ones get their rows when first needed."""

    bars: range
    due: Ints | None  # None for every bar, which saves as much memory as the prices take
    targets: Floats
    groups: Ints
    bands: tuple[float, float] = NO_BANDS
    status: Codes = ALL_PLACED
    actions: Codes = ALL_REPLACED
    prices: Records = ALL_AT_MARKET
    signal: Following | None = None  # for one that enters and exits
    claims: Records = NO_CLAIMS

    @property
    def decision_bars(self) -> Ints:
        return np.arange(self.bars.start, self.bars.stop) if self.due is None else self.due

    def for_kernel(self, held: Floats = NO_PAUSE) -> OrderBlock:
        _, _, targets, groups, (absolute, relative), status, actions, *_ = self
        due = self.decision_bars
        return OrderBlock(due, targets, groups, status, actions, held, absolute, relative)

    def with_orders(self, rows: int | slice, orders: Orders, tape: Tape) -> "Block":
        """Write the orders of these decisions. The result is a new block if it needed new rows."""
        block, shape = self, self.targets.shape
        block.targets[rows] = orders.weights
        if orders.status is not None:
            if not len(block.status):
                block = block._replace(status=np.zeros(shape[0], np.int8))
            block.status[rows] = orders.status
        for action, chosen in ((Action.KEEP, orders.keep), (Action.CANCEL, orders.cancel)):
            if chosen is not None:
                if not len(block.actions):
                    block = block._replace(actions=np.zeros(shape, np.int8))
                np.copyto(block.actions[rows], action.value, where=chosen)
        if orders.is_priced:
            if not len(block.prices):
                block = block._replace(prices=np.full(shape, AT_MARKET))
            prices, scale = block.prices[rows], tape.shares[self.decision_bars[rows]]
            prices["expires"] = orders.expires
            for name, price in (("limit", orders.limit), ("stop", orders.stop)):
                if price is not None:
                    prices[name] = price / scale  # from total-return prices to quoted ones
        return block

    def with_drift(self, unchanged: Flags) -> "Block":
        """Leave these assets' shares as they are, decision × asset, whatever their targets."""
        return self._replace(actions=for_kernel(unchanged * Action.DRIFT.value, np.int8))

    def as_run(self, stop: int, decisions: int) -> "Block":
        """The block up to bar `stop` and this many decisions, since ruin may cut it short."""
        if stop == self.bars.stop and decisions == len(self.targets) <= 1 and not self.signal:
            return self
        bars = range(self.bars.start, stop)
        due = None if decisions == len(bars) else self.decision_bars[:decisions]
        targets = self.signal.standing if self.signal else self.targets
        return Block(bars, due, targets[:decisions], *self[3:])
