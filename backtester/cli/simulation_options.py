"""The options that `backtester simulate` and `backtester safe-withdrawal-rate` share."""

from typing import Annotated, Any

import typer

from backtester.errors import ParameterError

PANEL = "The paths"


def option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=PANEL)


def path_options(
    years: Annotated[float, option("YEARS", "The horizon.")] = 30,
    paths: Annotated[int, option("COUNT", "The number of futures.")] = 1000,
    seed: Annotated[int, option("NUMBER", "The same seed gives the same futures.")] = 0,
    method: Annotated[
        str, option("bootstrap|history", "Resample the bars, or start in every real month.")
    ] = "bootstrap",
    block_years: Annotated[float, option("YEARS", "The mean length of a resampled block.")] = 1,
    uncertain_mean: Annotated[
        bool, typer.Option(help="Give each future its own mean returns.", rich_help_panel=PANEL)
    ] = True,
) -> dict[str, Any]:
    return locals() | {"years": int(years) if float(years).is_integer() else years}


def read_shares(flag: str, text: str) -> list[float]:
    """Numbers such as 0.5 or 50%, with commas or spaces between them."""
    from backtester.cli.run_options import rate_or_source

    shares = [rate_or_source(word) for word in text.strip("[]()").replace(",", " ").split()]
    if not shares or not all(isinstance(each, float) for each in shares):
        raise ParameterError(f"{flag} takes numbers such as 0.5 or 50%, not {text!r}.")
    return [float(each) for each in shares]
