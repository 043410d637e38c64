"""`Account`: feeds the accountant block by block, and keeps what a replay needs."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from backtester.arrays import Flags, Floats, Ints, Record, Records, for_kernel, read_only
from backtester.compiled import specialised
from backtester.contracts import Orders, Plan, RunConfig, Views
from backtester.contracts.plugins import shallow_copy
from backtester.contracts.trade_log import SignalTrades
from backtester.engine.accountant import (
    run_book,
    run_one_asset,
    run_one_with_extras,
    run_with_extras,
)
from backtester.engine.blocks import NO_BANDS, NO_PAUSE, Block
from backtester.engine.claims import weigh_claims
from backtester.engine.extras import ExtraState
from backtester.engine.following import NOT_FOLLOWED, Following
from backtester.engine.state import (
    ACCOUNT,
    ENTRY,
    LINES_AN_ASSET,
    POSITION,
    TOTALS,
    Codes,
    Journal,
    MarketData,
    Run,
)
from backtester.errors import DataError, ParameterError
from backtester.market.tape import Tape
from backtester.memory import allocate

Kernel = Callable[..., bool]

ONE_BAR_KERNELS: dict[tuple[Any, ...], Kernel] = {}
ALL_LISTED = read_only(np.empty((0, 0), bool))
NO_TOTALS, NO_WEIGHTS, NO_LEDGER = np.empty(0, TOTALS), np.empty((0, 0)), np.empty(0, ENTRY)


def ledger_for_a_bar(assets: int) -> Records:
    return np.empty(LINES_AN_ASSET * (assets + 1), ENTRY)


def for_one_bar(kernel: Kernel, arguments: tuple[Any, ...], is_netted: bool) -> Kernel:
    """Checking the arguments' types takes longer than one bar does, and they never change."""
    key = kernel, is_netted, *map(type, arguments)
    if (code := ONE_BAR_KERNELS.get(key)) is None:
        code = ONE_BAR_KERNELS[key] = specialised(kernel, *arguments)
    return code


@lru_cache(maxsize=64)
def opening_state(*terms: Any) -> bytes:
    """Sweeps and simulations open many accounts alike, and a record's fields are slow to set."""
    *rates, dividends, fill, first, capital = terms
    now = np.zeros(1, ACCOUNT)
    now[["commission", "slippage", "margin_spread", "borrow_fee", "short_rebate"]] = tuple(rates)
    now["fills_at_close"], now["skips_open"] = fill == "close", fill == "next_close"
    now["reinvests"] = dividends == "reinvest"
    now["first"] = now["bar"] = first
    now["cash"] = now["equity"] = capital
    return now.tobytes()


class LoopFields(NamedTuple):
    """Fields of the account's state as arrays of one, which are quicker to use than a record."""

    bar: Ints
    decision: Ints
    entries: Ints
    equity: Floats


