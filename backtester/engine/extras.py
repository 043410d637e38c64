"""Laying out a run's rules and uneven costs as the arrays of `Extras`."""

from collections.abc import Sequence

import numpy as np

from backtester.arrays import Floats, Records
from backtester.contracts import RunConfig
from backtester.engine import hooks
from backtester.engine.claims import LegRows
from backtester.engine.ledger_feed import LedgerFeed
from backtester.engine.rule import Fields, Rule
from backtester.engine.state import Extras
from backtester.market.tape import Tape

COSTS = ("multiplier", "commission", "slippage", "per_contract", "minimum", "impact", "borrow_fee")
NO_LEVELS = np.empty((0, 0, 2))
SIZING_HOOKS = hooks.round_shares, hooks.cap_shares
ACCOUNT_FIELDS: Fields = (
    ("in_force", "i8"),  # a bit for each kind of rule
    ("first_bar", "i8"),  # of `Extras.bars`
    ("rounds", "?"),  # whether any rule rounds shares
    ("has_rested", "?"),  # whether there has been a limit or stop order
)
ASSET_FIELDS: Fields = (
    *((name, "f8") for name in COSTS),  # as in `CostTable`
    ("unbought", "f8"),  # the value that rounding left out at its last fill
    ("room", "f8"),  # during a fill, on a group's first asset: the share that volume allows
    # Its limit or stop order.
    ("side", "f8"),  # 1 to buy, −1 to sell, and 0 without such an order
    ("order_target", "f8"),
    ("limit", "f8"),  # or NaN
    ("stop", "f8"),  # or NaN, as it also is once it has been touched
    ("last_bar", "i8"),
    ("triggered", "?"),  # it is being filled in this phase
    ("rejected", "?"),  # during a fill
    ("needs_volume", "?"),
)
LEG_FIELDS: Fields = (("asset", "i8"), ("first", "i8"))  # as in `CLAIM`


class Layout:
    """The record types of the `Extras`. All runs share them, and so one compiled loop."""

    def __init__(self) -> None:
        self.install((), "")

    def install(self, kinds: Sequence[type[Rule]], fingerprint: str) -> None:
        """Make these the rules that can be run. `fingerprint` changes with their code."""
        self.kinds = tuple(kinds)
        for bit, kind in enumerate(kinds):
            for hook, function in kind.hooks:
                listeners = hooks.LISTENERS[hook]
                listeners[function] = listeners.get(function, 0) | 1 << bit
        # Machine code is cached by the types of its arguments, so this name keeps it up to date.
        version = ((f"rules_{fingerprint}", "?"),)
        self.account = record_type(ACCOUNT_FIELDS, version, *(k.account_fields for k in kinds))
        self.asset = record_type(ASSET_FIELDS, *(kind.asset_fields for kind in kinds))
        self.leg = record_type(LEG_FIELDS, *(kind.leg_fields for kind in kinds))
        self.bar = record_type(version, *(kind.bar_fields for kind in kinds))

    def in_force(self, rules: Sequence[Rule]) -> int:
        bits = {bit for bit, kind in enumerate(self.kinds) for r in rules if isinstance(r, kind)}
        return sum(1 << bit for bit in bits)


def record_type(*lists: Fields) -> np.dtype[np.void]:
    """Rules that inherit one list of fields share it."""
    distinct = {id(fields): fields for fields in lists}.values()
    return np.dtype([field for fields in distinct for field in fields], align=True)


LAYOUT = Layout()


class ExtraState:
    """The part of the `Extras` that lasts from block to block."""

    feed: LedgerFeed | None = None
    leg_rows: LegRows | None = None
    levels = NO_LEVELS

    def __init__(self, config: RunConfig, symbols: tuple[str, ...]) -> None:
        self.rules, costs = config.rules, config.cost_table(symbols)
        self.accounts, self.assets = (
            np.zeros(1, LAYOUT.account),
            np.zeros(len(symbols), LAYOUT.asset),
        )
        if any(rule.leg_fields for rule in self.rules):
            self.leg_rows = LegRows(len(symbols))
        self.legs = np.zeros(len(symbols) if self.leg_rows else 0, LAYOUT.leg)
        self.legs["asset"] = self.legs["first"] = np.arange(len(self.legs))
        self.triggers = np.full(len(symbols), np.nan)
        for name in COSTS:
            self.assets[name] = getattr(costs, name)
        self.assets["needs_volume"][need_volume(config, symbols)] = True
        account = self.accounts[0]
        account["in_force"] = LAYOUT.in_force(self.rules)
        used = {hook for rule in self.rules for hook, _ in rule.hooks}
        account["rounds"] = hooks.round_shares in used
        self.restricts_orders = not (config.costs.are_flat and used.isdisjoint(SIZING_HOOKS))
        self.has_all_phases = hooks.after_close in used or any(r.acts_intrabar for r in self.rules)
        for rule in self.rules:
            rule.configure(account, self.assets)
            if reader := rule.ledger_reader(symbols):
                self.feed = LedgerFeed(reader, len(symbols))

    @property
    def multipliers(self) -> Floats:
        multipliers: Floats = self.assets["multiplier"]
        return multipliers

    def for_bars(
        self, tape: Tape, opened: int, bars: range, order_prices: Records, claims: Records
    ) -> Extras:
        if len(claims) and self.leg_rows:
            self.add_legs(claims)
        rows = np.zeros(len(bars), LAYOUT.bar)
        for rule in self.rules:
            rule.schedule(rows, tape, opened, bars)
        self.accounts["first_bar"] = bars.start
        high, low, volume = map(tape.quoted_or_empty, ("high", "low", "volume"))
        state = self.accounts, self.assets, self.legs, claims, self.levels
        return Extras(*state, rows, high, low, volume, order_prices, self.triggers)

    def add_legs(self, claims: Records) -> None:
        if len(new := claims[claims["leg"] >= len(self.legs)]):
            known, self.legs = self.legs, np.zeros(new["leg"].max() + 1, LAYOUT.leg)
            self.legs[: len(known)] = known
            for name in ("asset", "first"):
                self.legs[name][new["leg"]] = new[name]


def need_volume(config: RunConfig, symbols: tuple[str, ...]) -> list[int]:
    """The assets that cannot trade on a bar without volume."""
    if config.rules and any(rule.needs_volume for rule in config.rules):
        return list(range(len(symbols)))
    if config.costs.are_flat:
        return []
    return np.flatnonzero(config.costs.resolve(symbols).impact).tolist()
