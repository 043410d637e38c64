"""`backtester check`: what was read, how, and what looks wrong."""

from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import typer

from backtester.cli.option_groups import deferred
from backtester.cli.price_options import CONVERTING, extended, load_arguments, read_prices
from backtester.cli.strategy_options import price_options, uses
from backtester.errors import DataError, as_typed, refuse_unknown

if TYPE_CHECKING:
    from backtester.data import Prices
    from backtester.data.cleaning.history import PriceHistory

YAHOO_OPTIONS = ("interval", "start", "end", "repair", "refresh")
FOR_FILES = ("splits", "quoted_in")
DIVIDENDS = {True: "included", False: "left out", None: "not stated (--adjusted or --unadjusted)"}


@uses(unread=deferred(price_options))
def command(unread: "partial[Prices]") -> None:
    """Show what is read from price files, how, and what looks wrong."""
    from backtester.data import load
    from backtester.data.readers.files import find_files

    options = {name: value for name, value in unread.keywords.items() if value is not None}
    files, yahoo = options.pop("files", []), options.pop("yahoo", None)
    extend = options.pop("extend", None)
    failed, loaded = False, []
    # One by one, so that a bad file does not hide the others.
    paths: list[PathLike[str] | None] = [file for path in files for file in find_files(path)]
    for path in paths + [None] * (yahoo is not None or not files):
        try:
            loaded += _check(path, yahoo, options)
        except DataError as error:
            _say(f"Error: {error}\n", "red", err=True)
            failed = True
    if failed:
        raise typer.Exit(1)
    if loaded:
        converting = load_arguments({name: options.get(name) for name in CONVERTING})
        prices = extended(load(loaded, **converting), extend)
        refuse_unknown(load_arguments(options).get("splits", ()), prices.symbols, "--splits")
        _summarise(prices)


def _check(
    path: PathLike[str] | None, yahoo: str | None, options: dict[str, Any]
) -> list["Prices"]:
    """Describe a file or, without one, Yahoo's symbols."""
    from backtester.data.loading import RateError, combine, read_source
    from backtester.data.options import LoadOptions

    try:
        if path:  # not through `load`, since --splits may name the assets of other files
            given = load_arguments(options | dict.fromkeys((*YAHOO_OPTIONS, *CONVERTING)))
            read = read_source(path, LoadOptions(**given))
            # Assets in different currencies cannot be combined until they are converted.
            parts = [combine([one]) for one in read] if "currency" in options else [combine(read)]
        else:
            given = {name: value for name, value in options.items() if name not in FOR_FILES}
            parts = [read_prices([], yahoo, warm_up=False, **given)]
    except RateError:
        _describe_rate(str(path), options)
        return []
    for history in (history for part in parts for history in part.histories()):
        _describe(history)
    return parts


def _describe_rate(path: str, options: dict[str, Any]) -> None:
    from backtester.data import load_rate

    wanted = options.keys() & {"dayfirst", "decimal", "sheet", "encoding"}
    rate = load_rate(path, **{name: options[name] for name in wanted})
    _say(path, bold=True)
    _say(f"  rates      {len(rate):,}, {rate.index[0]:%Y-%m-%d} to {rate.index[-1]:%Y-%m-%d}")
    _say(f"  range      {rate.min():.2%} to {rate.max():.2%} a year; for --cash-rate\n")


def _describe(history: "PriceHistory") -> None:
    from backtester.data.cleaning.quality import doubts

    _say(f"{history.symbol}  ({history.origin.source})", bold=True)
    for label, fact in _facts(history):
        _say(f"  {label:<10} {fact}")
    for doubt in doubts(history):
        _say(f"  {'look at':<10} {doubt}", "yellow")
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
    from backtester.data.cleaning.quality import counted

    assets, bars = counted(len(prices.symbols), "asset"), counted(len(prices), "bar")
    _say(f"Ready: {assets} on {bars}.", "green")
    for note in prices.notes:
        _say(f"Note: {as_typed(note)}", "yellow")


def _say(text: str, colour: str | None = None, *, bold: bool = False, err: bool = False) -> None:
    """A file's own words may hold escape codes, which a terminal would obey."""
    from backtester.console import printable

    safe = "\n".join(map(printable, text.split("\n")))
    typer.secho(safe, fg=colour, bold=bold or None, err=err)
