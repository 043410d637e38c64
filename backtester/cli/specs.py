"""Building `RSI(20)` or `my.py:Trend(60)` from its text, which is parsed and never evaluated."""

import ast
import difflib
import inspect
import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from backtester.cli.values import NOT_A_LITERAL, PERCENT, with_fractions
from backtester.errors import BacktestError, ParameterError, blame

MODULES = {
    "learner": "games.learners",
    "signal": "signals",
    "sizer": "sizers",
    "rule": "rules",
    "rebalance": "schedules",
    "costs": "contracts",
}
EXAMPLES = {
    "learner": '"ModifiedLaplace(20)" or my.py:Mine',
    "signal": '"RSI(20)" or my.py:Trend',
    "sizer": '"Kelly(fraction=0.5)" or my.py:Mine',
    "rule": '"StopLoss(0.1)"',
    "rebalance": 'monthly, 21, "Monthly(day=5)" or 2024-01-31,2024-06-28',
    "costs": '"Costs(slippage_bps=5)" or none',
}
NO_SIZER = "None"  # as in Python, where it asks for the default
PYTHON_FILE = r"(?:[^\"']|(?<=\w)')+?\.py"  # a quote begins an argument, but not in "Ann's"
IN_FILE = re.compile(rf"(?P<path>{PYTHON_FILE})(:(?P<call>.*))?", re.DOTALL)
# A file's name among the arguments, as in "Vectorized(my.py:above)".
INNER_FILE = re.compile(r"""\w+\((?:.*?[(\[,=])??\s*(?P<file>[^()\[,='"]+\.py:).*\)""", re.DOTALL)
# "Withdrawals(4%)" would take four cents, and "slippage_bps=0.1%" a thousandth of a basis point.
NOT_A_FRACTION = re.compile(
    r"""(?:(?:Deposits|Withdrawals)\(|\bCosts\((?:[^,=]*,)?"""
    r"""|(?:\bamount|_bps|min_commission|per_share)['"]?\s*[=:])\s*[-+]?""" + PERCENT
)
# Python would read "Deposits(1,500)" as 1, every 500 bars.
THOUSANDS = re.compile(r"(?:Deposits|Withdrawals)\(\s*(?:amount=)?(-?\d{1,3}(?:,\d{3})+)\b")


def build(text: str, role: str, variables: Mapping[str, Any] | None = None) -> Any:
    """The signal, sizer, rule or costs that `text` names. `variables` stand in for bare words."""
    if role == "sizer" and text.strip() == NO_SIZER:
        return None
    refuse_misleading(text, role)
    call, names, path = scope_of(text, role)
    try:
        tree = tree_of(call)
        if not isinstance(tree, ast.Name | ast.Call | (ast.Dict if role == "signal" else ast.Call)):
            raise SyntaxError
        return Reader(names, variables or {}).value(tree, is_argument=False)
    except (SyntaxError, RecursionError, MemoryError):
        raise ParameterError(f"--{role} {text!r} is not like {EXAMPLES[role]}.") from None
    except BacktestError as error:
        raise ParameterError(f"--{role} {text!r}: {error}") from None
    except Exception as error:
        raise ParameterError(f"--{role} {text!r} {blame(error, path or Path())}") from None


def tree_of(call: str) -> ast.expr:
    return ast.parse(with_fractions(call.strip()), mode="eval").body


def refuse_misleading(text: str, role: str) -> None:
    """Forms that would be read as something other than what was meant."""
    if amount := THOUSANDS.match(text.strip()):
        raise ParameterError(
            f"--{role} {text!r}: a comma separates arguments. Write the amount as "
            f"{amount[1].replace(',', '')}, or put a space before a number of bars."
        )
    if NOT_A_FRACTION.search(text):
        raise ParameterError(
            f"--{role} {text!r}: amounts of money and basis points take no percent sign. A share "
            "of the account is Withdrawals(percent=4%), and a cost of 0.1% is 10 basis points."
        )
    if inner := INNER_FILE.fullmatch(text.strip()):
        mended = inner["file"] + text.strip().replace(inner["file"], "")
        raise ParameterError(f'--{role} {text!r}: name the file once, in front: "{mended}".')


def scope_of(text: str, role: str) -> tuple[str, dict[str, ModuleType], Path | None]:
    """The call, the module of each name that it may use, and the user's file if it has one."""
    module = import_module(f"backtester.{MODULES[role]}")
    names = dict.fromkeys(["Costs"] if role == "costs" else module.__all__, module)
    if role == "signal":
        names["Weights"] = import_module("backtester.contracts")
    if "Sleeves" in text and role == "signal":  # each sleeve may name a sizer
        sizers = import_module("backtester.sizers")
        names = dict.fromkeys(sizers.__all__, sizers) | names
    if not (in_file := IN_FILE.fullmatch(text.strip())):
        return text.strip(), names, None
    own = user_module(path := Path(in_file["path"]).expanduser().resolve())
    if not (call := (in_file["call"] or "").strip()):
        raise ParameterError(
            f"--{role} {text!r}: name what to use from the file, as in "
            f"{in_file['path']}:{last_defined(own)}."
        )
    return call, names | {name: own for name in vars(own) if name[0] != "_"}, path


