"""`backtester check`: what was read, how, and what looks wrong."""

from collections.abc import Iterator
from os import PathLike
from typing import TYPE_CHECKING

import typer

from backtester.cli.price_options import READING, SPELLING, PriceOptions
from backtester.console import printable
from backtester.errors import DataError, as_typed, refuse_unknown

if TYPE_CHECKING:
    from backtester.data import Prices
    from backtester.data.cleaning.history import PriceHistory


DIVIDENDS = {True: "included", False: "left out", None: "not stated (--adjusted or --unadjusted)"}


def command(source: PriceOptions) -> None:
    """Show what is read from price files, how, and what looks wrong."""
    from backtester.data.readers.files import find_files

    failed, loaded = False, []
    # One by one, so that a bad file does not hide the others. None stands for Yahoo's symbols.
    for file in [*(file for path in source.files or () for file in find_files(path)), None]:
        try:
            parts = _read(file, source) if file else source.download(warm_up=False)
        except DataError as error:
            _say(f"Error: {error}\n", "red", err=True)
            failed = True
        else:
            loaded += parts
            for history in (history for part in parts for history in part.histories()):
                _describe(history)
    if failed:
        raise typer.Exit(1)
    if loaded or not source.files:
        prices = source.combine(loaded)
        refuse_unknown(source.keywords("splits").get("splits", ()), prices.symbols, "--splits")
        _summarise(prices)


def _read(file: PathLike[str], source: PriceOptions) -> list["Prices"]:
    """Not through `load`, since --splits may name the assets of other files."""
    from backtester.data import load_rate
    from backtester.data.loading import RateError, combine, read_source
    from backtester.data.options import LoadOptions

    try:
        read = read_source(file, LoadOptions(**source.keywords(*READING, "splits")))
    except RateError:
        rate = load_rate(str(file), **source.keywords(*SPELLING))
        _say(str(file), bold=True)
        _say(f"  rates      {len(rate):,}, {rate.index[0]:%Y-%m-%d} to {rate.index[-1]:%Y-%m-%d}")
        _say(f"  range      {rate.min():.2%} to {rate.max():.2%} a year; for --cash-rate\n")
        return []
    # Assets in different currencies cannot be combined until they are converted.
    return [combine([one]) for one in read] if source.currency else [combine(read)]


def _describe(history: "PriceHistory") -> None:
    from backtester.data.cleaning.quality import quality_warnings

    _say(f"{history.symbol}  ({history.origin.source})", bold=True)
    for label, fact in _facts(history):
        _say(f"  {label:<10} {fact}")
    for warning in quality_warnings(history):
        _say(f"  {'look at':<10} {warning}", "yellow")
    _say("")


def _facts(history: "PriceHistory") -> Iterator[tuple[str, str]]:
    from backtester.data.cleaning.adjustments import growth
    from backtester.data.cleaning.alignment import bar_length

    origin, fields, close = history.origin, history.fields, history.fields["close"]
    if not len(close):
        yield "bars", "none"
        return
    length = bar_length(history.instants, history.daily) or (
        "daily" if history.daily else "intraday"
    )
    yield "bars", f"{len(close):,} {length}, {history.when(0)} to {history.when(-1)}"
    change = f"a return of {growth(fields).prod() - 1:+,.2%}"
    yield "closes", f"{close[0]:,.6g} to {close[-1]:,.6g}, {change}"
    yield (
        "columns",
        ", ".join(
            field if field == header.lower() else f"{field} from {header!r}"
            for field, header in origin.headers.items()
        ),
    )
    if origin.remarks:
        yield "read", "; ".join(origin.remarks)
    yield "dividends", DIVIDENDS[origin.includes_dividends]
    if "splits" in fields and len(bars := (fields["splits"] != 1).nonzero()[0]):
        yield "splits", ", ".join(f"{fields['splits'][b]:.4g}:1 on {history.when(b)}" for b in bars)
    if origin.exchange or origin.currency:
        yield "market", ", ".join(filter(None, (origin.exchange, origin.currency)))


def _summarise(prices: "Prices") -> None:
    from backtester.data.wording import counted

    assets, bars = counted(len(prices.symbols), "asset"), counted(len(prices), "bar")
    _say(f"Ready: {assets} on {bars}.", "green")
    for note in prices.notes:
        _say(f"Note: {as_typed(note)}", "yellow")


def _say(text: str, colour: str | None = None, *, bold: bool = False, err: bool = False) -> None:
    """A file's own words may hold escape codes, which a terminal would obey."""
    safe = "\n".join(map(printable, text.split("\n")))
    typer.secho(safe, fg=colour, bold=bold or None, err=err)
