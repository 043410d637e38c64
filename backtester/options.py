"""The options of a run, each declared once.

`help()`, the defaults and the command line's flags are all made from `RunOptions`. This file
imports nothing heavy, so that `backtester --help` answers at once.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict, TypeVar, get_args

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from backtester.contracts import Costs
    from backtester.engine.rule import Rule
    from backtester.market.inflation import Inflation
    from backtester.schedules import Schedule

Function = TypeVar("Function", bound=Callable[..., Any])


class Option(NamedTuple):
    default: Any
    metavar: str  # names the value in --help, and selects how it is parsed; "" is a switch
    help: str


class RunOptions(TypedDict, total=False):
    """The keyword arguments of `backtest`, and of everything that runs one."""

    fill: Annotated[
        str | None,
        Option(
            None,
            "next|close|next_close",
            '"next" trades at the first price after a decision, "close" at the close that made it, '
            'and "next_close" at the close after that. '
            'The default is "next", but "close" for closes a week or more apart with no opens.',
        ),
    ]
    rebalance: Annotated[
        "str | int | Schedule | Iterable[Any]",
        Option(
            "bar",
            "WHEN",
            '"bar", "weekly", "monthly", "quarterly", "yearly", "once", "on_change", a count of '
            "bars, a list of dates, or a schedule such as Monthly(day=5) or Bands(0.05, 0.25). A "
            "period is decided at its last close.",
        ),
    ]
    costs: Annotated[
        "Costs | None",
        Option(
            None,
            "COSTS",
            "As in Costs(slippage_bps=5), or Costs.none(). The default, Costs(), has 2 basis "
            "points of slippage, a margin spread and a borrow fee.",
        ),
    ]
    dividends: Annotated[
        str,
        Option(
            "reinvest",
            "reinvest|cash",
            '"reinvest" buys more of the payer at the close of the ex-date, without costs. "cash" '
            "keeps them until the next rebalance, as whole shares also do.",
        ),
    ]
    cash_rate: Annotated[
        "float | pd.Series | str | PathLike[str] | None",
        Option(
            None,
            "RATE",
            'An annual fraction, a Series or a file of rates by date, or "^IRX". The default is '
            "the US T-bill rate, or 0 for prices in another currency.",
        ),
    ]
    inflation: Annotated[
        "float | pd.Series | str | PathLike[str] | Inflation | None",
        Option(
            None,
            "RATE",
            "An annual fraction, or a Series or a file of rates or of a price index, for indexed "
            "amounts and real returns. The default is 'US CPI' for prices in US dollars.",
        ),
    ]
    capital: Annotated[float, Option(100_000, "AMOUNT", "The opening cash.")]
    start: Annotated[
        "str | date | np.datetime64 | int | None",
        Option(
            None,
            "DATE",
            "The account opens here at the earliest, and earlier bars warm the strategy up. The "
            "default is when half the assets are listed, or all those of a fixed portfolio.",
        ),
    ]
    end: Annotated[
        "str | date | np.datetime64 | int | None",
        Option(None, "DATE", "The last date. The default is where most assets' data ends."),
    ]
    benchmark: Annotated[
        Any,
        Option(
            None,
            "BENCHMARK",
            "A symbol of the run, weights by symbol (held at every close, without costs), prices, "
            "or another result or saved run. The default is all the assets, in equal weights.",
        ),
    ]
    watch: Annotated[
        "str | Iterable[str]",
        Option(
            (),
            "SYMBOLS",
            "Assets that signals see. They are never ranked, traded or in the default benchmark.",
        ),
    ]
    universe: Annotated[
        "pd.DataFrame | str | PathLike[str] | None",
        Option(
            None,
            "FILE",
            "A dated table of membership. A non-member has no view, and is not in the default "
            "benchmark. The default is every asset.",
        ),
    ]
    rules: Annotated[
        "Sequence[Rule]",
        Option((), "RULE", "Stops, whole shares, deposits and the like, as in StopLoss(0.1)."),
    ]
    bars_per_year: Annotated[
        float | None,
        Option(None, "COUNT", "The bars in a year. The default is the count that the data shows."),
    ]
    allow_lookahead: Annotated[
        bool,
        Option(False, "", "Run a signal that knows later prices, which is otherwise refused."),
    ]


OPTIONS: dict[str, Option] = {
    name: get_args(hint)[1] for name, hint in inspect.get_annotations(RunOptions).items()
}
DEFAULTS = {name: option.default for name, option in OPTIONS.items()}


def describe(option: Option) -> str:
    has_value = option.default not in (None, ())
    return option.help + f" The default is {option.default!r}." * has_value


def lists_run_options(function: Function) -> Function:
    """Show each option in `help(function)`, in place of `**options` and of "{options}"."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in DEFAULTS.items()
    ]
    vars(function).update(__signature__=signature.replace(parameters=own + keywords))
    lines = [
        textwrap.fill(
            f"{name}: {describe(option)}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name, option in OPTIONS.items()
    ]
    text = inspect.getdoc(function) or ""
    function.__doc__ = text.replace("{options}", "\n".join(lines).lstrip())
    return function