def with_parameter(text: str, role: str, name: str) -> str | None:
    """`RSI` as `RSI(period=period)`, if `name` is a parameter that the text leaves open."""
    refuse_misleading(text, role)
    call, names, _ = scope_of(text, role)
    with suppress(*NOT_A_LITERAL):
        tree = tree_of(call)
        tree = ast.Call(tree, [], []) if isinstance(tree, ast.Name) else tree
        if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name):
            given = [str(word.arg) for word in tree.keywords]
            signature = own_signature(Reader(names, {}).find(tree.func.id), [*given, name])
            filled = signature.bind_partial(*tree.args, **dict.fromkeys(given)).arguments
            if name in signature.parameters and name not in filled:
                tree.keywords.append(ast.keyword(name, ast.Name(name)))
                return text.strip().removesuffix(call) + ast.unparse(tree)
    return None


class Reader:
    """`names` gives the module of each, so that only those in use are imported."""

    def __init__(self, names: Mapping[str, ModuleType], variables: Mapping[str, Any]) -> None:
        self.names, self.variables = names, variables

    def value(self, node: ast.expr, is_argument: bool = True) -> Any:
        match node:
            case ast.Name(name) if name in self.variables:
                return self.variables[name]
            case ast.Name(name):
                found = self.find(name, may_be_text=is_argument)
                return checked_call(name, found) if isinstance(found, type) else found
            case ast.Call(ast.Name(name), args, keywords) if all(word.arg for word in keywords):
                options = {str(word.arg): self.value(word.value) for word in keywords}
                return checked_call(name, self.find(name), *map(self.value, args), **options)
            case ast.List(items):
                return [self.value(item) for item in items]
            case ast.Tuple(items):
                return tuple(self.value(item) for item in items)
            case ast.Dict(keys, values) if all(keys):
                return {
                    self.value(k): self.value(v) for k, v in zip(keys, values, strict=True) if k
                }
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise ParameterError(
                f"{ast.unparse(node)} is not a plain value. Write numbers out, and quote text."
            ) from None

    def find(self, name: str, may_be_text: bool = False) -> Any:
        if name in self.names:
            return getattr(self.names[name], name)
        choices = {x.lower(): x for x, module in self.names.items() if callable(getattr(module, x))}
        if close := difflib.get_close_matches(name.lower(), choices, 1, cutoff=0.75):
            raise ParameterError(f"there is no {name}. Did you mean {choices[close[0]]}?")
        if may_be_text:
            raise ParameterError(f"there is no {name}. Text needs quotes, as in '{name}'.")
        names = ", ".join(sorted(choices.values()))
        raise ParameterError(f"there is no {name}. The names are {names}.")


def checked_call(name: str, maker: Any, /, *args: Any, **options: Any) -> Any:
    """Make the call or, if the arguments do not fit, say which it takes."""
    try:
        return with_values(name, maker, args, options) or maker(*args, **options)
    except TypeError as error:
        if not callable(maker) or (error.__traceback__ and error.__traceback__.tb_next):
            raise  # not about the arguments
        problem = str(error).partition("() ")[2]
        mend = ""
        if inspect.isfunction(maker) and problem.startswith("missing"):
            mend = " If it is the signal itself, it needs an argument named bars or close."
        raise ParameterError(f"{name} {problem}. It is {usage(name, maker)}.{mend}") from None


def with_values(name: str, maker: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A function of `bars` is for the run to call, so it only takes on its other parameters.

    None for a class or a function that builds, as `make(20)` does if it is `make(bars)`.
    """
    from backtester.contracts.plugins import run_arguments

    if not run_arguments(maker, options):
        return None
    try:
        bound = own_signature(maker, options).bind(*args, **options)
    except TypeError as error:
        with suppress(TypeError):
            inspect.signature(maker).bind(*args, **options)
            return None
        raise ParameterError(f"{name}: {error}. It is {usage(name, maker)}.") from None
    by_place = dict(zip(bound.signature.parameters, bound.args, strict=False))
    return partial(maker, **by_place, **bound.kwargs)


def own_signature(maker: Any, given: Collection[str]) -> inspect.Signature:
    """Without the arguments that a run passes."""
    from backtester.contracts.plugins import run_arguments  # --help does without pandas

    signature, passed = inspect.signature(maker), run_arguments(maker, given)
    own = [each for each in signature.parameters.values() if each.name not in passed]
    return signature.replace(parameters=own)


def usage(name: str, maker: Any) -> str:
    every = inspect.signature(maker).parameters.values()
    return f"{name}({', '.join(str(each.replace(annotation=each.empty)) for each in every)})"


def last_defined(module: ModuleType) -> str:
    """The name of a file's last function or class, which is most often the one to use."""
    own = [n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__]
    return own[-1] if own else "NAME"


@cache
def user_module(path: Path) -> ModuleType:
    """Run a user's file once, under a name that can shadow nothing."""
    spec = util.spec_from_file_location(f"plugin_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise ParameterError(f"There is no file {path}.")
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # it may import its neighbours
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise BacktestError(f"Loading {path.name} {blame(error, path)}") from None
    return module
