"""Whichever way a source states dividends and splits, count each exactly once.

The outcome is always in shares as they traded, as far as the splits are known, and a bar's total
return is `splits × (close + dividends) / previous close`.
"""

import numpy as np
import pandas as pd

from backtester.arrays import Flags, Floats
from backtester.data.cleaning.history import LEVELS, MONEY, PriceHistory, on_priced_bars
from backtester.data.cleaning.markets import MINOR_UNITS
from backtester.data.wording import counted
from backtester.errors import DataError

SMALLEST_SPLIT = 1.24  # a smaller step is a payment, or is lost among a day's moves


def total_return(history: PriceHistory, adjusted: bool | None) -> PriceHistory:
    """Leave only the fields of `Quotes`. `adjusted` says whether the close includes dividends."""
    history.origin.split_adjusted |= history.origin.includes_dividends is not None  # by its vendor
    if adjusted is not None:
        history.origin.includes_dividends = adjusted
    if _use_adjusted_columns(history):
        adjusted = True
    history.origin.split_adjusted |= bool(adjusted) or "adj_close" in history.fields
    priced = on_priced_bars(history, rebase=False)
    if not len(priced.rows):
        return priced
    jumps = _jumps_at_splits(priced, adjusted)
    history = on_priced_bars(history) if jumps and priced is not history else priced
    stated = history.fields["close"]
    _restore_splits(history, jumps)
    fields = history.fields
    vendor = fields.pop("adj_close", None)
    pays = "dividends" in fields and bool(fields["dividends"][1:].any())
    if vendor is not None and not pays:
        _scale_to_adjusted_close(history, vendor)
    elif vendor is not None and _adjusts_for_dividends(history, vendor):
        _reconcile(history, vendor)
    elif pays and not _excludes_dividends(history, stated, adjusted, jumps):
        del fields["dividends"]
        history.origin.remarks.append("already adjusted, so its dividends are not paid again")
    if vendor is not None or "dividends" in history.fields or pays:
        history.origin.includes_dividends = True
    is_unadjusted = vendor is not None and np.allclose(fields["close"], stated, equal_nan=True)
    history.origin.lists_dividends = "dividends" in fields or (is_unadjusted and not pays)
    if pays and "dividends" in fields:
        history.origin.remarks.append("dividends paid in cash")
    return history


def growth(fields: dict[str, Floats]) -> Floats:
    """One plus the total return of each bar after the first."""
    close = fields["close"]
    worth = close + fields["dividends"] if "dividends" in fields else close
    worth = worth * fields["splits"] if "splits" in fields else worth
    return worth[1:] / close[:-1]


def _use_adjusted_columns(history: PriceHistory) -> bool:
    """Fill holes between the close and the adjusted close. True if there is only the latter."""
    fields = history.fields
    adjusted = {name: fields.pop(f"adj_{name}") for name in LEVELS if f"adj_{name}" in fields}
    vendor = adjusted.get("close")
    if vendor is None or ("close" in fields and np.isnan(vendor).all()):
        return False
    if "close" in fields and not np.isnan(fields["close"]).all():
        close = fields["close"]
        if np.isnan(vendor / close).any():
            factor = pd.Series(vendor / close).ffill().bfill().fillna(1.0).to_numpy()
            fields["close"] = np.where(np.isnan(close), vendor / factor, close)
            vendor = np.where(np.isnan(vendor), close * factor, vendor)
        fields["adj_close"] = vendor
        return False
    unmatched = [name for name in LEVELS[1:] if name in fields and name not in adjusted]
    inside = (vendor >= fields.get("low", np.inf)) & (vendor <= fields.get("high", 0))
    if unmatched and not inside[~np.isnan(vendor)].all():
        for name in unmatched:
            del fields[name]
        history.origin.notes.append(
            f"{history.symbol} has an adjusted close but no plain one to scale its "
            f"{', '.join(unmatched)} by, so only its closes are used."
        )
    fields |= adjusted
    history.origin.includes_dividends = True
    return True


