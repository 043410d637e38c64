"""Converting prices to the account's currency, each bar at the rate of its own time."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.history import MONEY, PriceHistory
from backtester.data.cleaning.markets import MINOR_UNITS, markets_of
from backtester.data.cleaning.periods import on_period_ends
from backtester.data.exchange_rates import ALL, ExchangeRate, read_rates, refuse_upside_down
from backtester.data.readers.dates import nanoseconds
from backtester.data.readers.vocabulary import currencies_of
from backtester.data.wording import some
from backtester.errors import DataError, ParameterError, refuse_unknown

STALE_DAYS = 7  # longer than any holiday of the currency markets
QUOTED_IN = "quoted_in= (--quoted-in)"
EARLIEST = -(2**63)

Route = list[tuple[ExchangeRate, int]]  # the rates to multiply, each to the power of 1 or −1


def currency_code(name: str, given: object) -> str:
    if not (isinstance(given, str) and re.fullmatch("[A-Za-z]{3}", given.strip())):
        raise ParameterError(f"{name} must be a currency's code, such as 'EUR', not {given!r}.")
    return given.strip().upper()


def in_currency(
    histories: Sequence[PriceHistory],
    currency: str,
    fx: Any = None,
    quoted_in: str | Mapping[str, str] | None = None,
    trim: bool = False,
    needed_from: int = EARLIEST,
) -> list[PriceHistory]:
    """`load` describes the options. Bars before both `needed_from` and the rates are left out."""
    currency = currency_code("currency", currency)
    if currency in MINOR_UNITS:
        raise ParameterError(f"currency must be a major unit: {MINOR_UNITS[currency][0]}.")
    rates, symbols = read_rates(fx, currency), [history.symbol for history in histories]
    given = quoted_in if isinstance(quoted_in, Mapping) else dict.fromkeys(symbols, quoted_in)
    refuse_unknown(given, symbols, QUOTED_IN)
    suggested = {symbol: market.currency for symbol, market in markets_of(symbols).items()}
    converted, guesses, uses = [], dict[str, list[PriceHistory]](), dict[int, str]()
    for history in on_period_ends(histories):
        symbol = history.symbol
        own, units = _stated(history, given.get(symbol), suggested.get(symbol))
        is_guess = own is None
        own = own or _inferred(symbol, suggested.get(symbol), rates, currency)
        route = [] if own == currency else _route(symbol, own, currency, rates)
        if own and route and route[0][0].pair is None:
            _refuse_second_use(uses, route[0][0], own)
        history = _converted(history, own, currency, route, units, trim, needed_from)
        converted.append(history)
        if is_guess and own:
            guesses.setdefault(own, []).append(history)
    if rates and guesses and all(history.origin.exchange_rates is None for history in converted):
        raise DataError(
            f"fx converts nothing, since the prices state no other currency than {currency}. Say "
            f"which they are in with {QUOTED_IN}."
        )
    for own, guessed in guesses.items():
        note = (
            f"The prices of {some([history.symbol for history in guessed])} state no currency, and "
            f"were taken to be in {own}. If they are not, say so with {QUOTED_IN}."
        )
        for history in guessed:
            history.origin.notes.append(note)
    return converted


def _stated(
    history: PriceHistory, given: str | None, suggested: str | None
) -> tuple[str | None, int]:
    """The currency that the data or else the user gives, and how many of its units make one."""
    sign = history.origin.currency or ""
    codes = currencies_of(sign)
    if given is not None and len(codes) != 1:
        return MINOR_UNITS.get(str(given)) or (currency_code("quoted_in", given), 1)
    if not codes:
        return None, 1
    if len(codes) > 1 and suggested not in codes and sign != "$":
        raise DataError(
            f"{history.symbol} is in {sign}, which may be {' or '.join(codes)}. Say which with "
            f"{QUOTED_IN}."
        )
    return suggested if suggested in codes else codes[0], 1


def _inferred(
    symbol: str, suggested: str | None, rates: dict[str, list[ExchangeRate]], currency: str
) -> str | None:
    """None where rates are given for the asset, whatever its currency is called."""
    given = rates.get(symbol) or ([] if suggested else rates.get(ALL, []))
    if not suggested and (found := re.fullmatch(r"[A-Z]{1,5}(?:-[A-Z]|-(USD|EUR))?", symbol)):
        suggested = found[1] or "USD"  # a bare ticker is American, as at Yahoo
    if len(given) == 1:
        pair = given[0].pair
        if pair and currency in pair:
            return pair[pair[0] == currency]
        if not pair and suggested in (None, "", currency):
            return None
    if suggested:
        return suggested
    if rates:
        raise DataError(f"{symbol} does not state its currency. Give it with {QUOTED_IN}.")
    return currency


def _route(
    symbol: str, own: str | None, currency: str, rates: dict[str, list[ExchangeRate]]
) -> Route:
    """The rate itself, its inverse, or two rates that meet in a third currency."""
    given = rates.get(symbol) or rates.get(own or ALL) or rates.get(ALL, [])
    steps: dict[tuple[str | None, str | None], tuple[ExchangeRate, int]] = {}
    for rate in given:
        base, quote = rate.pair or (own, currency)
        steps |= {(base, quote): (rate, 1), (quote, base): (rate, -1)}
    routes: list[list[tuple[str | None, str | None]]] = [[(own, currency)]]
    routes += [[(own, third), (third, currency)] for _, third in steps]
    for legs in routes:
        if all(leg in steps for leg in legs):
            for rate, _ in map(steps.__getitem__, legs):
                refuse_upside_down(rate, *rate.pair or (own or "", currency))
            return [steps[leg] for leg in legs]
    raise DataError(
        f"There is no rate from {own} to {currency}, for {symbol}. Give one with fx= (--fx) or, if "
        f"{symbol} is not in {own}, give its currency with {QUOTED_IN}."
    )


def _refuse_second_use(uses: dict[int, str], rate: ExchangeRate, own: str) -> None:
    if (other := uses.setdefault(id(rate), own)) != own:
        raise DataError(
            f"{rate.source} is one rate, but the prices are in {other} and {own}. Give a dict by "
            "currency, or a file such as the ECB's."
        )


def _converted(
    history: PriceHistory,
    own: str | None,
    currency: str,
    route: Route,
    units: int,
    trim: bool,
    needed_from: int,
) -> PriceHistory:
    origin = replace(history.origin, currency=currency, notes=list(history.origin.notes))
    history = replace(history, origin=origin)
    for rate, _ in route:
        history = _trimmed(history, rate, trim, needed_from)
    factors = np.ones(len(history.rows))
    for rate, power in route:
        factors *= _as_of(history, rate, own, currency) ** power
    if route:
        earlier = origin.exchange_rates  # from a conversion before this one
        origin.exchange_rates = pd.Series(factors, history.instants)
        if earlier is not None:
            origin.exchange_rates *= earlier.reindex(history.instants)
        sources = " and ".join(dict.fromkeys(rate.source for rate, _ in route))
        origin.notes.append(
            f"Prices and dividends{f' in {own}' * bool(own)} are converted to {currency}, by the "
            f"rates of {sources}."
        )
    money = {
        name: history.fields[name] * factors / units for name in MONEY if name in history.fields
    }
    return replace(history, fields=history.fields | money)


def _ages(history: PriceHistory, rate: ExchangeRate) -> tuple[Ints, Ints]:
    """For each bar, the latest rate that was known at its close, or −1, and that rate's age."""
    time, bars = pd.DatetimeIndex(rate.values.index), history.instants
    if history.zone and not time.tz:
        bars = nanoseconds(pd.DatetimeIndex(bars, tz=history.zone).tz_localize(None))
    stamps = nanoseconds(time if history.zone else time.tz_localize(None))
    # A date stands for its day's end, so a bar inside a day has the day before's rate.
    stamps, bars = stamps + (DAY - 1) * time.is_normalized, bars + (DAY - 1) * history.daily
    latest = stamps.searchsorted(bars, side="right") - 1
    return latest, bars - np.append(stamps, 0)[latest]


