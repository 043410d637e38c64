"""CRSP's stock files, daily or monthly, under their legacy or their CIZ names."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtester.arrays import DAY, Floats, Ints
from backtester.data.cleaning.adjustments import SMALLEST_SPLIT
from backtester.data.cleaning.history import PriceHistory, in_order
from backtester.data.cleaning.returns import TOTAL_LOSS, compound
from backtester.data.options import LoadOptions
from backtester.data.readers.asset_bars import read_histories
from backtester.data.readers.columns import ColumnByField
from backtester.data.readers.layout import TableLayout
from backtester.data.readers.table import Cells, RawTable, as_text, is_number
from backtester.data.readers.vocabulary import plain

HEADERS = {
    "date": "date dlycaldt mthcaldt caldt",
    "permno": "permno",
    "ticker": "ticker tsymbol",
    "price": "prc dlyprc mthprc dlyclose",
    "open": "openprc dlyopen",
    "high": "askhi dlyhigh",
    "low": "bidlo dlylow",
    "volume": "vol dlyvol mthvol",
    "return": "ret dlyret mthret",
    "price_return": "retx dlyretx mthretx",
    "delisting_return": "dlret",  # CIZ's returns hold it already
    "cash": "divamt disdivamt dlyorddivamt",
    "extra_shares": "facpr disfacpr",  # for each share held
    "factor": "dlyfacprc",
    "cumulative_factor": "cfacpr dlycumfacpr mthcumfacpr",
}
LEVELS = ("price", "open", "high", "low")
ROUNDING = 2e-5  # returns have six decimals, and factors as few as five digits


def crsp_columns(table: RawTable, options: LoadOptions) -> ColumnByField | None:
    """Each field's column, if the table is CRSP's and the user names no other close."""
    named = {plain(header): i for i, header in enumerate(table.headers)}
    if named.keys().isdisjoint(("permno", *HEADERS["price"].split())):
        return None
    said = {word: options.renamed[word] for word in named.keys() & options.renamed.keys()}
    found = {
        field: named[word]
        for field, words in HEADERS.items()
        for word in reversed(words.split())
        if word in named and said.get(word) != "ignore"
    }
    found |= {field: named[word] for word, field in said.items() if field == "date"}
    if any(f == "close" and named[word] != found.get("price") for word, f in said.items()):
        return None
    if said.get("permno") == "symbol":
        found.pop("ticker", None)
    if "price" in found:
        is_crsp = found.keys() & {"permno", "ticker", "return", "extra_shares", "cumulative_factor"}
        return found if is_crsp and "date" in found else None
    has_close = any(options.field(word) in ("close", "adj_close") for word in named)
    is_crsp_returns = {"date", "permno", "return"} <= found.keys() and not has_close
    return found if is_crsp_returns and not options.returns else None


def read_crsp(table: RawTable, found: ColumnByField, options: LoadOptions) -> list[PriceHistory]:
    """One asset a PERMNO, in prices as traded, whose total return is CRSP's own."""
    amounts = {f: i for f, i in found.items() if f not in ("date", "permno", "ticker")}
    labels = {"date": found["date"]}
    if (key := found.get("permno", found.get("ticker"))) is not None:
        labels["symbol"] = key
    cells = [_without_codes(c) if i in amounts.values() else c for i, c in enumerate(table.columns)]
    table.remarks.append("CRSP's layout")
    assets = read_histories(
        replace(table, columns=cells), TableLayout(labels, {"": amounts}), options
    )
    assets = [_one_row_a_bar(bars) for bars in assets]
    if "permno" in found and "ticker" in found:
        _name_by_ticker(assets, as_text(table.columns[found["ticker"]]), table.first_row)
    if "price" in found:
        return [_as_traded(bars) for bars in assets]
    for bars in assets:
        own, last = bars.fields["return"], bars.fields.get("delisting_return", np.nan)
        both = (1 + np.nan_to_num(own)) * (1 + last) - 1
        bars.fields = {"return": np.where(np.isnan(last), own, both)}
        bars.origin.includes_dividends = True
    return compound(assets, "fraction", accepted=lambda _: True)


