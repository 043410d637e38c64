"""Every kind of line in the ledger, and the category by which all readers treat it."""

from enum import Enum, IntEnum, auto
from typing import Self


class Category(Enum):
    TRADE = auto()  # that the sizer asked for
    FORCED_TRADE = auto()  # that it did not
    TRADING_COST = auto()  # of the trade on the line before
    FEE = auto()  # a cost of the whole account
    TAX = auto()
    INTEREST = auto()
    FINANCING = auto()
    DIVIDEND = auto()
    SPLIT = auto()
    CASH_FLOW = auto()
    NOTICE = auto()  # moves nothing


class LedgerEvent(IntEnum):
    """Codes count up from 0. A saved result keeps its own list of the names, and is read by it."""

    category: Category

    def __new__(cls, code: int, category: Category) -> Self:
        event = int.__new__(cls, code)
        event._value_, event.category = code, category
        return event

    TRADE = 0, Category.TRADE
    COMMISSION = 1, Category.TRADING_COST
    SLIPPAGE = 2, Category.TRADING_COST
    INTEREST = 3, Category.INTEREST
    MARGIN_INTEREST = 4, Category.FINANCING
    BORROW_FEE = 5, Category.FINANCING
    DIVIDEND = 6, Category.DIVIDEND
    SPLIT = 7, Category.SPLIT
    DELISTING = 8, Category.FORCED_TRADE
    WAIT = 9, Category.NOTICE
    CUT = 10, Category.NOTICE
    SOLVER_FAILURE = 11, Category.NOTICE
    RUIN = 12, Category.NOTICE
    STOP_LOSS = 13, Category.FORCED_TRADE
    TRAILING_STOP = 14, Category.FORCED_TRADE
    TAKE_PROFIT = 15, Category.FORCED_TRADE
    MARGIN_CALL = 16, Category.FORCED_TRADE
    IMPACT = 17, Category.TRADING_COST
    DEPOSIT = 18, Category.CASH_FLOW
    DEPLETED = 19, Category.NOTICE
    CASH_IN_LIEU = 20, Category.FORCED_TRADE
    IN_BAND = 21, Category.NOTICE
    BARRED = 22, Category.NOTICE
    REJECTED = 23, Category.NOTICE
    RESTING = 24, Category.NOTICE
    EXPIRED = 25, Category.NOTICE
    CANCELLED = 26, Category.NOTICE
    RELISTING = 27, Category.FORCED_TRADE
    SOLD_TO_PAY = 28, Category.FORCED_TRADE
    MANAGEMENT_FEE = 29, Category.FEE
    REINVESTMENT = 30, Category.FORCED_TRADE
    OUT_OF_BAND = 31, Category.NOTICE
    TAX = 32, Category.TAX


def names_in(*categories: Category) -> tuple[str, ...]:
    """The ledger's names for the events of these categories."""
    return tuple(event.name.lower() for event in LedgerEvent if event.category in categories)


NAMES = names_in(*Category)
COSTS = names_in(Category.TRADING_COST, Category.FEE)
FINANCING = names_in(Category.FINANCING)
