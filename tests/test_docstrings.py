"""`help()` on any public name describes each parameter, and has an example that runs."""

import doctest
import inspect
import re
from enum import Enum
from importlib import import_module

import pytest

MODULES = [
    "",
    ".data",
    ".signals",
    ".sizers",
    ".rules",
    ".schedules",
    ".testing",
    ".models",
    ".games",
]
PUBLIC = {
    name: getattr(module, name)
    for module in (import_module(f"backtester{module}") for module in MODULES)
    for name in module.__all__
}
CALLABLES = {
    name: item
    for name, item in PUBLIC.items()
    if callable(item) and not (inspect.isclass(item) and issubclass(item, Exception | Enum))
}
PLUG_INS = (".signals", ".sizers", ".rules", ".schedules")  # the engine calls their other methods
METHODS = {
    f"{name}.{member}": method
    for name, item in CALLABLES.items()
    if inspect.isclass(item)
    for member, method in inspect.getmembers(item, inspect.isroutine)
    if member[0] != "_" and (getattr(method, "__module__", None) or "").startswith("backtester")
    if member == "solve" or not item.__module__.removeprefix("backtester").startswith(PLUG_INS)
}
NOT_BUILT_BY_USERS = {"Bars", "Comparison", "Result"}


def undocumented(item):
    text = inspect.getdoc(item) or ""
    names = set(inspect.signature(item).parameters) - {"self"}
    return sorted(name for name in names if not re.search(rf"\b{name}\b", text))


@pytest.mark.parametrize("name", sorted(CALLABLES.keys() - NOT_BUILT_BY_USERS))
def test_each_parameter_is_described(name):
    assert undocumented(CALLABLES[name]) == []


def test_each_parameter_of_a_method_is_described():
    assert {name: undocumented(item) for name, item in METHODS.items() if undocumented(item)} == {}


@pytest.mark.filterwarnings("ignore::backtester.errors.BacktestWarning")
@pytest.mark.parametrize("name", CALLABLES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    item, runner = CALLABLES[name], doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert ">>>" in (item.__doc__ or "")
    for example in doctest.DocTestFinder().find(item, name, globs={}):
        assert runner.run(example).failed == 0
