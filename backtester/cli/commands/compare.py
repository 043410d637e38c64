"""`backtester compare`: saved runs, or several strategies on the same prices."""

from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.game_options import refuse_with
from backtester.cli.option_groups import deferred
from backtester.cli.run_options import run_options
from backtester.cli.specs import NO_SIZER, build
from backtester.cli.strategy_options import (
    AsJson,
    ReportPath,
    Title,
    price_options,
    print_json,
    uses,
)
from backtester.cli.weights_option import WeightsTexts, weights_spec
from backtester.errors import ParameterError

if TYPE_CHECKING:
    from backtester.data import Prices

Signals = Annotated[
    list[str] | None,
    typer.Option("--signal", metavar="SIGNAL", help='As in "RSI(20)". Repeat it for more.'),
]
Sizers = Annotated[
    list[str] | None,
    typer.Option("--sizer", metavar="SIZER", help="As in Kelly. Repeat it for more."),
]


@uses(account=deferred(run_options()), prices=deferred(price_options))
def command(
    context: typer.Context,
    prices: "partial[Prices]",
    account: "partial[dict[str, Any]]",
    signals: Signals = None,
    sizers: Sizers = None,
    weights: WeightsTexts = None,
    report: ReportPath = None,
    title: Title = None,
    as_json: AsJson = False,
) -> None:
    """Put saved runs side by side, or every --weights and --signal under every --sizer."""
    from backtester import Result, compare
    from backtester.run.comparison import named, on_shared_dates

    if signals or sizers or weights:
        strategies = strategies_of(weights, signals, sizers)
        results = on_shared_dates(prices(), strategies, account())
    else:
        if len(files := prices.keywords["files"] or []) < 2:
            raise ParameterError(
                "Name two or more saved runs, or name prices and repeat --weights, --signal or "
                "--sizer."
            )
        options = {*account.keywords, *prices.keywords} - {"files"}
        refuse_with(context, "with saved runs, which keep their own terms", *options)
        results = {
            name: Result.load(file) for name, file in named(files, lambda file: file.stem).items()
        }
    comparison = compare(results)
    if as_json:
        print_json(comparison.to_dict())
    else:
        print(comparison)
    if report:
        typer.echo(f"Wrote {comparison.report(report, title)}", err=True)


def strategies_of(
    weights: list[str] | None, signals: list[str] | None, sizers: list[str] | None
) -> dict[str, tuple[Any, Any]]:
    """Every --weights and --signal under every --sizer, by name."""
    from backtester.run.comparison import named

    specs = {text: weights_spec(text) for text in weights or ()}
    signals = [*(weights or ()), *(signals or ())]
    texts = list(product(signals or ["Hold"], sizers or [NO_SIZER]))
    pairs = named(texts, lambda pair: label(pair, signals, sizers)) if texts[1:] else {"": texts[0]}
    return {
        name: (build(specs.get(signal, signal), "signal"), build(sizer, "sizer"))
        for name, (signal, sizer) in pairs.items()
    }


def label(pair: tuple[str, str], *choices: list[str] | None) -> str:
    """Only what differs between the runs."""
    return ", ".join(
        text for text, given in zip(pair, choices, strict=True) if len(given or ()) > 1
    )
