"""`backtester pair`: is this pair worth trading?"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.output import Output
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import Keywords, run_options
from backtester.cli.specs import build
from backtester.errors import DataError, ParameterError

if TYPE_CHECKING:
    from backtester.data import Prices


def command(
    y: Annotated[str, typer.Argument(help="The asset to trade: a symbol, or a file of its own.")],
    x: Annotated[str, typer.Argument(help="The asset to hedge it with, or several as in B,C.")],
    account: Annotated[Keywords, run_options("costs", "cash_rate", "capital", "start", "end")],
    source: PriceOptions,
    output: Output,
    yahoo: Annotated[
        bool, typer.Option("--yahoo", help="Download whichever of the two no file holds.")
    ] = False,
    half_life: Annotated[
        float, typer.Option(metavar="BARS", help="How fast the hedge ratio forgets.")
    ] = 80,
    rule: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|SIGNAL",
            help="forecast, zscore, sign, bands, or a signal such as my.py:Mine. It may be "
            "repeated. The default tries those four.",
        ),
    ] = None,
    entry: Annotated[float, typer.Option(metavar="Z", help="Where the bands rule opens.")] = 2.0,
    exit: Annotated[float, typer.Option(metavar="Z", help="Where it closes.")] = 0.5,
    stop: Annotated[
        float | None, typer.Option(metavar="Z", help="Close at a loss past this.")
    ] = None,
    max_bars: Annotated[int | None, typer.Option(metavar="BARS", help="The longest trade.")] = None,
    sizer: Annotated[
        str | None,
        typer.Option(
            "--sizer", metavar="SIZER", help="For every rule. The default is each one's own."
        ),
    ] = None,
) -> None:
    """Judge whether a pair is worth trading, after costs and at the next price."""
    from backtester.research import evaluate_pair

    rules = [
        text if text.isalpha() and text.islower() else build(text, "signal") for text in rule or ()
    ]
    pair = evaluate_pair(
        *legs(y, x, source, yahoo),
        rule=rules or None,
        half_life=half_life,
        entry=entry,
        exit=exit,
        stop=stop,
        max_bars=max_bars,
        sizer=build(sizer, "sizer") if sizer else None,
        **account,
    )
    output.show(pair)


def legs(y: str, x: str, source: PriceOptions, yahoo: bool) -> tuple[Any, str, list[str]]:
    """The prices, and the symbols as they are spelt there."""
    named = [y, x] if Path(x).exists() else [y, *(leg.strip() for leg in x.split(","))]
    if not (yahoo or source.files):
        return in_own_files(named, source)
    prices = with_yahoo(named, source) if yahoo else source.read()
    spelling = {symbol.upper(): symbol for symbol in prices.symbols}
    named = [y, x] if x in prices else named
    y, *hedges = (leg if leg in prices else spelling.get(leg.upper(), leg) for leg in named)
    return prices, y, hedges


def with_yahoo(named: list[str], source: PriceOptions) -> "Prices":
    # The symbols may follow --yahoo all the same, as they do in the other commands.
    symbols, given = {leg.upper() for leg in named}, source.files or []
    files = [f for f in given if f.exists() or not {*str(f).upper().split(",")} <= symbols]
    held = (
        {symbol.upper() for symbol in replace(source, files=files).read().symbols}
        if files
        else set()
    )
    missing = ",".join(leg for leg in named if leg.upper() not in held)
    return replace(source, files=files, yahoo=missing or None).read()


def in_own_files(named: list[str], source: PriceOptions) -> tuple[Any, str, list[str]]:
    for leg in named:
        if not Path(leg).exists():
            raise ParameterError(
                f"There is no file {leg}. If {' and '.join(named)} are symbols, name their price "
                "files or folder after them, or add --yahoo."
            )
    each = [replace(source, files=[Path(leg)]).read() for leg in named]
    for leg, prices in zip(named, each, strict=True):
        if len(prices.symbols) > 1:
            raise DataError(
                f"{leg} holds {len(prices.symbols):,} assets. Name the two symbols first, as in: "
                f"backtester pair {prices.symbols[0]} {prices.symbols[1]} {leg}"
            )
    y, *hedges = (prices.symbols[0] for prices in each)
    return each, y, hedges
