"""Where an asset trades and in what currency, as far as its data or its symbol says."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from backtester.data.readers.dates import HOUR, NO_TIME, SECOND, Stamps
from backtester.data.readers.vocabulary import currencies_of
from backtester.errors import DataError


class Exchange(NamedTuple):
    """A stock exchange."""

    close: str  # the same for markets whose day ends at the same instant
    zone: str
    currency: str
    suffixes: str  # of its symbols, at Yahoo and Stooq


NEW_YORK = Exchange("New York", "America/New_York", "USD", "US")
CRYPTO = Exchange("midnight UTC", "UTC", "", "")
MARKETS = (
    NEW_YORK,
    Exchange("New York", "America/Toronto", "CAD", "TO V NE"),
    Exchange("Europe", "Europe/London", "GBP", "L UK"),
    Exchange("Europe", "Europe/Berlin", "EUR", "DE"),
    Exchange("Europe", "Europe/Paris", "EUR", "PA"),
    Exchange("Europe", "Europe/Amsterdam", "EUR", "AS"),
    Exchange("Europe", "Europe/Brussels", "EUR", "BR"),
    Exchange("Europe", "Europe/Rome", "EUR", "MI"),
    Exchange("Europe", "Europe/Madrid", "EUR", "MC"),
    Exchange("Europe", "Europe/Vienna", "EUR", "VI"),
    Exchange("Europe", "Europe/Lisbon", "EUR", "LS"),
    Exchange("Europe", "Europe/Dublin", "EUR", "IR"),
    Exchange("Europe", "Europe/Helsinki", "EUR", "HE"),
    Exchange("Europe", "Europe/Zurich", "CHF", "SW"),
    Exchange("Europe", "Europe/Stockholm", "SEK", "ST"),
    Exchange("Copenhagen", "Europe/Copenhagen", "DKK", "CO"),
    Exchange("Oslo", "Europe/Oslo", "NOK", "OL"),
    Exchange("Tokyo", "Asia/Tokyo", "JPY", "T JP"),
    Exchange("Tokyo", "Asia/Seoul", "KRW", "KS KQ"),
    Exchange("Hong Kong", "Asia/Hong_Kong", "HKD", "HK"),
    Exchange("Shanghai", "Asia/Shanghai", "CNY", "SS SZ"),
    Exchange("Singapore", "Asia/Singapore", "SGD", "SI"),
    Exchange("Taipei", "Asia/Taipei", "TWD", "TW"),
    Exchange("Mumbai", "Asia/Kolkata", "INR", "NS BO"),
    Exchange("Sydney", "Australia/Sydney", "AUD", "AX"),
    Exchange("Wellington", "Pacific/Auckland", "NZD", "NZ"),
    Exchange("São Paulo", "America/Sao_Paulo", "BRL", "SA"),
    Exchange("Mexico City", "America/Mexico_City", "MXN", "MX"),
    Exchange("Johannesburg", "Africa/Johannesburg", "ZAR", "JO"),
    Exchange("Tel Aviv", "Asia/Jerusalem", "ILS", "TA"),
)
BY_SUFFIX = {suffix: market for market in MARKETS for suffix in market.suffixes.split()}
BY_ZONE = {market.zone: market for market in MARKETS}

# A minor unit's code: its currency, and how many of it make one. Case matters: GBP is pounds.
MINOR_UNITS = {
    "GBp": ("GBP", 100),
    "GBX": ("GBP", 100),
    "p": ("GBP", 100),
    "pence": ("GBP", 100),
    "ZAc": ("ZAR", 100),
    "ZAC": ("ZAR", 100),
    "ILA": ("ILS", 100),
    "USX": ("USD", 100),
    "KWF": ("KWD", 1000),
}


def market_of(symbol: str) -> Exchange | None:
    if "." in symbol:
        return BY_SUFFIX.get(symbol.rpartition(".")[2].upper())
    return CRYPTO if symbol.endswith(("-USD", "-USDT", "-EUR", "-BTC")) else None


def zone_of(stamps: Stamps) -> str | None:
    """The stamps' named zone, or the first exchange's with their offsets. None for UTC."""
    if stamps.offsets is None or stamps.zone:
        return None if stamps.zone == "UTC" else stamps.zone
    stated = np.flatnonzero(stamps.offsets != NO_TIME)
    if not stamps.offsets[stated].any():
        return None
    some = stated[:: len(stated) // 8 + 1]
    pairs = zip(stamps.wall[some].tolist(), stamps.offsets[some].tolist(), strict=True)
    epoch = datetime.fromtimestamp(0, UTC)
    offsets = {
        epoch + timedelta(seconds=(wall - offset) // SECOND): offset // SECOND
        for wall, offset in pairs
    }
    for zone in BY_ZONE:
        found = [time.astimezone(ZoneInfo(zone)).utcoffset() for time in offsets]
        if found == [timedelta(seconds=offset) for offset in offsets.values()]:
            return zone
    return None


def exchange_of(stamps: Stamps) -> str | None:
    if zone := zone_of(stamps):
        return BY_ZONE[zone].close if zone in BY_ZONE else zone
    if stamps.offsets is None:
        return None
    stated = stamps.offsets[stamps.offsets != NO_TIME]
    return f"UTC{stated.min() / HOUR:+g}" if stated.any() else None


def markets_of(symbols: Iterable[str]) -> dict[str, Exchange]:
    """Beside a symbol with an exchange's suffix, a bare ticker is American, as at Yahoo."""
    markets = {symbol: market for symbol in symbols if (market := market_of(symbol))}
    if any(market is not CRYPTO for market in markets.values()):
        bare = [symbol for symbol in symbols if re.fullmatch(r"[A-Z]{1,5}(-[A-Z])?", symbol)]
        markets |= dict.fromkeys(bare, NEW_YORK)
    return markets


def foreign_currency(symbols: Iterable[str], stated: Sequence[str]) -> str | None:
    """The prices' currency, unless it may be the US dollar.

    Where the data states none, every symbol must have the suffix of an exchange abroad.
    """
    if stated:
        codes = map(currencies_of, stated)
        return next((" or ".join(code) for code in codes if "USD" not in code), None)
    currencies = set()
    for symbol in symbols:
        market = market_of(symbol)
        if market is None or market.currency in ("USD", ""):
            return None
        currencies.add(market.currency)
    return " and ".join(sorted(currencies))


def check_currencies(stated: Mapping[str, str]) -> None:
    """Refuse currencies that differ. `stated` maps an asset or a row to its currency."""
    whose = {currency: name for name, currency in stated.items()}
    codes = [set(currencies_of(currency)) for currency in whose]
    if codes and not set.intersection(*codes):
        listed = ", ".join(f"{name} in {currency}" for currency, name in whose.items())
        raise DataError(
            f"The prices are quoted in different currencies: {listed}. An account has one "
            "currency, so name it with currency= (--currency), or test the assets apart."
        )


def currency_notes(markets: Mapping[str, Exchange]) -> list[str]:
    """A suffix is no proof of a currency: the user may have converted the prices."""
    whose = {market.currency: symbol for symbol, market in markets.items() if market.currency}
    if len(whose) < 2:
        return []
    listed = ", ".join(f"{symbol} in {currency}" for currency, symbol in whose.items())
    return [
        f"The symbols suggest different currencies ({listed}). Unless the prices were converted, "
        "returns leave out exchange rates. currency= (--currency) converts them."
    ]
