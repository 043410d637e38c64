"""`backtester bet`: how much to stake on a known bet, or what edge a bankroll shows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backtester.cli.option_groups import refuse_with
from backtester.cli.output import Output
from backtester.cli.price_options import TableOptions
from backtester.cli.simulation_options import Seed, Trials, listed
from backtester.cli.values import numbers
from backtester.errors import ParameterError

if TYPE_CHECKING:
    from backtester.games import Bet


MEASURES = ("mean", "variance", "kelly", "approximate_kelly", "break_even")


def command(
    context: typer.Context,
    reading: TableOptions,
    output: Output,
    record: Annotated[
        Path | None,
        typer.Argument(help="Your own bets: columns bankroll and fraction.", show_default=False),
    ] = None,
    p: Annotated[
        str, typer.Option("--p", help="The chance of winning, or of each outcome.", metavar="LIST")
    ] = "0.51",
    payoff: Annotated[float, typer.Option(help="The profit on a winning stake of 1.")] = 1.0,
    outcomes: Annotated[str | None, listed("Profits on a stake of 1, as in 2,0.5,-1.")] = None,
    fraction: Annotated[
        list[str] | None, listed("Stakes to set beside Kelly's, as in 0.01,0.04.")
    ] = None,
    bets: Annotated[int, typer.Option(help="In each trial.", metavar="COUNT")] = 1_000,
    trials: Trials = 1_000,
    seed: Seed = 0,
) -> None:
    """Compare stakes on a bet, or recover the edge behind your own bankroll."""
    from backtester.games import read_bankroll, recover_edge
    from backtester.games.bet_pages import bet_page, edge_page, edge_table

    if record:
        known = ("p", "payoff", "outcomes", "fraction", "bets", "trials", "seed")
        refuse_with(context, "with a record", *known)
        posterior = recover_edge(*read_bankroll(record, **vars(reading)))
        found = {"bets": posterior.bars, "chance_of_edge": posterior.edge.chance_positive}
        output.show_page(edge_page(posterior), found | edge_table(posterior).to_dict("index"))
        return
    refuse_with(context, "without a record", *vars(reading))
    if outcomes is not None:
        refuse_with(context, "with --outcomes", "payoff")
    bet = bet_of(numbers("--p", p), payoff, outcomes)
    stakes = bet.label_fractions(None) | bet.label_fractions(
        numbers("--fraction", ",".join(fraction)) if fraction else []
    )
    table = bet.compare(stakes, bets, trials, seed)
    facts = {name: getattr(bet, name) for name in ("outcomes", "probabilities", *MEASURES)}
    data = facts | {"bets": bets, "trials": trials, "stakes": table.to_dict("index")}
    output.show_page(bet_page(bet, table, bets, trials, seed), data)


def bet_of(chances: list[float], payoff: float, outcomes: str | None) -> "Bet":
    from backtester.games import Bet

    if outcomes is not None:
        return Bet(numbers("--outcomes", outcomes), chances)
    if len(chances) > 1:
        raise ParameterError(f"--p lists {len(chances)} chances. Give their --outcomes too.")
    return Bet.binary(chances[0], payoff)