def _trimmed(
    history: PriceHistory, rate: ExchangeRate, trim: bool, needed_from: int
) -> PriceHistory:
    """Without the bars before the first rate and after the last, where they may be left out."""
    latest, ages = _ages(history, rate)
    outside = (latest < 0) & (trim | (history.instants < needed_from))
    outside |= trim & (latest == len(rate.values) - 1) & (ages > STALE_DAYS * DAY)
    if outside.all() or not outside.any():
        return history
    kept = replace(history.take(np.flatnonzero(~outside)), clock=None)
    kept.origin.notes.append(
        f"{history.symbol} is cut to the dates that have an exchange rate: {kept.when(0)} to "
        f"{kept.when(-1)}."
    )
    return kept


def _as_of(history: PriceHistory, rate: ExchangeRate, own: str | None, currency: str) -> Floats:
    latest, ages = _ages(history, rate)
    for bar in np.flatnonzero((latest < 0) | (ages > STALE_DAYS * DAY))[:1]:
        time, at = rate.values.index, latest[bar]
        cause = "It has none at all."
        mend = "Give rates that cover the prices"
        if len(time):
            cause = f"Its {'first' if at < 0 else 'latest'} is of {time[max(at, 0)]:%Y-%m-%d}."
            if at in (-1, len(time) - 1):
                mend += ", or leave such bars out with trim_to_fx=True (--trim-to-fx)"
        raise DataError(
            f"{rate.source} has no rate from {own or 'its currency'} to {currency} for "
            f"{history.symbol} on {history.when(bar)}. {cause} {mend}."
        )
    return np.asarray(rate.values, float)[latest]
