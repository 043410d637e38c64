"""The grid of `sweep` and `walk-forward`, written as text."""

import ast
import re
from contextlib import suppress
from decimal import Decimal
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import Annotated, Any

import typer

from backtester.cli.run_options import TYPES, Keywords, parse, run_options
from backtester.cli.specs import NOT_A_FRACTION, PYTHON_FILE, build, tree_of, with_parameter
from backtester.cli.strategy_options import StrategyOptions
from backtester.cli.values import NOT_A_LITERAL, with_fractions
from backtester.errors import ParameterError
from backtester.options import OPTIONS
from backtester.report.titles import top_level_parts

GridTexts = Annotated[
    list[str],
    typer.Option(
        "--grid",
        metavar="NAME=VALUES",
        help='As in period=10,20,40 or period=5:50:5, for --signal "RSI(period)", or an option\'s '
        "values, as in rebalance=weekly,monthly. Repeat it.",
    ),
]
RunFlags = Annotated[Keywords, run_options(make=dict)]  # unparsed: they may use a grid's names
MOST_VALUES = 1_000_000
NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)\s*"
RANGE = re.compile(f"{NUMBER}:{NUMBER}(?::{NUMBER})?")
PATH = re.compile(f"^{PYTHON_FILE}:")
CALL = re.compile(r"\s*\w+\(.*\)\s*", re.DOTALL)
CONSTANTS = {"true": True, "false": False, "none": None}


class Specs:
    """A sweep's `build`: makes a setting's signal, sizer and options from their texts."""

    def __init__(self, signal: str, sizer: str, flags: dict[str, Any], names: list[str]) -> None:
        self.signal, self.sizer, self.flags = signal, sizer, flags
        # A sweep passes these names on, and takes the grid's others for options.
        self.__signature__ = Signature([Parameter(name, Parameter.KEYWORD_ONLY) for name in names])

    def __call__(self, /, **setting: Any) -> tuple[Any, Any, dict[str, Any]]:
        options = parse(**{name: filled(flag, setting) for name, flag in self.flags.items()})
        return build(self.signal, "signal", setting), build(self.sizer, "sizer", setting), options


def read_sweep(
    texts: list[str], strategy: StrategyOptions, flags: Keywords
) -> tuple[Specs, dict[str, list[Any]], dict[str, Any]]:
    """The `build`, the grid and the fixed options, from the texts of --grid and the other flags."""
    signal, sizer = strategy.texts(has_grid=True)
    grid: dict[str, list[Any]] = {}
    varied: dict[str, Any] = {}
    names = []
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        name = name.replace("-", "_")
        if not (name.isidentifier() and values) or iskeyword(name):
            raise ParameterError(f"--grid {text!r} is not like period=10,20,40 or period=5:50:5.")
        users = {
            flag: given
            for flag, given in flags.items()
            if any(uses_name(call, name) for call in calls_in(given))
        }
        is_used = users or uses_name(signal, name) or uses_name(sizer, name)
        name = name if is_used or name != "rule" else "rules"
        if name in grid:
            raise ParameterError(f"--grid names {name} twice. Give all its values at once.")
        if not is_used and name in OPTIONS:
            grid[name] = option_values(name, values)
            continue
        if not is_used:
            signal, sizer = passed_on(signal, sizer, name)
        if "%" in values:
            refuse_as_percent(name, users)
        grid[name], varied = values_of(values), varied | users
        names.append(name)
    fixed = parse(**{flag: given for flag, given in flags.items() if flag not in varied})
    return Specs(signal, sizer, varied, names), grid, fixed


def passed_on(signal: str, sizer: str, name: str) -> tuple[str, str]:
    """The texts, with a grid's name given to the one that has a parameter of that name."""
    to_signal, to_sizer = (
        with_parameter(signal, "signal", name),
        with_parameter(sizer, "sizer", name),
    )
    if bool(to_signal) != bool(to_sizer):
        return to_signal or signal, to_sizer or sizer
    if to_signal:
        raise ParameterError(
            f"Both --signal and --sizer take {name}. Write it where its value goes, as in "
            f'--signal "{to_signal}".'
        )
    raise ParameterError(
        f"Neither --signal nor --sizer uses {name} or has an open parameter of that name, and it "
        "is no option such as rebalance. Write it where its value goes, as in "
        f'"Rank(Momentum({name}))" or --rule "StopLoss({name})".'
    )


