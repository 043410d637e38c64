"""Exchange rates as users have them, and the way that each one runs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from backtester.data.prices import Prices
from backtester.data.readers.records import read_dated
from backtester.data.readers.vocabulary import CURRENCY_CODES, field_of
from backtester.errors import DataError, ParameterError, options_go_to

ALL = ""  # the key of rates that are for every asset

# Roughly what a US dollar buys. It only tells a rate from its inverse.
PER_DOLLAR = {"USD": 1, "EUR": 0.9, "GBP": 0.7, "CHF": 1, "CAD": 1.3, "AUD": 1.4, "NZD": 1.5}
PER_DOLLAR |= {"SGD": 1.4, "PLN": 4, "ILS": 4, "DKK": 7, "CNY": 7, "HKD": 8, "SEK": 9, "NOK": 9}
PER_DOLLAR |= {"ZAR": 13, "MXN": 15, "CZK": 23, "TWD": 31, "THB": 34, "INR": 65, "JPY": 120}
PER_DOLLAR |= {"HUF": 280, "KRW": 1200, "IDR": 13000}
CODES = {*CURRENCY_CODES, *PER_DOLLAR}
# The halves of FRED's names: DEXUSEU is in dollars per euro.
FRED = {"US": "USD", "EU": "EUR", "UK": "GBP", "JP": "JPY", "SZ": "CHF", "CA": "CAD", "AL": "AUD"}
FRED |= {"NZ": "NZD", "SD": "SEK", "NO": "NOK", "DN": "DKK", "HK": "HKD", "CH": "CNY", "IN": "INR"}
FRED |= {"KO": "KRW", "MX": "MXN", "BZ": "BRL", "SF": "ZAR", "SI": "SGD", "TA": "TWD"}


class ExchangeRate(NamedTuple):
    """Units of `pair[1]` for one of `pair[0]`, in order of time. The pair may be unstated."""

    values: "pd.Series[float]"
    source: str
    pair: tuple[str, str] | None


def read_rates(fx: Any, currency: str) -> dict[str, list[ExchangeRate]]:
    """The rates by the symbol or currency that they are for, or else under `ALL`."""
    if fx is None:
        return {}
    if isinstance(fx, pd.DataFrame) and _is_by_key(fx):
        fx = dict(fx.items())
    if isinstance(fx, Mapping):
        return {str(key): _read(one, f"fx[{key!r}]", currency) for key, one in fx.items()}
    return {ALL: _read(fx, "fx", currency)}


def pair_in(name: object) -> tuple[str, str] | None:
    """EURUSD=X, EUR/USD, "USD per EUR" and DEXUSEU all give ("EUR", "USD")."""
    text = str(name).upper().strip()
    if text[:3] == "DEX" and {text[3:5], text[5:]} <= FRED.keys():
        return FRED[text[5:]], FRED[text[3:5]]
    if found := re.fullmatch(r"([A-Z]{3})=X", text):
        return "USD", found[1]
    if not (found := re.match(r"([A-Z]{3})([ _]PER[ _]|[-/_ .]?)([A-Z]{3})(?![A-Z])", text)):
        return None
    first, mark, second = found.groups()
    if not ({first, second} <= CODES or text.endswith("=X")):
        return None
    return (second, first) if "PER" in mark else (first, second)


def _as_code(header: str) -> str:
    return header.upper() if len(header) == 3 else header


def _per_euro(table: pd.DataFrame) -> list[bool]:
    """For a table with the ECB's columns: whether each whose size tells is in units per euro."""
    codes = table.select_dtypes("number") if "USD" in table and "EUR" not in table else ()
    answers = [_is_right_way_up(table[code].dropna(), "EUR", str(code)) for code in codes]
    return [answer for answer in answers if answer is not None]


def _is_ecb(table: pd.DataFrame) -> bool:
    return set(_per_euro(table)) == {True}


def _closes(table: pd.DataFrame) -> list[Any]:
    return [header for header in table if field_of(str(header)) == "close"]


def _is_by_key(table: pd.DataFrame) -> bool:
    """In memory, a column for each currency or symbol is a dict, unless it is the ECB's table."""
    is_directed = _is_ecb(table) or any(map(pair_in, table))
    return table.shape[1] > 1 and not _closes(table) and not is_directed


