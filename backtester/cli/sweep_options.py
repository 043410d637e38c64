"""What `sweep` and `walk-forward` share: a grid written as text and, with `screen`, a cluster."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from keyword import iskeyword
from typing import Annotated, Any

import typer

from backtester.cli.specs import build
from backtester.errors import BacktestError, ParameterError

GridTexts = Annotated[
    list[str],
    typer.Option(
        "--grid",
        metavar="NAME=VALUES",
        help='As in period=10,20,40 or period=5:50:5, for --signal "RSI(period)". Repeat it.',
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler. The default is all cores.")
]

MOST_VALUES = 1_000_000
NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)\s*"
RANGE = re.compile(f"{NUMBER}:{NUMBER}(?::{NUMBER})?")
PATH = re.compile(r"^[^\"']+?\.py:")
CONSTANTS = {"true": True, "false": False, "none": None}
SECONDS_TO_CONNECT = 10


class Specs:
    """Builds a setting's signal and sizer from their texts."""

    def __init__(self, signal: str, sizer: str) -> None:
        self.signal, self.sizer = signal, sizer

    def __call__(self, /, **setting: Any) -> tuple[Any, Any]:
        return build(self.signal, "signal", setting), build(self.sizer, "sizer", setting)


def read_grid(texts: list[str], *specs: str) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        if not (name.isidentifier() and values) or iskeyword(name):
            raise ParameterError(f"--grid {text!r} is not like period=10,20,40 or period=5:50:5.")
        if name in grid:
            raise ParameterError(f"--grid names {name} twice. Give all its values at once.")
        if not any(uses_name(spec, name) for spec in specs):
            raise ParameterError(
                f"Neither --signal nor --sizer uses {name}. Write it where its value goes, as in "
                f'"RSI({name})" or "Kelly(fraction={name})".'
            )
        grid[name] = values_of(values)
    return grid


def uses_name(spec: str, name: str) -> bool:
    """A spec that cannot be read passes, to be refused when it is built."""
    with suppress(SyntaxError, RecursionError, MemoryError):
        nodes = ast.walk(ast.parse(PATH.sub("", spec).strip(), mode="eval"))
        return any(isinstance(node, ast.Name) and node.id == name for node in nodes)
    return True


def values_of(text: str) -> list[Any]:
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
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
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return read(item)
    if re.search(r"[][(){};]", item) or not any(map(str.isalpha, item)):
        raise ParameterError(
            f"--grid cannot read {item!r}. Write a list, 10,20,40, or first:last:step, 5:50:5. "
            "Other text needs quotes."
        )
    return item


@contextmanager
def cluster_at(address: str | None) -> Iterator[Any]:
    """A Dask client, or None without an address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise BacktestError('--scheduler needs Dask: pip install "dask[distributed]".') from None
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise BacktestError(f"There is no Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            typer.echo(f"The scheduler at {address} has no workers yet. Waiting...", err=True)
        yield client