class Account:
    """The first pass writes down equity alone. All else comes from replaying the same orders."""

    def __init__(
        self, tape: Tape, config: RunConfig, first: int, capital: float, held: Floats | None = None
    ) -> None:
        """Open at the close of bar `first`, with `capital` in cash and any contracts `held`."""
        self.tape, self.config, self.first = tape, config, first
        self.capital, self.held = capital, held
        self.reset()

    def reset(self) -> None:
        """Go back to the moment of opening. Copies made earlier keep their arrays."""
        config, symbols, first = self.config, self.tape.symbols, self.first
        costs = config.costs
        rates = costs.commission, costs.slippage, costs.margin_spread, costs.borrow_fee
        terms = *rates, costs.short_rebate, config.dividends, config.fill, first, self.capital
        self.state = np.frombuffer(bytearray(opening_state(*terms)), ACCOUNT)
        self.book = np.zeros(len(symbols), POSITION)
        self.view_state()
        self.stop, self.ruined, self.closes = first, False, allocate((self.tape.length - first,))
        self.blocks: list[Block] = []
        self.extras: ExtraState | None = None
        self.followed = NOT_FOLLOWED
        now = self.now
        if config.rules or not costs.are_flat:
            self.extras = ExtraState(config, symbols)
            now["checks_cash"], now["borrow_fee"] = True, self.extras.assets["borrow_fee"].max()
            now["restricts_orders"] = self.extras.restricts_orders
            now["has_all_phases"] = self.extras.has_all_phases
            now["reinvests"] &= not self.extras.accounts["rounds"][0]
        if self.held is not None:
            self.take_holdings(self.held)

    def view_state(self) -> None:
        self.now: Record = self.state[0]
        self.fields = LoopFields(*map(self.state.__getitem__, LoopFields._fields))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle or a deep copy makes each view an array of its own."""
        vars(self).update(state)
        self.view_state()

    def take_holdings(self, held: Floats) -> None:
        self.book["shares"] = held * self.multipliers()
        self.book["price"] = np.nan_to_num(self.tape.quoted_close[self.first])
        equity = self.now["equity"] = self.capital + self.position_values().sum()
        if not equity > 0:
            raise DataError(
                f"The holdings and cash are worth {equity:,.2f}, so nothing can be sized."
            )

    def advance(
        self,
        stop: int,
        due: Ints,
        plan: Plan,
        groups: Ints,
        ledger: Records = NO_LEDGER,
        bands: tuple[float, float] = NO_BANDS,
        unchanged: Flags | None = None,
        trades: tuple[SignalTrades, Codes, Floats, float] | None = None,
        views: Views | None = None,
    ) -> None:
        """Run the bars up to `stop`, with decisions on those that are `due`.

        `bands` are the schedule's. `unchanged`, decision × asset, marks what is not to be traded.
        `trades` are the signal's own, with `Following`'s `resizes`, `standing` and `gross_limit`.
        `views` are those of the decisions, for rules that treat a basket as one position.
        """
        bars = range(self.stop, stop)
        self.fields.entries[0] = self.fields.decision[0] = 0
        if stop - self.first > len(self.closes):  # only a stream outgrows it
            self.closes = np.resize(self.closes, 2 * (stop - self.first))
        journal = self.journal(ledger)
        is_table = isinstance(plan, np.ndarray)
        targets = for_kernel(plan) if is_table else np.zeros((len(due), len(self.book)))
        signal = trades and Following.of(*trades, targets, self.tape)
        block = Block(bars, due, targets, groups, bands, signal=signal)
        if unchanged is not None and unchanged.any():
            block = block.with_drift(unchanged)
        if self.extras and self.extras.leg_rows and len(groups) and views and views.legs:
            block = block._replace(claims=self.extras.leg_rows.claims(views.legs))
        if callable(plan):
            block = self.run_with_pauses(block, plan, journal, views)
        else:
            if isinstance(plan, Orders):
                block = block.with_orders(slice(None), plan, self.tape)
            if len(block.claims) and views:
                weigh_claims(block.claims, views, block.targets)
            self.loop(block, journal)()
        self.keep(block)

    def run_with_pauses(
        self,
        block: Block,
        plan: Callable[[int, Floats, float], Floats | Orders],
        journal: Journal,
        views: Views | None,
    ) -> Block:
        held, equity, targets = np.empty(len(self.book)), self.fields.equity, block.targets
        run_bars, decision = self.loop(block, journal, held), 0
        while run_bars():
            answer = plan(decision, held.copy(), equity.item())
            if not isinstance(answer, Orders):
                targets[decision] = answer
            elif (grown := block.with_orders(decision, answer, self.tape)) is not block:
                block, run_bars = grown, self.loop(grown, journal, held)
            if len(block.claims) and views:
                row = slice(decision, decision + 1)
                weigh_claims(block.claims[row], views.take(row), targets[row])
            decision += 1
        return block

    def journal(
        self, ledger: Records = NO_LEDGER, totals: Records = NO_TOTALS, weights: Floats = NO_WEIGHTS
    ) -> Journal:
        return Journal(self.first, self.closes, totals, weights, ledger)

    def keep(self, block: Block) -> None:
        """Take note of a block that has just been run."""
        bar, decision, _, equity = self.fields
        self.stop, self.ruined = bar.item(), not equity.item() > 0
        self.blocks.append(block.as_run(self.stop, decision.item()))

    def loop(
        self, block: Block, journal: Journal, held: Floats = NO_PAUSE, repeats: bool = False
    ) -> Callable[[], bool]:
        """The compiled loop, bound to this account and this block."""
        tape = self.tape
        quoted = tape.quoted_or_empty
        opens, dividends, splits = quoted("open"), quoted("dividends"), quoted("splits")
        listed = tape.listed if tape.has_gaps else ALL_LISTED
        market = MarketData(
            tape.instants, tape.rate, tape.quoted_close, opens, dividends, splits, listed
        )
        is_netted = bool(block.signal and block.signal.parts)
        if self.followed is not NOT_FOLLOWED and (is_netted or not block.signal):
            self.now["most_invested"] = self.book["leaving"] = 0  # a walk-forward has moved on
        if self.extras is None and (len(block.prices) or is_netted):
            self.extras = ExtraState(self.config, tape.symbols)
        run = Run(market, block.for_kernel(held), journal, block.bars.stop)
        kernel: Kernel = run_book if len(self.book) > 1 else run_one_asset
        arguments: tuple[Any, ...] = self.state, self.book, run
        if self.extras or block.signal:
            has_both = self.extras and block.signal  # slow to compile, so not built for one asset
            kernel = run_with_extras if len(self.book) > 1 or has_both else run_one_with_extras
            extras = None
            if self.extras:
                extras = self.extras.for_bars(
                    tape, self.first, block.bars, block.prices, block.claims
                )
            arguments += extras, self.following(block)
        feed = self.extras and self.extras.feed
        if len(block.bars) == 1:
            kernel = for_one_bar(kernel, arguments, is_netted)
        elif repeats or len(held) or feed:  # it is called again, as after each pause or stage
            kernel = specialised(kernel, *arguments)
        return partial(feed.run, tape, kernel, *arguments) if feed else partial(kernel, *arguments)

    def following(self, block: Block) -> Following | None:
        if block.signal is None:
            return None
        if len(block.prices):
            raise ParameterError(
                "The sizer gave limit or stop orders, but the signal makes its own entries and "
                "exits. Give the prices to the signal, as in Trades(limit=...)."
            )
        if self.followed is NOT_FOLLOWED:
            self.now["checks_cash"], self.now["skips_open"] = True, False
        signal, self.now["line"] = block.signal.started(self.followed), 0
        self.followed = signal.state
        return signal

    def multipliers(self) -> Floats:
        return self.extras.multipliers if self.extras else np.ones(len(self.book))

    def holdings(self) -> Floats:
        """Shares, or contracts where there is a multiplier."""
        shares: Floats = self.book["shares"]
        return shares / self.multipliers()

    def position_values(self) -> Floats:
        return np.array(self.book["shares"] * self.book["price"], float)

    def notes(self) -> list[str]:
        """What the rules have to say of the run so far."""
        return list({note: None for rule in self.config.rules for note in rule.notes(self)})

    def frozen(self) -> Self:
        """The account so far, whatever bars come later."""
        frozen = shallow_copy(self)
        frozen.blocks = self.blocks.copy()
        return frozen

    def reopened(self, config: RunConfig | None = None) -> "Account":
        return Account(self.tape, config or self.config, self.first, self.capital, self.held)

    def equity(self) -> Floats:
        return self.closes[: self.stop - self.first]

    def in_contracts(self, ledger: Records) -> Records:
        if self.extras:
            ledger["shares"] /= self.multipliers()[ledger["asset"]]
        return ledger