def _read(source: Any, name: str, currency: str) -> list[ExchangeRate]:
    if isinstance(source, Prices):
        return _columns(source.close, name, "")
    if isinstance(source, str | os.PathLike):
        with options_go_to("fx=read_dated(path, option=...)", flags=False):
            table = read_dated(source).rename(columns=_as_code)
        rates = _columns(table, Path(source).name, Path(source).stem)
        if rates[0].pair is None and (code := str(rates[0].values.name)) in CODES:
            raise DataError(
                f"{source} does not say which way its rate runs. Head the column '{code} per EUR' "
                f"if it is the ECB's, or else such as '{currency} per {code}'."
            )
        return rates
    if not isinstance(source, pd.Series | pd.DataFrame):
        raise ParameterError(f"{name} must be a Series of rates by date or a file, not {source!r}.")
    table = pd.DataFrame(source)
    if isinstance(source, pd.Series) and str(source.name).endswith("=X"):
        name = str(source.name)
    rates = _columns(table, name, "")
    # Inverting a Series keeps its name, so a name cannot be trusted to turn one over.
    for pair in (rate.pair for rate in rates if not _is_ecb(table)):
        if pair and pair[0] == currency:
            raise DataError(
                f"By its name, {name} is upside down: it is in {pair[1]} per {currency}, and must "
                f"be in {currency} per {pair[1]}. Give (1 / rates).rename('{pair[1]}{currency}'), "
                "or only rename it if you have inverted it already."
            )
    return rates


def _columns(table: pd.DataFrame, source: str, stem: str) -> list[ExchangeRate]:
    pairs: dict[Any, tuple[str, str] | None]
    if not all(_per_euro(table)):
        raise DataError(
            f"{source} has the ECB's columns, but some are upside down: the ECB gives each "
            "per euro. Head each column with its pair, as in 'EUR per USD'."
        )
    if _is_ecb(table):
        pairs = {code: ("EUR", str(code)) for code in table}
    elif not (pairs := {header: pair for header in table if (pair := pair_in(header))}):
        if len(headers := _closes(table)[:1] or list(table)) != 1:
            raise DataError(
                f"{source} does not say which way its rates run. Head each column with its pair, "
                "as in 'EURUSD' or 'USD per EUR'."
            )
        pairs = {headers[0]: pair_in(stem)}
    return [ExchangeRate(_checked(table[h], source), source, pair) for h, pair in pairs.items()]


def _checked(given: "pd.Series[Any]", source: str) -> "pd.Series[float]":
    try:
        if isinstance(given.index, pd.PeriodIndex):
            given = given.set_axis(given.index.to_timestamp(how="end").normalize())
        if given.index.dtype.kind in "iuf":
            raise ValueError
        time = pd.to_datetime(given.index, format="ISO8601")
        time = time.tz_localize(None) if time.is_normalized else time
        rates = given.astype(float).set_axis(time).dropna().sort_index()
    except (TypeError, ValueError):
        raise DataError(f"{source} must hold numbers, indexed by date.") from None
    for when in rates.index[~np.isfinite(rates) | (rates <= 0)][:1]:
        raise DataError(f"{source} has an impossible rate on {when:%Y-%m-%d}. Correct it.")
    for when in rates.index[rates.index.duplicated() & (rates.diff() != 0)][:1]:
        raise DataError(f"{source} has two rates on {when:%Y-%m-%d}. Keep one.")
    return rates


def _is_right_way_up(rates: "pd.Series[float]", base: str, quote: str) -> bool | None:
    """None unless the two currencies differ much in size, or one is the pound.

    A pound has always been worth more than a dollar or a euro.
    """
    if not ({base, quote} <= PER_DOLLAR.keys() and len(rates)):
        return None
    usual = np.log(PER_DOLLAR[quote] / PER_DOLLAR[base])
    if abs(usual) < 1 and {base, quote} not in ({"GBP", "USD"}, {"GBP", "EUR"}):
        return None
    return bool(rates.median() >= 1 if usual > 0 else rates.median() <= 1)


def refuse_upside_down(rate: ExchangeRate, base: str, quote: str) -> None:
    recent = rate.values.iloc[-250:]
    if _is_right_way_up(recent, base, quote) is False:
        raise DataError(
            f"{rate.source} is upside down: it should be in {quote} per {base}, about "
            f"{PER_DOLLAR[quote] / PER_DOLLAR[base]:.3g}, and is about {recent.median():.3g}. Give "
            "1 / rates, or correct its header or quoted_in=."
        )
