"""When a run starts and ends, unless `start=` and `end=` say."""

from collections.abc import Iterable

import numpy as np

from backtester.arrays import Ints, Records
from backtester.data.wording import some
from backtester.engine.account import NO_LEDGER
from backtester.engine.clock import Clock
from backtester.engine.history import History
from backtester.errors import DataError
from backtester.market.tape import Tape, has_nan

Columns = slice | list[int]


def half_listed(first_priced: Ints) -> int:
    """The bar by which half of the assets have had a price."""
    return int(np.sort(first_priced)[(len(first_priced) - 1) // 2])


def common_stop(tape: Tape, assets: Columns) -> int:
    """The bar after the one by which most data has ended, of the `assets` still eligible."""
    close = tape.quoted_close
    if not (tape.has_gaps and has_nan(close[-1])):
        return len(close)
    close = close[:, assets]
    if tape.config.universe is not None:
        close = close[:, tape.eligible[-1, assets]]
    priced = ~np.isnan(close)
    stops = np.sort((len(close) - priced[::-1].argmax(axis=0))[priced.any(axis=0)])
    return int(stops[len(stops) // 2]) if len(stops) else tape.length


def ended(tape: Tape, symbols: Iterable[str], stop: int) -> list[tuple[int, str]]:
    """(Bar of its last price, symbol) for each that is delisted by bar `stop`, earliest first."""
    if not tape.has_gaps:
        return []
    is_gone = (tape.first_priced < stop) & ~tape.listed[stop - 1]
    found = []
    for symbol in symbols:
        if symbol in tape.place and is_gone[tape.place[symbol]]:
            priced = ~np.isnan(tape.quoted_close[:stop, tape.place[symbol]])
            found.append((int(np.flatnonzero(priced)[-1]), symbol))
    return sorted(found)


def default_start(tape: Tape, assets: Columns, first: int) -> int:
    """The bar by which half of the `assets` to trade have had a price. It is not before `first`."""
    if tape.config.universe is None:
        return min(half_listed(tape.first_priced[assets]), tape.length)
    eligible = tape.eligible[first:, assets]
    listed = (eligible & tape.listed[first:, assets]).sum(axis=1)
    bars = first + np.flatnonzero((listed > 0) & (2 * listed >= eligible.sum(axis=1)))
    return int(bars.min(initial=tape.length))


class FixedPortfolioClock(Clock):
    """Opens the account once all of `assets` have had a price."""

    assets: list[int]

    def all_listed(self) -> int:
        return int(self.tape.first_priced[self.assets].max())

    def run(self, start: int, stop: int, ledger: Records = NO_LEDGER) -> None:
        super().run(max(start, self.all_listed()), stop, ledger)

    def history(self, start: int) -> History:
        if self.all_listed() >= self.bar:
            raise DataError(
                f"There is no price for {self.listed_from(self.bar)} by "
                f"{self.tape.bar_name(self.bar - 1)}, so the portfolio cannot start. Leave it "
                "out, or set start= to hold its weight in cash."
            )
        return super().history(max(start, self.all_listed()))

    def listed_from(self, bar: int) -> str:
        late = [asset for asset in self.assets if self.tape.first_priced[asset] >= bar]
        return some([self.tape.symbols[asset] for asset in late])


def late_start(clock: Clock, opened: int, first: int, awaited: set[str]) -> list[str]:
    """A note, if the account opened on bar `opened` because it waited for listings."""
    tape = clock.tape
    listed, youngest = max(
        ((tape.first_priced[tape.place[s]], s) for s in awaited), default=(0, "")
    )
    if first < listed <= opened and not isinstance(clock, FixedPortfolioClock):
        return [
            f"The run starts on {tape.bar_name(opened)}, as the strategy waits for {youngest}, "
            f"whose prices begin on {tape.bar_name(listed)}. To begin earlier, lengthen them with "
            "prices.extend (--extend)."
        ]
    if opened > 0 and isinstance(clock, FixedPortfolioClock) and opened == clock.all_listed():
        cause = f"with the first price of {clock.listed_from(opened)}"
    elif 0 < opened == first:
        cause = "when half of the assets are listed"
        if clock.tape.config.universe and not clock.tape.eligible[opened - 1].any():
            return [f"The run starts on {clock.tape.bar_name(opened)}, when the universe does."]
    else:
        return []
    return [
        f"The run starts on {clock.tape.bar_name(opened)}, {cause}. Set start= to begin earlier."
    ]
