"""Yahoo's bars in one convention, and a record of what yfinance's repair changed in them."""

import numpy as np
import pandas as pd

from backtester.arrays import Flags
from backtester.data.cleaning.adjustments import SMALLEST_SPLIT
from backtester.data.cleaning.markets import MINOR_UNITS

PRICES = ["Open", "High", "Low", "Close"]
EVENTS = ["Dividends", "Stock Splits"]
REPAIRS = "Repairs"  # a column with one bit for each kind of change below
CHANGES = (
    "yfinance's repair changed the prices",
    "yfinance's repair changed the dividend",
    "yfinance's repair changed the adjusted close",
    "a capital gain that Yahoo counts twice is paid once",
)
STRONG_EVIDENCE = 3.0  # a log likelihood ratio: odds of 20 to 1


def in_major_units(bars: pd.DataFrame, currency: str) -> tuple[pd.DataFrame, str]:
    """Pounds for pence, rand for cents and so on, in prices and payments alike."""
    if currency not in MINOR_UNITS:
        return bars, currency
    major, units = MINOR_UNITS[currency]
    money = bars.columns.intersection([*PRICES, "Adj Close", "Dividends", "Capital Gains"])
    return bars.assign(**{name: bars[name] / units for name in money}), major


def standard_bars(repaired: pd.DataFrame, raw: pd.DataFrame) -> pd.DataFrame:
    """The repaired bars, with capital gains inside the dividends and a column of `REPAIRS`."""
    bars = repaired[[*PRICES, "Adj Close", "Volume", *EVENTS]].copy()
    raw = raw.reindex(bars.index).fillna({"Dividends": 0.0})
    has_gains = "Capital Gains" in repaired and bool(repaired["Capital Gains"].any())
    twice = np.zeros(len(bars), dtype=bool)
    if has_gains:
        bars["Dividends"] = _distributions(repaired, raw["Dividends"])
        twice = _gain_counted_twice(raw, bars["Dividends"])
        bars = with_own_adjusted_close(bars)
    else:
        bars = _with_sound_dividends_restored(bars, raw)
    prices = _differs(bars[PRICES], raw[PRICES]).any(axis=1)
    dividends = _differs(bars["Dividends"], raw["Dividends"]) & ~prices & (not has_gains)
    adjusted = _differs(_factor_steps(bars), _factor_steps(raw)) & ~prices & ~dividends
    changes = (prices, dividends, adjusted & (not has_gains), twice)
    bars[REPAIRS] = sum(changed.astype(np.int64) << bit for bit, changed in enumerate(changes))
    return bars


def repair_notes(symbol: str, bars: pd.DataFrame) -> list[str]:
    """One sentence for each kind of change among these bars."""
    notes = []
    for bit, change in enumerate(CHANGES):
        times = pd.DatetimeIndex(bars.index)[bars[REPAIRS].to_numpy() & (1 << bit) > 0]
        if len(times):
            first, last = times[[0, -1]].strftime("%Y-%m-%d")
            when = f"{len(times):,} bars, from {first} to {last}" if len(times) > 1 else first
            notes.append(f"{symbol}: {change} on {when}.")
    return notes


def with_own_adjusted_close(bars: pd.DataFrame) -> pd.DataFrame:
    """Replace the adjusted close by the one that the closes and the listed dividends give."""
    growth = (1 + bars["Dividends"] / bars["Close"].bfill()).fillna(1.0).cumprod()
    return bars.assign(**{"Adj Close": bars["Close"] * growth / growth.to_numpy()[-1:].prod()})


def has_usable_adjusted_close(bars: pd.DataFrame) -> bool:
    """Yahoo's adjusted close can be negative or infinite after a dividend in the wrong unit."""
    adjusted = bars["Adj Close"].dropna()
    if not (np.isfinite(adjusted) & (adjusted > 0)).all():
        return False
    steps, paid = _factor_steps(bars), bars["Dividends"]
    listed = 1 / (1 - paid / bars["Close"].ffill().shift())
    unexplained = (steps < 0.99) | ((steps > SMALLEST_SPLIT) & ~(steps < 1.1 * listed))
    return not (paid.any() and unexplained.any())


def _with_sound_dividends_restored(bars: pd.DataFrame, raw: pd.DataFrame) -> pd.DataFrame:
    """Undo the changes to dividends that the prices do not bear out.

    The repair deletes one of two similar dividends under 17 days apart, though bond funds do pay
    twice in December, and it can take a very small dividend in pence for one in pounds.
    """
    new, old = bars["Dividends"], raw["Dividends"]
    changed = _differs(new, old) & ~_differs(bars["Close"], raw["Close"])
    if not changed.any():
        return bars
    evidence = _log_likelihood(bars["Close"], new) - _log_likelihood(bars["Close"], old)
    moved = np.any([(old.shift(n) == 0) & (new.shift(n) > 0) for n in range(-12, 13)], axis=0)
    repeated = np.any([old == new.shift(n) for n in range(-7, 8)], axis=0)
    deleted = changed & (new == 0) & ~moved & ~repeated
    restored = deleted & (evidence < STRONG_EVIDENCE)
    if evidence[changed & ~deleted].sum() < -STRONG_EVIDENCE:
        restored |= changed & ~deleted
    steps = (_factor_steps(raw) / _factor_steps(bars)).where(restored).fillna(1.0).cumprod()
    adjusted = bars["Adj Close"] * steps / steps.iloc[-1]
    return bars.assign(**{"Dividends": new.mask(restored, old), "Adj Close": adjusted})


def _log_likelihood(close: "pd.Series[float]", paid: "pd.Series[float]") -> "pd.Series[float]":
    """Of each bar's total return, as a normal draw with the volatility of the bars around it."""
    previous = close.ffill().shift()
    typical = (close / previous - 1).abs().rolling(61, min_periods=1, center=True).median()
    volatility = (typical / 0.6745).clip(lower=1e-4)
    return -0.5 * (((close + paid) / previous - 1) / volatility) ** 2


def _distributions(repaired: pd.DataFrame, raw_dividends: "pd.Series[float]") -> "pd.Series[float]":
    """A fund's dividends and capital gains together, each counted once.

    A dividend as large as the gain usually includes it, and the repair then takes the gain out.
    Where it has not, the gain is added only if the closes fell by both.
    """
    paid, gains, close = repaired["Dividends"], repaired["Capital Gains"], repaired["Close"]
    in_doubt = (gains > 0) & (paid >= gains) & ~_differs(paid, raw_dividends)
    once, twice = ((close + total) / close.shift() - 1 for total in (paid, paid + gains))
    if (twice[in_doubt] ** 2).sum() < (once[in_doubt] ** 2).sum() / 2:
        return paid + gains
    return paid + gains.mask(in_doubt, 0.0)


def _gain_counted_twice(raw: pd.DataFrame, paid: "pd.Series[float]") -> Flags:
    gains = raw["Capital Gains"]
    implied = (1 - 1 / _factor_steps(raw)) * raw["Close"].shift()
    return ((gains > 0) & (implied > paid + gains / 2)).to_numpy()


def _factor_steps(bars: pd.DataFrame) -> "pd.Series[float]":
    """The growth of adjusted close / close on each bar, which is 1 where nothing is paid."""
    factor = (bars["Adj Close"] / bars["Close"]).ffill()
    return factor / factor.shift()


def _differs(a: "pd.DataFrame | pd.Series[float]", b: "pd.DataFrame | pd.Series[float]") -> Flags:
    return ~np.isclose(a.to_numpy(float), b.to_numpy(float), rtol=1e-5, atol=0, equal_nan=True)