def _jumps_at_splits(history: PriceHistory, adjusted: bool | None) -> bool:
    """Whether the close jumps at the splits, as it does where prices are as traded."""
    fields = history.fields
    bars = np.flatnonzero(fields.get("splits", np.ones(1))[1:] != 1) + 1
    if not len(bars):
        return False
    close, size = fields["close"], np.log(fields["splits"][bars])
    fall = np.log(close[bars - 1] / close[bars])
    if "adj_close" in fields:  # it takes the market's own move out
        fall += np.log(fields["adj_close"][bars] / fields["adj_close"][bars - 1])
    shows = np.abs(fall - size) < np.abs(fall)
    clear = np.abs(size) > np.log(SMALLEST_SPLIT)
    if clear.any():
        return bool(shows[clear][0])  # a later split that differs is caught as a jump
    if "adj_close" in fields:
        return bool(shows[0])
    # Dividing by a small split would have left fractions of a cent.
    in_cents = whole_cents(close[: bars[0]]).mean() > 0.9
    return not adjusted and bool(in_cents or (adjusted is False and shows[0]))


def _later_splits(splits: Floats) -> Floats:
    return np.append(np.cumprod(splits[:0:-1])[::-1], 1.0)


def _restore_splits(history: PriceHistory, jumps: bool) -> None:
    """Undo a vendor's split adjustment, so that whole shares and fees a share are the real ones."""
    fields = history.fields
    if "splits" not in fields or (fields["splits"][1:] == 1).all():
        return
    history.origin.remarks.append(
        "as traded, so splits change the shares held"
        if jumps
        else "split-adjusted, and restored to the prices that traded"
    )
    if not jumps:
        restate(history, _later_splits(fields["splits"]))


def restate(history: PriceHistory, shares: Floats | float) -> None:
    """Quote the bars for a share that is worth `shares` of the present ones."""
    for name in history.fields.keys() & MONEY:
        history.fields[name] = history.fields[name] * shares
    if "volume" in history.fields:
        history.fields["volume"] = history.fields["volume"] / shares


def to_major_units(history: PriceHistory) -> None:
    """Pounds for pence, rand for cents and so on, since the account's money is in those."""
    if (minor := history.origin.currency) in MINOR_UNITS:
        history.origin.currency, units = MINOR_UNITS[minor]
        for name in history.fields.keys() & MONEY:
            history.fields[name] = history.fields[name] / units
        history.origin.notes.append(
            f"{history.origin.source}: amounts in {minor!r} were divided by {units}, into "
            f"{history.origin.currency}."
        )


def _scale_to_adjusted_close(history: PriceHistory, vendor: Floats) -> None:
    """Without dividends to pay, the adjusted close is the price, and the rest is scaled to it."""
    fields = history.fields
    close = vendor * _later_splits(fields["splits"]) if "splits" in fields else vendor
    if not np.array_equal(close, fields["close"]):
        scale = close / fields["close"]
        fields |= {name: fields[name] * scale for name in LEVELS if name in fields}
        fields["close"] = close
        history.origin.remarks.append("prices scaled to the adjusted close")
    fields.pop("dividends", None)


def _implied_yield(history: PriceHistory, vendor: Floats) -> Floats:
    """The log of what each bar pays beyond its price, according to the adjusted close."""
    price_only = {name: v for name, v in history.fields.items() if name != "dividends"}
    implied = np.log(vendor[1:] / vendor[:-1] / growth(price_only))
    paid = np.log1p(history.fields["dividends"][1:] / history.fields["close"][1:])
    # On weekly and monthly bars, Yahoo's adjusted close steps one bar after the dividend.
    for bar in np.flatnonzero(paid[:-1]).tolist():
        late, own, following = implied[bar + 1], paid[bar], paid[bar + 1]
        if abs(implied[bar]) < 0.3 * own and 0.7 * own < late < 1.3 * (own + following):
            moved = late if late < 1.3 * own else own
            implied[bar : bar + 2] += (moved, -moved)
    return implied