def refuse_as_percent(name: str, flags: Keywords) -> None:
    """A grid's percentages may not go where one that was written out is refused."""
    if name == "capital":
        raise ParameterError("--grid capital is an amount of money, so it takes no percent sign.")
    for given in flags.values():
        for call in calls_in(given):
            if NOT_A_FRACTION.search(re.sub(rf"\b{name}\b(?!\s*=)", "1%", call)):
                raise ParameterError(
                    f"--grid {name}: in {call} it is an amount of money or of basis points, so it "
                    "takes no percent sign."
                )


def uses_name(spec: str, name: str) -> bool:
    """A spec that cannot be read passes, to be refused when it is built."""
    with suppress(*NOT_A_LITERAL):
        nodes = ast.walk(tree_of(PATH.sub("", spec)))
        return any(isinstance(node, ast.Name) and node.id == name for node in nodes)
    return True


def calls_in(flag: Any) -> list[str]:
    """A flag's texts that are calls, such as StopLoss(x). Only these can use a grid's names."""
    texts = flag if isinstance(flag, list | tuple) else [flag]
    return [text for text in texts if isinstance(text, str) and CALL.fullmatch(PATH.sub("", text))]


def filled(flag: Any, setting: dict[str, Any]) -> Any:
    """A flag's text, or each of them, with the setting's values in place of their names."""
    if not isinstance(flag, str):
        return [filled(text, setting) for text in flag]

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Constant(setting[node.id]) if node.id in setting else node

    call = PATH.sub("", flag)
    with suppress(*NOT_A_LITERAL):  # it is refused when it is built
        return flag.removesuffix(call) + ast.unparse(Filler().visit(tree_of(call)))
    return flag


def option_values(name: str, text: str) -> list[Any]:
    """Each value is read as the option's own flag reads it."""
    metavar, items = OPTIONS[name].metavar, top_level_parts(text)
    if metavar == "RULE":  # several rules at once go in brackets
        rules = [top_level_parts(x[1:-1] if x.startswith("[") else x) for x in items]
        return [parse(rules=[x for x in some if x.lower() != "none"])["rules"] for some in rules]
    if metavar in TYPES:
        return values_of(text)
    texts = [
        str(x) for item in items for x in (expanded(item) if RANGE.fullmatch(item) else [item])
    ]
    return [parse(**{name: text})[name] for text in texts]


def values_of(text: str) -> list[Any]:
    text = with_fractions(text)
    with suppress(*NOT_A_LITERAL):
        values = ast.literal_eval(f"[{text}]")
        return values[0] if len(values) == 1 and text.startswith("[") else values  # type: ignore[no-any-return]
    return [value for item in text.split(",") if item.strip() for value in expanded(item.strip())]


def expanded(item: str) -> list[Any]:
    """first:last:step includes its last value."""
    if not (bounds := RANGE.fullmatch(item)):
        return [value_of(item)]
    first, last, step = map(Decimal, bounds.groups("1"))
    if not (step and 0 <= (last - first) / step < MOST_VALUES):
        raise ParameterError(
            f"The range {item} must lead from first to last in under {MOST_VALUES:,} steps, as "
            "5:50:5 does."
        )
    kind = float if re.search("[.eE]", item) else int
    return [kind(first + step * place) for place in range(int((last - first) / step) + 1)]


def value_of(item: str) -> Any:
    """A word that is no literal is text. As text, "false" would count as true."""
    if item.lower() in CONSTANTS:
        return CONSTANTS[item.lower()]
    for read in int, ast.literal_eval:  # Python would refuse 05
        with suppress(*NOT_A_LITERAL):
            return read(item)
    if re.search(r"[][(){};]", item) or not any(map(str.isalpha, item)):
        raise ParameterError(
            f"--grid cannot read {item!r}. Write a list, 10,20,40, or first:last:step, 5:50:5. "
            "Other text needs quotes."
        )
    return item