def _without_codes(cells: Cells) -> Cells:
    """A letter, such as B or C, says why a value is missing."""
    if is_number(cells):
        return cells
    return pc.replace_substring_regex(as_text(cells), r"^\.?[A-Z]$", "")


def _one_row_a_bar(bars: PriceHistory) -> PriceHistory:
    """A bar has a row for each of its distributions. Missing values become NaN."""
    if (np.diff(bars.instants) < 0).any():
        bars = bars.take(np.argsort(bars.instants, kind="stable"))
    fields = bars.fields
    for name, values in fields.items():
        if name in LEVELS:  # a minus marks the middle of the bid and the ask
            fields[name] = np.where(values == 0, np.nan, np.abs(values))
        elif name in ("factor", "cumulative_factor"):
            fields[name] = np.where(values > 0, values, np.nan)
        else:  # -66 to -99 are codes
            fields[name] = np.where(values < (0 if name == "volume" else -1), np.nan, values)
    starts = np.diff(bars.instants, prepend=bars.instants[:1] - 1) != 0
    first, bar = np.flatnonzero(starts), starts.cumsum() - 1
    extra = np.nan_to_num(fields.get("extra_shares", np.zeros(len(bar))))
    if "cash" in fields and len(bar):  # a spin-off states its worth twice, as cash and as a factor
        cash = np.where(extra == 0, np.nan_to_num(fields["cash"]), 0.0)
        is_total = plain(bars.origin.headers["cash"]).startswith("dly")  # of the bar, on each row
        fields["cash"] = (np.maximum if is_total else np.add).reduceat(cash, first)[bar]
    if "extra_shares" in fields and len(bar):  # -1 marks a share that ceases to exist
        factors = np.where(extra > -1, 1 + extra, 1.0)
        fields["factor"] = np.multiply.reduceat(factors, first)[bar]
        del fields["extra_shares"]
    return in_order(bars)


def _name_by_ticker(assets: list[PriceHistory], tickers: Cells, first_row: int) -> None:
    """Tickers change and are reused, so each PERMNO takes its last, and its number if shared."""
    stated = np.asarray(pc.not_equal(tickers, ""))
    rows = [bars.rows - first_row for bars in assets]
    last = [own[stated[own]][-1:].tolist() or [None] for own in rows]
    names = tickers.take(pa.array([row for (row,) in last], pa.int64())).to_pylist()
    counts = Counter(names)
    for bars, name in zip(assets, names, strict=True):
        if name:
            bars.origin.remarks.append(f"PERMNO {bars.symbol}")
            bars.symbol = name if counts[name] == 1 else f"{name}-{bars.symbol}"


def _as_traded(rows: PriceHistory) -> PriceHistory:
    origin, stated = rows.origin, rows.fields
    origin.headers = {"close" if f == "price" else f: h for f, h in origin.headers.items()}
    origin.includes_dividends = bool(stated.keys() & {"return", "cash"})
    origin.split_adjusted = bool(stated.keys() & {"return", "factor", "cumulative_factor"})
    origin.from_returns = True
    close = _with_delisting(rows)
    priced = np.flatnonzero(~np.isnan(close))
    bars = replace(rows) if len(priced) == len(close) else rows.take(priced)
    kept = bars.fields.keys() & {"open", "high", "low", "volume"}
    fields = {"close": close[priced]} | {name: bars.fields[name] for name in kept}
    if len(priced) > 1:
        fields["splits"], fields["dividends"] = _distributions(rows, close, priced)
        if _is_monthly(rows) and plain(origin.headers.get("volume", "")) == "vol":
            fields["volume"] = 100 * fields["volume"]  # the legacy monthly file counts hundreds
        _apply_delisting_return(fields, stated.get("delisting_return"), priced[-1])
    bars.fields = fields
    return bars


def _is_monthly(rows: PriceHistory) -> bool:
    return bool(np.diff(rows.instants[:20]).min() > 25 * DAY)


