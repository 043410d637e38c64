"""`backtester race`: learners in a simulated horse race, or on a record of real ones."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli.option_groups import refuse_with
from backtester.cli.output import Output
from backtester.cli.price_options import TableOptions
from backtester.cli.simulation_options import Seed, Trials, listed
from backtester.cli.specs import build
from backtester.cli.values import numbers
from backtester.errors import ParameterError

if TYPE_CHECKING:
    from backtester.games import RaceRecord
    from backtester.report.page import Page


LEARNERS = (
    "TauMixture",
    "Laplace",
    "ModifiedLaplace(100)",
    "Waiting",
    "ModelSelection",
    "MeanVariance",
)


def command(
    context: typer.Context,
    reading: TableOptions,
    output: Output,
    record: Annotated[
        Path | None,
        typer.Argument(help="Your own races: a winner and each horse's odds.", show_default=False),
    ] = None,
    p: Annotated[str | None, listed("The true chances, as in 0.5,0.3,0.2.", "LIST", "--p")] = None,
    odds: Annotated[str | None, listed("Decimal odds; with a record, the next race's.")] = None,
    horses: Annotated[int, typer.Option(help="Of a random field.", metavar="COUNT")] = 10,
    epsilon: Annotated[float, typer.Option(help="How wrong the bookmaker is, 0 to 1.")] = 0.1,
    take: Annotated[float, typer.Option(help="The share of stakes that the track keeps.")] = 0.0,
    learner: Annotated[
        list[str] | None, listed('As in "ModifiedLaplace(20)" or my.py:Mine. Repeat it.', "LEARNER")
    ] = None,
    races: Annotated[int, typer.Option(help="In each trial.", metavar="COUNT")] = 1_000,
    trials: Trials = 1_000,
    seed: Seed = 0,
    columns: Annotated[str | None, listed("A record's columns of odds, as in Ash,Bay.")] = None,
) -> None:
    """Compare ways to learn a horse race, simulated or from your own record."""
    from backtester import games

    if odds and "/" in odds:
        raise ParameterError(f"--odds takes decimal odds, not {odds!r}: 5/2 is 3.5.")
    prices = None if odds is None else numbers("--odds", odds)
    learners = {text: build(text, "learner") for text in learner or LEARNERS}
    if record:
        simulated = ("p", "horses", "epsilon", "take", "races", "trials", "seed")
        refuse_with(context, "with a record", *simulated)
        names = [name.strip() for name in columns.split(",")] if columns else None
        page, data = on_record(games.read_races(record, names, **vars(reading)), learners, prices)
        output.show_page(page, data)
    else:
        refuse_with(context, "without a record", "columns", *vars(reading))
        if p is not None:
            refuse_with(context, "with --p", "horses")
        if prices:
            refuse_with(context, "with --odds", "epsilon", "take")
            if p is None:
                raise ParameterError("--odds needs the true chances too (--p), or a record.")
        chances = games.random_field(horses, seed) if p is None else numbers("--p", p)
        prices = prices or games.bookmaker(chances, epsilon, take=take, seed=seed)
        run = games.simulate_races(chances, prices, learners, races=races, trials=trials, seed=seed)
        output.show(run)


def on_record(
    record: "RaceRecord", learners: dict[str, Any], odds: Any
) -> tuple["Page", dict[str, Any]]:
    from backtester.games import replay
    from backtester.games.race_pages import record_page

    at = "the next race's odds"
    if odds is None and record.next_odds is None:
        odds, at = record.odds.iloc[-1], "the last race's odds (--odds gives others)"
    replays = {name: replay(record, learner) for name, learner in learners.items()}
    races = {name: run.next_race(odds) for name, run in replays.items()}
    next_odds = next(iter(races.values()))["odds"]
    results = {
        name: {
            "log_wealth": replays[name].log_wealth.iloc[-1],
            "next_chances": race["chance"],
            "next_stakes": race["stake"],
        }
        for name, race in races.items()
    }
    data = {"races": len(record.odds), "next_odds": next_odds, "learners": results}
    return record_page(replays, next_odds, at), data
