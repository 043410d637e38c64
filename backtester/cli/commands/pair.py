"""`backtester pair`: is this pair worth trading?"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options
from backtester.cli.option_groups import deferred
from backtester.cli.run_options import run_options
from backtester.cli.specs import build
from backtester.errors import DataError, ParameterError

if TYPE_CHECKING:
    from backtester.data import Prices

TERMS = ("costs", "cash_rate", "capital", "start", "end")

# Here --yahoo is a flag, since the symbols are already named.
file_options = deferred(strategy_options.price_options, without="yahoo")


@strategy_options.uses(account=run_options(*TERMS), read=file_options)
def command(
    y: Annotated[str, typer.Argument(help="The asset to trade: a symbol, or a file of its own.")],
    x: Annotated[str, typer.Argument(help="The asset to hedge it with.")],
    account: dict[str, Any],
    read: "partial[Prices]",
    yahoo: Annotated[
        bool, typer.Option("--yahoo", help="Download whichever of the two no file holds.")
    ] = False,
    half_life: Annotated[
        float, typer.Option(metavar="BARS", help="How fast the hedge ratio forgets.")
    ] = 80,
    sizer: strategy_options.SizerText = "Kelly",
    report: strategy_options.ReportPath = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Judge whether a pair is worth trading, after costs and at the next price."""
    from backtester.research import evaluate_pair

    with strategy_options.prints_aside():
        pair = evaluate_pair(
            *legs(y, x, read, yahoo), half_life=half_life, sizer=build(sizer, "sizer"), **account
        )
        told = pair.to_dict() if as_json else str(pair)  # either runs the sizer again
    if as_json:
        strategy_options.print_json(told)
    else:
        print(told)
    if report:
        typer.echo(f"Wrote {pair.report(report)}", err=True)


def legs(y: str, x: str, read: "partial[Prices]", yahoo: bool) -> tuple[Any, str, str]:
    """The prices, and the two symbols as they are spelt there."""
    if not (yahoo or read.keywords["files"]):
        return in_two_files(y, x, read)
    prices = with_yahoo(y, x, read) if yahoo else read()
    spelling = {symbol.upper(): symbol for symbol in prices.symbols}
    y, x = (leg if leg in prices else spelling.get(leg.upper(), leg) for leg in (y, x))
    return prices, y, x


def with_yahoo(y: str, x: str, read: "partial[Prices]") -> "Prices":
    # The symbols may follow --yahoo all the same, as they do in the other commands.
    symbols, named = {y.upper(), x.upper()}, read.keywords["files"] or []
    files = [f for f in named if f.exists() or not {*str(f).upper().split(",")} <= symbols]
    held = {symbol.upper() for symbol in read(files=files).symbols} if files else set()
    return read(files=files, yahoo=",".join(s for s in (y, x) if s.upper() not in held) or None)


def in_two_files(y: str, x: str, read: "partial[Prices]") -> tuple[Any, str, str]:
    for leg in (y, x):
        if not Path(leg).exists():
            raise ParameterError(
                f"There is no file {leg}. If {y} and {x} are symbols, name their price files or "
                "folder after them, or add --yahoo."
            )
    both = [read(files=[Path(leg)]) for leg in (y, x)]
    for leg, prices in zip((y, x), both, strict=True):
        if len(prices.symbols) > 1:
            raise DataError(
                f"{leg} holds {len(prices.symbols):,} assets. Name the two symbols first, as in: "
                f"backtester pair {prices.symbols[0]} {prices.symbols[1]} {leg}"
            )
    return both, both[0].symbols[0], both[1].symbols[0]
