"""Prices, and the ways to get them."""

from backtester.data.loading import load
from backtester.data.prices import Prices
from backtester.data.rates import load_rate
from backtester.data.readers.membership import read_membership
from backtester.data.readers.records import read_dated, read_table
from backtester.data.remote.yahoo import yahoo
from backtester.data.sample import sample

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
