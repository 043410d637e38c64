"""The options that the commands which run a strategy share."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backtester.cli import price_options as reading
from backtester.cli.specs import build

if TYPE_CHECKING:
    from backtester.data import Prices

Command = Callable[..., Any]

SignalText = Annotated[
    str, typer.Option("--signal", metavar="SIGNAL", help='As in "RSI(20)" or my.py:Trend.')
]
SizerText = Annotated[
    str, typer.Option("--sizer", metavar="SIZER", help='As in "Kelly(fraction=0.5)" or my.py:Mine.')
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")]
ReportPath = Annotated[
    Path | None, typer.Option("--report", metavar="FILE", help="Write an HTML page here.")
]


def uses(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command each group's options. It receives what the group makes of them."""

    def decorate(command: Command) -> Command:
        options = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @wraps(command)
        def combined(**given: Any) -> Any:
            own = {name: {key: given.pop(key) for key in options[name]} for name in groups}
            return command(**given, **{name: group(**own[name]) for name, group in groups.items()})

        every = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        every += [parameter for group in options.values() for parameter in group.values()]
        signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in every])
        vars(combined).update(__signature__=signature)
        combined.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return combined

    return decorate


def price_options(
    files: reading.Files = None,
    yahoo: reading.Yahoo = None,
    interval: reading.Interval = "1d",
    columns: reading.Columns = None,
    adjusted: reading.Adjusted = None,
    dayfirst: reading.DayFirst = None,
    decimal: reading.Decimal = None,
    accept_jumps: reading.AcceptJumps = False,
    timezone: reading.Timezone = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = None,
) -> "Prices":
    return reading.read_prices(**locals())


def term(help: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="The account")


def trading_options(
    fill: Annotated[
        str, term("At the next price, or at the deciding close.", "next|close")
    ] = "next",
    rebalance: Annotated[
        str, term("bar, weekly, monthly, quarterly, yearly, once, or a count of bars.", "WHEN")
    ] = "bar",
    costs: Annotated[str, term('As in "Costs(slippage_bps=5)", or none.', "TEXT")] = "Costs()",
    cash_rate: Annotated[str, term("An annual fraction, a T-bill file, or ^IRX.", "RATE")] = "0",
    rules: Annotated[
        list[str] | None, term('As in "StopLoss(0.1)". Repeat it for more.', "TEXT", "--rule")
    ] = None,
    end: Annotated[str | None, term("The last date.", "DATE")] = None,
    bars_per_year: Annotated[float | None, term("In place of the data's own.", "COUNT")] = None,
) -> dict[str, Any]:
    given = dict(locals())
    is_free = costs.strip().lower() in ("none", "costs.none()")
    return given | {
        "rebalance": int(rebalance) if rebalance.isdecimal() else rebalance,
        "costs": build("Costs(0, 0, 0, 0)" if is_free else costs, "costs"),
        "cash_rate": rate_or_source(cash_rate),
        "rules": [build(rule, "rule") for rule in rules or []],
    }


@uses(terms=trading_options)
def account_options(
    terms: dict[str, Any],
    start: Annotated[str | None, term("Earlier bars only warm the strategy up.", "DATE")] = None,
    capital: Annotated[float, term("The opening cash.", "AMOUNT")] = 100_000,
    benchmark: Annotated[str | None, term("A symbol of the run, or a file.", "SYMBOL")] = None,
) -> dict[str, Any]:
    """The keyword arguments of `backtest`."""
    return terms | {"start": start, "capital": capital, "benchmark": benchmark}


def rate_or_source(text: str) -> float | str:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return text


def prints_aside() -> AbstractContextManager[Any]:
    """For wherever a user's code runs: what it prints would spoil the JSON."""
    return redirect_stdout(sys.stderr)


def print_json(data: Any) -> None:
    from backtester.report.files import as_json

    print(json.dumps(as_json(data), indent=2))
