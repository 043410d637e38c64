"""`backtester safe-withdrawal-rate`: the most that can be spent each year."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import strategy_options, sweep_options
from backtester.cli.run_options import run_options
from backtester.cli.simulation_options import path_options, read_shares
from backtester.cli.specs import build
from backtester.errors import ParameterError

if TYPE_CHECKING:
    from backtester.data import Prices

SUCCESS = "The share of paths on which the money must last."


@strategy_options.uses(
    futures=path_options,
    account=run_options(without=["benchmark"]),
    prices=strategy_options.price_options,
)
def command(
    prices: "Prices",
    account: dict[str, Any],
    futures: dict[str, Any],
    signal: strategy_options.SignalText = "Hold",
    sizer: strategy_options.SizerText = "Proportional",
    success: Annotated[str, typer.Option(metavar="SHARE", help=SUCCESS)] = "0.95",
    scheduler: sweep_options.Scheduler = None,
    report: strategy_options.ReportPath = None,
    title: strategy_options.Title = None,
    as_json: strategy_options.AsJson = False,
) -> None:
    """Find the highest yearly withdrawal, raised with inflation, that lasts."""
    from backtester.research import safe_withdrawal_rate

    share, *more = read_shares("--success", success)
    if more:
        raise ParameterError(f"--success takes one number, such as 0.95, not {success!r}.")
    strategy = build(signal, "signal"), build(sizer, "sizer")
    with sweep_options.cluster_at(scheduler) as executor:
        given = {"success": share, "executor": executor, **futures, **account}
        rate = safe_withdrawal_rate(prices, *strategy, **given)
    if as_json:
        strategy_options.print_json(rate.to_dict())
    else:
        print(rate.text())
    if report:
        typer.echo(f"Wrote {rate.report(report, title)}", err=True)
