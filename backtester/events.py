"""What `Stream.push` returns. `cash` is what the account received, so a payment is negative."""

from dataclasses import dataclass

import pandas as pd


@dataclass(slots=True)
class Event:
    """Something that happened on the bar of `time`."""

    time: pd.Timestamp


@dataclass(slots=True)
class Fill(Event):
    """A trade. `shares` is negative for a sale, and `cost` is commission, slippage and impact."""

    symbol: str
    shares: float
    price: float
    cash: float
    cost: float = 0.0


@dataclass(slots=True)
class Stop(Fill):
    """A trade that no decision at a close asked for.

    `reason` is the ledger's name for it, such as stop_loss, margin_call or delisting.
    """

    reason: str = ""


@dataclass(slots=True)
class Dividend(Event):
    symbol: str
    cash: float


@dataclass(slots=True)
class Interest(Event):
    """`kind` is interest, margin_interest or borrow_fee. Only the last has a symbol."""

    kind: str
    symbol: str | None
    cash: float


@dataclass(slots=True)
class Fee(Event):
    """A charge on the whole account. `kind` is the ledger's name for it."""

    kind: str
    cash: float


@dataclass(slots=True)
class Split(Event):
    symbol: str
    shares: float  # the change


@dataclass(slots=True)
class Deposit(Event):
    cash: float


@dataclass(slots=True)
class Notice(Event):
    """Something that moved nothing, such as a wait or ruin. `kind` is the ledger's name for it."""

    kind: str
    symbol: str | None


@dataclass(slots=True)
class RestingOrder(Event):
    """An order that stands after this close. Prices are as traded, and NaN is none.

    `kind` is entry, entry_at_close, stop_loss, trailing_stop, take_profit, exit_at_close or
    exit_at_open for a signal's, and order for a sizer's. `shares` is negative for a sale.
    `expires` is the bars that it has left, or None if it lasts as long as the trade. An order
    `after_entry` comes into force when the entry fills, and its price moves with that fill's.
    """

    symbol: str
    kind: str
    shares: float
    limit: float
    stop: float
    expires: int | None
    after_entry: bool


@dataclass(slots=True)
class Targets(Event):
    """The weights that the sizer decided at this close."""

    weights: dict[str, float]
