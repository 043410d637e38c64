"""The options of the commands that draw at random: simulated futures, and games."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

Trials = Annotated[int, typer.Option(help="The number of simulated trials.", metavar="COUNT")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same draws.", metavar="NUMBER")]


def listed(help: str, metavar: str = "LIST", *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def option(metavar: str | None, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="The paths")


@dataclass
class PathOptions:
    years: Annotated[float, option("YEARS", "The horizon.")] = 30
    paths: Annotated[int, option("COUNT", "The number of futures.")] = 1000
    seed: Annotated[int, option("NUMBER", "The same seed gives the same futures.")] = 0
    method: Annotated[
        str, option("bootstrap|history", "Resample the bars, or start in every real month.")
    ] = "bootstrap"
    block_years: Annotated[float, option("YEARS", "The mean length of a resampled block.")] = 1
    uncertain_mean: Annotated[bool, option(None, "Give each future its own mean returns.")] = True

    def __post_init__(self) -> None:
        self.years = int(self.years) if float(self.years).is_integer() else self.years
