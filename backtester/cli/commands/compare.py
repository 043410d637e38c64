"""`backtester compare`: saved runs, or several strategies on the same prices."""

import typer

from backtester.cli.option_groups import refuse_with
from backtester.cli.output import Output
from backtester.cli.price_options import PriceOptions
from backtester.cli.run_options import RUN_FLAGS, Account
from backtester.cli.strategy_options import StrategyLists
from backtester.errors import ParameterError


def command(
    context: typer.Context,
    account: Account,
    prices: PriceOptions,
    lists: StrategyLists,
    output: Output,
) -> None:
    """Put saved runs side by side, or every --weights and --signal under every --sizer."""
    from backtester import Result, compare
    from backtester.run.comparison import named, on_shared_dates

    if any(vars(lists).values()):
        results = on_shared_dates(prices.read(), lists.build(), account)
    elif prices.files and len(prices.files) > 1:
        refuse_with(context, "with saved runs, which keep their own terms", *RUN_FLAGS)
        files = named(prices.files, lambda file: file.stem)
        results = {name: Result.load(file) for name, file in files.items()}
    else:
        raise ParameterError(
            "Name two or more saved runs, or name prices and repeat --weights, --signal or --sizer."
        )
    output.show(compare(results))