def _with_delisting(rows: PriceHistory) -> Floats:
    """The closes, continued over the rows after the last trade by the returns stated there."""
    close = rows.fields["price"].copy()
    if not np.isnan(close[-1:]).any():
        return close
    none = np.full(len(close), np.nan)
    own, delisting = (rows.fields.get(name, none) for name in ("return", "delisting_return"))
    for last in np.flatnonzero(~np.isnan(close))[-1:]:
        after = last + 1 + np.flatnonzero(~(np.isnan(own) & np.isnan(delisting))[last + 1 :])
        close[after] = close[last] * np.maximum(1 + np.nan_to_num(own[after]), TOTAL_LOSS).cumprod()
    return close


def _apply_delisting_return(fields: dict[str, Floats], returns: Floats | None, row: int) -> None:
    """The last close becomes what a holder received."""
    if returns is not None and not np.isnan(returns[row]):
        fields["close"][-1] *= max(1 + returns[row], TOTAL_LOSS)
        for name, widen in (("high", np.maximum), ("low", np.minimum)):
            if name in fields:
                fields[name][-1] = widen(fields[name][-1], fields["close"][-1])


def _distributions(rows: PriceHistory, close: Floats, priced: Ints) -> tuple[Floats, Floats]:
    """Each priced bar's split and dividend. Where they miss CRSP's return, the return decides."""
    stated, now, before = rows.fields, close[priced[1:]], close[priced[:-1]]
    steady = np.diff(rows.instants) <= (45 if _is_monthly(rows) else 14) * DAY  # no row is missing

    def since_last_price(values: Floats, combine: np.ufunc) -> Floats:
        filled = np.where(np.isnan(values), combine.identity, values)
        if len(priced) == len(close):
            return filled[1:]
        combined: Floats = combine.reduceat(filled[: priced[-1] + 1], priced[:-1] + 1)
        return combined

    def worth(name: str) -> Floats:
        """What a share held from the last price has become. NaN if rows or returns are missing."""
        if name not in stated:
            return np.full(len(now), np.nan)
        gross = np.maximum(1 + stated[name], TOTAL_LOSS)
        known = ~np.isnan(gross[priced[1:]])
        known &= since_last_price(np.append(1.0, steady), np.multiply) > 0
        return np.where(known, before * since_last_price(gross, np.multiply), np.nan)

    splits = since_last_price(stated.get("factor", np.ones(len(close))), np.multiply)
    if "cumulative_factor" in stated:
        steps = stated["cumulative_factor"][priced[:-1]] / stated["cumulative_factor"][priced[1:]]
        splits = np.where(np.isnan(steps), splits, steps)
    splits = _matching(splits, worth("price_return") / now, ROUNDING * splits)
    cash = since_last_price(stated.get("cash", np.zeros(len(close))), np.add)
    total = worth("return")
    cash = _matching(cash, total - splits * now, ROUNDING * np.maximum(before, total))
    _refuse_other_returns(rows, priced[1:][cash < 0], len(priced))
    has_factors = stated.keys() & {"factor", "cumulative_factor", "price_return"}
    is_split = (cash < 0) | (not has_factors) & (cash > (SMALLEST_SPLIT - 1) * now)
    splits = np.where(is_split, splits + cash / now, splits)
    rounded = splits.round(3)
    splits = np.where(np.abs(splits - rounded) < ROUNDING * splits, rounded, splits)
    return np.append(1.0, splits), np.append(0.0, np.where(is_split, 0.0, cash) / splits)


def _matching(stated: Floats, implied: Floats, tolerance: Floats) -> Floats:
    return np.where(np.abs(implied - stated) > tolerance, implied, stated)


def _refuse_other_returns(rows: PriceHistory, short: Ints, bars: int) -> None:
    """Daily returns on rows picked once a month fall short of the prices half of the time."""
    if len(short) > max(3, bars / 5):
        headers = [h for name, h in rows.origin.headers.items() if name.endswith("return")]
        raise rows.error(
            int(short[0]),
            "return",
            f"{rows.symbol}'s returns disagree with its prices on {len(short):,} bars, as if rows "
            "had been removed. Fetch all rows, or use the prices alone: "
            f"columns={dict.fromkeys(headers, 'ignore')} "
            f"(--columns {','.join(f'{header}=ignore' for header in headers)}).",
        )