def _adjusts_for_dividends(history: PriceHistory, vendor: Floats) -> bool:
    """An adjusted close that moves with the close on every ex-date tells nothing about them."""
    paid = history.fields["dividends"][1:] / history.fields["close"][1:]
    implied = _implied_yield(history, vendor)
    return bool((np.abs(implied) > np.minimum(0.1 * paid, 1e-4))[paid > 0].any())


def _reconcile(history: PriceHistory, vendor: Floats) -> None:
    """Pay the stated dividends, except where the adjusted close shows that they are not all."""
    fields = history.fields
    close, dividends = fields["close"], fields["dividends"].copy()
    implied, paid = _implied_yield(history, vendor), np.log1p(dividends[1:] / close[1:])
    tick = 0.01 if whole_cents(vendor[:50]).all() else 1e-4
    noise = 1e-3 + tick / vendor[1:] + tick / vendor[:-1]
    differs = np.abs(implied - paid) > noise + 0.3 * paid  # Yahoo divides by the previous close
    if not differs.any():
        return
    # Vendors also forget to adjust. That is not so if the payment shows on a bar nearby.
    forgot = differs & (np.abs(implied) <= noise)
    forgot &= np.convolve(differs & ~forgot, np.ones(11))[5:-5] == 0
    bars = np.flatnonzero(differs & ~forgot) + 1
    beyond = np.expm1(implied[bars - 1])
    is_cash = (beyond > -noise[bars - 1]) & (beyond < SMALLEST_SPLIT - 1)
    dividends[bars] = np.where(is_cash, beyond.clip(0) * close[bars], 0.0)
    splits = fields.get("splits", np.ones(len(close))).copy()
    splits[bars] *= np.where(is_cash, 1.0, 1 + beyond)
    fields |= {"dividends": dividends, "splits": splits}
    for where, trusted in ((bars, "adjusted close"), (np.flatnonzero(forgot) + 1, "dividends")):
        if len(where):
            history.origin.notes.append(
                f"{history.symbol}'s adjusted close disagrees with its dividends and splits on "
                f"{counted(len(where), 'bar')}, first on {history.when(where[0])}. "
                f"Returns there follow the {trusted}."
            )


def _excludes_dividends(
    history: PriceHistory, stated: Floats, adjusted: bool | None, jumps: bool
) -> bool:
    """Whether dividends are still to be paid, where no adjusted close says.

    Adjusting leaves fractions of a cent before an ex-date, unless it is rounded again.
    """
    if adjusted is not None:
        return not adjusted
    if jumps and not whole_cents(stated).all():
        return True
    before = slice(np.flatnonzero(history.fields["dividends"])[-1])
    traded = history.fields["close"][before]
    in_cents = (whole_cents(stated[before]) | whole_cents(traded)).mean()
    # Splits that the file does not list leave only some prices in cents, but more than chance.
    by_chance = 0.3 if len(traded) < 200 or whole_cents(10 * traded).all() else 0.05
    is_nav = history.origin.headers.get("close", "").lower().startswith("nav")  # quoted finely
    if (in_cents <= by_chance and not is_nav) or history.origin.includes_dividends:
        if "splits" not in history.fields and not history.origin.includes_dividends:
            history.origin.notes.append(
                f"{history.symbol}'s prices are not whole cents, so they are taken to include its "
                "dividends already. If they do not, pass adjusted=False (--unadjusted)."
            )
        return False
    raise DataError(
        f"{history.origin.source} has dividends but no adjusted close that shows them, and "
        f"{history.symbol}'s prices are {'NAVs' if is_nav else 'whole cents'}, so they may or "
        "may not include the dividends. "
        "Say which: adjusted=False (--unadjusted) pays the dividends in cash, and adjusted=True "
        "(--adjusted) takes them as included."
    )


def whole_cents(prices: Floats) -> Flags:
    """Up to single precision, which Yahoo uses."""
    cents = 100 * prices
    return np.abs(cents - np.round(cents)) <= np.minimum(1.2e-7 * cents + 1e-4, 0.02)
