"""Building `RSI(20)` or `my.py:Trend(60)` from its text, which is parsed and never evaluated."""

import ast
import difflib
import inspect
import re
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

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
# Python would read "Deposits(1,500)" as 1, every 500 bars.
THOUSANDS = re.compile(r"(?:Deposits|Withdrawals)\(\s*(?:amount=)?(-?\d{1,3}(?:,\d{3})+)\b")


def build(text: str, role: str, variables: Mapping[str, Any] | None = None) -> Any:
    """The signal, sizer, rule or costs that `text` names. `variables` stand in for bare words."""
    module = import_module(f"backtester.{MODULES[role]}")
    names = dict.fromkeys(["Costs"] if role == "costs" else module.__all__, module)
    if role == "signal":
        names["Weights"] = import_module("backtester.contracts")
    if "Sleeves" in text and role == "signal":  # each sleeve may name a sizer
        sizers = import_module("backtester.sizers")
        names = dict.fromkeys(sizers.__all__, sizers) | names
    call, path = text.strip(), None
    if role == "sizer" and call == NO_SIZER:
        return None
    if amount := THOUSANDS.match(call):
        raise ParameterError(
            f"--{role} {text!r}: a comma separates arguments. Write the amount as "
            f"{amount[1].replace(',', '')}, or put a space before a number of bars."
        )
    if in_file := IN_FILE.fullmatch(call):
        call, path = (in_file["call"] or "").strip(), Path(in_file["path"]).expanduser().resolve()
        own = user_module(path)
        names |= {name: own for name in vars(own) if name[0] != "_"}
        if not call:
            raise ParameterError(
                f"--{role} {text!r}: name what to use from the file, as in "
                f"{in_file['path']}:{last_defined(own)}."
            )
    try:
        tree = ast.parse(call, mode="eval").body
        if not isinstance(tree, ast.Name | ast.Call | (ast.Dict if role == "signal" else ast.Call)):
            raise SyntaxError
        return Reader(names, variables or {}).value(tree, is_argument=False)
    except (SyntaxError, RecursionError, MemoryError):
        raise ParameterError(f"--{role} {text!r} is not like {EXAMPLES[role]}.") from None
    except BacktestError as error:
        raise ParameterError(f"--{role} {text!r}: {error}") from None
    except Exception as error:
        raise ParameterError(f"--{role} {text!r} {blame(error, path or Path())}") from None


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
        return maker(*args, **options)
    except TypeError as error:
        if not callable(maker) or (error.__traceback__ and error.__traceback__.tb_next):
            raise  # not about the arguments
        every = inspect.signature(maker).parameters.values()
        takes = ", ".join(str(each.replace(annotation=each.empty)) for each in every)
        problem = str(error).partition("() ")[2]
        raise ParameterError(f"{name} {problem}. It is {name}({takes}).") from None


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
