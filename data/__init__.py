"""Prices, and the ways to get them."""

from typing import TYPE_CHECKING

from backtester.data.loading import load
from backtester.data.prices import Prices
from backtester.data.rates import load_rate
from backtester.data.readers.membership import read_membership
from backtester.data.readers.records import read_dated, read_table
from backtester.data.sample import sample
from backtester.lazy import lazy_exports

if TYPE_CHECKING:
    from backtester.data.remote.yahoo import yahoo
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = [
    "Prices",
    "load",
    "load_rate",
    "read_dated",
    "read_membership",
    "read_table",
    "sample",
    "yahoo",
]
